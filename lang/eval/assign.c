// assign.c: assignment.
//
// A tensor is a value, so `a.b[i][j] = v` makes a new tensor for `a.b[i]`, assigns that, and so
// on outwards until it reaches a variable or something shared. A Target is one link of that chain.
#include <string.h>

#include "lang/eval/eval.h"

typedef struct Target {
    const Ast *ast;
    Value object;         // of a member or an index
    Indices indices;      // of an index
    struct Target *outer; // where the object of an index came from, or NULL
} Target;

static bool is_assignable(const Ast *ast) {
    return (ast->kind == AST_NAME && !is_self(ast)) || ast->kind == AST_MEMBER ||
           ast->kind == AST_INDEX;
}

static bool target_get(Frame *frame, const Target *target, Value *out) {
    const Ast *ast = target->ast;
    if (ast->kind == AST_NAME) return evaluate(frame, ast, out);
    return (ast->kind == AST_MEMBER
                ? member_get(frame->vm, target->object, ast->member.name, out)
                : index_get(frame->vm, target->object, &target->indices, out)) ||
           blame(frame->vm, error_span(ast));
}

// Evaluates what is inside the target, once. Call target_close() even after a failure.
static bool target_open(Frame *frame, const Ast *ast, Target *target) {
    target->ast = ast;
    target->object = value_none();
    target->indices.count = 0;
    target->outer = NULL;
    if (ast->kind == AST_NAME) return true;
    if (ast->kind == AST_MEMBER) return evaluate(frame, ast->member.object, &target->object);

    const Ast *object = ast->index.object;
    if (!is_assignable(object)) {
        if (!evaluate(frame, object, &target->object)) return false;
    } else {
        if (!(target->outer = malloc(sizeof *target))) return fail_memory(frame->vm->err);
        if (!target_open(frame, object, target->outer) ||
            !target_get(frame, target->outer, &target->object))
            return false;
    }
    return evaluate_indices(frame, ast->index.indices, &target->indices);
}

static void target_close(Target *target) {
    value_release(target->object);
    indices_release(&target->indices);
    if (target->outer) target_close(target->outer);
    free(target->outer);
}

// Borrows the value.
static bool target_set(Frame *frame, Target *target, Value value) {
    Vm *vm = frame->vm;
    const Ast *ast = target->ast;
    if (ast->kind == AST_NAME) return assign_binding(frame, ast->name.binding, value_retain(value));
    if (ast->kind == AST_MEMBER) return member_set(vm, target->object, ast->member.name, value);
    if (!index_set(vm, &target->object, &target->indices, value)) return false;
    if (target->object.type != VALUE_TENSOR) return true;
    if (!target->outer)
        return fail(vm->err, "this tensor is in no variable, so the change would be lost");
    return target_set(frame, target->outer, target->object);
}

bool assign_binding(Frame *frame, Binding binding, Value value) {
    Vm *vm = frame->vm;
    if (binding.kind == BIND_LOCAL) {
        value_replace(&frame->slots[binding.slot], value);
        return true;
    }
    if (binding.kind == BIND_MEMBER) {
        bool ok = module_write(vm, frame->self, binding.slot, value);
        value_release(value);
        return ok;
    }
    Global *global = binding.global;
    if (global->value.type == VALUE_UNSET) vm->epoch++;
    value_replace(&global->value, value);
    bool is_root =
        global->scope == vm->rooted && !vm->is_sealed && strcmp(global->name, "model") == 0;
    return !is_root || place(vm, value, "");
}

static bool unpack(Frame *frame, const Ast *targets, Value value) {
    Vm *vm = frame->vm;
    size_t wanted = 0, i = 0;
    for (const Ast *target = targets->items; target; target = target->next) wanted++;
    if (value.type < VALUE_TENSOR || value.type > VALUE_MAP)
        return fail(vm->err, "cannot unpack %s into %zu values", value_described(value), wanted);

    Value items = value_none();
    bool ok = vm_items(vm, value, &items);
    if (ok && items.list->count != wanted)
        ok = fail(vm->err, "cannot unpack %zu values into %zu", items.list->count, wanted);
    for (const Ast *target = targets->items; ok && target; target = target->next)
        ok = assign(frame, target, value_retain(items.list->items[i++]));
    value_release(items);
    return ok;
}

bool assign(Frame *frame, const Ast *ast, Value value) {
    bool ok = false;
    set_site(frame->vm, ast->span);
    if (ast->kind == AST_NAME)
        return assign_binding(frame, ast->name.binding, value) || blame(frame->vm, ast->span);
    if (ast->kind == AST_LIST) {
        ok = unpack(frame, ast, value);
    } else {
        Target target;
        ok = target_open(frame, ast, &target) && target_set(frame, &target, value);
        target_close(&target);
    }
    value_release(value);
    return ok || blame(frame->vm, ast->span);
}

// Makes a list its items `times` over.
static bool repeat_in_place(Vm *vm, Value list, Value times) {
    Value repeated = value_none();
    bool ok = apply_binary(vm, OPERATOR_MULTIPLY, list, times, &repeated);
    while (ok && list.list->count > 0) value_release(list.list->items[--list.list->count]);
    ok = ok && vm_extend(vm, list.list, repeated);
    value_release(repeated);
    return ok;
}

// As in Python, `+=` and `*=` change a list itself, and `|=` a map, for all who share it.
static bool apply_compound(Vm *vm, Operator kind, Value old, Value operand, Value *out) {
    bool of_list = old.type == VALUE_LIST && operand.type != VALUE_TENSOR, ok = false;
    if (of_list && kind == OPERATOR_ADD)
        ok = vm_extend(vm, old.list, operand);
    else if (of_list && kind == OPERATOR_MULTIPLY)
        ok = repeat_in_place(vm, old, operand);
    else if (old.type == VALUE_MAP && operand.type == VALUE_MAP && kind == OPERATOR_BIT_OR)
        ok = map_update(old.map, operand.map, vm->err);
    else
        return apply_binary(vm, kind, old, operand, out);
    *out = value_retain(old);
    return ok;
}

static bool run_compound(Frame *frame, const Ast *ast) {
    Vm *vm = frame->vm;
    Value old = value_none(), operand = value_none(), result = value_none();
    Target target;
    bool ok = target_open(frame, ast->assign.target, &target) && target_get(frame, &target, &old) &&
              evaluate(frame, ast->assign.value, &operand);
    set_site(vm, ast->span);
    ok = ok && apply_compound(vm, ast->assign.kind, old, operand, &result) &&
         target_set(frame, &target, result);
    target_close(&target);
    value_release(old);
    value_release(operand);
    value_release(result);
    return ok;
}

bool run_assignment(Frame *frame, const Ast *ast) {
    if (ast->assign.kind != OPERATOR_NONE) return run_compound(frame, ast);
    Value value = value_none();
    return evaluate(frame, ast->assign.value, &value) && assign(frame, ast->assign.target, value);
}
