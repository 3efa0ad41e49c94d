// print.c: values as text.
#include "lang/eval/print.h"

#include <inttypes.h>
#include <string.h>

#include "lang/base/utf8.h"
#include "lang/eval/format.h"

// The lists and maps that are being printed, from the innermost out.
typedef struct Nest {
    const struct Nest *outer;
    const Object *container;
    int depth;
} Nest;

static bool add_source(Vm *vm, Value value, const Nest *nest, Text *out);

// Controls, and the spaces and marks that cannot be told apart on a screen.
static bool is_invisible(uint32_t code) {
    return code < ' ' || (code >= 0x7F && code <= 0xA0) || code == 0xAD ||
           (code >= 0x2000 && code <= 0x200F) || (code >= 0x2028 && code <= 0x202F) ||
           (code >= 0x205F && code <= 0x206F) || code == 0x3000 || code == 0xFEFF;
}

static void add_quoted(const String *string, Text *out) {
    static const char escaped[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    text_add(out, "\"");
    for (size_t at = 0, size = 0; at < string->length; at += size ? size : 1) {
        uint32_t code = (unsigned char)string->bytes[at];
        size = utf8_decode(string->bytes + at, string->length - at, &code);
        const char *special = code && code < 0x80 ? strchr(escaped, (int)code) : NULL;
        if (special)
            text_format(out, "\\%c", letters[special - escaped]);
        else if (size == 0 || is_invisible(code))
            text_format(out, code < 0x100 ? "\\x%02x" : "\\u%04x", code);
        else
            text_add_bytes(out, string->bytes + at, size);
    }
    text_add(out, "\"");
}

static void add_range(const Range *range, Text *out) {
    int64_t stop = 0;
    __extension__ __int128 end = (__int128)range->count * range->step + range->start;
    if (__builtin_add_overflow(end, 0, &stop)) stop = range->step > 0 ? INT64_MAX : INT64_MIN;
    text_format(out, "range(%" PRId64 ", %" PRId64, range->start, stop);
    if (range->step != 1) text_format(out, ", %" PRId64, range->step);
    text_add(out, ")");
}

static void add_slice(const Slice *slice, Text *out) {
    if (slice->start.type == VALUE_INT) text_format(out, "%" PRId64, slice->start.integer);
    text_add(out, ":");
    if (slice->stop.type == VALUE_INT) text_format(out, "%" PRId64, slice->stop.integer);
    if (slice->step.type == VALUE_INT) text_format(out, ":%" PRId64, slice->step.integer);
}

static bool add_item(Vm *vm, Value item, const Nest *nest, Text *out) {
    return add_source(vm, item, nest, out) && (!out->failed || fail_memory(vm_error(vm)));
}

static bool add_list_items(Vm *vm, const List *list, const Nest *nest, Text *out) {
    for (size_t i = 0; i < list->count; i++) {
        if (i) text_add(out, ", ");
        if (!add_item(vm, list->items[i], nest, out)) return false;
    }
    return true;
}

static bool add_map_items(Vm *vm, const Map *map, const Nest *nest, Text *out) {
    size_t at = 0, count = 0;
    for (const MapEntry *entry; (entry = map_next(map, &at));) {
        if (count++) text_add(out, ", ");
        if (!add_item(vm, entry->key, nest, out)) return false;
        text_add(out, ": ");
        if (!add_item(vm, entry->value, nest, out)) return false;
    }
    return true;
}

static bool add_container(Vm *vm, Value value, const Nest *outer, Text *out) {
    bool is_list = value.type == VALUE_LIST;
    Nest nest = {outer, value.object, outer ? outer->depth + 1 : 1};
    if (nest.depth > MAX_VALUE_DEPTH)
        return fail(vm_error(vm), "cannot print values that are nested more than %d deep",
                    MAX_VALUE_DEPTH);
    for (; outer; outer = outer->outer) {
        if (outer->container != value.object) continue;
        text_add(out, is_list ? "[...]" : "{...}");
        return true;
    }
    text_add(out, is_list ? "[" : "{");
    bool ok = is_list ? add_list_items(vm, value.list, &nest, out)
                      : add_map_items(vm, value.map, &nest, out);
    text_add(out, is_list ? "]" : "}");
    return ok;
}

static bool add_source(Vm *vm, Value value, const Nest *nest, Text *out) {
    switch (value.type) {
    case VALUE_NONE: text_add(out, "none"); break;
    case VALUE_BOOL: text_add(out, value.boolean ? "true" : "false"); break;
    case VALUE_INT: text_format(out, "%" PRId64, value.integer); break;
    case VALUE_FLOAT: print_float(value.real, out); break;
    case VALUE_DTYPE: text_add(out, dtype_name(value.dtype)); break;
    case VALUE_ELLIPSIS: text_add(out, "..."); break;
    case VALUE_STR: add_quoted(value.string, out); break;
    case VALUE_PATH:
        text_add(out, "path(");
        add_quoted(value.string, out);
        text_add(out, ")");
        break;
    case VALUE_RANGE: add_range(value.range, out); break;
    case VALUE_SLICE: add_slice(value.slice, out); break;
    case VALUE_LIST:
    case VALUE_MAP: return add_container(vm, value, nest, out);
    case VALUE_TENSOR: return print_tensor(vm, value.node, NULL, out);
    case VALUE_FUNCTION: return function_print(vm, value.function, out);
    case VALUE_MODULE: return module_print(vm, value.module, out);
    default: text_format(out, "<%s>", value_type_name(value));
    }
    return true;
}

bool print_source(Vm *vm, Value value, Text *out) { return add_source(vm, value, NULL, out); }

bool print_value(Vm *vm, Value value, Text *out) {
    if (!value_is_text(value)) return print_source(vm, value, out);
    text_add_bytes(out, value.string->bytes, value.string->length);
    return true;
}

static bool format_tensor(Vm *vm, Node *node, const Spec *spec, Text *out) {
    if (shape_elements(&node->shape) != 1) return print_tensor(vm, node, spec, out);
    Value scalar = value_none();
    return vm_scalar(vm, value_tensor(node), &scalar) &&
           print_formatted(vm, scalar, spec->text, out);
}

bool print_formatted(Vm *vm, Value value, const char *spec, Text *out) {
    if (!*spec) return print_value(vm, value, out);
    Error *err = vm_error(vm);
    Spec parsed;
    if (!spec_parse(spec, &parsed, err)) return false;
    if (value.type == VALUE_TENSOR) return format_tensor(vm, value.node, &parsed, out);
    if (value.type == VALUE_FLOAT) return format_real(&parsed, value.real, out, err);
    if (value_is_number(value)) return format_signed(&parsed, value_integer(value), out, err);

    Text text = {0};
    bool ok = print_value(vm, value, &text);
    if (ok && !format_text(&parsed, text_string(&text), text.length, out, err))
        ok = fail(err, "the format '%s' does not apply to %s", spec, value_described(value));
    out->failed |= text.failed;
    text_free(&text);
    return ok;
}
