// text.c: a string that grows.
#include "lang/base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lang/base/array.h"

// Makes room for `extra` more bytes and the NUL.
static bool reserve(Text *text, size_t extra) {
    if (text->failed || extra >= SIZE_MAX - text->length ||
        !array_grow(&text->bytes, &text->capacity, text->length + extra + 1, 1))
        text->failed = true;
    return !text->failed;
}

void text_add(Text *text, const char *string) { text_add_bytes(text, string, strlen(string)); }

void text_add_bytes(Text *text, const void *bytes, size_t count) {
    if (!reserve(text, count)) return;
    if (count) memcpy(text->bytes + text->length, bytes, count);
    text->length += count;
    text->bytes[text->length] = '\0';
}

void text_repeat(Text *text, const char *string, size_t times) {
    size_t length = strlen(string), total = 0;
    if (__builtin_mul_overflow(length, times, &total)) text->failed = true;
    if (total == 0 || !reserve(text, total)) return;
    for (size_t i = 0; i < times; i++) text_add_bytes(text, string, length);
}

void text_vformat(Text *text, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) text->failed = true;
    if (!reserve(text, (size_t)length)) return;
    text->length += (size_t)vsnprintf(text->bytes + text->length, (size_t)length + 1, format, args);
}

void text_format(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_vformat(text, format, args);
    va_end(args);
}

static void add_escaped(Text *text, const char *string, bool keeps_newlines) {
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        bool is_c1_control = c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0;
        if (is_c1_control)
            text_format(text, "\\x%02x", *++c);
        else if ((*c < ' ' && !(keeps_newlines && *c == '\n')) || *c == 0x7F)
            text_format(text, "\\x%02x", *c);
        else
            text_add_bytes(text, c, 1);
    }
}

void text_add_printable(Text *text, const char *string) { add_escaped(text, string, true); }
void text_add_one_line(Text *text, const char *string) { add_escaped(text, string, false); }

void text_add_size(Text *text, double bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    size_t unit = 0;
    for (; bytes >= 999.95 && unit + 1 < COUNT_OF(units); unit++) bytes /= 1000;
    text_format(text, "%.*f %s", unit ? 1 : 0, bytes, units[unit]);
}

void text_truncate(Text *text, size_t length) {
    if (length >= text->length) return;
    text->length = length;
    text->bytes[length] = '\0';
}

const char *text_string(const Text *text) { return text->bytes ? text->bytes : ""; }

char *text_take(Text *text) {
    text_add(text, "");
    if (text->failed) text_free(text);
    char *string = text->bytes;
    *text = (Text){0};
    return string;
}

void text_free(Text *text) {
    free(text->bytes);
    *text = (Text){0};
}

char *format_string(const char *format, ...) {
    Text text = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&text, format, args);
    va_end(args);
    return text_take(&text);
}

bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix) {
    size_t length = strlen(string), tail = strlen(suffix);
    return length >= tail && strcmp(string + length - tail, suffix) == 0;
}
