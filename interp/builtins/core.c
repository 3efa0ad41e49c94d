// core.c: printing, failing, and turning one kind of value into another.
#include <string.h>

#include "interp/builtins/plain.h"
#include "lang/base/clock.h"
#include "lang/base/utf8.h"
#include "lang/eval/print.h"

static bool print(Call *call) {
    const List *values = call->args[0].list;
    const String *separator = call->args[1].string, *end = call->args[2].string;
    Text line = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < values->count; i++) {
        if (i) text_add_bytes(&line, separator->bytes, separator->length);
        ok = print_value(call->vm, values->items[i], &line);
    }
    text_add_bytes(&line, end->bytes, end->length);
    if (ok && line.failed) ok = fail_memory(call->err);
    ok = ok && vm_write(call->vm, *(const Stream *)call->data, text_string(&line), line.length);
    text_free(&line);
    return ok;
}

static bool fail_with(Call *call, Value message) {
    Text text = {0};
    if (print_value(call->vm, message, &text)) fail(call->err, "%s", text_string(&text));
    if (text.failed) fail_memory(call->err);
    text_free(&text);
    return false;
}

static bool assert_true(Call *call) {
    bool holds = false;
    if (!vm_truth(call->vm, call->args[0], &holds)) return false;
    if (holds) return true;
    if (call->args[1].type == VALUE_NONE) return fail(call->err, "assertion failed");
    return fail_with(call, call->args[1]);
}

static bool raise_error(Call *call) { return fail_with(call, call->args[0]); }

static bool length(Call *call) {
    Value x = call->args[0];
    switch (x.type) {
    case VALUE_STR:
    case VALUE_PATH: return give(call, value_int((int64_t)x.string->characters));
    case VALUE_LIST: return give(call, value_int((int64_t)x.list->count));
    case VALUE_MAP: return give(call, value_int((int64_t)x.map->count));
    case VALUE_RANGE: return give(call, value_int(x.range->count));
    default:
        if (x.node->shape.rank == 0) return fail(call->err, "a tensor with no axes has no length");
        return give(call, value_int(x.node->shape.size[0]));
    }
}

static bool give_printed(Call *call, bool printed, Text *text) {
    if (printed) return give_text(call, text);
    text_free(text);
    return false;
}

static bool to_str(Call *call) {
    Text text = {0};
    return give_printed(call, print_value(call->vm, call->args[0], &text), &text);
}

static bool to_source(Call *call) {
    Text text = {0};
    return give_printed(call, print_source(call->vm, call->args[0], &text), &text);
}

static bool format(Call *call) {
    const char *spec = call->args[1].string->bytes;
    Text text = {0};
    return give_printed(call, print_formatted(call->vm, call->args[0], spec, &text), &text);
}

static bool to_list(Call *call) {
    if (call->args[0].type == VALUE_NONE) return list_new(0, &call->result, call->err);
    return vm_items(call->vm, call->args[0], &call->result);
}

static bool type_name(Call *call) {
    return str_new(value_type_name(call->args[0]), &call->result, call->err);
}

static bool range(Call *call) {
    bool has_stop = call->args[1].type != VALUE_NONE;
    int64_t first = value_integer(call->args[0]), step = value_integer(call->args[2]);
    return range_new(has_stop ? first : 0, has_stop ? value_integer(call->args[1]) : first, step,
                     &call->result, call->err);
}

// Ctrl-C and a walk that only checks shapes are not the script's to go on from.
static bool attempt(Call *call) {
    Value value = value_none(), message = value_none();
    if (!vm_call(call->vm, call->args[0], NULL, 0, &value)) {
        value_replace(&value, value_none());
        if (call->err->kind != ERROR_FAILURE) return false;
        const char *text = call->err->text;
        if (!string_new(VALUE_STR, text, utf8_valid_length(text, strlen(text)), &message,
                        call->err))
            return false;
    }
    bool ok = list_new(2, &call->result, call->err) &&
              list_push(call->result.list, value_retain(value), call->err) &&
              list_push(call->result.list, value_retain(message), call->err);
    value_release(value);
    value_release(message);
    return ok;
}

static bool now(Call *call) { return give(call, value_float(seconds_now())); }

const Builtin core_builtins[] = {
    {"print(*values, sep: str = \" \", end: str = \"\\n\")",
     "Writes the values to standard output.", print, &(const Stream){STREAM_OUTPUT}},
    {"warn(*values, sep: str = \" \", end: str = \"\\n\")", "Writes the values to standard error.",
     print, &(const Stream){STREAM_ERROR}},
    {"assert(condition, message = none)",
     "Ends the script with an error unless the condition holds.", assert_true, NULL},
    {"error(message)", "Ends the script with this error.", raise_error, NULL},
    {"attempt(f: function) -> list",
     "`[f(), none]`, or if that fails `[none, message]`. A tensor fails only when it is computed.",
     attempt, NULL},
    {"len(x: str | path | list | range | map | tensor) -> int",
     "Counts characters, items or keys, or gives the size of a tensor's first axis.", length, NULL},
    {"str(x = \"\") -> str", "The text that `print` shows.", to_str, NULL},
    {"repr(x) -> str", "The value as source, with text in quotes.", to_source, NULL},
    {"format(x, spec: str = \"\") -> str", "The same as `f\"{x:{spec}}\"`.", format, NULL},
    {"list(items = none) -> list", "A new list of what `for` would visit.", to_list, NULL},
    {"type(x) -> str", "The name of the value's type, such as \"int\" or \"tensor\".", type_name,
     NULL},
    {"range(start: int, stop: int = none, step: int = 1) -> range",
     "The integers from `start` up to, but without, `stop`. `range(n)` is `0..n`.", range, NULL},
    {"now() -> float", "Seconds on a clock that never goes back, for timing.", now, NULL},
    {0},
};
