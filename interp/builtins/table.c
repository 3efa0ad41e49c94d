// table.c: makes values of a table's columns.
#include "interp/builtins/table.h"

#include <string.h>

#include "interp/builtins/files.h"
#include "interp/formats/kind.h"

static bool text_column(const Columns *table, size_t index, Value *out, Error *err) {
    bool ok = list_new(table->height, out, err);
    for (size_t row = 0; ok && row < table->height; row++) {
        Value text;
        ok =
            str_new(columns_text(table, row, index), &text, err) && list_push(out->list, text, err);
    }
    return ok;
}

static bool tensor_column(Graph *graph, const Columns *table, size_t index, Value *out,
                          Error *err) {
    const Column *column = &table->columns[index];
    DType dtype = column->kind == CELL_REAL      ? DTYPE_F32
                  : column->kind == CELL_INTEGER ? DTYPE_I64
                                                 : DTYPE_BOOL;
    Node *node = node_blank(graph, dtype, &(Shape){1, {(int64_t)table->height}}, err);
    if (!node) return false;
    for (size_t row = 0; row < table->height; row++) {
        Cell cell = cell_read(columns_text(table, row, index), column->decimal);
        char *element = node->value.data + row * dtype_size(dtype);
        if (dtype == DTYPE_F32)
            dtype_convert(dtype, element, DTYPE_F64, &cell.real, 1);
        else
            dtype_convert(dtype, element, DTYPE_I64, &cell.integer, 1);
    }
    *out = value_tensor(node);
    return true;
}

bool table_load(Graph *graph, Input *input, const TableOptions *options, Value *out, Error *err) {
    Columns table = {0};
    Value map = value_none();
    bool ok = columns_read(input, options, &table, err) && map_new(&map, err);
    for (size_t i = 0; ok && i < table.width; i++) {
        Value column = value_none();
        ok = (table.columns[i].kind == CELL_TEXT ? text_column(&table, i, &column, err)
                                                 : tensor_column(graph, &table, i, &column, err)) &&
             map_set_text(map.map, table.columns[i].name, value_retain(column), err);
        value_release(column);
    }
    columns_free(&table);
    if (ok) *out = value_retain(map);
    value_release(map);
    return ok;
}

// Leaves `mark` alone if the argument is none.
static bool mark_of(Value argument, const char *allowed, char *mark) {
    if (argument.type == VALUE_NONE) return true;
    *mark = argument.string->bytes[0];
    return argument.string->length == 1 && *mark && strchr(allowed, *mark);
}

static RowChoice choice_of(Value argument) {
    return argument.type != VALUE_BOOL ? ROW_UNKNOWN : argument.boolean ? ROW_PRESENT : ROW_ABSENT;
}

enum { ARG_HEADER = 1, ARG_TOTAL, ARG_SEPARATOR, ARG_DECIMAL, ARG_SKIP, ARG_TEXT };

static bool options_of(const Value *args, Arena *arena, TableOptions *options, Error *err) {
    options->header = choice_of(args[ARG_HEADER]);
    options->total = choice_of(args[ARG_TOTAL]);
    if (!mark_of(args[ARG_SEPARATOR], ",;|:\t ", &options->separator))
        return fail(err, "a separator is a comma, a semicolon, a tab, a space, '|' or ':'");
    if (!mark_of(args[ARG_DECIMAL], ".,", &options->decimal))
        return fail(err, "a decimal mark is \".\" or \",\"");
    if (args[ARG_SKIP].integer < 0) return fail(err, "skip cannot be negative");
    options->skip = (size_t)args[ARG_SKIP].integer;

    if (args[ARG_TEXT].type == VALUE_NONE) return true;
    const List *text = args[ARG_TEXT].list;
    const char **names = arena_alloc(arena, (text->count + 1) * sizeof *names);
    if (!names) return fail_memory(err);
    for (size_t i = 0; i < text->count; i++) names[i] = text->items[i].string->bytes;
    options->text = names;
    options->text_count = text->count;
    return true;
}

static bool check_is_text(Input *input, Error *err) {
    FileKind kind = FILE_UNKNOWN;
    return input_kind(input, &kind, err) &&
           (kind == FILE_TABLE || kind == FILE_TEXT || kind == FILE_JSON ||
            fail_kind(err, input->name, kind, "a CSV file"));
}

static bool read_table(Call *call) {
    Arena arena = {0};
    TableOptions options = {0};
    Input *input = NULL;
    bool ok = options_of(call->args, &arena, &options, call->err) &&
              (input = open_argument(call)) && check_is_text(input, call->err) &&
              table_load(call->graph, input, &options, &call->result, call->err);
    input_release(input);
    arena_free(&arena);
    return ok;
}

const Builtin table_builtins[] = {
    {"read_table(file: path, *, header: bool = none, total: bool = none, sep: str = none, "
     "decimal: str = none, skip: int = 0, text: list[str] = none) -> map",
     "A CSV file as a map from names to columns: tensors of numbers, or lists of str. What is left "
     "as none is found from the file. `total` drops the last row, `skip` drops lines at the top, "
     "and `text` names columns that stay text.",
     read_table, NULL},
    {0},
};
