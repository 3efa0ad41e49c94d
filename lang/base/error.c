// error.c: recording errors, and turning a span into a line, a column and an excerpt.
#include "lang/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "lang/base/utf8.h"

// How many bytes of a long line an excerpt keeps before the place.
enum { EXCERPT_LEAD = 100 };

// Appends to a fixed buffer. Text that does not fit is cut between characters.
static void append(char *buffer, size_t size, const char *format, va_list args) {
    size_t used = strlen(buffer);
    int length = vsnprintf(buffer + used, size - used, format, args);
    if (length >= 0 && (size_t)length < size - used) return;
    size_t end = size - sizeof "...";
    while (end > 0 && utf8_is_continuation(buffer[end])) end--;
    memcpy(buffer + end, "...", sizeof "...");
}

static void record(Error *err, const char *format, va_list args) {
    err->kind = ERROR_FAILURE;
    err->line = 0;
    err->text[0] = err->module[0] = '\0';
    append(err->text, sizeof err->text, format, args);
}

bool fail(Error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    record(err, format, args);
    va_end(args);
    return false;
}

bool fail_at(Error *err, Span span, const char *format, ...) {
    va_list args;
    va_start(args, format);
    record(err, format, args);
    va_end(args);
    return error_locate(err, (Site){span, NULL});
}

bool fail_errno(Error *err, const char *format, ...) {
    int cause = errno;
    va_list args;
    va_start(args, format);
    record(err, format, args);
    va_end(args);
    return error_append(err, ": %s", strerror(cause));
}

bool fail_memory(Error *err) { return fail(err, "out of memory"); }

bool error_prefix(Error *err, const char *format, ...) {
    char old[sizeof err->text];
    memcpy(old, err->text, sizeof old);
    err->text[0] = '\0';
    va_list args;
    va_start(args, format);
    append(err->text, sizeof err->text, format, args);
    va_end(args);
    return error_append(err, ": %s", old);
}

bool error_append(Error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    append(err->text, sizeof err->text, format, args);
    va_end(args);
    return false;
}

bool error_mark(Error *err, ErrorKind kind) {
    err->kind = kind;
    return false;
}

// Copies the part of the line that starts at `line` which holds the span.
static void take_excerpt(Error *err, Span span, size_t line) {
    const char *text = span.source->text;
    size_t first = span.begin - line > EXCERPT_LEAD ? span.begin - EXCERPT_LEAD : line;
    while (first < span.begin && utf8_is_continuation(text[first])) first++;
    size_t last = span.begin;
    while (last < span.source->length && text[last] != '\n' && text[last] != '\r' &&
           last - first < sizeof err->excerpt - 1)
        last++;
    while (last > span.begin && utf8_is_continuation(text[last])) last--;

    // Tabs and control characters become spaces, so that the caret lines up.
    for (size_t i = first; i < last; i++)
        err->excerpt[i - first] = (char)((unsigned char)text[i] < ' ' ? ' ' : text[i]);
    err->excerpt[last - first] = '\0';
    err->caret = (int)utf8_count(text + first, span.begin - first);
    err->width =
        (int)utf8_count(text + span.begin, (span.end < last ? span.end : last) - span.begin);
}

bool error_locate(Error *err, Site site) {
    if (site.module && !err->module[0])
        snprintf(err->module, sizeof err->module, "%s", site.module);
    const Source *source = site.span.source;
    if (err->line || !source) return false;

    size_t line = 0;
    err->line = 1;
    for (size_t i = 0; i < site.span.begin; i++) {
        if (source->text[i] != '\n') continue;
        err->line++;
        line = i + 1;
    }
    err->column = 1 + (int)utf8_count(source->text + line, site.span.begin - line);
    snprintf(err->file, sizeof err->file, "%s", source->name);
    take_excerpt(err, site.span, line);
    return false;
}

void error_describe(const Error *err, const char *label, Text *out) {
    if (err->line) {
        text_add_printable(out, err->file);
        text_format(out, ":%d:%d: %s: ", err->line, err->column, label);
    } else {
        text_format(out, "nnl: %s: ", label);
    }
    text_add_printable(out, err->text);
    if (err->line) {
        text_add(out, "\n  ");
        text_add_printable(out, err->excerpt);
        text_format(out, "\n  %*s^", err->caret, "");
        if (err->width > 1) text_repeat(out, "~", (size_t)err->width - 1);
    }
    if (err->module[0]) {
        text_add(out, "\n  in module ");
        text_add_printable(out, err->module);
    }
    text_add(out, "\n");
}
