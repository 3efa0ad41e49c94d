// parser.y: the grammar, for lemon.
//
// The lexer has already dropped the newlines that end nothing, and told blocks from maps. Each
// action calls a function of build.h. Lists are left-recursive, so only nesting takes stack.

%include {
#include "lang/syntax/build.h"
}

%name Grammar
%token_prefix TOKEN_
%token_type {Token}
%default_type {Ast *}
%extra_context {Parser *p}
%stack_size 1500
%token_destructor { (void)p; } // nothing to free, but lemon declares `p` there regardless
%syntax_error { p->rejected = true; }
%stack_overflow { make_too_deep(p, p->token.span); }

%token COMMENT. // the lexer shows it, and no rule takes it

%left OR.
%left AND.
%right NOT.
%nonassoc RANGE.
%left PIPE.
%left CARET.
%left AMPERSAND.
%left SHIFT.
%left PLUS MINUS.
%left STAR PRODUCT.
%right TILDE.
%right POWER.

file ::= statements(S). { p->statements = S; }

comma ::= .
comma ::= COMMA.

// Statements

%type lines {Chain}
%type block {Block}
%type ifs {Chain}

statements(A) ::= lines(L).              { A = L.first; }
statements(A) ::= lines(L) statement(S). { A = chain_add(p, L, S).first; }
lines(A) ::= .                                        { A = (Chain){0}; }
lines(A) ::= lines(A) NEWLINE|SEMICOLON.
lines(A) ::= lines(A) statement(S) NEWLINE|SEMICOLON. { A = chain_add(p, A, S); }
block(A) ::= BLOCK_OPEN statements(S) BLOCK_CLOSE(Z). { A = (Block){S, Z.span}; }

statement(A) ::= expression(A).                        { check_statement(p, A); }
statement(A) ::= values(T) ASSIGN|UPDATE(O) values(V). { A = make_assign(p, T, O, V); }
statement(A) ::= BREAK(K).                             { A = make_leaf(p, AST_BREAK, K.span); }
statement(A) ::= CONTINUE(K).                          { A = make_leaf(p, AST_CONTINUE, K.span); }
statement(A) ::= RETURN(K).                            { A = make_return(p, K, NULL); }
statement(A) ::= RETURN(K) values(V).                  { A = make_return(p, K, V); }
statement(A) ::= WHILE(K) expression(C) block(B).      { A = make_branch(p, AST_WHILE, K, C, B); }
statement(A) ::= FOR(K) targets(T) IN values(V) block(B). { A = make_for(p, K, T, V, B); }
statement(A) ::= ifs(I).                               { A = make_else(p, I, (Block){0}); }
statement(A) ::= ifs(I) ELSE block(B).                 { A = make_else(p, I, B); }

ifs(A) ::= if(I).             { A = chain_of(I); }
ifs(A) ::= ifs(A) ELSE if(I). { A = chain_add(p, A, I); }
if(A) ::= IF(K) expression(C) block(B). { A = make_branch(p, AST_IF, K, C, B); }

// `a, b` is a list, even with no brackets.
values(A) ::= expression(A).
values(A) ::= several(S). { A = make_bare(p, AST_LIST, S); }

%type several {Chain}
several(A) ::= expression(E) COMMA.                      { A = chain_of(E); }
several(A) ::= expression(E) COMMA expressions(L) comma. { A = chain_prepend(p, E, L); }

%type expressions {Chain}
expressions(A) ::= expression(E).                      { A = chain_of(E); }
expressions(A) ::= expressions(A) COMMA expression(E). { A = chain_add(p, A, E); }

// What a `for` assigns to.
%type target_list {Chain}
targets(A) ::= target(A).
targets(A) ::= target(T) COMMA.                      { A = make_bare(p, AST_LIST, chain_of(T)); }
targets(A) ::= target(T) COMMA target_list(L) comma. {
    A = make_bare(p, AST_LIST, chain_prepend(p, T, L));
}
target_list(A) ::= target(T).                      { A = chain_of(T); }
target_list(A) ::= target_list(A) COMMA target(T). { A = chain_add(p, A, T); }
target(A) ::= NAME(N).                                 { A = make_name(p, N); }
target(A) ::= PAREN_OPEN(O) targets(T) PAREN_CLOSE(Z). { A = make_group(O, T, Z); }
target(A) ::= SQUARE_OPEN(O) target_list(L) comma SQUARE_CLOSE(Z). {
    A = make_items(p, AST_LIST, O, L.first, Z);
}

// Definitions

statement(A) ::= FN(K) NAME(N) parameters(P) result(R) block(B). {
    A = make_definition(p, K, &N, P, R, B);
}
statement(A) ::= MODULE(K) NAME(N) parameters(P) block(B). {
    A = make_definition(p, K, &N, P, NULL, B);
}
statement(A) ::= PARAM|BUFFER|ASSET(K) NAME|STRING(N) annotation(T) ASSIGN expression(V). {
    A = make_declare(p, K, N, T, V);
}
statement(A) ::= PARAM|BUFFER|ASSET(K) format(N) annotation(T) ASSIGN expression(V). {
    A = make_computed_declare(p, K, N, T, V);
}
statement(A) ::= USE(K) STRING(S).  { A = make_use(p, K, S); }
statement(A) ::= USE(K) dotted(D).  { A = make_use(p, K, D); }
statement(A) ::= SHOW(K).           { A = make_show(p, K, (Chain){0}); }
statement(A) ::= SHOW(K) shown(L).  { A = make_show(p, K, L); }

%type dotted {Token}
dotted(A) ::= NAME(A).
dotted(A) ::= dotted(A) DOT NAME(N). { A.span.end = N.span.end; }

%type shown {Chain}
shown(A) ::= NAME(N) fallback(V).                { A = chain_of(make_argument(p, &N, V)); }
shown(A) ::= shown(A) COMMA NAME(N) fallback(V). { A = chain_add(p, A, make_argument(p, &N, V)); }

%type parameter_list {Chain}
parameters(A) ::= PAREN_OPEN PAREN_CLOSE.                         { A = NULL; }
parameters(A) ::= PAREN_OPEN parameter_list(L) comma PAREN_CLOSE. {
    A = L.first;
    check_parameters(p, A);
}
parameter_list(A) ::= parameter(P).                         { A = chain_of(P); }
parameter_list(A) ::= parameter_list(A) COMMA parameter(P). { A = chain_add(p, A, P); }
parameter(A) ::= NAME(N) annotation(T) fallback(V). { A = make_parameter(p, NULL, &N, T, V); }
parameter(A) ::= STAR(S) NAME(N) annotation(T).     { A = make_parameter(p, &S, &N, T, NULL); }
parameter(A) ::= STAR(S). { A = make_parameter(p, &S, NULL, NULL, NULL); }

fallback(A) ::= .                     { A = NULL; }
fallback(A) ::= ASSIGN expression(V). { A = V; }
annotation(A) ::= .                   { A = NULL; }
annotation(A) ::= COLON type(T).      { A = T; }
result(A) ::= .                       { A = NULL; }
result(A) ::= ARROW type(T).          { A = T; }

// Types

%type choices {Chain}
%type types {Chain}
%type sizes {Chain}
%type shape {Block}

type(A) ::= choices(L). { A = L.first == L.last ? L.first : make_bare(p, AST_TYPE_UNION, L); }
choices(A) ::= choice(T).                 { A = chain_of(T); }
choices(A) ::= choices(A) PIPE choice(T). { A = chain_add(p, A, T); }
choice(A) ::= NONE(N).                    { A = make_type(p, &N, (Block){0}); }
choice(A) ::= NAME(N).                    { A = make_type(p, &N, (Block){0}); }
choice(A) ::= NAME(N) shape(S).           { A = make_type(p, &N, S); }
choice(A) ::= shape(S).                   { A = make_type(p, NULL, S); }
choice(A) ::= PAREN_OPEN(O) type(T) PAREN_CLOSE(Z). { A = make_group(O, T, Z); }
choice(A) ::= PAREN_OPEN(O) type(T) COMMA types(L) comma PAREN_CLOSE(Z). {
    A = make_items(p, AST_TYPE_TUPLE, O, chain_prepend(p, T, L).first, Z);
}
types(A) ::= type(T).                { A = chain_of(T); }
types(A) ::= types(A) COMMA type(T). { A = chain_add(p, A, T); }

shape(A) ::= SQUARE_OPEN(O) SQUARE_CLOSE(Z). { A = (Block){NULL, span_join(O.span, Z.span)}; }
shape(A) ::= SQUARE_OPEN(O) sizes(L) comma SQUARE_CLOSE(Z). {
    A = (Block){L.first, span_join(O.span, Z.span)};
}
sizes(A) ::= axes(S).                { A = chain_of(S); }
sizes(A) ::= sizes(A) COMMA axes(S). { A = chain_add(p, A, S); }
axes(A) ::= size(A).
axes(A) ::= STAR(S) expression(V). { A = make_spread(p, S, V); }
size(A) ::= expression(A).
size(A) ::= ELLIPSIS(E). { A = make_leaf(p, AST_ELLIPSIS, E.span); }

// Operators, from the loosest to the tightest

expression(A) ::= logic(A).
expression(A) ::= logic(T) IF logic(C) ELSE expression(E). { A = make_conditional(p, T, C, E); }

logic(A) ::= logic(L) OR(O) logic(R).  { A = make_binary(p, L, O.op, R); }
logic(A) ::= logic(L) AND(O) logic(R). { A = make_binary(p, L, O.op, R); }
logic(A) ::= NOT(O) logic(R).          { A = make_unary(p, O, OPERATOR_NOT, R); }
logic(A) ::= term(A).
logic(A) ::= term(L) COMPARE|IN(O) term(R). { A = make_binary(p, L, O.op, R); }
logic(A) ::= term(L) NOT IN term(R).        { A = make_binary(p, L, OPERATOR_NOT_IN, R); }

term(A) ::= term(L) RANGE(O) term(R).        { A = make_binary(p, L, O.op, R); }
term(A) ::= term(L) PIPE(O) term(R).         { A = make_binary(p, L, O.op, R); }
term(A) ::= term(L) CARET(O) term(R).        { A = make_binary(p, L, O.op, R); }
term(A) ::= term(L) AMPERSAND(O) term(R).    { A = make_binary(p, L, O.op, R); }
term(A) ::= term(L) SHIFT(O) term(R).        { A = make_binary(p, L, O.op, R); }
term(A) ::= term(L) PLUS|MINUS(O) term(R).   { A = make_binary(p, L, O.op, R); }
term(A) ::= term(L) STAR|PRODUCT(O) term(R). { A = make_binary(p, L, O.op, R); }
term(A) ::= PLUS(O) term(R). [TILDE]         { A = make_unary(p, O, OPERATOR_PLUS, R); }
term(A) ::= MINUS(O) term(R). [TILDE]        { A = make_unary(p, O, OPERATOR_NEGATE, R); }
term(A) ::= TILDE(O) term(R).                { A = make_unary(p, O, OPERATOR_BIT_NOT, R); }
term(A) ::= term(L) POWER(O) term(R).        { A = make_binary(p, L, O.op, R); }
term(A) ::= operand(A).

// Operands

operand(A) ::= NAME(N).       { A = make_name(p, N); }
operand(A) ::= NONE(K).       { A = make_leaf(p, AST_NONE, K.span); }
operand(A) ::= TRUE|FALSE(K). { A = make_bool(p, K); }
operand(A) ::= INT(N).        { A = make_int(p, N); }
operand(A) ::= FLOAT(N).      { A = make_float(p, N); }
operand(A) ::= STRING(S).     { A = make_string(p, S); }
operand(A) ::= FN(K) parameters(P) result(R) block(B). {
    A = make_definition(p, K, NULL, P, R, B);
}
operand(A) ::= operand(O) DOT NAME(N).                 { A = make_member(p, O, N); }

operand(A) ::= PAREN_OPEN(O) PAREN_CLOSE(Z). { A = make_items(p, AST_LIST, O, NULL, Z); }
operand(A) ::= PAREN_OPEN(O) values(V) PAREN_CLOSE(Z).  { A = make_group(O, V, Z); }
operand(A) ::= PAREN_OPEN(O) generator(G) PAREN_CLOSE(Z).   { A = make_group(O, G, Z); }
operand(A) ::= SQUARE_OPEN(O) generator(G) SQUARE_CLOSE(Z). { A = make_group(O, G, Z); }
operand(A) ::= SQUARE_OPEN(O) SQUARE_CLOSE(Z). { A = make_items(p, AST_LIST, O, NULL, Z); }
operand(A) ::= SQUARE_OPEN(O) expressions(L) comma SQUARE_CLOSE(Z). {
    A = make_items(p, AST_LIST, O, L.first, Z);
}

%type pairs {Chain}
operand(A) ::= MAP_OPEN(O) MAP_CLOSE(Z).                { A = make_items(p, AST_MAP, O, NULL, Z); }
operand(A) ::= MAP_OPEN(O) pairs(L) comma MAP_CLOSE(Z). {
    A = make_items(p, AST_MAP, O, L.first, Z);
}
operand(A) ::= MAP_OPEN(O) pair(E) clauses(L) MAP_CLOSE(Z). {
    A = make_group(O, make_comprehension(p, E, L), Z);
}
pairs(A) ::= pair(E).                          { A = chain_of(E); }
pairs(A) ::= pairs(A) COMMA pair(E).           { A = chain_add(p, A, E); }
pair(A) ::= expression(K) COLON expression(V). { A = make_pair(p, K, V); }

%type clauses {Chain}
generator(A) ::= expression(E) clauses(L). { A = make_comprehension(p, E, L); }
clauses(A) ::= for(F).                     { A = chain_of(F); }
clauses(A) ::= clauses(A) for(F).          { A = chain_add(p, A, F); }
clauses(A) ::= clauses(A) IF(K) logic(C).  {
    A = chain_add(p, A, make_branch(p, AST_IF, K, C, (Block){NULL, C->span}));
}
for(A) ::= FOR(K) targets(T) IN logic(V).  { A = make_for(p, K, T, V, (Block){NULL, V->span}); }

// Calls

%type arguments {Chain}
operand(A) ::= operand(F) PAREN_OPEN PAREN_CLOSE(Z). { A = make_call(p, F, NULL, Z); }
operand(A) ::= operand(F) PAREN_OPEN arguments(L) comma PAREN_CLOSE(Z). {
    A = make_call(p, F, L.first, Z);
}
operand(A) ::= operand(F) PAREN_OPEN generator(G) PAREN_CLOSE(Z). {
    A = make_call(p, F, make_argument(p, NULL, G), Z);
}
arguments(A) ::= argument(E).                    { A = chain_of(E); }
arguments(A) ::= arguments(A) COMMA argument(E). { A = chain_add(p, A, E); }
argument(A) ::= expression(V).                   { A = make_argument(p, NULL, V); }
argument(A) ::= NAME(N) ASSIGN expression(V).    { A = make_argument(p, &N, V); }
argument(A) ::= STAR|POWER(S) expression(V).     { A = make_spread(p, S, V); }

// Indices

%type indices {Chain}
operand(A) ::= operand(O) SQUARE_OPEN indices(L) comma SQUARE_CLOSE(Z). {
    A = make_index(p, O, L.first, Z);
}
indices(A) ::= index(I).                  { A = chain_of(I); }
indices(A) ::= indices(A) COMMA index(I). { A = chain_add(p, A, I); }
index(A) ::= size(A).
index(A) ::= bound(B) COLON(C) bound(E).  { A = make_slice(p, B, E, NULL, C.span); }
index(A) ::= bound(B) COLON(C) bound(E) COLON(D) bound(S). {
    A = make_slice(p, B, E, S, span_join(C.span, D.span));
}
bound(A) ::= . { A = NULL; }
bound(A) ::= expression(A).

// F-strings

%type pieces {Chain}
%type hole_end {HoleEnd}
operand(A) ::= format(A).
format(A) ::= FORMAT_OPEN(O) pieces(L) FORMAT_CLOSE(Z). {
    A = make_items(p, AST_FORMAT, O, L.first, Z);
}
pieces(A) ::= .                         { A = (Chain){0}; }
pieces(A) ::= pieces(A) FORMAT_TEXT(T). { A = chain_add(p, A, make_string(p, T)); }
pieces(A) ::= pieces(A) HOLE_OPEN(O) values(V) hole_end(E). {
    A = chain_add(p, A, make_hole(p, O, V, E));
}
pieces(A) ::= pieces(A) HOLE_OPEN(O) values(V) ASSIGN hole_end(E). { // f"{x=}"
    A = chain_add(p, A, make_hole_label(p, O, E));
    E.as_source |= !E.spec;
    A = chain_add(p, A, make_hole(p, O, V, E));
}
hole_end(A) ::= HOLE_CLOSE(Z).                   { A = (HoleEnd){.span = Z.span}; }
hole_end(A) ::= SPEC(S) pieces(L) HOLE_CLOSE(Z). {
    A = (HoleEnd){make_items(p, AST_FORMAT, S, L.first, Z), false, span_join(S.span, Z.span)};
}
hole_end(A) ::= AS_SOURCE(R) hole_end(E). {
    A = (HoleEnd){E.spec, true, span_join(R.span, E.span)};
}
