// resolve.c: decides, before anything runs, where each name's value is kept.
//
// What a function assigns is a slot of its frame. What a module's body assigns is a member, and
// what the top level assigns is a Global. A function that names a slot of an enclosing one gets a
// copy in a slot of its own, which is how methods see hyperparameters too.
#include <stdio.h>
#include <string.h>

#include "lang/eval/eval.h"
#include "lang/syntax/parse.h"

typedef struct {
    int slot;
    bool is_in_signature; // a parameter or a size, so a later shape is checked against it
    bool is_size;
} Local;

// A variable of a comprehension, which hides any other of its name until the comprehension ends.
typedef struct {
    const char *name;
    int slot;
} Temporary;

typedef enum { IN_FILE, IN_MODULE, IN_FUNCTION, IN_METHOD } Context;

typedef struct Resolver {
    Vm *vm;
    Scope *scope;
    struct Resolver *outer;
    Context context;
    Code *code;
    const char *own_name; // of a local function, which can call itself by it
    ARRAY(Temporary) temporaries;
    ARRAY(Capture) captures;
    ARRAY(Ast *) shows;
    int loops;
    Value here;    // at the prompt: the module whose members are bare names
    Table shadows; // and the loop variables, which hide them
} Resolver;

static bool resolve(Resolver *r, Ast *ast);

static bool resolve_all(Resolver *r, Ast *first) {
    for (Ast *ast = first; ast; ast = ast->next)
        if (!resolve(r, ast)) return false;
    return true;
}

static void *allocate(Resolver *r, size_t size) {
    void *memory = arena_alloc(&r->vm->arena, size);
    if (!memory) fail_memory(r->vm->err);
    return memory;
}

static bool mention(Resolver *r, const Ast *ast) {
    return ast->span.source->is_stdlib || array_push(&r->vm->mentions, (Mention){ast, r->code}) ||
           fail_memory(r->vm->err);
}

// ---- Slots

static Local *declare_local(Resolver *r, const char *name) {
    Local *local = table_get(&r->code->locals, name);
    if (local) return local;
    local = allocate(r, sizeof *local);
    if (!local || !(table_set(&r->code->locals, name, local) || fail_memory(r->vm->err)))
        return NULL;
    local->slot = r->code->slot_count++;
    return local;
}

static int own_slot(const Resolver *r, const char *name) {
    for (size_t i = r->temporaries.count; i-- > 0;)
        if (strcmp(r->temporaries.items[i].name, name) == 0) return r->temporaries.items[i].slot;
    const Local *local = table_get(&r->code->locals, name);
    return local ? local->slot : -1;
}

// Gives the name's slot in `r`, capturing it from the functions around if need be, or -1.
static bool find_slot(Resolver *r, const char *name, int *slot) {
    *slot = own_slot(r, name);
    if (*slot >= 0) return true;
    bool is_itself = r->own_name && strcmp(r->own_name, name) == 0;
    int from = CAPTURE_ITSELF;
    if (!is_itself && r->outer && !find_slot(r->outer, name, &from)) return false;
    if (!is_itself && from < 0) return true;

    Local *local = declare_local(r, name);
    if (!local) return false;
    const Local *captured = is_itself ? NULL : table_get(&r->outer->code->locals, name);
    local->is_in_signature = captured && captured->is_in_signature;
    *slot = local->slot;
    return array_push(&r->captures, (Capture){from, *slot}) || fail_memory(r->vm->err);
}

static bool is_in_signature(const Resolver *r, const char *name) {
    for (; r; r = r->outer) {
        const Local *local = table_get(&r->code->locals, name);
        if (local) return local->is_in_signature;
    }
    return false;
}

// Declares the names in a target as locals.
static bool declare_target(Resolver *r, const Ast *target) {
    if (target->kind == AST_NAME) return declare_local(r, target->name.text) != NULL;
    if (target->kind != AST_LIST) return true;
    for (const Ast *item = target->items; item; item = item->next)
        if (!declare_target(r, item)) return false;
    return true;
}

// Declares all that a function's statements assign, since that is local from its first line on.
static bool declare_assigned(Resolver *r, const Ast *statements) {
    bool ok = true;
    for (const Ast *s = statements; ok && s; s = s->next) {
        const Ast *branch = s;
        switch (s->kind) {
        case AST_ASSIGN: ok = declare_target(r, s->assign.target); break;
        case AST_FOR:
            ok = declare_target(r, s->loop.target) && declare_assigned(r, s->loop.body);
            break;
        case AST_FUNCTION:
        case AST_MODULE: ok = !s->definition.name || declare_local(r, s->definition.name); break;
        case AST_IF:
        case AST_WHILE:
            for (; ok && else_if(branch); branch = else_if(branch))
                ok = declare_assigned(r, branch->branch.then);
            ok = ok && declare_assigned(r, branch->branch.then) &&
                 declare_assigned(r, branch->branch.otherwise);
            break;
        default: break;
        }
    }
    return ok;
}

// ---- Names

static void use_self(Resolver *r) {
    for (; r->context != IN_MODULE; r = r->outer) r->code->uses_self = true;
}

// A body, and what it holds other than methods, may name a member that it has already assigned.
static int bare_member(const Resolver *r, const char *name) {
    while (r && r->context == IN_FUNCTION) r = r->outer;
    return r && r->context == IN_MODULE ? (int)table_index(&r->code->members, name) : -1;
}

// At the prompt, but not in a definition that would outlast it, `name` may mean `self.name`.
static bool is_member_of_here(const Resolver *r, const char *name) {
    while (r->outer && r->context == IN_FUNCTION && strcmp(r->code->name, "fn") == 0) r = r->outer;
    if (table_index(&r->shadows, name) >= 0) return false;
    if (r->here.type == VALUE_MAP) return map_find_text(r->here.map, name) != NULL;
    return r->here.type == VALUE_MODULE && module_slot(r->here.module, name);
}

static bool prefix_self(Resolver *r, Ast *ast) {
    const char *name = ast->name.text;
    Ast *self = allocate(r, sizeof *self);
    if (!self) return false;
    *self = (Ast){.kind = AST_NAME, .span = ast->span, .name.text = "self"};
    *ast = (Ast){.kind = AST_MEMBER,
                 .span = ast->span,
                 .next = ast->next,
                 .member = {.object = self, .name = name}};
    return (self->name.binding.global = scope_global(r->vm, r->scope, "self")) != NULL;
}

static bool resolve_name(Resolver *r, Ast *ast) {
    const char *name = ast->name.text;
    Binding *binding = &ast->name.binding;
    if (!find_slot(r, name, &binding->slot)) return false;
    if (binding->slot >= 0) {
        binding->kind = BIND_LOCAL;
    } else if (r->code->module && strcmp(name, "self") == 0) {
        binding->kind = BIND_SELF;
        use_self(r);
    } else if ((binding->slot = bare_member(r, name)) >= 0) {
        binding->kind = BIND_MEMBER;
        use_self(r);
    } else if (is_member_of_here(r, name)) {
        return prefix_self(r, ast);
    } else {
        binding->global = scope_global(r->vm, r->scope, name);
        return binding->global && mention(r, ast);
    }
    return true;
}

static bool bind_local(Resolver *r, const char *name, Binding *binding) {
    Local *local = declare_local(r, name);
    if (local) *binding = (Binding){BIND_LOCAL, local->slot, NULL};
    return local != NULL;
}

// Decides where an assignment to `name` goes.
static bool bind_assigned(Resolver *r, const char *name, Binding *binding) {
    if (r->context == IN_FILE) {
        binding->global = scope_global(r->vm, r->scope, name);
        if (binding->global) binding->global->is_assigned = true;
        return binding->global != NULL;
    }
    if (r->context != IN_MODULE) return bind_local(r, name, binding);
    if (!table_set(&r->code->members, name, NULL)) return fail_memory(r->vm->err);
    *binding = (Binding){BIND_MEMBER, (int)table_index(&r->code->members, name), NULL};
    return true;
}

// The name in a resolved `self.name` or `self["any name"]`; NULL for another target or a path.
static const char *own_member(const Ast *target) {
    if (target->kind == AST_MEMBER)
        return is_self(target->member.object) ? target->member.name : NULL;
    const Ast *key = target->index.indices;
    bool is_name = key->kind == AST_STRING && !key->next && !strchr(key->string.bytes, '.');
    return is_self(target->index.object) && is_name ? key->string.bytes : NULL;
}

typedef enum { TARGET_OF_ASSIGNMENT, TARGET_OF_LOOP, TARGET_OF_COMPREHENSION } TargetUse;

static bool resolve_target(Resolver *r, Ast *target, TargetUse use) {
    if (target->kind == AST_LIST) {
        for (Ast *item = target->items; item; item = item->next)
            if (!resolve_target(r, item, use)) return false;
        return true;
    }
    if (target->kind != AST_NAME) {
        Binding unused = {0};
        if (!resolve(r, target)) return false;
        const char *member = r->context == IN_MODULE ? own_member(target) : NULL;
        return !member || bind_assigned(r, member, &unused);
    }

    const char *name = target->name.text;
    Binding *binding = &target->name.binding;
    if (r->code->module && strcmp(name, "self") == 0)
        return fail_at(r->vm->err, target->span, "cannot assign to 'self'");
    if (use == TARGET_OF_COMPREHENSION) {
        *binding = (Binding){BIND_LOCAL, r->code->slot_count++, NULL};
        return array_push(&r->temporaries, (Temporary){name, binding->slot}) ||
               fail_memory(r->vm->err);
    }
    if (use == TARGET_OF_LOOP && r->context == IN_MODULE) return bind_local(r, name, binding);
    if (r->context == IN_FILE && is_member_of_here(r, name)) {
        if (use == TARGET_OF_ASSIGNMENT) return prefix_self(r, target);
        if (!table_set(&r->shadows, name, NULL)) return fail_memory(r->vm->err);
    }
    return bind_assigned(r, name, binding);
}

// ---- Signatures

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

static bool resolve_type(Resolver *r, Ast *type, bool may_bind) {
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
    if (!type_resolve_name(r->vm, r->scope, type)) return false;
    if (type->type.checked->kind) return mention(r, type);
    if (type->type.checked->item) return resolve_type(r, type->type.checked->item, may_bind);
    for (Ast *size = type->type.items; size; size = size->next)
        if (!resolve_size(r, size, may_bind)) return false;
    return true;
}

static bool declare_parameters(Resolver *r, const Ast *first) {
    Code *code = r->code;
    size_t count = 0;
    for (const Ast *ast = first; ast; ast = ast->next) count++;
    if (!(code->parameters = allocate(r, count * sizeof *code->parameters))) return false;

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

static bool resolve_signature(Resolver *r, Ast *definition) {
    if (!declare_parameters(r, definition->definition.parameters)) return false;
    for (Ast *ast = definition->definition.parameters; ast; ast = ast->next)
        if (!resolve(r, ast->parameter.fallback) || !resolve_type(r, ast->parameter.type, true))
            return false;
    for (int i = 0; i < r->code->parameter_count; i++) type_summarise(&r->code->parameters[i]);
    r->code->result = definition->definition.result;
    return resolve_type(r, definition->definition.result, true);
}

// ---- Functions and modules

static bool begin_code(Resolver *r, const char *name, Span span, const Ast *body) {
    Code *code = r->code = allocate(r, sizeof *code);
    if (!code || !name || !array_push(&r->vm->codes, code)) return fail_memory(r->vm->err);
    *code = (Code){.name = name, .span = span, .scope = r->scope, .body = body, .rest = -1};
    code->module = r->context == IN_MODULE ? code : r->outer ? r->outer->code->module : NULL;
    code->is_method = r->context == IN_METHOD;
    return true;
}

static Code *end_code(Resolver *r, bool ok) {
    size_t size = r->captures.count * sizeof(Capture);
    if (ok && size && (ok = (r->code->captures = allocate(r, size)) != NULL)) {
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
                Ast *name = item->argument.value = allocate(r, sizeof *name);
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
    return !(is_called || is_self(ast->member.object)) || mention(r, ast);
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

static bool resolve(Resolver *r, Ast *ast) {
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
    char *text = allocate(&r, length + 1);
    Source *source = allocate(&r, sizeof *source);
    Ast *ast = NULL;
    if (!text || !source) return NULL;
    snprintf(text, length + 1, "fn %s {}", builtin->signature);
    *source = (Source){.name = "builtin", .text = text, .length = length, .is_stdlib = true};
    bool ok = parse_source(source, &vm->arena, &ast, vm->err) &&
              begin_code(&r, ast->definition.name, ast->span, NULL) && resolve_signature(&r, ast);
    if (ok) r.code->doc = builtin->doc;
    return end_code(&r, ok);
}
