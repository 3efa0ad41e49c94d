// build.c: makes the nodes of the syntax tree, and keeps its depth in bounds.
#include "lang/syntax/build.h"

#include <stdio.h>
#include <string.h>

void make_error(Parser *p, Span span, const char *format, ...) {
    if (p->failed) return;
    p->failed = true;
    char message[sizeof p->err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    fail_at(p->err, span, "%s", message);
}

void make_out_of_memory(Parser *p) {
    if (!p->failed) fail_memory(p->err);
    p->failed = true;
}

void make_too_deep(Parser *p, Span span) {
    make_error(p, span,
               "this is nested too deeply (the limit is %d); split it into several statements",
               MAX_TREE_DEPTH);
}

Chain chain_of(Ast *node) { return (Chain){node, node}; }

Chain chain_add(Parser *p, Chain chain, Ast *node) {
    if (!chain.first || p->failed) return chain_of(node);
    chain.last->next = node;
    return (Chain){chain.first, node};
}

Chain chain_prepend(Parser *p, Ast *node, Chain chain) {
    if (!p->failed) node->next = chain.first;
    return (Chain){node, chain.last};
}

Ast *make_leaf(Parser *p, AstKind kind, Span span) {
    Ast *node = p->failed ? NULL : arena_alloc(p->arena, sizeof *node);
    if (!node) {
        make_out_of_memory(p);
        node = &p->spare;
    }
    *node = (Ast){.kind = kind, .depth = 1, .span = span};
    return node;
}

// Counts a chain of children, which it returns, towards the parent's depth.
static Ast *adopt(Parser *p, Ast *parent, Ast *children) {
    if (p->failed) return children;
    for (const Ast *child = children; child; child = child->next)
        if (child->depth >= parent->depth) parent->depth = child->depth + 1;
    if (parent->depth > MAX_TREE_DEPTH) make_too_deep(p, parent->span);
    return children;
}

static char *spelling(Parser *p, const Token *token) {
    if (!token || p->failed) return NULL;
    Span span = token->span;
    char *text = arena_copy(p->arena, span.source->text + span.begin, span.end - span.begin);
    if (!text) make_out_of_memory(p);
    return text;
}

// The text of a string that names a file or a member.
static const char *quoted_name(Parser *p, Token token) {
    const Ast *string = make_string(p, token);
    if (p->failed) return NULL;
    if (strlen(string->string.bytes) < string->string.length)
        make_error(p, token.span, "a name cannot have a NUL");
    return string->string.bytes;
}

// Expressions

Ast *make_name(Parser *p, Token name) {
    Ast *node = make_leaf(p, AST_NAME, name.span);
    node->name.text = spelling(p, &name);
    return node;
}

static Ast *make_sequence(Parser *p, AstKind kind, Span span, Ast *items) {
    Ast *node = make_leaf(p, kind, span);
    node->items = adopt(p, node, items);
    return node;
}

Ast *make_items(Parser *p, AstKind kind, Token open, Ast *items, Token close) {
    return make_sequence(p, kind, span_join(open.span, close.span), items);
}

Ast *make_bare(Parser *p, AstKind kind, Chain items) {
    return make_sequence(p, kind, span_join(items.first->span, items.last->span), items.first);
}

Ast *make_group(Token open, Ast *inner, Token close) {
    // A member's span has to end with its name.
    if (inner->kind != AST_MEMBER) inner->span = span_join(open.span, close.span);
    return inner;
}

Ast *make_pair(Parser *p, Ast *key, Ast *value) {
    Ast *node = make_leaf(p, AST_PAIR, span_join(key->span, value->span));
    node->pair.key = adopt(p, node, key);
    node->pair.value = adopt(p, node, value);
    return node;
}

Ast *make_comprehension(Parser *p, Ast *element, Chain clauses) {
    Ast *node = make_leaf(p, AST_COMPREHENSION, span_join(element->span, clauses.last->span));
    node->comprehension.element = adopt(p, node, element);
    node->comprehension.clauses = adopt(p, node, clauses.first);
    // Each clause runs inside the one before it.
    for (const Ast *clause = clauses.first; clause && !p->failed; clause = clause->next)
        if (++node->depth > MAX_TREE_DEPTH) make_too_deep(p, node->span);
    return node;
}

Ast *make_hole(Parser *p, Token open, Ast *value, HoleEnd end) {
    Ast *node = make_leaf(p, AST_HOLE, span_join(open.span, end.span));
    node->hole.value = adopt(p, node, value);
    node->hole.spec = adopt(p, node, end.spec);
    node->hole.as_source = end.as_source;
    return node;
}

Ast *make_unary(Parser *p, Token sign, Operator kind, Ast *right) {
    if (kind == OPERATOR_NEGATE && right == p->awaits_sign) {
        p->awaits_sign = NULL;
        right->span.begin = sign.span.begin;
        return right;
    }
    Ast *node = make_leaf(p, AST_UNARY, span_join(sign.span, right->span));
    node->operation.kind = kind;
    node->operation.right = adopt(p, node, right);
    return node;
}

Ast *make_binary(Parser *p, Ast *left, Operator kind, Ast *right) {
    Ast *node = make_leaf(p, AST_BINARY, span_join(left->span, right->span));
    node->operation.kind = kind;
    node->operation.left = adopt(p, node, left);
    node->operation.right = adopt(p, node, right);
    return node;
}

Ast *make_conditional(Parser *p, Ast *then, Ast *condition, Ast *otherwise) {
    Ast *node = make_leaf(p, AST_CONDITIONAL, span_join(then->span, otherwise->span));
    node->branch.condition = adopt(p, node, condition);
    node->branch.then = adopt(p, node, then);
    node->branch.otherwise = adopt(p, node, otherwise);
    return node;
}

Ast *make_argument(Parser *p, const Token *name, Ast *value) {
    Span span = name ? name->span : value->span;
    if (value) span.end = value->span.end;
    Ast *node = make_leaf(p, AST_ARGUMENT, span);
    node->argument.name = spelling(p, name);
    node->argument.value = adopt(p, node, value);
    return node;
}

Ast *make_spread(Parser *p, Token stars, Ast *value) {
    Ast *node = make_argument(p, NULL, value);
    node->span.begin = stars.span.begin;
    node->argument.spread = stars.kind == TOKEN_STAR ? SPREAD_LIST : SPREAD_MAP;
    return node;
}

Ast *make_call(Parser *p, Ast *callee, Ast *arguments, Token close) {
    check_arguments(p, arguments);
    Ast *node = make_leaf(p, AST_CALL, span_join(callee->span, close.span));
    node->call.callee = adopt(p, node, callee);
    node->call.arguments = adopt(p, node, arguments);
    return node;
}

Ast *make_member(Parser *p, Ast *object, Token name) {
    Ast *node = make_leaf(p, AST_MEMBER, span_join(object->span, name.span));
    node->member.object = adopt(p, node, object);
    node->member.name = spelling(p, &name);
    return node;
}

Ast *make_index(Parser *p, Ast *object, Ast *indices, Token close) {
    Ast *node = make_leaf(p, AST_INDEX, span_join(object->span, close.span));
    node->index.object = adopt(p, node, object);
    node->index.indices = adopt(p, node, indices);
    return node;
}

Ast *make_slice(Parser *p, Ast *start, Ast *stop, Ast *step, Span colons) {
    Span span = start ? span_join(start->span, colons) : colons;
    const Ast *last = step ? step : stop;
    if (last && last->span.end > span.end) span.end = last->span.end;
    Ast *node = make_leaf(p, AST_SLICE, span);
    node->slice.start = adopt(p, node, start);
    node->slice.stop = adopt(p, node, stop);
    node->slice.step = adopt(p, node, step);
    return node;
}

// Statements

Ast *make_assign(Parser *p, Ast *target, Token sign, Ast *value) {
    check_target(p, target, sign.op);
    Ast *node = make_leaf(p, AST_ASSIGN, span_join(target->span, value->span));
    node->assign.target = adopt(p, node, target);
    node->assign.value = adopt(p, node, value);
    node->assign.kind = sign.op;
    return node;
}

Ast *make_return(Parser *p, Token keyword, Ast *value) {
    Span span = value ? span_join(keyword.span, value->span) : keyword.span;
    Ast *node = make_leaf(p, AST_RETURN, span);
    node->value = adopt(p, node, value);
    return node;
}

Ast *make_branch(Parser *p, AstKind kind, Token keyword, Ast *condition, Block body) {
    Ast *node = make_leaf(p, kind, span_join(keyword.span, body.span));
    node->branch.condition = adopt(p, node, condition);
    node->branch.then = adopt(p, node, body.items);
    return node;
}

Ast *make_else(Parser *p, Chain ifs, Block otherwise) {
    if (p->failed) return ifs.first;
    ifs.last->branch.otherwise = adopt(p, ifs.last, otherwise.items);
    uint32_t end = otherwise.span.source ? otherwise.span.end : ifs.last->span.end;
    for (Ast *link = ifs.first, *next = NULL; link; link = next) {
        next = link->next;
        link->next = NULL;
        link->span.end = end;
        if (next) link->branch.otherwise = next;
        // Walks loop along the chain, so its length adds nothing to the depth.
        if (link->depth > ifs.first->depth) ifs.first->depth = link->depth;
    }
    return ifs.first;
}

Ast *make_for(Parser *p, Token keyword, Ast *target, Ast *iterable, Block body) {
    Ast *node = make_leaf(p, AST_FOR, span_join(keyword.span, body.span));
    node->loop.target = adopt(p, node, target);
    node->loop.iterable = adopt(p, node, iterable);
    node->loop.body = adopt(p, node, body.items);
    return node;
}

Ast *make_definition(Parser *p, Token keyword, const Token *name, Ast *parameters, Ast *result,
                     Block body) {
    AstKind kind = keyword.kind == TOKEN_MODULE ? AST_MODULE : AST_FUNCTION;
    Ast *node = make_leaf(p, kind, span_join(keyword.span, body.span));
    node->definition.name = spelling(p, name);
    node->definition.doc = make_doc(p, keyword);
    node->definition.parameters = adopt(p, node, parameters);
    node->definition.result = adopt(p, node, result);
    node->definition.body = adopt(p, node, body.items);
    return node;
}

static Ast *make_unnamed_declare(Parser *p, Token keyword, Ast *type, Ast *value) {
    Ast *node = make_leaf(p, AST_DECLARE, span_join(keyword.span, value->span));
    node->declare.role = keyword.kind == TOKEN_PARAM    ? ROLE_PARAM
                         : keyword.kind == TOKEN_BUFFER ? ROLE_BUFFER
                                                        : ROLE_ASSET;
    node->declare.type = adopt(p, node, type);
    node->declare.value = adopt(p, node, value);
    return node;
}

Ast *make_declare(Parser *p, Token keyword, Token name, Ast *type, Ast *value) {
    Ast *node = make_unnamed_declare(p, keyword, type, value);
    node->declare.name = name.kind == TOKEN_STRING ? quoted_name(p, name) : spelling(p, &name);
    return node;
}

Ast *make_computed_declare(Parser *p, Token keyword, Ast *name, Ast *type, Ast *value) {
    Ast *node = make_unnamed_declare(p, keyword, type, value);
    node->declare.name = spelling(p, &(Token){.span = name->span});
    node->declare.computed_name = adopt(p, node, name);
    return node;
}

Ast *make_use(Parser *p, Token keyword, Token what) {
    Ast *node = make_leaf(p, AST_USE, span_join(keyword.span, what.span));
    if (what.kind != TOKEN_STRING) {
        node->use.name = spelling(p, &what);
        if (node->use.name && strpbrk(node->use.name, " \t\f"))
            make_error(p, what.span, "the name after 'use' cannot have spaces");
        return node;
    }
    node->use.name = quoted_name(p, what);
    node->use.is_file = true;
    return node;
}

Ast *make_show(Parser *p, Token keyword, Chain items) {
    Span span = items.last ? span_join(keyword.span, items.last->span) : keyword.span;
    check_arguments(p, items.first);
    return make_sequence(p, AST_SHOW, span, items.first);
}

// Signatures

Ast *make_parameter(Parser *p, const Token *star, const Token *name, Ast *type, Ast *fallback) {
    Span span = star ? star->span : name->span;
    if (name) span.end = name->span.end;
    if (type) span.end = type->span.end;
    if (fallback) span.end = fallback->span.end;
    Ast *node = make_leaf(p, AST_PARAMETER, span);
    node->parameter.name = spelling(p, name);
    node->parameter.type = adopt(p, node, type);
    node->parameter.fallback = adopt(p, node, fallback);
    node->parameter.is_rest = star != NULL;
    return node;
}

Ast *make_type(Parser *p, const Token *name, Block shape) {
    bool has_brackets = shape.span.source != NULL;
    Span span = name ? name->span : shape.span;
    if (has_brackets) span.end = shape.span.end;
    Ast *node = make_leaf(p, AST_TYPE, span);
    node->type.name = spelling(p, name);
    node->type.has_brackets = has_brackets;
    node->type.items = adopt(p, node, shape.items);
    return node;
}
