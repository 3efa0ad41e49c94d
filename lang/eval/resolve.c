// resolve.c: the resolver's walk over a file, which makes a Code of each definition in it.
#include <stdio.h>
#include <string.h>

#include "lang/eval/resolver.h"
#include "lang/syntax/parse.h"

static bool resolve_all(Resolver *r, Ast *first) {
    for (Ast *ast = first; ast; ast = ast->next)
        if (!resolve(r, ast)) return false;
    return true;
}

void *resolver_alloc(Resolver *r, size_t size) {
    void *memory = arena_alloc(&r->vm->arena, size);
    if (!memory) fail_memory(r->vm->err);
    return memory;
}

bool resolver_mention(Resolver *r, const Ast *ast) {
    return ast->span.source->is_stdlib || array_push(&r->vm->mentions, (Mention){ast, r->code}) ||
           fail_memory(r->vm->err);
}

// ---- Functions and modules

static bool begin_code(Resolver *r, const char *name, Span span, const Ast *body) {
    Code *code = r->code = resolver_alloc(r, sizeof *code);
    if (!code || !name || !array_push(&r->vm->codes, code)) return fail_memory(r->vm->err);
    *code = (Code){.name = name, .span = span, .scope = r->scope, .body = body, .rest = -1};
    code->module = r->context == IN_MODULE ? code : r->outer ? r->outer->code->module : NULL;
    code->is_method = r->context == IN_METHOD;
    return true;
}

static Code *end_code(Resolver *r, bool ok) {
    size_t size = r->captures.count * sizeof(Capture);
    if (ok && size && (ok = (r->code->captures = resolver_alloc(r, size)) != NULL)) {
        memcpy(r->code->captures, r->captures.items, size);
        r->code->capture_count = (int)r->captures.count;
    }
    array_free(&r->captures);
    array_free(&r->temporaries);
    array_free(&r->shows);
    table_free(&r->shadows);
    return ok ? r->code : NULL;
}

// A `show` is evaluated after the body, so it can name any member.
static bool resolve_shows(Resolver *r) {
    for (size_t i = 0; i < r->shows.count; i++) {
        for (Ast *item = r->shows.items[i]->items; item; item = item->next) {
            if (!item->argument.value) {
                Ast *name = item->argument.value = resolver_alloc(r, sizeof *name);
                if (!name) return false;
                *name =
                    (Ast){.kind = AST_NAME, .span = item->span, .name.text = item->argument.name};
            }
            if (!resolve(r, item->argument.value)) return false;
        }
    }
    return true;
}

static bool resolve_definition(Resolver *outer, Ast *ast) {
    const char *name = ast->definition.name;
    if (name && !bind_assigned(outer, name, &ast->definition.binding)) return false;

    Resolver r = {.vm = outer->vm, .scope = outer->scope, .outer = outer, .context = IN_FUNCTION};
    if (name && ast->definition.binding.kind == BIND_LOCAL) r.own_name = name;
    if (ast->kind == AST_MODULE) {
        r.context = IN_MODULE;
    } else if (name && outer->context == IN_MODULE) {
        r.context = IN_METHOD;
        name = path_join(&r.vm->arena, outer->code->name, name);
    } else if (!name) {
        name = "fn";
    }
    Ast *body = ast->definition.body;
    bool ok = begin_code(&r, name, ast->span, body) && resolve_signature(&r, ast) &&
              (r.context == IN_MODULE || declare_assigned(&r, body)) && resolve_all(&r, body) &&
              resolve_shows(&r);
    if (ok) r.code->doc = ast->definition.doc;
    return (ast->definition.code = end_code(&r, ok)) != NULL;
}

// The value becomes a function, which runs only if the model file lacks the tensor. Whether there
// is a tensor at all cannot wait for that, so the `c` of `value if c else none` stays outside it.
static bool resolve_declaration(Resolver *outer, Ast *ast) {
    if (outer->context != IN_MODULE &&
        (outer->context != IN_FILE || ast->declare.role != ROLE_ASSET))
        return fail_at(outer->vm->err, ast->span, "%s belongs in a module's body%s",
                       ast->declare.role == ROLE_ASSET ? "an asset" : "a param or a buffer",
                       ast->declare.role == ROLE_ASSET ? " or at the top level" : "");
    Ast *value = ast->declare.value;
    if (value->kind == AST_CONDITIONAL && value->branch.otherwise->kind == AST_NONE) {
        ast->declare.guard = value->branch.condition;
        value = value->branch.then;
    }
    if (!resolve(outer, ast->declare.guard) || !resolve_type(outer, ast->declare.type, false))
        return false;

    Resolver r = {.vm = outer->vm, .scope = outer->scope, .outer = outer, .context = IN_FUNCTION};
    bool ok = begin_code(&r, ast->declare.name, ast->span, value) && resolve(&r, value);
    if (!(ast->declare.code = end_code(&r, ok))) return false;
    r.code->uses_self = false; // the weight's module supplies it, so that they make no cycle
    if (!ast->declare.computed_name)
        return bind_assigned(outer, ast->declare.name, &ast->declare.binding);
    ast->declare.binding.kind = BIND_MEMBER;
    return outer->context == IN_MODULE
               ? resolve(outer, ast->declare.computed_name)
               : fail_at(outer->vm->err, ast->span, "only a member's name can be computed");
}

// ---- Statements and expressions

static bool resolve_comprehension(Resolver *r, Ast *ast) {
    size_t outside = r->temporaries.count;
    bool ok = true;
    for (Ast *clause = ast->comprehension.clauses; ok && clause; clause = clause->next) {
        if (clause->kind == AST_IF)
            ok = resolve(r, clause->branch.condition);
        else
            ok = resolve(r, clause->loop.iterable) &&
                 resolve_target(r, clause->loop.target, TARGET_OF_COMPREHENSION);
    }
    ok = ok && resolve(r, ast->comprehension.element);
    r->temporaries.count = outside;
    return ok;
}

static bool resolve_member(Resolver *r, Ast *ast, bool is_called) {
    if (!resolve(r, ast->member.object)) return false;
    bool is_index = ast->member.name[0] >= '0' && ast->member.name[0] <= '9';
    if (is_called && !is_index &&
        !(ast->member.function = scope_global(r->vm, r->scope, ast->member.name)))
        return false;
    return !(is_called || is_self(ast->member.object)) || resolver_mention(r, ast);
}

static bool resolve_call(Resolver *r, Ast *ast) {
    Ast *callee = ast->call.callee;
    return (callee->kind == AST_MEMBER ? resolve_member(r, callee, true) : resolve(r, callee)) &&
           resolve_all(r, ast->call.arguments);
}

static bool resolve_loop_body(Resolver *r, Ast *body) {
    r->loops++;
    bool ok = resolve_all(r, body);
    r->loops--;
    return ok;
}

static bool resolve_branches(Resolver *r, Ast *ast) {
    for (;; ast = else_if(ast)) {
        if (!resolve(r, ast->branch.condition) || !resolve_all(r, ast->branch.then)) return false;
        if (!else_if(ast)) return resolve_all(r, ast->branch.otherwise);
    }
}

bool resolve(Resolver *r, Ast *ast) {
    if (!ast) return true;
    Error *err = r->vm->err;
    switch (ast->kind) {
    case AST_FORMAT:
    case AST_LIST:
    case AST_MAP: return resolve_all(r, ast->items);
    case AST_HOLE: return resolve(r, ast->hole.value) && resolve(r, ast->hole.spec);
    case AST_NAME: return resolve_name(r, ast);
    case AST_PAIR: return resolve(r, ast->pair.key) && resolve(r, ast->pair.value);
    case AST_COMPREHENSION: return resolve_comprehension(r, ast);
    case AST_UNARY:
    case AST_BINARY: return resolve(r, ast->operation.left) && resolve(r, ast->operation.right);
    case AST_CONDITIONAL:
    case AST_IF: return resolve_branches(r, ast);
    case AST_CALL: return resolve_call(r, ast);
    case AST_ARGUMENT: return resolve(r, ast->argument.value);
    case AST_MEMBER: return resolve_member(r, ast, false);
    case AST_INDEX: return resolve(r, ast->index.object) && resolve_all(r, ast->index.indices);
    case AST_SLICE:
        return resolve(r, ast->slice.start) && resolve(r, ast->slice.stop) &&
               resolve(r, ast->slice.step);
    case AST_FUNCTION:
    case AST_MODULE: return resolve_definition(r, ast);
    case AST_ASSIGN:
        return resolve(r, ast->assign.value) &&
               resolve_target(r, ast->assign.target, TARGET_OF_ASSIGNMENT);
    case AST_FOR:
        return resolve(r, ast->loop.iterable) &&
               resolve_target(r, ast->loop.target, TARGET_OF_LOOP) &&
               resolve_loop_body(r, ast->loop.body);
    case AST_WHILE:
        return resolve(r, ast->branch.condition) && resolve_loop_body(r, ast->branch.then);
    case AST_BREAK: return r->loops || fail_at(err, ast->span, "'break' is not inside a loop");
    case AST_CONTINUE:
        return r->loops || fail_at(err, ast->span, "'continue' is not inside a loop");
    case AST_RETURN:
        if (r->context == IN_FILE || r->context == IN_MODULE)
            return fail_at(err, ast->span, "'return' is not inside a function");
        return resolve(r, ast->value);
    case AST_USE:
        return r->context == IN_FILE || fail_at(err, ast->span, "'use' belongs at the top level");
    case AST_DECLARE: return resolve_declaration(r, ast);
    case AST_SHOW:
        if (r->context != IN_MODULE)
            return fail_at(err, ast->span, "'show' belongs in a module's body");
        return array_push(&r->shows, ast) || fail_memory(err);
    default: return true;
    }
}

Code *resolve_file(Vm *vm, Scope *scope, Ast *statements) {
    Resolver r = {.vm = vm, .scope = scope, .context = IN_FILE};
    Span start = {scope->source, 0, 0};
    return end_code(&r, begin_code(&r, "the top level", start, statements) &&
                            resolve_all(&r, statements));
}

Code *resolve_typed(Vm *vm, Ast *statement, Value here) {
    Resolver r = {.vm = vm, .scope = vm->prompt, .context = IN_FILE, .here = here};
    return end_code(&r, begin_code(&r, "the prompt", statement->span, statement) &&
                            resolve(&r, statement));
}

Code *resolve_builtin(Vm *vm, const Builtin *builtin) {
    Resolver r = {.vm = vm, .scope = &vm->builtins, .context = IN_FUNCTION};
    size_t length = strlen(builtin->signature) + strlen("fn  {}");
    char *text = resolver_alloc(&r, length + 1);
    Source *source = resolver_alloc(&r, sizeof *source);
    Ast *ast = NULL;
    if (!text || !source) return NULL;
    snprintf(text, length + 1, "fn %s {}", builtin->signature);
    *source = (Source){.name = "builtin", .text = text, .length = length, .is_stdlib = true};
    bool ok = parse_source(source, &vm->arena, &ast, vm->err) &&
              begin_code(&r, ast->definition.name, ast->span, NULL) && resolve_signature(&r, ast);
    if (ok) r.code->doc = builtin->doc;
    return end_code(&r, ok);
}
