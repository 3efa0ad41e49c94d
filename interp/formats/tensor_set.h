// tensor_set.h: tensors by name, in order. Start with `TensorSet set = {0}`.
#pragma once

#include "lang/base/array.h"
#include "lang/graph/origin.h"

typedef struct {
    char *name;
    Origin *origin;
} NamedTensor;

typedef ARRAY(NamedTensor) TensorSet;

// Copies the name and takes the origin, even when it fails. A NULL origin stands for a failure
// that is already in `err`, so that the call which makes it can be the argument.
bool tensor_set_add(TensorSet *set, const char *name, Origin *origin, Error *err);
void tensor_set_free(TensorSet *set);
