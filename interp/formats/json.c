// json.c: parses JSON with jansson, and carries past it the numbers that it refuses.
//
// Configurations that Python wrote hold NaN, Infinity and integers of 30 digits. When a parse
// fails, each such number is wrapped as {WIDE_KEY: "its spelling"} and the text is parsed again.
#include "interp/formats/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "interp/formats/kind.h"
#include "interp/formats/text_file.h"

#define WIDE_KEY "\x7Fnumber"

static bool is_wide_number(const char *word) {
    const char *digits = word + (*word == '-');
    if (strcmp(word, "NaN") == 0 || strcmp(digits, "Infinity") == 0) return true;
    if (*digits < '0' || *digits > '9' || word[strspn(word, "+-.0123456789Ee")]) return false;
    char *end = NULL;
    errno = 0;
    (void)strtoll(word, &end, 10);
    if (!*end) return errno == ERANGE;
    return isinf(strtod(word, &end)) && !*end;
}

static bool is_in_word(char byte) { return !strchr("\"{}[]:, \t\r\n", byte); }

// The length of the string, the bare word or the single byte that the text starts with.
static size_t token_length(const char *text, size_t length) {
    size_t at = 1;
    if (*text == '"') {
        while (at < length && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
        return at < length ? at + 1 : length;
    }
    while (is_in_word(*text) && at < length && is_in_word(text[at])) at++;
    return at;
}

static void wrap_wide_numbers(const char *text, size_t length, Text *out) {
    for (size_t at = 0, size = 0; at < length; at += size) {
        size = token_length(text + at, length - at);
        size_t start = out->length;
        text_add_bytes(out, text + at, size);
        if (out->failed || !is_wide_number(out->bytes + start)) continue;
        text_truncate(out, start);
        text_add(out, "{\"" WIDE_KEY "\":\"");
        text_add_bytes(out, text + at, size);
        text_add(out, "\"}");
    }
}

json_t *json_parse(const char *text, size_t length, const char *name, Error *err) {
    enum { FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL };
    json_error_t error;
    json_t *json = json_loadb(text, length, FLAGS, &error);
    if (json) return json;

    Text wrapped = {0};
    wrap_wide_numbers(text, length, &wrapped);
    if (wrapped.length > length) json = json_loadb(wrapped.bytes, wrapped.length, FLAGS, &error);
    if (!json && (wrapped.failed || error.line < 0))
        fail_memory(err);
    else if (!json)
        fail(err, "%s is not valid JSON: line %d: %s", name, error.line, error.text);
    text_free(&wrapped);
    return json;
}

json_t *json_read_file(const char *path, Error *err) {
    Input *input = input_open(path, err);
    FileKind kind = FILE_JSON;
    Text text = {0};
    bool ok = input && input_kind(input, &kind, err) &&
              (kind == FILE_JSON || kind == FILE_TEXT || fail_kind(err, path, kind, "JSON")) &&
              input_text(input, &text, err);
    json_t *json = ok ? json_parse(text.bytes, text.length, input->name, err) : NULL;
    text_free(&text);
    input_release(input);
    return json;
}

bool json_float(const json_t *json, double *real) {
    const char *wide = json_object_size(json) == 1 ? json_text_at(json, WIDE_KEY) : "";
    *real = *wide ? strtod(wide, NULL) : json_real_value(json);
    return *wide || json_is_real(json);
}

const char *json_text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

bool json_shape(const json_t *json, Shape *shape, Error *err) {
    *shape = (Shape){0};
    if (!json_is_array(json)) return fail(err, "its shape is not a list of sizes");
    for (size_t axis = 0; axis < json_array_size(json); axis++) {
        const json_t *size = json_array_get(json, axis);
        if (!json_is_integer(size)) return fail(err, "its shape is not a list of sizes");
        if (!shape_append(shape, json_integer_value(size), err)) return false;
    }
    return true;
}

void json_add_string(Text *out, const char *bytes, size_t length) {
    static const char plain[] = "\"\\\b\f\n\r\t", escaped[] = "\"\\bfnrt";
    text_add(out, "\"");
    for (size_t i = 0; i < length; i++) {
        const char *special = memchr(plain, bytes[i], sizeof plain - 1);
        if (special)
            text_format(out, "\\%c", escaped[special - plain]);
        else if ((unsigned char)bytes[i] < ' ')
            text_format(out, "\\u%04x", (unsigned)bytes[i]);
        else
            text_add_bytes(out, bytes + i, 1);
    }
    text_add(out, "\"");
}
