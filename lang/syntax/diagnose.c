// diagnose.c: words for a token that the grammar rejected.
//
// Lemon cannot say what it expected. So we lex the source again, keep the tokens of the statements
// that are still open, and try each candidate after them in a fresh grammar.
#include <string.h>

#include "lang/base/array.h"
#include "lang/syntax/build.h"

enum { MAX_EXPECTED = 4 };

typedef struct {
    Lexer lexer;         // stands just after `found`
    ARRAY(Token) tokens; // before `found`, less the finished statements
    size_t statement;    // where the innermost open statement starts in them
    Token found;
    Token first, previous; // of that statement; `found` itself if it has no other token
} Scene;

static bool reconstruct(Scene *scene, Error *err) {
    size_t outer[MAX_BRACKETS], depth = 0;
    Token token;
    if (!lexer_start(&scene->lexer, scene->found.span.source, err)) return false;
    while (lexer_next(&scene->lexer, &token) && token.span.begin < scene->found.span.begin) {
        if (token.kind == TOKEN_NEWLINE || token.kind == TOKEN_SEMICOLON)
            scene->tokens.count = scene->statement;
        else if (token.kind != TOKEN_COMMENT && !array_push(&scene->tokens, token))
            return fail_memory(err);
        if (token.kind == TOKEN_BLOCK_OPEN) {
            outer[depth++] = scene->statement;
            scene->statement = scene->tokens.count;
        } else if (token.kind == TOKEN_BLOCK_CLOSE && depth > 0) {
            scene->statement = outer[--depth];
        }
    }
    bool is_first = scene->statement == scene->tokens.count;
    scene->first = is_first ? scene->found : scene->tokens.items[scene->statement];
    scene->previous = is_first ? scene->found : scene->tokens.items[scene->tokens.count - 1];
    return true;
}

// Whether a token of this kind could have stood in the place of the one found.
static bool would_take(const Scene *scene, int kind) {
    Parser p = {.failed = true}; // so that the actions build nothing
    void *grammar = GrammarAlloc(malloc, &p);
    if (!grammar) return false;
    for (size_t i = 0; i < scene->tokens.count; i++)
        Grammar(grammar, scene->tokens.items[i].kind, scene->tokens.items[i]);
    Grammar(grammar, kind, scene->found);
    GrammarFree(grammar, free);
    return !p.rejected;
}

static bool is_spelt(Token token, const char *word) {
    return token.span.end - token.span.begin == strlen(word) &&
           starts_with(token.span.source->text + token.span.begin, word);
}

// Habits from other languages

static const struct {
    const char *word, *advice;
} foreign_words[] = {
    {"elif", "write 'else if' for 'elif'"},
    {"def", "a function is written 'fn name(x) { ... }'"},
    {"function", "a function is written 'fn name(x) { ... }'"},
    {"lambda", "a function with no name is written 'fn(x) { return ... }'"},
    {"class", "there are no classes; a layer is written 'module Name(size: int) { ... }'"},
    {"import", "write 'use models.name' or 'use \"file.nnl\"' for 'import'"},
    {"from", "write 'use models.name' or 'use \"file.nnl\"' for 'import'"},
    {"let", "a variable needs no 'let'; write 'name = value'"},
    {"var", "a variable needs no 'var'; write 'name = value'"},
    {"try", "there is no 'try'; an error ends the script"},
    {"raise", "write 'error(message)' for 'raise'"},
    {"del", "write 'pop(items, key)' for 'del'"},
    {"assert", "'assert' is a function; write 'assert(condition, message)'"},
    {"print", "'print' is a function; write 'print(value)'"},
};

static const char *foreign_advice(Token token) {
    for (size_t i = 0; i < COUNT_OF(foreign_words) && token.kind == TOKEN_NAME; i++)
        if (is_spelt(token, foreign_words[i].word)) return foreign_words[i].advice;
    return NULL;
}

static bool explain_word(const Scene *scene, Error *err) {
    Token word = scene->found;
    if (is_spelt(word, "is")) return !fail_at(err, word.span, "write '==' or '!=' for 'is'");
    if (!is_spelt(word, "elif")) {
        // `elif (a) {` gets further than `elif a {`.
        word = is_spelt(scene->first, "elif") ? scene->first : scene->previous;
        if (word.span.begin != scene->first.span.begin && !is_spelt(word, "lambda")) return false;
    }
    const char *advice = foreign_advice(word);
    return advice && !fail_at(err, word.span, "%s", advice);
}

static const char *punctuation_advice(const Scene *scene) {
    int first = scene->first.kind, previous = scene->previous.kind;
    bool starts_statement = scene->statement == scene->tokens.count;
    bool in_block = scene->lexer.brackets[scene->lexer.depth].kind == IN_BLOCK;
    switch (scene->found.kind) {
    case TOKEN_COMPARE:
    case TOKEN_IN:
    case TOKEN_NOT:
        if (!would_take(scene, TOKEN_PLUS) || would_take(scene, TOKEN_INT)) return NULL;
        return "comparisons cannot be chained; join them with 'and'";
    case TOKEN_COLON:
        if (would_take(scene, TOKEN_BLOCK_OPEN)) return "a block goes in braces, with no ':'";
        if (!in_block || first != TOKEN_NAME || scene->statement + 1 != scene->tokens.count)
            return NULL;
        return "a variable has no type; write 'name = value'";
    case TOKEN_ASSIGN:
        if (!would_take(scene, TOKEN_COMPARE)) return NULL;
        if (first == TOKEN_IF || first == TOKEN_WHILE) return "to compare, write '=='";
        return in_block && first == TOKEN_NAME ? "a statement can have only one '='" : NULL;
    case TOKEN_SQUARE_CLOSE:
        return previous == TOKEN_SQUARE_OPEN ? "an index cannot be empty" : NULL;
    case TOKEN_PRODUCT:
        return starts_statement && is_spelt(scene->found, "//") ? "a comment starts with '#'"
                                                                : NULL;
    case TOKEN_STAR:
        if (previous != TOKEN_SQUARE_OPEN && previous != TOKEN_COMMA) return NULL;
        return would_take(scene, TOKEN_INT) ? "'*' spreads only in a call; join lists with '+'"
                                            : NULL;
    case TOKEN_POWER:
        if (!would_take(scene, TOKEN_STAR) || would_take(scene, TOKEN_PLUS)) return NULL;
        return "a parameter cannot gather keywords; take a map instead";
    case TOKEN_DOT:
        return starts_statement ? "a line cannot start with '.'; put the whole chain in parentheses"
                                : NULL;
    default: return NULL;
    }
}

// A bracket that is left open swallows the next line, where the grammar then trips.
static void blame_unclosed(Scene *scene, Error *err) {
    Error later;
    Token token = scene->found;
    scene->lexer.err = &later;
    while (token.kind != TOKEN_END && lexer_next(&scene->lexer, &token)) continue;
    scene->lexer.err = err;
    Span open = scene->lexer.unclosed;
    if (!open.source || open.begin >= scene->found.span.begin) return;
    const char *text = open.source->text + open.begin;
    if (*text == '{' || !memchr(text, '\n', scene->found.span.begin - open.begin)) return;
    fail_at(err, open, "'%c' has no closing '%c'", *text, *text == '(' ? ')' : ']');
}

// What was expected, and what was found

static size_t list_expected(const Scene *scene, const char **expected) {
    static const struct {
        int kind;
        const char *text;
        bool extends_operand; // can follow any operand, so is no news after one
    } marks[] = {
        {TOKEN_PAREN_OPEN, "'('", true},   {TOKEN_IN, "'in'", true},
        {TOKEN_ASSIGN, "'='", true},       {TOKEN_COLON, "':'", false},
        {TOKEN_COMMA, "','", false},       {TOKEN_ELSE, "'else'", false},
        {TOKEN_PAREN_CLOSE, "')'", false}, {TOKEN_SQUARE_CLOSE, "']'", false},
        {TOKEN_MAP_CLOSE, "'}'", false},   {TOKEN_HOLE_CLOSE, "'}'", false},
        {TOKEN_BLOCK_OPEN, "'{'", false},
    };
    expected[0] = would_take(scene, TOKEN_RETURN)       ? "a statement"
                  : would_take(scene, TOKEN_INT)        ? "an expression"
                  : would_take(scene, TOKEN_NONE)       ? "a type"
                  : would_take(scene, TOKEN_NAME)       ? "a name"
                  : would_take(scene, TOKEN_NEWLINE)    ? "the end of the line"
                  : would_take(scene, TOKEN_BLOCK_OPEN) ? "'{'"
                                                        : NULL;
    if (expected[0]) return 1;
    bool after_operand = would_take(scene, TOKEN_PLUS);
    if (after_operand && would_take(scene, TOKEN_ASSIGN) && would_take(scene, TOKEN_UPDATE)) {
        expected[0] = "'='";
        return 1;
    }
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(marks) && count < MAX_EXPECTED; i++)
        if (!(after_operand && marks[i].extends_operand) && would_take(scene, marks[i].kind))
            expected[count++] = marks[i].text;
    return count;
}

static void append_found(Token found, Error *err) {
    enum { LONGEST = 40 };
    int length = (int)(found.span.end - found.span.begin);
    if (found.kind == TOKEN_END)
        error_append(err, "the end of the file");
    else if (found.kind == TOKEN_NEWLINE)
        error_append(err, "the end of the line");
    else if (found.kind == TOKEN_STRING || found.kind == TOKEN_FORMAT_OPEN)
        error_append(err, "a string");
    else
        error_append(err, "'%.*s'", length < LONGEST ? length : LONGEST,
                     found.span.source->text + found.span.begin);
}

static void explain_expected(const Scene *scene, Error *err) {
    const char *expected[MAX_EXPECTED];
    size_t count = list_expected(scene, expected);
    Span place = scene->found.span;
    if (scene->found.kind == TOKEN_END) place.begin = place.end = scene->previous.span.end;
    fail_at(err, place, "%s", count ? "expected " : "unexpected ");
    for (size_t i = 0; i < count; i++)
        error_append(err, "%s%s", expected[i],
                     i + 1 == count   ? ", found "
                     : i + 2 == count ? " or "
                                      : ", ");
    append_found(scene->found, err);
}

bool diagnose(Token found, Error *err) {
    Scene scene = {.found = found};
    if (reconstruct(&scene, err) && !explain_word(&scene, err)) {
        const char *advice = punctuation_advice(&scene);
        if (advice)
            fail_at(err, found.span, "%s", advice);
        else
            explain_expected(&scene, err);
        blame_unclosed(&scene, err);
    }
    array_free(&scene.tokens);
    return false;
}
