// values.c: converts parameters, arguments, columns and results.
#include "interp/sql/values.h"

#include "interp/builtins/json.h"
#include "lang/base/utf8.h"

static bool text_cell(Vm *vm, const char *bytes, size_t length, Arena *arena, Cell *cell) {
    *cell = (Cell){.type = SQLITE_TEXT, .bytes = arena_copy(arena, bytes, length), .size = length};
    return cell->bytes || fail_memory(vm_error(vm));
}

static bool json_cell(Vm *vm, Value value, Arena *arena, Cell *cell) {
    Text json = {0};
    bool ok = value_to_json(vm, value, (JsonStyle){0}, &json) &&
              (!json.failed || fail_memory(vm_error(vm))) &&
              text_cell(vm, text_string(&json), json.length, arena, cell);
    text_free(&json);
    return ok;
}

bool cell_of_value(Vm *vm, Value value, Arena *arena, Cell *cell) {
    if (value.type == VALUE_TENSOR && shape_elements(&value.node->shape) == 1 &&
        !vm_scalar(vm, value, &value))
        return false;
    switch (value.type) {
    case VALUE_NONE: *cell = cell_null(); return true;
    case VALUE_BOOL:
    case VALUE_INT: *cell = cell_integer(value_integer(value)); return true;
    case VALUE_FLOAT: *cell = cell_real(value.real); return true;
    case VALUE_DTYPE: *cell = cell_text(dtype_name(value.dtype)); return true;
    case VALUE_STR:
    case VALUE_PATH: return text_cell(vm, value.string->bytes, value.string->length, arena, cell);
    default: return json_cell(vm, value, arena, cell);
    }
}

void text_add_cell(Text *text, Cell cell) {
    const char *bytes = cell.bytes;
    for (size_t at = 0; at < cell.size;) {
        size_t valid = utf8_valid_length(bytes + at, cell.size - at);
        text_add_bytes(text, bytes + at, valid);
        at += valid;
        if (at++ < cell.size) text_add_code_point(text, REPLACEMENT_CHARACTER);
    }
}

bool value_of_cell(Vm *vm, Cell cell, Value *value) {
    Text text = {0};
    Node *node = NULL;
    switch (cell.type) {
    case SQLITE_INTEGER: *value = value_int(cell.integer); return true;
    case SQLITE_FLOAT: *value = value_float(cell.real); return true;
    case SQLITE_TEXT:
        text_add_cell(&text, cell);
        return string_from_text(VALUE_STR, &text, value, vm_error(vm));
    case SQLITE_BLOB:
        node = node_of_data(vm_graph(vm), DTYPE_U8, &(Shape){1, {(int64_t)cell.size}},
                            cell.size ? cell.bytes : "", vm_error(vm));
        if (node) *value = value_tensor(node);
        return node != NULL;
    default: *value = value_none(); return true;
    }
}

Cell cell_of_argument(sqlite3_value *value) {
    Cell cell = {.type = sqlite3_value_type(value)};
    switch (cell.type) {
    case SQLITE_INTEGER: return cell_integer(sqlite3_value_int64(value));
    case SQLITE_FLOAT: return cell_real(sqlite3_value_double(value));
    case SQLITE_TEXT: cell.bytes = sqlite3_value_text(value); break;
    case SQLITE_BLOB: cell.bytes = sqlite3_value_blob(value); break;
    default: break;
    }
    if (cell.bytes) cell.size = (size_t)sqlite3_value_bytes(value);
    return cell;
}

// SQLite calls such a value unprotected, which matters only to a connection that threads share.
Cell cell_of_column(sqlite3_stmt *statement, int column) {
    return cell_of_argument(sqlite3_column_value(statement, column));
}

void give_cell(sqlite3_context *context, Cell cell) {
    const char *bytes = cell.bytes ? cell.bytes : "";
    switch (cell.type) {
    case SQLITE_INTEGER: sqlite3_result_int64(context, cell.integer); break;
    case SQLITE_FLOAT: sqlite3_result_double(context, cell.real); break;
    case SQLITE_TEXT:
        sqlite3_result_text64(context, bytes, cell.size, SQLITE_TRANSIENT, SQLITE_UTF8);
        break;
    case SQLITE_BLOB: sqlite3_result_blob64(context, bytes, cell.size, SQLITE_TRANSIENT); break;
    default: sqlite3_result_null(context);
    }
}
