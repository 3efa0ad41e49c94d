// layout.c: prints a script's tokens again, with the spaces between them decided anew.
//
// A block is indented by two. Inside other brackets, a new line stands under the first item; or if
// the bracket ends its line, it is indented by two as well. A statement that goes on after an
// operator stands under the start of its expression.
#include "lang/syntax/layout.h"

#include <string.h>

#include "lang/base/utf8.h"
#include "lang/syntax/lexer.h"
#include "lang/syntax/parse.h"

enum { STEP = 2, COMMENT_GAP = 2, UNKNOWN = -1 };

typedef struct {
    int opener;    // its kind of token
    int outside;   // the indentation of a closing bracket that starts a line
    int inside;    // and of an item that does
    int item;      // the indentation of the line on which the present item began
    int continued; // where a statement goes on; UNKNOWN until its expression has begun
    bool is_between_items;
} Level;

typedef struct {
    const char *text;
    Text *out;
    Level levels[MAX_BRACKETS + 1];
    int depth;
    int indent; // of the present line
    int column;
    size_t counted; // how much of the output that takes in
    Token last;     // that was printed, but for comments
    uint32_t end;   // of all that was printed, in the source
    bool is_tight;  // no space follows the last token
} Printer;

static bool is_opener(int kind) {
    return kind == TOKEN_PAREN_OPEN || kind == TOKEN_SQUARE_OPEN || kind == TOKEN_MAP_OPEN ||
           kind == TOKEN_BLOCK_OPEN;
}

static bool is_closer(int kind) {
    return kind == TOKEN_PAREN_CLOSE || kind == TOKEN_SQUARE_CLOSE || kind == TOKEN_MAP_CLOSE ||
           kind == TOKEN_BLOCK_CLOSE;
}

static bool leads_to_expression(int kind) {
    return kind == TOKEN_ASSIGN || kind == TOKEN_UPDATE || kind == TOKEN_RETURN ||
           kind == TOKEN_IF || kind == TOKEN_WHILE || kind == TOKEN_IN || kind == TOKEN_SHOW;
}

static int column(Printer *p) {
    for (; p->counted < p->out->length; p->counted++) {
        char byte = p->out->bytes[p->counted];
        p->column = byte == '\n' ? 0 : p->column + !utf8_is_continuation(byte);
    }
    return p->column;
}

// ---- Within a line

static bool is_tight_after(const Printer *p, int kind) {
    switch (kind) {
    case TOKEN_PAREN_OPEN:
    case TOKEN_SQUARE_OPEN:
    case TOKEN_MAP_OPEN:
    case TOKEN_DOT:
    case TOKEN_RANGE:
    case TOKEN_TILDE: return true;
    case TOKEN_COLON: return p->levels[p->depth].opener == TOKEN_SQUARE_OPEN;
    case TOKEN_PLUS:
    case TOKEN_MINUS:
    case TOKEN_STAR:
    case TOKEN_POWER: return p->levels[p->depth].is_between_items || !ends_operand(p->last.kind);
    default: return false;
    }
}

static bool is_tight_before(const Printer *p, int kind) {
    switch (kind) {
    case TOKEN_PAREN_CLOSE:
    case TOKEN_SQUARE_CLOSE:
    case TOKEN_MAP_CLOSE:
    case TOKEN_COMMA:
    case TOKEN_SEMICOLON:
    case TOKEN_RANGE: return true;
    case TOKEN_DOT: return p->last.kind != TOKEN_INT; // or it might become the point of a float
    case TOKEN_COLON: return p->last.kind != TOKEN_COMMA;
    case TOKEN_PAREN_OPEN:
    case TOKEN_SQUARE_OPEN: return ends_operand(p->last.kind) || p->last.kind == TOKEN_FN;
    default: return false;
    }
}

// Comments that were lined up stay so.
static void add_gap(Printer *p, const Token *token) {
    size_t gap = token->span.begin - p->end;
    if (token->kind == TOKEN_COMMENT)
        text_repeat(p->out, " ", gap > COMMENT_GAP ? gap : COMMENT_GAP);
    else if (!p->is_tight && !is_tight_before(p, token->kind))
        text_add(p->out, " ");

    Level *level = &p->levels[p->depth];
    if (token->kind == TOKEN_COMMENT) return;
    if (is_opener(p->last.kind) && p->last.kind != TOKEN_BLOCK_OPEN) level->inside = column(p);
    if (level->continued == UNKNOWN && leads_to_expression(p->last.kind))
        level->continued = column(p);
}

// ---- Between lines

static int indentation(const Printer *p, int kind) {
    const Level *level = &p->levels[p->depth];
    if (is_closer(kind)) return level->outside;
    bool is_else = kind == TOKEN_ELSE && p->last.kind == TOKEN_BLOCK_CLOSE;
    if (level->opener != TOKEN_BLOCK_OPEN || level->is_between_items || is_else)
        return level->inside;
    return level->continued == UNKNOWN ? level->inside + 2 * STEP : level->continued;
}

static void add_break(Printer *p, const Token *token, size_t newlines) {
    bool follows_opener = is_opener(p->last.kind) && p->end == p->last.span.end;
    bool has_blank = newlines > 1 && !follows_opener && !is_closer(token->kind);
    if (p->out->length) text_add(p->out, has_blank ? "\n\n" : "\n");
    p->indent = indentation(p, token->kind);
    text_repeat(p->out, " ", (size_t)p->indent);
}

// ---- Tokens

static void add_spelling(Printer *p, const Token *token) {
    uint32_t end = token->span.end;
    while (token->kind == TOKEN_COMMENT && strchr(" \t", p->text[end - 1])) end--;
    text_add_bytes(p->out, p->text + token->span.begin, end - token->span.begin);
    p->end = token->span.end;
}

static void follow_brackets(Printer *p, int kind) {
    Level *level = &p->levels[p->depth];
    if (level->is_between_items) level->item = p->indent;
    bool is_block = level->opener == TOKEN_BLOCK_OPEN;
    level->is_between_items = kind == (is_block ? TOKEN_SEMICOLON : TOKEN_COMMA);
    if (kind == TOKEN_SEMICOLON || kind == TOKEN_BLOCK_OPEN) level->continued = UNKNOWN;
    if (is_closer(kind)) p->depth--;
    if (!is_opener(kind)) return;
    int outside = kind == TOKEN_BLOCK_OPEN ? level->item : p->indent;
    p->levels[++p->depth] = (Level){.opener = kind,
                                    .outside = outside,
                                    .inside = outside + STEP,
                                    .continued = UNKNOWN,
                                    .is_between_items = true};
}

static void add_token(Printer *p, const Token *token) {
    size_t newlines = 0;
    for (uint32_t at = p->end; at < token->span.begin; at++) newlines += p->text[at] == '\n';
    if (newlines || p->out->length == 0)
        add_break(p, token, newlines);
    else
        add_gap(p, token);
    add_spelling(p, token);
    if (token->kind == TOKEN_COMMENT) return;
    p->is_tight = is_tight_after(p, token->kind);
    follow_brackets(p, token->kind);
    p->last = *token;
}

// An f-string is printed as it stands, so this gives all of one as a single token.
static bool next_token(Lexer *lexer, Token *token) {
    if (!lexer_next(lexer, token)) return false;
    Token inner = *token;
    for (int depth = token->kind == TOKEN_FORMAT_OPEN; depth > 0;) {
        if (!lexer_next(lexer, &inner)) return false;
        depth += (inner.kind == TOKEN_FORMAT_OPEN) - (inner.kind == TOKEN_FORMAT_CLOSE);
        *token = (Token){.kind = TOKEN_STRING, .span = span_join(token->span, inner.span)};
    }
    return true;
}

bool layout_source(const Source *source, Text *out, Error *err) {
    Arena arena = {0};
    Ast *statements = NULL;
    bool ok = parse_source(source, &arena, &statements, err);
    arena_free(&arena);

    Lexer lexer;
    Token token = {.kind = TOKEN_NEWLINE};
    Printer p = {.text = source->text, .out = out, .last = token};
    p.levels[0] =
        (Level){.opener = TOKEN_BLOCK_OPEN, .continued = UNKNOWN, .is_between_items = true};
    ok = ok && lexer_start(&lexer, source, err);
    while (ok && (ok = next_token(&lexer, &token)) && token.kind != TOKEN_END) {
        if (token.kind != TOKEN_NEWLINE) {
            add_token(&p, &token);
        } else {
            p.levels[p.depth].is_between_items = true;
            p.levels[p.depth].continued = UNKNOWN;
        }
    }
    if (out->length) text_add(out, "\n");
    return ok && (!out->failed || fail_memory(err));
}
