// json_slice.c: finds where JSON values end by their quotes and brackets alone.
#include "interp/formats/json_slice.h"

#include <jansson.h>
#include <string.h>

#include "lang/base/utf8.h"

static bool is_separator(char byte) {
    return (unsigned char)byte <= ' ' || byte == ',' || byte == ':';
}
static bool opens(char byte) { return byte == '{' || byte == '['; }
static bool closes(char byte) { return byte == '}' || byte == ']'; }

// These two give the last byte of what starts at `at`, or of the text if that ends first.

static const char *end_of_string(const char *at, const char *end) {
    while (++at < end && *at != '"') at += *at == '\\' && at + 1 < end;
    return at < end ? at : end - 1;
}

static const char *end_of_container(const char *at, const char *end) {
    for (size_t depth = 0; at < end; at++) {
        if (*at == '"') at = end_of_string(at, end);
        depth += opens(*at);
        if (closes(*at) && --depth == 0) return at;
    }
    return end - 1;
}

bool json_slice_next(JsonSlice *rest, JsonSlice *value) {
    const char *at = rest->begin, *end = rest->end;
    while (at < end && is_separator(*at)) at++;
    *value = (JsonSlice){at, at};
    if (at == end) return false;
    if (*at == '"')
        at = end_of_string(at, end);
    else if (opens(*at))
        at = end_of_container(at, end);
    else
        while (at + 1 < end && !is_separator(at[1])) at++;
    rest->begin = value->end = at + 1;
    return true;
}

JsonSlice json_slice_inside(JsonSlice container) {
    if (container.end - container.begin < 2 || !opens(*container.begin))
        return (JsonSlice){container.end, container.end};
    return (JsonSlice){container.begin + 1, container.end - 1};
}

JsonSlice json_slice_member(JsonSlice object, const char *key) {
    JsonSlice rest = json_slice_inside(object), name, value;
    size_t length = strlen(key);
    while (json_slice_starts(object, '{') && json_slice_next(&rest, &name) &&
           json_slice_next(&rest, &value))
        if ((size_t)(name.end - name.begin) == length + 2 && !memcmp(name.begin + 1, key, length))
            return value;
    return (JsonSlice){object.end, object.end};
}

bool json_slice_string(JsonSlice slice, Text *out) {
    size_t length = (size_t)(slice.end - slice.begin);
    text_truncate(out, 0);
    if (length < 2 || *slice.begin != '"' || slice.end[-1] != '"') return false;
    if (!memchr(slice.begin, '\\', length)) {
        text_add_bytes(out, slice.begin + 1, length - 2);
        return utf8_valid_length(slice.begin, length) == length;
    }
    json_t *string = json_loadb(slice.begin, length, JSON_DECODE_ANY, NULL);
    if (!string) return false;
    text_add(out, json_string_value(string));
    json_decref(string);
    return true;
}

bool json_slice_natural(JsonSlice slice, long long *number) {
    enum { MAX_DIGITS = 18 };
    if (slice.begin == slice.end || slice.end - slice.begin > MAX_DIGITS) return false;
    *number = 0;
    for (const char *at = slice.begin; at < slice.end; at++) {
        if (*at < '0' || *at > '9') return false;
        *number = *number * 10 + (*at - '0');
    }
    return true;
}
