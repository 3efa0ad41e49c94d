// plain.c: the list of the plain builtins' families, and what they share.
#include "interp/builtins/plain.h"

#include <utf8proc.h>

#include "lang/base/utf8.h"
#include "lang/eval/print.h"

const Builtin *const plain_families[] = {
    core_builtins,  number_builtins,   string_builtins, character_builtins, path_builtins,
    regex_builtins, sequence_builtins, list_builtins,   map_builtins,       NULL,
};

bool give(Call *call, Value result) {
    value_replace(&call->result, result);
    return true;
}

bool give_str(Call *call, const char *bytes, size_t length) {
    return string_new(VALUE_STR, bytes, length, &call->result, call->err);
}

bool give_text(Call *call, Text *text) {
    return string_from_text(VALUE_STR, text, &call->result, call->err);
}

bool push_str(Call *call, const char *bytes, size_t length) {
    Value item = value_none();
    return string_new(VALUE_STR, bytes, length, &item, call->err) &&
           list_push(call->result.list, item, call->err);
}

bool push_pair(Call *call, Value first, Value second) {
    Value pair = value_none();
    return list_new(2, &pair, call->err) && list_push(call->result.list, pair, call->err) &&
           list_push(pair.list, value_retain(first), call->err) &&
           list_push(pair.list, value_retain(second), call->err);
}

void list_reverse(List *list) {
    for (size_t i = 0; i < list->count / 2; i++) {
        Value *low = &list->items[i], *high = &list->items[list->count - 1 - i], kept = *low;
        *low = *high;
        *high = kept;
    }
}

bool fail_about(Call *call, const char *before, Value value, const char *after) {
    enum { LONGEST = 60 };
    Text text = {0};
    if (print_source(call->vm, value, &text)) {
        size_t shown = utf8_offset(text_string(&text), text.length, LONGEST);
        fail(call->err, "%s%.*s%s%s", before, (int)shown, text_string(&text),
             shown < text.length ? "..." : "", after);
    }
    text_free(&text);
    return false;
}

size_t next_character(const char *at, const char *end, uint32_t *code) {
    size_t size = utf8_decode(at, (size_t)(end - at), code);
    if (size == 0) *code = REPLACEMENT_CHARACTER;
    return size ? size : 1;
}

const char *previous_character(const char *start, const char *at, uint32_t *code) {
    const char *first = at - 1;
    while (first > start && at - first < 4 && utf8_is_continuation(*first)) first--;
    if (first + next_character(first, at, code) == at) return first;
    *code = REPLACEMENT_CHARACTER;
    return at - 1;
}

bool is_space_character(uint32_t code) {
    if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
    utf8proc_category_t category = utf8proc_category((utf8proc_int32_t)code);
    return code == 0x85 || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

void trim_spaces(const char **start, const char **end) {
    uint32_t code = 0;
    while (*start < *end) {
        size_t size = next_character(*start, *end, &code);
        if (!is_space_character(code)) break;
        *start += size;
    }
    while (*start < *end) {
        const char *last = previous_character(*start, *end, &code);
        if (!is_space_character(code)) break;
        *end = last;
    }
}
