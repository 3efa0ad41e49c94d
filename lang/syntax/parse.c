// parse.c: feeds the lexer's tokens to the grammar.
#include "lang/syntax/parse.h"

#include <stdlib.h>
#include <string.h>

#include "lang/syntax/build.h"

// Lemon would drop a bad token and go on, so we stop at the first.
static bool feed(Parser *p, Lexer *lexer, void *grammar) {
    do {
        if (!lexer_next(lexer, &p->token)) return false;
        if (p->token.kind != TOKEN_COMMENT) Grammar(grammar, p->token.kind, p->token);
        if (p->rejected) return diagnose(p->token, p->err);
    } while (!p->failed && p->token.kind != TOKEN_END);
    check_signs(p);
    return !p->failed;
}

static bool parse(const Source *source, bool is_typed, Arena *arena, Ast **statements, Error *err) {
    *statements = NULL;
    Lexer lexer;
    if (!lexer_start(&lexer, source, err)) return false;
    Parser parser = {.arena = arena, .err = err, .is_typed = is_typed};
    void *grammar = GrammarAlloc(malloc, &parser);
    if (!grammar) return fail_memory(err);
    bool ok = feed(&parser, &lexer, grammar);
    GrammarFree(grammar, free);
    if (ok) *statements = parser.statements;
    return ok;
}

bool parse_source(const Source *source, Arena *arena, Ast **statements, Error *err) {
    return parse(source, false, arena, statements, err);
}

bool parse_typed(const Source *source, Arena *arena, Ast **statements, Error *err) {
    return parse(source, true, arena, statements, err);
}

bool is_incomplete(const char *text) {
    Source source = {.name = "", .text = text, .length = strlen(text)};
    Error err;
    Lexer lexer;
    Token token;
    bool ok = lexer_start(&lexer, &source, &err);
    while (ok) ok = lexer_next(&lexer, &token) && token.kind != TOKEN_END;
    return lexer.is_incomplete;
}

bool is_plain_name(const char *text) {
    Source source = {.name = "", .text = text, .length = strlen(text)};
    Error err;
    Lexer lexer;
    Token token;
    return lexer_start(&lexer, &source, &err) && lexer_next(&lexer, &token) &&
           token.kind == TOKEN_NAME && token.span.begin == 0 && token.span.end == source.length;
}
