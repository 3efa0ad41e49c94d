// resolve_signature.c: what the types in a signature mean, and the slots of its parameters and of
// the sizes that its shapes name. type.c holds values against them.
#include <string.h>

#include "lang/base/suggest.h"
#include "lang/eval/resolver.h"

static const struct {
    const char *name;
    uint32_t accepts;
} simple_types[] = {
    {"none", TYPE_BIT(VALUE_NONE)},     {"bool", TYPE_BIT(VALUE_BOOL)},
    {"int", TYPE_BIT(VALUE_INT)},       {"float", TYPE_BIT(VALUE_FLOAT)},
    {"str", TYPE_BIT(VALUE_STR)},       {"path", TYPE_BIT(VALUE_PATH)},
    {"dtype", TYPE_BIT(VALUE_DTYPE)},   {"tensor", TYPE_BIT(VALUE_TENSOR)},
    {"list", TYPE_BIT(VALUE_LIST)},     {"range", TYPE_BIT(VALUE_RANGE)},
    {"map", TYPE_BIT(VALUE_MAP)},       {"function", TYPE_BIT(VALUE_FUNCTION)},
    {"module", TYPE_BIT(VALUE_MODULE)}, {"any", ANY_TYPE},
};

// ---- The names of types

bool fail_unknown_type(Vm *vm, const Ast *type) {
    Suggestion guess = suggest_for(type->type.name);
    for (size_t i = 0; i < COUNT_OF(simple_types); i++) {
        suggest_consider(&guess, simple_types[i].name);
        if (starts_with(type->type.name, simple_types[i].name)) guess.best = simple_types[i].name;
    }
    if (strcmp(type->type.name, "dict") == 0) guess.best = "map";
    fail_at(vm->err, type->span, "unknown type '%s'", type->type.name);
    return suggest_append(&guess, vm->err);
}

// The parser reads what stands in `list[...]` as an expression. This makes a type of it.
static Ast *item_type(Vm *vm, const Ast *item) {
    Ast *type = arena_alloc(&vm->arena, sizeof *type);
    if (!type) {
        fail_memory(vm->err);
        return NULL;
    }
    *type = (Ast){.kind = AST_TYPE, .span = item->span};
    if (item->kind == AST_NAME || item->kind == AST_NONE) {
        type->type.name = item->kind == AST_NONE ? "none" : item->name.text;
    } else if (item->kind == AST_INDEX && item->index.object->kind == AST_NAME) {
        type->type.name = item->index.object->name.text;
        type->type.has_brackets = true;
        type->type.items = item->index.indices;
    } else if (item->kind == AST_BINARY && item->operation.kind == OPERATOR_BIT_OR) {
        type->kind = AST_TYPE_UNION;
        if (!(type->items = item_type(vm, item->operation.left)) ||
            !(type->items->next = item_type(vm, item->operation.right)))
            return NULL;
    } else {
        fail_at(vm->err, item->span, "expected the type of the list's items");
        return NULL;
    }
    return type;
}

static bool resolve_brackets(Vm *vm, const Ast *ast, Type *type) {
    const char *name = ast->type.name;
    const Ast *items = ast->type.items;
    if (name && strcmp(name, "list") == 0) {
        if (!items || items->next) return fail_at(vm->err, ast->span, "list[...] takes one type");
        type->accepts = TYPE_BIT(VALUE_LIST);
        return (type->item = item_type(vm, items)) != NULL;
    }
    type->accepts = TYPE_BIT(VALUE_TENSOR);
    type->has_dtype = name && strcmp(name, "tensor") != 0;
    if (type->has_dtype && !dtype_from_name(name, &type->dtype))
        return fail_at(vm->err, ast->span, "'%s' is not a dtype, so it takes no shape", name);
    int ellipses = 0;
    for (const Ast *item = items; item; item = item->next)
        if (item->kind == AST_ELLIPSIS && ++ellipses > 1)
            return fail_at(vm->err, item->span, "a shape has at most one '...'");
    return true;
}

static bool resolve_type_name(Vm *vm, Scope *scope, Ast *ast) {
    Type *type = arena_alloc(&vm->arena, sizeof *type);
    if (!type) return fail_memory(vm->err);
    ast->type.checked = type;
    if (ast->type.has_brackets) return resolve_brackets(vm, ast, type);

    const char *name = ast->type.name;
    for (size_t i = 0; i < COUNT_OF(simple_types); i++)
        if (strcmp(name, simple_types[i].name) == 0) type->accepts = simple_types[i].accepts;
    for (const char *const *foreign = vm->host->foreign_types; *foreign; foreign++)
        if (strcmp(name, *foreign) == 0) type->accepts = TYPE_BIT(VALUE_FOREIGN);
    if (type->accepts) return true;
    if ((type->has_dtype = dtype_from_name(name, &type->dtype))) {
        type->accepts = TYPE_BIT(VALUE_TENSOR);
        return true;
    }
    type->accepts = TYPE_BIT(VALUE_MODULE);
    return (type->kind = scope_global(vm, scope, name)) != NULL;
}

// ---- Shapes

static bool is_in_signature(const Resolver *r, const char *name) {
    for (; r; r = r->outer) {
        const Local *local = table_get(&r->code->locals, name);
        if (local) return local->is_in_signature;
    }
    return false;
}

// In a shape, a name that is not yet part of a signature takes the size that it meets.
static bool resolve_size(Resolver *r, Ast *size, bool may_bind) {
    if (size->kind != AST_NAME || !may_bind) return resolve(r, size);
    const char *name = size->name.text;
    if (strcmp(name, "_") != 0 && is_in_signature(r, name)) return resolve(r, size);
    size->name.binds_size = true;
    if (!bind_local(r, name, &size->name.binding)) return false;
    Local *local = table_get(&r->code->locals, name);
    local->is_in_signature = local->is_size = true;
    return true;
}

// Hides or shows the sizes among the locals from `first` on.
static void mark_sizes(Resolver *r, size_t first, bool is_in_signature) {
    for (size_t i = first; i < r->code->locals.count; i++) {
        Local *local = r->code->locals.entries[i].value;
        if (local->is_size) local->is_in_signature = is_in_signature;
    }
}

bool resolve_type(Resolver *r, Ast *type, bool may_bind) {
    if (!type) return true;
    if (type->kind != AST_TYPE) {
        // In `[n] | [rows, n]`, each alternative binds n.
        size_t first = r->code->locals.count;
        for (Ast *item = type->items; item; item = item->next) {
            if (type->kind == AST_TYPE_UNION) mark_sizes(r, first, false);
            if (!resolve_type(r, item, may_bind)) return false;
        }
        mark_sizes(r, first, true);
        return true;
    }
    if (!resolve_type_name(r->vm, r->scope, type)) return false;
    if (type->type.checked->kind) return resolver_mention(r, type);
    if (type->type.checked->item) return resolve_type(r, type->type.checked->item, may_bind);
    for (Ast *size = type->type.items; size; size = size->next)
        if (!resolve_size(r, size, may_bind)) return false;
    return true;
}

// ---- Parameters

static void summarise(const Ast *ast, Parameter *parameter) {
    if (ast->kind == AST_TYPE_UNION) {
        for (const Ast *item = ast->items; item; item = item->next) summarise(item, parameter);
    } else if (ast->kind == AST_TYPE_TUPLE) {
        parameter->accepts |= TYPE_BIT(VALUE_LIST);
        parameter->is_plain = false;
    } else {
        const Type *type = ast->type.checked;
        parameter->accepts |= type->accepts;
        if (ast->type.has_brackets || type->has_dtype || type->kind ||
            type->accepts == TYPE_BIT(VALUE_FOREIGN))
            parameter->is_plain = false;
    }
}

// Works out what most calls need to know of a parameter's type, so that they need not walk it.
static void summarise_parameter(Parameter *parameter) {
    parameter->is_plain = true;
    parameter->accepts = parameter->type ? 0 : ANY_TYPE;
    if (parameter->type) summarise(parameter->type, parameter);
    if (parameter->fallback && parameter->fallback->kind == AST_NONE)
        parameter->accepts |= TYPE_BIT(VALUE_NONE);
    parameter->converts = parameter->accepts | types_convertible_to(parameter->accepts);
}

static bool declare_parameters(Resolver *r, const Ast *first) {
    Code *code = r->code;
    size_t count = 0;
    for (const Ast *ast = first; ast; ast = ast->next) count++;
    if (!(code->parameters = resolver_alloc(r, count * sizeof *code->parameters))) return false;

    bool by_position = true;
    for (const Ast *ast = first; ast; ast = ast->next) {
        const char *name = ast->parameter.name;
        by_position = by_position && !ast->parameter.is_rest;
        if (!name) continue;
        if (code->module && strcmp(name, "self") == 0)
            return fail_at(r->vm->err, ast->span, "'self' is not listed among the parameters");
        Local *local = declare_local(r, name);
        if (!local) return false;
        local->is_in_signature = true;
        if (ast->parameter.is_rest) code->rest = local->slot;
        code->positional_count += by_position;
        code->parameters[code->parameter_count++] =
            (Parameter){.name = name,
                        .span = ast->span,
                        .type = ast->parameter.type,
                        .fallback = ast->parameter.fallback};
    }
    return true;
}

bool resolve_signature(Resolver *r, Ast *definition) {
    if (!declare_parameters(r, definition->definition.parameters)) return false;
    for (Ast *ast = definition->definition.parameters; ast; ast = ast->next)
        if (!resolve(r, ast->parameter.fallback) || !resolve_type(r, ast->parameter.type, true))
            return false;
    for (int i = 0; i < r->code->parameter_count; i++) summarise_parameter(&r->code->parameters[i]);
    r->code->result = definition->definition.result;
    return resolve_type(r, definition->definition.result, true);
}
