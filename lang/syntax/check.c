// check.c: mistakes that fit the grammar.
#include "lang/base/table.h"
#include "lang/syntax/build.h"

void check_statement(Parser *p, const Ast *expression) {
    if (p->failed || p->is_typed) return;
    if (expression->kind != AST_UNARY && expression->kind != AST_BINARY) return;
    char first = expression->span.source->text[expression->span.begin];
    const char *hint = "";
    if (expression->operation.kind == OPERATOR_EQUAL) hint = "; to assign, write '='";
    if (first == '+' || first == '-')
        hint = "; to go on from the line above, end it with the operator";
    make_error(p, expression->span, "the result of '%s' is not used%s",
               operator_spelling(expression->operation.kind), hint);
}

static const char *describe(const Ast *expression) {
    switch (expression->kind) {
    case AST_CALL: return "a call";
    case AST_UNARY:
    case AST_BINARY:
    case AST_CONDITIONAL: return "the result of an operator";
    case AST_FUNCTION: return "a function";
    case AST_COMPREHENSION: return "a comprehension";
    default: return "a literal";
    }
}

void check_target(Parser *p, const Ast *target, Operator kind) {
    if (p->failed) return;
    if (target->kind == AST_NAME || target->kind == AST_MEMBER || target->kind == AST_INDEX) return;
    if (target->kind != AST_LIST)
        make_error(p, target->span, "cannot assign to %s", describe(target));
    else if (kind != OPERATOR_NONE)
        make_error(p, target->span, "'%s=' takes one target", operator_spelling(kind));
    else
        for (const Ast *item = target->items; item; item = item->next) check_target(p, item, kind);
}

static bool is_repeated(Parser *p, Table *seen, const char *name) {
    if (table_get(seen, name)) return true;
    if (!table_set(seen, name, seen)) make_out_of_memory(p);
    return false;
}

void check_arguments(Parser *p, const Ast *arguments) {
    Table seen = {0};
    bool after_keyword = false;
    for (const Ast *item = arguments; item && !p->failed; item = item->next) {
        const char *name = item->argument.name;
        if (name && is_repeated(p, &seen, name))
            make_error(p, item->span, "'%s' is given twice", name);
        if (name || item->argument.spread == SPREAD_MAP)
            after_keyword = true;
        else if (after_keyword)
            make_error(p, item->span, "a positional argument cannot follow a keyword argument");
    }
    table_free(&seen);
}

void check_parameters(Parser *p, const Ast *parameters) {
    Table seen = {0};
    bool after_star = false, after_default = false;
    for (const Ast *item = parameters; item && !p->failed; item = item->next) {
        const char *name = item->parameter.name;
        if (name && is_repeated(p, &seen, name))
            make_error(p, item->span, "there is already a parameter '%s'", name);
        if (item->parameter.is_rest) {
            if (after_star) make_error(p, item->span, "only one parameter can have a '*'");
            if (!name && !item->next)
                make_error(p, item->span, "a lone '*' needs a parameter after it");
            after_star = true;
        } else if (item->parameter.fallback) {
            after_default = true;
        } else if (after_default && !after_star) {
            make_error(p, item->span, "'%s' needs a default, as the parameter before it has one",
                       name);
        }
    }
    table_free(&seen);
}
