// tensor_set.c: tensors by name.
#include "interp/formats/tensor_set.h"

#include <string.h>

bool tensor_set_add(TensorSet *set, const char *name, Origin *origin, Error *err) {
    if (!origin) return false;
    char *copy = strdup(name);
    if (copy && array_push(set, (NamedTensor){copy, origin})) return true;
    free(copy);
    origin_release(origin);
    return fail_memory(err);
}

void tensor_set_free(TensorSet *set) {
    for (size_t i = 0; i < set->count; i++) {
        free(set->items[i].name);
        origin_release(set->items[i].origin);
    }
    array_free(set);
}
