// scope.c: what the top-level names of a file mean.
//
// A name means the file's own definition once that has run. Until then, or without one, it means
// the first found among the files used (the last `use` first), the prelude and the builtins. A
// name that starts with `_` stays within its file, or within the prelude.
#include "lang/eval/eval.h"

static bool is_private(const char *name) { return name[0] == '_'; }

Global *scope_global(Vm *vm, Scope *scope, const char *name) {
    Global *global = table_get(&scope->globals, name);
    if (global) return global;
    global = arena_alloc(&vm->arena, sizeof *global);
    if (!global || !table_set(&scope->globals, name, global)) {
        fail_memory(vm->err);
        return NULL;
    }
    *global = (Global){.name = name, .value = UNSET, .scope = scope};
    return global;
}

// The tables that a file's names are looked up in, nearest first. NULL after the last.
static const Table *visible_table(Vm *vm, const Scope *scope, size_t distance) {
    size_t uses = scope->uses.count;
    if (distance == 0) return &scope->globals;
    if (distance <= uses) return &scope->uses.items[uses - distance]->globals;
    if (distance == uses + 1) return &vm->prelude;
    return distance == uses + 2 ? &vm->builtins.globals : NULL;
}

static bool is_visible(Vm *vm, const Global *global, const Scope *from) {
    if (!global || (global->value.type == VALUE_UNSET && !global->scope->is_waiting)) return false;
    if (global->scope == from || !is_private(global->name)) return true;
    if (from->source && from->source->is_copy)
        return global->scope->is_prelude || global->scope == &vm->builtins;
    if (global->scope->is_prelude) return from->is_prelude;
    return global->scope == &vm->builtins && from->source && from->source->is_stdlib;
}

static Global *search(Vm *vm, const Scope *scope, const char *name, bool functions_only) {
    const Table *table = NULL;
    for (size_t distance = 0; (table = visible_table(vm, scope, distance)); distance++) {
        Global *global = table_get(table, name);
        if (is_visible(vm, global, scope) && scope_wake(vm, global->scope) &&
            global->value.type != VALUE_UNSET &&
            (!functions_only || global->value.type == VALUE_FUNCTION))
            return global;
    }
    return NULL;
}

Global *scope_search(Vm *vm, const Scope *scope, const char *name) {
    return search(vm, scope, name, false);
}

Global *global_meaning(Vm *vm, Global *global) {
    if (global->value.type != VALUE_UNSET) return global;
    if (global->epoch != vm->epoch || !global->outer) {
        global->outer = search(vm, global->scope, global->name, false);
        global->epoch = vm->epoch;
    }
    return global->outer;
}

Value global_function(Vm *vm, Global *global) {
    Global *found = global_meaning(vm, global);
    if (found && found->value.type != VALUE_FUNCTION)
        found = search(vm, global->scope, global->name, true);
    return found ? found->value : UNSET;
}

Value vm_find(Vm *vm, const char *name) {
    Global *global = vm->script ? search(vm, vm->script, name, false) : NULL;
    bool is_scripts =
        global && global->scope != &vm->builtins && global != table_get(&vm->prelude, name);
    return is_scripts ? global->value : UNSET;
}

void scope_each_name(Vm *vm, const Scope *scope, void (*visit)(void *context, const char *name),
                     void *context) {
    const Table *table = NULL;
    for (size_t distance = 0; (table = visible_table(vm, scope, distance)); distance++) {
        for (size_t i = 0; i < table->count; i++) {
            const Global *global = table->entries[i].value;
            if (is_visible(vm, global, scope)) visit(context, global->name);
        }
    }
}
