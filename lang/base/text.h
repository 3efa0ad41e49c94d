// text.h: a string that grows.
//
// Start with `Text text = {0}`. Adding never reports failure: when memory runs out the text sets
// `failed` and ignores the rest, so check once, at the end.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

typedef struct {
    char *bytes; // NULL until something is added; then always followed by a NUL
    size_t length, capacity;
    bool failed;
} Text;

void text_add(Text *text, const char *string);
void text_add_bytes(Text *text, const void *bytes, size_t count);
void text_repeat(Text *text, const char *string, size_t times);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vformat(Text *text, const char *format, va_list args) PRINTF_LIKE(2, 0);

// Adds a string that is bound for a terminal, with control characters but newline spelt as \x1b.
void text_add_printable(Text *text, const char *string);

// The same for a name or a cell, in which a newline is spelt out too.
void text_add_one_line(Text *text, const char *string);

// Adds a count of bytes as people read it: "151.1 MB".
void text_add_size(Text *text, double bytes);

void text_truncate(Text *text, size_t length);
const char *text_string(const Text *text); // never NULL; valid until the text changes
char *text_take(Text *text);               // empties the text; free() the result; NULL if it failed
void text_free(Text *text);

// A new formatted string for the caller to free(), or NULL when memory runs out.
char *format_string(const char *format, ...) PRINTF_LIKE(1, 2);

bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
