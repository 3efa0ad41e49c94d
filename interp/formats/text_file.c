// text_file.c: decodes a text file and evens out its line ends.
#include "interp/formats/text_file.h"

#include <stdlib.h>
#include <string.h>

#include "interp/formats/gzip.h"
#include "lang/base/utf8.h"

TextEncoding text_encoding(const char *bytes, size_t length, size_t *mark) {
    *mark = length >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    if (*mark || length < 2) return TEXT_UTF8;
    bool little = memcmp(bytes, "\xFF\xFE", 2) == 0, big = memcmp(bytes, "\xFE\xFF", 2) == 0;
    if (little || big) {
        *mark = 2;
    } else if (length >= 4) { // with no mark, ASCII shows by its zeros
        little = bytes[0] && !bytes[1] && bytes[2] && !bytes[3];
        big = !bytes[0] && bytes[1] && !bytes[2] && bytes[3];
    }
    return little ? TEXT_UTF16_LITTLE : big ? TEXT_UTF16_BIG : TEXT_UTF8;
}

static uint32_t code_unit(const char *bytes, TextEncoding encoding) {
    uint32_t first = (unsigned char)bytes[0], second = (unsigned char)bytes[1];
    return encoding == TEXT_UTF16_BIG ? first << 8 | second : second << 8 | first;
}

// These two add characters up to the first that is malformed or NUL, and return the bytes used.

static size_t add_utf16(Text *text, const char *bytes, size_t length, TextEncoding encoding) {
    size_t at = 0;
    while (at + 2 <= length) {
        uint32_t code = code_unit(bytes + at, encoding);
        uint32_t next = at + 4 <= length ? code_unit(bytes + at + 2, encoding) : 0;
        bool is_pair = (code & 0xFC00) == 0xD800 && (next & 0xFC00) == 0xDC00;
        if (code == 0 || (!is_pair && (code & 0xF800) == 0xD800)) break;
        if (is_pair) code = 0x10000 + ((code & 0x3FF) << 10 | (next & 0x3FF));
        text_add_code_point(text, code);
        at += is_pair ? 4 : 2;
    }
    return at;
}

static size_t add_utf8(Text *text, const char *bytes, size_t length) {
    size_t valid = utf8_valid_length(bytes, strnlen(bytes, length));
    text_add_bytes(text, bytes, valid);
    return valid;
}

// Turns "\r\n", and a lone "\r", into "\n".
static void even_line_ends(Text *text) {
    const char *first = strchr(text->bytes, '\r');
    if (!first) return;
    size_t kept = (size_t)(first - text->bytes);
    for (const char *at = first; *at; at++) {
        if (at[0] != '\r')
            text->bytes[kept++] = *at;
        else if (at[1] != '\n')
            text->bytes[kept++] = '\n';
    }
    text_truncate(text, kept);
}

static bool decode(const char *name, const char *bytes, size_t length, Text *text, Error *err) {
    size_t at = 0;
    TextEncoding encoding = text_encoding(bytes, length, &at);
    text_add(text, "");
    at += encoding == TEXT_UTF8 ? add_utf8(text, bytes + at, length - at)
                                : add_utf16(text, bytes + at, length - at, encoding);
    if (text->failed) return fail_memory(err);
    even_line_ends(text);
    if (at == length) return true;

    size_t line = 1;
    for (size_t i = 0; i < text->length; i++) line += text->bytes[i] == '\n';
    return fail(err, "%s: line %zu is not %s text (byte 0x%02X); save the file as UTF-8", name,
                line, encoding == TEXT_UTF8 ? "UTF-8" : "UTF-16", (unsigned char)bytes[at]);
}

bool input_text(Input *input, Text *text, Error *err) {
    char *bytes = malloc(input->size + 1);
    if (!bytes) return fail_memory(err);
    bool ok = input_read(input, 0, input->size, bytes, err) &&
              decode(input->name, bytes, input->size, text, err);
    free(bytes);
    if (!ok) text_free(text);
    return ok;
}

bool read_text_file(const char *path, Text *text, Error *err) {
    Input *input = input_open_unpacked(path, err);
    bool ok = input && input_text(input, text, err);
    input_release(input);
    return ok;
}

// ---- Streams

// The character that the bytes end in, if it is whole. In UTF-16 a newline's byte may be half of
// one.
static uint32_t last_unit(const Text *raw, TextEncoding encoding) {
    if (raw->failed || raw->length == 0) return 0;
    if (encoding == TEXT_UTF8) return (unsigned char)raw->bytes[raw->length - 1];
    return raw->length % 2 ? 0 : code_unit(raw->bytes + raw->length - 2, encoding);
}

// Reads a line, leaves out its mark and its end, and returns whether it had an end.
static bool read_raw_line(TextLines *lines, FILE *stream, Text *raw) {
    for (int byte; !raw->failed && (byte = getc(stream)) != EOF;) {
        text_add_bytes(raw, &(char){(char)byte}, 1);
        size_t mark = 0;
        if (!lines->has_begun) lines->encoding = text_encoding(raw->bytes, raw->length, &mark);
        if (mark) text_truncate(raw, 0);
        uint32_t last = last_unit(raw, lines->encoding);
        bool is_end = last == '\n' || last == '\r';
        lines->has_begun |= mark || is_end || raw->length >= 4;
        if (!is_end) continue;

        text_truncate(raw, raw->length - (lines->encoding == TEXT_UTF8 ? 1 : 2));
        bool is_second_half = lines->is_after_return && last == '\n' && raw->length == 0;
        lines->is_after_return = last == '\r';
        if (!is_second_half) return true;
    }
    return false;
}

bool text_read_line(TextLines *lines, FILE *stream, Text *line) {
    Text raw = {0};
    bool has_end = read_raw_line(lines, stream, &raw);
    if (lines->encoding == TEXT_UTF8)
        text_add_bytes(line, text_string(&raw), raw.length);
    else if (add_utf16(line, raw.bytes, raw.length, lines->encoding) < raw.length)
        text_add(line, "\uFFFD");
    if (has_end) text_add(line, "\n");
    line->failed |= raw.failed;
    text_free(&raw);
    return !ferror(stream);
}
