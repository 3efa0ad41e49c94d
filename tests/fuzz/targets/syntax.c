// syntax.c: the lexer, the parser and the formatter. What parses can be formatted, the result
// parses and differs only in white space, and to format it again changes nothing.
#include <string.h>

#include "lang/syntax/layout.h"
#include "lang/syntax/lexer.h"
#include "lang/syntax/parse.h"
#include "tests/fuzz/target.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static bool has_same_ink(const char *a, const char *b) {
    if (starts_with(a, BYTE_ORDER_MARK)) a += strlen(BYTE_ORDER_MARK); // which formatting drops
    for (;; a++, b++) {
        a += strspn(a, " \t\r\n\f");
        b += strspn(b, " \t\r\n\f");
        if (!*a || *a != *b) return *a == *b;
    }
}

static void check_layout(const Source *source, const Text *once, Error *err) {
    Source formatted = {.name = "formatted", .text = text_string(once), .length = once->length};
    Text twice = {0};
    require(has_same_ink(source->text, formatted.text));
    require(layout_source(&formatted, &twice, err));
    require(strcmp(formatted.text, text_string(&twice)) == 0);
    text_free(&twice);
}

// `x = 1,` is a whole statement, and yet a further line would go on with it.
static bool ends_in_comma(const Source *source, Error *err) {
    Lexer lexer;
    Token token;
    int last = TOKEN_END;
    require(lexer_start(&lexer, source, err));
    while (lexer_next(&lexer, &token) && token.kind != TOKEN_END)
        if (token.kind != TOKEN_COMMENT) last = token.kind;
    return last == TOKEN_COMMA;
}

static bool run(const char *bytes, size_t size, Error *err) {
    Source source = {.name = "input", .text = bytes, .length = size};
    Arena arena = {0};
    Ast *statements = NULL;
    if (parse_typed(&source, &arena, &statements, err))
        require(is_incomplete(bytes) == ends_in_comma(&source, err));
    arena_free(&arena);

    Text once = {0};
    bool ok = layout_source(&source, &once, err);
    if (ok) check_layout(&source, &once, err);
    text_free(&once);
    return ok;
}

const Target syntax_target = {.name = "syntax", .run = run, .mutate = mutate_words};
