// setting.h: a hyperparameter as a script's value, and as a model file holds it.
#pragma once

#include "interp/store/manifest.h"
#include "lang/eval/builtin.h"

// The value is plain data. Any text goes into the arena.
bool setting_of_value(Vm *vm, Value value, Arena *arena, Setting *setting);

bool setting_to_value(const Setting *setting, Value *value, Error *err);
