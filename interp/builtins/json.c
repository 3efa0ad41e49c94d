// json.c: writes a script's values as JSON, and makes values of parsed JSON.
#include "interp/builtins/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lang/eval/print.h"

enum { MAX_INDENT = 16 };

// ---- Writing

typedef struct {
    Vm *vm;
    JsonStyle style;
    Text *out;
    int depth;
} Writer;

static bool write_value(Writer *writer, Value value);

static void write_float(Writer *writer, double x) {
    if (isnan(x))
        text_add(writer->out, writer->style.keep_nan ? "NaN" : "null");
    else if (isinf(x))
        text_add(writer->out, x < 0 ? "-1e999" : "1e999");
    else
        print_float(x, writer->out);
}

static void break_line(Writer *writer) {
    if (!writer->style.indent) return;
    text_add(writer->out, "\n");
    text_repeat(writer->out, " ", (size_t)writer->style.indent * (size_t)writer->depth);
}

static bool open_bracket(Writer *writer, const char *bracket) {
    text_add(writer->out, bracket);
    return ++writer->depth <= MAX_VALUE_DEPTH ||
           fail(vm_error(writer->vm),
                "the value is nested too deeply for JSON, or contains itself");
}

static void begin_item(Writer *writer, size_t index) {
    if (index > 0) text_add(writer->out, writer->style.indent ? "," : ", ");
    break_line(writer);
}

static bool close_bracket(Writer *writer, const char *bracket, size_t count) {
    writer->depth--;
    if (count > 0) break_line(writer);
    text_add(writer->out, bracket);
    return true;
}

static bool write_items(Writer *writer, Value iterable) {
    Value items;
    if (!vm_items(writer->vm, iterable, &items)) return false;
    bool ok = open_bracket(writer, "[");
    for (size_t i = 0; ok && i < items.list->count; i++) {
        begin_item(writer, i);
        ok = write_value(writer, items.list->items[i]);
    }
    ok = ok && close_bracket(writer, "]", items.list->count);
    value_release(items);
    return ok;
}

static bool write_map(Writer *writer, const Map *map) {
    if (!open_bracket(writer, "{")) return false;
    size_t at = 0, count = 0;
    for (const MapEntry *entry; (entry = map_next(map, &at));) {
        bool is_string = value_is_text(entry->key) || entry->key.type == VALUE_DTYPE;
        begin_item(writer, count++);
        text_add(writer->out, is_string ? "" : "\"");
        if (!write_value(writer, entry->key)) return false;
        text_add(writer->out, is_string ? ": " : "\": ");
        if (!write_value(writer, entry->value)) return false;
    }
    return close_bracket(writer, "}", count);
}

static void write_element(Writer *writer, DType dtype, const void *element) {
    Value number = value_none();
    if (dtype == DTYPE_U64)
        text_format(writer->out, "%" PRIu64, *(const uint64_t *)element);
    else if (value_of_element(dtype, element, &number, vm_error(writer->vm)))
        write_value(writer, number);
}

// Writes the elements along this axis and the later ones, and moves `*next` past them.
static bool write_axis(Writer *writer, const Node *node, int axis, const char **next) {
    if (axis == node->shape.rank) {
        write_element(writer, node->dtype, *next);
        *next += dtype_size(node->dtype);
        return true;
    }
    size_t count = (size_t)node->shape.size[axis];
    if (!open_bracket(writer, "[")) return false;
    for (size_t i = 0; i < count && !writer->out->failed; i++) {
        begin_item(writer, i);
        if (!write_axis(writer, node, axis + 1, next)) return false;
    }
    return close_bracket(writer, "]", count);
}

static bool write_tensor(Writer *writer, Node *node) {
    const void *elements = NULL;
    return vm_elements(writer->vm, node, &elements) &&
           write_axis(writer, node, 0, &(const char *){elements});
}

static bool write_value(Writer *writer, Value value) {
    Text *out = writer->out;
    switch (value.type) {
    case VALUE_NONE: text_add(out, "null"); return true;
    case VALUE_BOOL: text_add(out, value.boolean ? "true" : "false"); return true;
    case VALUE_INT: text_format(out, "%jd", (intmax_t)value.integer); return true;
    case VALUE_FLOAT: write_float(writer, value.real); return true;
    case VALUE_DTYPE: text_format(out, "\"%s\"", dtype_name(value.dtype)); return true;
    case VALUE_STR:
    case VALUE_PATH: json_add_string(out, value.string->bytes, value.string->length); return true;
    case VALUE_RANGE:
    case VALUE_LIST: return write_items(writer, value);
    case VALUE_MAP: return write_map(writer, value.map);
    case VALUE_TENSOR: return write_tensor(writer, value.node);
    default: return fail(vm_error(writer->vm), "JSON cannot hold %s", value_described(value));
    }
}

bool value_to_json(Vm *vm, Value value, JsonStyle style, Text *out) {
    return write_value(&(Writer){vm, style, out, 0}, value) &&
           (!out->failed || fail_memory(vm_error(vm)));
}

// ---- Reading. jansson limits the depth, and with it this recursion.

static bool fill_list(List *list, const json_t *array, Error *err) {
    for (size_t i = 0; i < json_array_size(array); i++) {
        Value item;
        if (!value_of_json(json_array_get(array, i), &item, err) || !list_push(list, item, err))
            return false;
    }
    return true;
}

static bool fill_map(Map *map, json_t *object, Error *err) {
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        Value item;
        if (!value_of_json(json_object_iter_value(at), &item, err) ||
            !map_set_text(map, json_object_iter_key(at), item, err))
            return false;
    }
    return true;
}

bool value_of_json(json_t *json, Value *out, Error *err) {
    double real = 0;
    bool ok = true;
    *out = value_none();
    if (json_float(json, &real))
        *out = value_float(real);
    else if (json_is_integer(json))
        *out = value_int(json_integer_value(json));
    else if (json_is_boolean(json))
        *out = value_bool(json_is_true(json));
    else if (json_is_string(json))
        ok = string_new(VALUE_STR, json_string_value(json), json_string_length(json), out, err);
    else if (json_is_array(json))
        ok = list_new(json_array_size(json), out, err) && fill_list(out->list, json, err);
    else if (json_is_object(json))
        ok = map_new(out, err) && fill_map(out->map, json, err);
    if (!ok) value_replace(out, value_none());
    return ok;
}

bool value_from_json(const char *text, size_t length, Value *out, Error *err) {
    json_t *json = json_parse(text, length, "the text", err);
    bool ok = json && value_of_json(json, out, err);
    json_decref(json);
    return ok;
}

// ---- Builtins

static bool to_json(Call *call) {
    int64_t indent = call->args[1].integer;
    if (indent < 0 || indent > MAX_INDENT)
        return fail(call->err, "indent must be from 0 to %d, not %jd", MAX_INDENT,
                    (intmax_t)indent);
    Text text = {0};
    bool ok = value_to_json(call->vm, call->args[0], (JsonStyle){.indent = (int)indent}, &text) &&
              string_from_text(VALUE_STR, &text, &call->result, call->err);
    text_free(&text);
    return ok;
}

static bool from_json(Call *call) {
    const String *text = call->args[0].string;
    return value_from_json(text->bytes, text->length, &call->result, call->err);
}

const Builtin json_builtins[] = {
    {"to_json(x, indent: int = 0) -> str",
     "A value as JSON, on one line unless `indent` is given. NaN becomes null.", to_json, NULL},
    {"from_json(text: str)", "The value that a JSON text holds.", from_json, NULL},
    {0},
};
