// copy.c: deep copies. What was shared in the original is shared in the copy, so ties hold.
#include "lang/eval/eval.h"

typedef struct {
    Vm *vm;
    Map *made; // from the address of each original to its copy
    int depth;
} Copier;

static bool copy_value(Copier *copier, Value value, Value *out);

// Records a new copy before it is filled in, for those inside it that lead back to it.
static bool remember(Copier *copier, Value original, Value copy) {
    return map_set(copier->made, value_int((intptr_t)original.object), value_retain(copy),
                   copier->vm->err);
}

// Replaces each of these values by its copy.
static bool copy_in_place(Copier *copier, Value *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Value copy = value_none();
        bool ok = copy_value(copier, values[i], &copy);
        value_replace(&values[i], copy);
        if (!ok) return false;
    }
    return true;
}

static bool copy_map(Copier *copier, Value map, Value *out) {
    if (!map_new(out, copier->vm->err) || !remember(copier, map, *out)) return false;
    size_t at = 0;
    for (MapEntry *entry; (entry = map_next(map.map, &at));) {
        if (!map_set(out->map, entry->key, value_retain(entry->value), copier->vm->err) ||
            !copy_in_place(copier, map_find(out->map, entry->key), 1))
            return false;
    }
    return true;
}

// A function is copied for the sake of the modules that it captured.
static bool copy_function(Copier *copier, Value original, Value *out) {
    const Function *function = original.function;
    Value self = value_none();
    bool ok = !function->self || copy_value(copier, value_of(&function->self->object), &self);
    Function *copy =
        ok ? function_clone(copier->vm, function, function->self ? self.module : NULL) : NULL;
    value_release(self);
    if (!copy) return false;
    *out = value_of(&copy->object);
    out->is_confined = original.is_confined;
    return remember(copier, original, *out) &&
           copy_in_place(copier, copy->captures, copy->capture_count);
}

static bool copy_weight(Copier *copier, Value original, Value *out) {
    const Weight *weight = original.weight;
    Weight *copy = object_new(VALUE_WEIGHT, sizeof *copy, copier->vm->err);
    if (!copy) return false;
    *out = value_of(&copy->object);
    copy->role = weight->role;
    copy->is_frozen = weight->is_frozen;
    copy->span = weight->span;
    if (!remember(copier, original, *out)) return false;
    if (weight->role == ROLE_ASSET) return copy_value(copier, weight->value, &copy->value);
    return weight->value.type == VALUE_NONE ||
           weight_adopt(copier->vm, copy, "the copy", weight->value);
}

static bool copy_module(Copier *copier, Value original, Value *out) {
    Module *module = original.module;
    if (!module_build(copier->vm, module)) return false;
    for (int i = 0; i < (int)module_code(module)->members.count; i++)
        if (member_weight(module, i) &&
            (!weight_settle(copier->vm, module, i) || !member_weight(module, i)))
            return false;

    Module *copy = module_alloc(copier->vm, module->kind);
    if (!copy) return false;
    *out = value_of(&copy->object);
    copy->state = MODULE_BUILT;
    copy->is_confined |= module->is_confined;
    copy->is_frozen = module->is_frozen;
    copy->shown = value_retain(module->shown);
    for (size_t i = 0; i < module_slot_count(module); i++)
        copy->slots[i] = value_retain(module->slots[i]);
    return remember(copier, original, *out) &&
           copy_in_place(copier, copy->slots, module_slot_count(copy));
}

static bool copy_object(Copier *copier, Value value, Value *out) {
    switch (value.type) {
    case VALUE_LIST:
        return vm_items(copier->vm, value, out) && remember(copier, value, *out) &&
               copy_in_place(copier, out->list->items, out->list->count);
    case VALUE_MAP: return copy_map(copier, value, out);
    case VALUE_FUNCTION: return copy_function(copier, value, out);
    case VALUE_MODULE: return copy_module(copier, value, out);
    default: return copy_weight(copier, value, out);
    }
}

static bool can_change(Value value) {
    if (value.type == VALUE_FUNCTION) return value.function->self || value.function->capture_count;
    return value.type >= VALUE_LIST && value.type != VALUE_FOREIGN;
}

static bool copy_value(Copier *copier, Value value, Value *out) {
    Vm *vm = copier->vm;
    if (value.type == VALUE_TENSOR && value.node->weight) {
        // A weight's own node would tie whatever it is assigned to.
        Weight loose = {.role = ROLE_BUFFER};
        if (!weight_adopt(vm, &loose, "the copy", value)) return false;
        *out = loose.value;
        out->node->weight = NULL;
        return true;
    }
    const Value *same =
        can_change(value) ? map_find(copier->made, value_int((intptr_t)value.object)) : &value;
    if (same) {
        *out = value_retain(*same);
        return true;
    }
    if (copier->depth >= MAX_VALUE_DEPTH)
        return fail(vm->err, "cannot copy values that are nested more than %d deep",
                    MAX_VALUE_DEPTH);
    copier->depth++;
    bool ok = copy_object(copier, value, out);
    copier->depth--;
    return ok;
}

bool vm_copy(Vm *vm, Value value, Value *copy) {
    Value made = value_none();
    bool ok = map_new(&made, vm->err) && copy_value(&(Copier){vm, made.map, 0}, value, copy);
    value_release(made);
    return ok;
}
