// literal.c: the values of numbers and strings, and the text of doc comments.
#include <string.h>

#include "lang/base/utf8.h"
#include "lang/syntax/build.h"
#include "lang/syntax/number.h"

static const char *start_of(Span span) { return span.source->text + span.begin; }
static size_t length_of(Span span) { return span.end - span.begin; }

Ast *make_bool(Parser *p, Token keyword) {
    Ast *node = make_leaf(p, AST_BOOL, keyword.span);
    node->boolean = keyword.kind == TOKEN_TRUE;
    return node;
}

static void reject_large(Parser *p, Span span) {
    make_error(p, span, "this integer is too large; the largest is 9223372036854775807");
}

void check_signs(Parser *p) {
    if (p->awaits_sign) reject_large(p, p->awaits_sign->span);
}

Ast *make_int(Parser *p, Token digits) {
    static const char smallest[] = "9223372036854775808";
    Ast *node = make_leaf(p, AST_INT, digits.span);
    if (p->failed) return node;
    const char *text = start_of(digits.span);
    size_t length = length_of(digits.span);
    NumberStatus status = read_integer(text, length, 0, &node->integer);
    if (status == NUMBER_MALFORMED) {
        make_error(p, digits.span, "an integer cannot start with 0; octal is written 0o17");
    } else if (length == strlen(smallest) && starts_with(text, smallest)) {
        check_signs(p);
        node->integer = INT64_MIN;
        p->awaits_sign = node;
    } else if (status == NUMBER_TOO_LARGE) {
        reject_large(p, digits.span);
    }
    return node;
}

Ast *make_float(Parser *p, Token digits) {
    Ast *node = make_leaf(p, AST_FLOAT, digits.span);
    if (p->failed) return node;
    if (read_real(start_of(digits.span), length_of(digits.span), &node->real) != NUMBER_OK)
        make_out_of_memory(p); // the lexer has checked its form
    return node;
}

// Moves the text into the arena.
static const char *keep(Parser *p, Text *text) {
    const char *kept = text->failed ? NULL : arena_copy(p->arena, text->bytes, text->length);
    if (!kept) make_out_of_memory(p);
    text_free(text);
    return kept;
}

// Decodes \x41, \u0041 or \U00000041 at the start of `rest`, and returns its length.
static uint32_t decode_hexadecimal(Parser *p, Span rest, uint32_t digits, Text *out) {
    const char *at = start_of(rest);
    Span escape = {rest.source, rest.begin, rest.begin + 2};
    int64_t code = 0;
    if (strspn(at + 2, "0123456789abcdefABCDEF") < digits) {
        make_error(p, escape, "'\\%c' needs %u hexadecimal digits", at[1], digits);
        return 2;
    }
    escape.end += digits;
    if (read_integer(at + 2, digits, 16, &code) != NUMBER_OK || code > 0x10FFFF ||
        (code >= 0xD800 && code < 0xE000))
        make_error(p, escape, "'%.*s' is not a character", (int)digits + 2, at);
    else
        text_add_code_point(out, (uint32_t)code);
    return 2 + digits;
}

// Decodes the escape at the start of `rest`, and returns its length.
static uint32_t decode_escape(Parser *p, Span rest, Text *out) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    const char *at = start_of(rest);
    const char *letter = strchr(letters, at[1]);
    if (letter) {
        text_add_bytes(out, &meanings[letter - letters], 1);
        return 2;
    }
    if (at[1] == '\n') return 2;
    if (at[1] == '\r' && at[2] == '\n') return 3;
    if (at[1] == 'x') return decode_hexadecimal(p, rest, 2, out);
    if (at[1] == 'u') return decode_hexadecimal(p, rest, 4, out);
    if (at[1] == 'U') return decode_hexadecimal(p, rest, 8, out);
    if (at[1] == 'N' && at[2] == '{')
        make_error(p, (Span){rest.source, rest.begin, rest.begin + 2},
                   "a character cannot be given by name; write its code, as in \\u00e9");

    uint32_t length = 1, code = 0;
    while (length < 4 && at[length] >= '0' && at[length] <= '7')
        code = code * 8 + (uint32_t)(at[length++] - '0');
    text_add_code_point(out, length > 1 ? code : '\\'); // Python keeps an unknown escape
    return length;
}

static Span between_quotes(Token string) {
    Span span = string.span;
    span.begin += string.is_raw;
    const char *at = start_of(span);
    uint32_t quotes = length_of(span) >= 6 && at[1] == at[0] && at[2] == at[0] ? 3 : 1;
    return (Span){span.source, span.begin + quotes, span.end - quotes};
}

Ast *make_string(Parser *p, Token text) {
    Ast *node = make_leaf(p, AST_STRING, text.span);
    if (p->failed) return node;
    bool in_format = text.kind == TOKEN_FORMAT_TEXT;
    Span rest = in_format ? text.span : between_quotes(text);
    Text decoded = {0};
    while (rest.begin < rest.end && !p->failed) {
        const char *at = start_of(rest);
        if (*at == '\\' && !text.is_raw) {
            rest.begin += decode_escape(p, rest, &decoded);
            continue;
        }
        if (at[0] != '\r' || at[1] != '\n') text_add_bytes(&decoded, at, 1);
        rest.begin += in_format && (*at == '{' || *at == '}') ? 2 : 1;
    }
    node->string.length = decoded.length;
    node->string.bytes = keep(p, &decoded);
    return node;
}

Ast *make_hole_label(Parser *p, Token open, HoleEnd end) {
    Ast *node = make_leaf(p, AST_STRING, (Span){open.span.source, open.span.end, end.span.begin});
    if (p->failed) return node;
    node->string.length = length_of(node->span);
    node->string.bytes = arena_copy(p->arena, start_of(node->span), node->string.length);
    if (!node->string.bytes) make_out_of_memory(p);
    return node;
}

const char *make_doc(Parser *p, Token keyword) {
    if (p->failed) return NULL;
    Text doc = {0};
    const char *at = keyword.span.source->text + keyword.comments;
    for (; *at == '#'; at += strspn(at, " \t\r\n")) {
        const char *line = at;
        at += strcspn(at, "\r\n");
        if (starts_with(line, "# expect") || starts_with(line, "#!")) continue;
        line += line[1] == ' ' ? 2 : 1;
        if (doc.length) text_add(&doc, "\n");
        text_add_bytes(&doc, line, (size_t)(at - line));
    }
    return doc.bytes || doc.failed ? keep(p, &doc) : NULL;
}
