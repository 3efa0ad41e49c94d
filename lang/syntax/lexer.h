// lexer.h: from source text to tokens.
//
// The lexer settles what the grammar alone cannot: which newlines end a statement, whether `{`
// opens a block or a map, and where a word such as `param` is a keyword. It needs no parser and
// allocates nothing, and what lies between two tokens is only ever white space.
#pragma once

#include "lang/base/error.h"
#include "lang/syntax/ast.h"
#include "lang/syntax/parser.h" // the kinds of token, which lemon numbers

enum { TOKEN_END = 0 };
enum { MAX_BRACKETS = 200 };

typedef struct {
    int kind;
    Operator op;       // of an operator or a compound assignment
    bool is_raw;       // of a string, or of an f-string's text
    uint32_t comments; // where the comment lines just above begin; span.begin if there are none
    Span span;
} Token;

typedef struct {
    enum { IN_PARENS, IN_SQUARE, IN_MAP, IN_BLOCK, IN_FORMAT, IN_HOLE, IN_SPEC } kind;
    uint32_t begin;
    char quote; // this and the rest describe the innermost f-string
    bool is_triple, is_raw;
} Bracket;

typedef struct {
    const Source *source;
    Error *err;
    const unsigned char *start, *cursor; // of the token at hand
    int previous;                        // the kind of the last token that was no comment
    bool else_follows_block;
    const unsigned char *next_else; // the newlines before this end nothing
    uint32_t comments, comments_end;
    Bracket brackets[MAX_BRACKETS + 1]; // the first is the file's own block
    int depth;
    Span unclosed;      // after a failure for want of a closing bracket, the opening one
    bool is_incomplete; // more lines could mend the failure, or go on where the text ended
} Lexer;

// Fails on a NUL or malformed UTF-8. Every later failure goes into the same Error.
bool lexer_start(Lexer *lexer, const Source *source, Error *err);

// Gives the next token, comments included, and at last TOKEN_END. Stop after a failure.
bool lexer_next(Lexer *lexer, Token *token);

bool ends_operand(int kind); // whether an operand can end with this kind of token
