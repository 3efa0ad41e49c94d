// parcel.h: data as bytes that one rank packs and another unpacks. Both run the same program, so
// numbers and structs go as they lie in memory.
//
// Start with `Parcel parcel = {0}`, and free its `text`. As with a Text, a failure is kept in
// `text.failed` to be checked at the end; what is taken after that is all zeros.
#pragma once

#include "lang/eval/builtin.h"

typedef struct {
    Text text;
    size_t taken;
} Parcel;

void parcel_put(Parcel *parcel, const void *bytes, size_t size);
void parcel_take(Parcel *parcel, void *out, size_t size);
const char *parcel_skip(Parcel *parcel, size_t size); // gives the bytes in place, or NULL

// Plain data and tensors, which are computed. `*value` is the caller's even after a failure.
bool parcel_put_value(Parcel *parcel, Vm *vm, Value value);
bool parcel_take_value(Parcel *parcel, Graph *graph, Value *value, Error *err);
