// stored.h: what the evaluator is told lies at a path. These are a Host's, with a Model as context.
#pragma once

#include "lang/eval/vm.h"

bool stored_pin(void *context, const char *path, const char *name, Value *value);
bool stored_tensor(void *context, const char *path, Value *value);
bool stored_asset(void *context, const char *path, Value *value);

bool stored_enter_model(void *context, const Source *entry, bool *has_weights);
void stored_leave_model(void *context);
