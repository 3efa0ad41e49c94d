// build.h: what the grammar's actions call to make the syntax tree. Private to lang/syntax.
//
// An action never has to check for failure. The first one is recorded in the Parser; from then on
// the builders hand out a spare node, link nothing and check nothing.
#pragma once

#include "lang/base/arena.h"
#include "lang/syntax/lexer.h"

enum { MAX_TREE_DEPTH = 400 };

typedef struct {
    Arena *arena;
    Error *err;
    bool is_typed;    // at a prompt, where any expression is a statement
    Token token;      // the one being fed to the grammar
    bool rejected;    // the grammar has no place for it
    bool failed;      // `err` holds an error
    Ast *statements;  // the result
    Ast *awaits_sign; // a literal 2 ** 63, which fits an int only once it is negated
    Ast spare;
} Parser;

// A sequence under construction.
typedef struct {
    Ast *first, *last;
} Chain;

// What stands between braces or brackets. The span ends where they close.
typedef struct {
    Ast *items;
    Span span;
} Block;

// What follows the expression in a hole of an f-string.
typedef struct {
    Ast *spec;
    bool as_source;
    Span span;
} HoleEnd;

// parser.y, through lemon
void *GrammarAlloc(void *(*allocate)(size_t), Parser *p);
void Grammar(void *grammar, int kind, Token token);
void GrammarFree(void *grammar, void (*release)(void *));

// build.c. A token passed by pointer may be NULL.
void make_error(Parser *p, Span span, const char *format, ...) PRINTF_LIKE(3, 4);
void make_out_of_memory(Parser *p);
void make_too_deep(Parser *p, Span span);

Chain chain_of(Ast *node);
Chain chain_add(Parser *p, Chain chain, Ast *node);
Chain chain_prepend(Parser *p, Ast *node, Chain chain);

Ast *make_leaf(Parser *p, AstKind kind, Span span);
Ast *make_name(Parser *p, Token name);
Ast *make_items(Parser *p, AstKind kind, Token open, Ast *items, Token close);
Ast *make_bare(Parser *p, AstKind kind, Chain items); // with no brackets around them
Ast *make_group(Token open, Ast *inner, Token close);
Ast *make_pair(Parser *p, Ast *key, Ast *value);
Ast *make_comprehension(Parser *p, Ast *element, Chain clauses);
Ast *make_hole(Parser *p, Token open, Ast *value, HoleEnd end);
Ast *make_unary(Parser *p, Token sign, Operator kind, Ast *right);
Ast *make_binary(Parser *p, Ast *left, Operator kind, Ast *right);
Ast *make_conditional(Parser *p, Ast *then, Ast *condition, Ast *otherwise);
Ast *make_argument(Parser *p, const Token *name, Ast *value);
Ast *make_spread(Parser *p, Token stars, Ast *value);
Ast *make_call(Parser *p, Ast *callee, Ast *arguments, Token close);
Ast *make_member(Parser *p, Ast *object, Token name);
Ast *make_index(Parser *p, Ast *object, Ast *indices, Token close);
Ast *make_slice(Parser *p, Ast *start, Ast *stop, Ast *step, Span colons);

Ast *make_assign(Parser *p, Ast *target, Token sign, Ast *value);
Ast *make_return(Parser *p, Token keyword, Ast *value);
Ast *make_branch(Parser *p, AstKind kind, Token keyword, Ast *condition, Block body);
Ast *make_else(Parser *p, Chain ifs, Block otherwise); // nests each `if` in the one before
Ast *make_for(Parser *p, Token keyword, Ast *target, Ast *iterable, Block body);
Ast *make_definition(Parser *p, Token keyword, const Token *name, Ast *parameters, Ast *result,
                     Block body);
Ast *make_declare(Parser *p, Token keyword, Token name, Ast *type, Ast *value);
Ast *make_computed_declare(Parser *p, Token keyword, Ast *name, Ast *type, Ast *value);
Ast *make_use(Parser *p, Token keyword, Token what);
Ast *make_show(Parser *p, Token keyword, Chain items);
Ast *make_parameter(Parser *p, const Token *star, const Token *name, Ast *type, Ast *fallback);
Ast *make_type(Parser *p, const Token *name, Block shape);

// literal.c
Ast *make_bool(Parser *p, Token keyword);
Ast *make_int(Parser *p, Token digits);
Ast *make_float(Parser *p, Token digits);
Ast *make_string(Parser *p, Token text);
Ast *make_hole_label(Parser *p, Token open, HoleEnd end); // the "x=" of f"{x=}"
const char *make_doc(Parser *p, Token keyword);           // or NULL
void check_signs(Parser *p);                              // that no literal awaits its sign

// check.c: what the grammar lets through, so that the error can say more.
void check_statement(Parser *p, const Ast *expression);
void check_target(Parser *p, const Ast *target, Operator kind);
void check_arguments(Parser *p, const Ast *arguments);
void check_parameters(Parser *p, const Ast *parameters);

// diagnose.c: says why the grammar rejected a token. Returns false.
bool diagnose(Token found, Error *err);
