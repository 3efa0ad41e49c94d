// unknown.c: names that mean nothing. Says what may have been meant, and finds them in code that
// has not run.
#include <string.h>

#include "lang/base/suggest.h"
#include "lang/eval/eval.h"

// ---- Messages

// What a script writes in place of a name from Python or PyTorch.
static const char *own_spelling(const char *name) {
    static const char *const spellings[][2] = {
        {"None", "none"},   {"True", "true"},    {"False", "false"}, {"null", "none"},
        {"cat", "concat"},  {"view", "reshape"}, {"to", "cast"},     {"astype", "cast"},
        {"float32", "f32"}, {"float64", "f64"},  {"int32", "i32"},   {"int64", "i64"},
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(name, spellings[i][0]) == 0) return spellings[i][1];
    return NULL;
}

static void consider(void *guess, const char *name) { suggest_consider(guess, name); }

static bool suggest_global(Vm *vm, const Global *global, Suggestion *guess) {
    scope_each_name(vm, global->scope, consider, guess);
    if (own_spelling(global->name)) guess->best = own_spelling(global->name);
    return suggest_append(guess, vm->err);
}

// Whether the name's file of the prelude has just failed to run, which is the error to keep.
static bool failed_to_wake(Vm *vm, const Global *global) {
    const Global *promised = table_get(&vm->prelude, global->name);
    return promised && promised->scope->is_waiting &&
           (global->name[0] != '_' || global->scope->is_prelude);
}

bool fail_unknown_name(Vm *vm, const Global *global, const Code *around) {
    const char *name = global->name;
    const Code *module = around->module;
    if (failed_to_wake(vm, global)) return false;
    if (global->is_assigned) return fail(vm->err, "'%s' is used before it is defined", name);
    if (strcmp(name, "self") == 0) return fail(vm->err, "there is no 'self' outside a module");
    fail(vm->err, "unknown name '%s'", name);
    if (module && table_index(&module->members, name) >= 0)
        return error_append(vm->err, "; did you mean 'self.%s'?", name);

    Suggestion guess = suggest_for(name);
    for (size_t i = 0; i < around->locals.count; i++)
        suggest_consider(&guess, around->locals.entries[i].key);
    for (int i = 0; module && i < module->parameter_count; i++)
        suggest_consider(&guess, module->parameters[i].name);
    return suggest_global(vm, global, &guess);
}

const char *advice_for_method(const char *name) {
    static const char *const advice[][2] = {
        {"size", "; write x.shape, or x.shape[axis]"},
        {"eval", "; none is needed, as training() is true only while a gradient is taken"},
        {"train", "; none is needed, as training() is true while a gradient is taken"},
        {"backward", "; value_and_grad(f, model) gives the gradients"},
        {"zero_grad", "; none is needed, as value_and_grad gives new gradients each time"},
        {"parameters", "; tensors(m) gives a module's tensors by path"},
        {"state_dict", "; tensors(m) gives a module's tensors by path"},
    };
    for (size_t i = 0; i < COUNT_OF(advice); i++)
        if (strcmp(name, advice[i][0]) == 0) return advice[i][1];
    return NULL;
}

bool fail_unknown_function(Vm *vm, const Global *global) {
    if (failed_to_wake(vm, global)) return false;
    Suggestion guess = suggest_for(global->name);
    fail(vm->err, "unknown function '%s'", global->name);
    const char *advice = advice_for_method(global->name);
    if (advice) return error_append(vm->err, "%s", advice);
    return suggest_global(vm, global, &guess);
}

// ---- Checking every mention

static bool wake_all(Vm *vm) {
    for (size_t i = 0; i < vm->scopes.count; i++)
        if (!scope_wake(vm, vm->scopes.items[i])) return false;
    return true;
}

static bool some_module_has(Vm *vm, const char *name) {
    for (size_t i = 0; i < vm->codes.count; i++)
        if (code_is_module(vm->codes.items[i]) && code_has_member(vm->codes.items[i], name))
            return true;
    return false;
}

// A child in a map is called by its key.
static bool some_child_is(Vm *vm, const char *name) {
    Tree tree = {0};
    bool is_found = false;
    if (vm->root.type != VALUE_UNSET && tree_collect(vm, vm->root, false, &tree))
        for (size_t i = 0; i < tree.entries.count; i++)
            is_found |= strcmp(tree.entries.items[i].name, name) == 0;
    tree_free(&tree);
    return is_found;
}

// The caller may pass any kind of module for it, and so one from a file that this one does not use.
static bool is_module_parameter(const Ast *ast, const Code *around) {
    for (int i = 0; ast->kind == AST_NAME && i < around->parameter_count; i++) {
        const Parameter *parameter = &around->parameters[i];
        if (strcmp(parameter->name, ast->name.text) == 0)
            return parameter->type && parameter->type->kind == AST_TYPE &&
                   parameter->type->type.name && strcmp(parameter->type->type.name, "module") == 0;
    }
    return false;
}

static bool is_defined(Vm *vm, Global *global) {
    return global->is_assigned || global_meaning(vm, global);
}

static bool check_mention(Vm *vm, const Ast *ast, const Code *around) {
    if (ast->kind == AST_TYPE)
        return is_defined(vm, ast->type.checked->kind) || fail_unknown_type(vm, ast);
    if (ast->kind == AST_NAME) {
        Global *global = ast->name.binding.global;
        return is_defined(vm, global) || fail_unknown_name(vm, global, around);
    }
    const char *name = ast->member.name;
    Global *function = ast->member.function;
    if (function && is_defined(vm, function)) return true;
    if (is_self(ast->member.object))
        return code_has_member(around->module, name) || fail_no_member(vm, around->module, name);
    if (function && !wake_all(vm)) return false;
    return !function || some_module_has(vm, name) || some_child_is(vm, name) ||
           is_module_parameter(ast->member.object, around) || fail_unknown_function(vm, function);
}

bool vm_check_names(Vm *vm) {
    for (size_t i = 0; i < vm->mentions.count; i++) {
        Mention mention = vm->mentions.items[i];
        if (!check_mention(vm, mention.ast, mention.code))
            return blame(vm, error_span(mention.ast));
    }
    return true;
}
