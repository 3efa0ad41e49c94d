// prompt.c: statements that are typed one at a time.
#include "lang/eval/prompt.h"

#include "lang/eval/eval.h"
#include "lang/syntax/parse.h"

bool prompt_open(Vm *vm) {
    static const Source nothing = {.name = "the prompt", .text = ""};
    vm->prompt = scope_new(vm, &nothing);
    return vm->prompt && scope_use(vm, vm->prompt, vm->script);
}

bool prompt_parse(Vm *vm, const Source *source, Ast **statements) {
    return parse_typed(source, &vm->arena, statements, vm->err);
}

bool prompt_set(Vm *vm, const char *name, Value value) {
    Global *global = scope_global(vm, vm->prompt, name);
    if (!global) {
        value_release(value);
        return false;
    }
    value_replace(&global->value, value);
    vm->epoch++;
    return true;
}

static bool is_expression(const Ast *ast) {
    return ast->kind < AST_FUNCTION || (ast->kind == AST_FUNCTION && !ast->definition.name);
}

bool prompt_run(Vm *vm, Ast *statement, Value here, Value *result) {
    *result = value_none();
    const Code *code = resolve_typed(vm, statement, here);
    Frame frame;
    if (!code || !prompt_set(vm, "self", value_retain(here)) ||
        !frame_open(vm, code, NULL, NULL, &frame))
        return false;
    vm->is_typing = true;
    vm->statements_typed++;
    bool ok = is_expression(statement) ? evaluate(&frame, statement, result)
                                       : execute_one(&frame, statement) != FLOW_ERROR;
    vm->is_typing = false;
    vm->graph.site = (Site){0};
    frame_close(&frame);
    return ok;
}

int64_t prompt_statements(const Vm *vm) { return vm->statements_typed; }

static Value meaning(Vm *vm, const Scope *scope, const char *name) {
    const Global *global = scope_search(vm, scope, name);
    return global ? global->value : UNSET;
}

Value prompt_find(Vm *vm, const char *name) { return meaning(vm, vm->prompt, name); }
Value prompt_find_in_script(Vm *vm, const char *name) { return meaning(vm, vm->script, name); }

Value prompt_take_root(Vm *vm) {
    Global *global = table_get(&vm->prompt->globals, "model");
    if (!global || !is_module(global->value)) return UNSET;
    Value root = global->value;
    global->value = UNSET;
    global->is_assigned = false;
    vm->epoch++;
    return root;
}

void prompt_each_name(Vm *vm, void (*visit)(void *context, const char *name), void *context) {
    scope_each_name(vm, vm->prompt, visit, context);
}
