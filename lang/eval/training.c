// training.c: which params are frozen, and whether the code that is running is being trained.
#include "lang/eval/eval.h"

static void freeze_within(Value value, bool is_frozen, int depth) {
    if (depth > MAX_VALUE_DEPTH) return;
    if (value.type == VALUE_MODULE) {
        if (value.module->is_being_frozen) return;
        value.module->is_frozen = is_frozen;
        value.module->is_being_frozen = true;
    }
    size_t at = 0;
    for (Child child; child_next(value, &at, &child);) {
        if (child.value.type == VALUE_WEIGHT)
            member_weight(value.module, (int)at - 1)->is_frozen = is_frozen;
        else if (is_module(child.value))
            freeze_within(child.value, is_frozen, depth + 1);
    }
    if (value.type == VALUE_MODULE) value.module->is_being_frozen = false;
}

void module_freeze(Value module, bool is_frozen) { freeze_within(module, is_frozen, 0); }

Training vm_training(const Vm *vm) { return vm->training; }
void vm_set_training(Vm *vm, Training training) { vm->training = training; }

bool vm_is_training(const Vm *vm) {
    if (vm->training == TRAINING_ON) return !vm->running || !vm->running->is_frozen;
    return vm->training == TRAINING_FORCED_ON;
}
