// resolve_name.c: gives each name that is read or assigned a slot, a member or a Global.
#include <string.h>

#include "lang/eval/resolver.h"

// ---- Slots

Local *declare_local(Resolver *r, const char *name) {
    Local *local = table_get(&r->code->locals, name);
    if (local) return local;
    local = resolver_alloc(r, sizeof *local);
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

// Declares the names in a target as locals.
static bool declare_target(Resolver *r, const Ast *target) {
    if (target->kind == AST_NAME) return declare_local(r, target->name.text) != NULL;
    if (target->kind != AST_LIST) return true;
    for (const Ast *item = target->items; item; item = item->next)
        if (!declare_target(r, item)) return false;
    return true;
}

bool declare_assigned(Resolver *r, const Ast *statements) {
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
    Ast *self = resolver_alloc(r, sizeof *self);
    if (!self) return false;
    *self = (Ast){.kind = AST_NAME, .span = ast->span, .name.text = "self"};
    *ast = (Ast){.kind = AST_MEMBER,
                 .span = ast->span,
                 .next = ast->next,
                 .member = {.object = self, .name = name}};
    return (self->name.binding.global = scope_global(r->vm, r->scope, "self")) != NULL;
}

bool resolve_name(Resolver *r, Ast *ast) {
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
        return binding->global && resolver_mention(r, ast);
    }
    return true;
}

bool bind_local(Resolver *r, const char *name, Binding *binding) {
    Local *local = declare_local(r, name);
    if (local) *binding = (Binding){BIND_LOCAL, local->slot, NULL};
    return local != NULL;
}

bool bind_assigned(Resolver *r, const char *name, Binding *binding) {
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

bool resolve_target(Resolver *r, Ast *target, TargetUse use) {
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
