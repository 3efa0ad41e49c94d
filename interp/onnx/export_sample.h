// export_sample.h: finds a pass's inputs and free sizes, and records it at many values of those.
#pragma once

#include "interp/onnx/export_record.h"

enum { MAX_INPUTS = 32, MAX_FREE_SIZES = 32 };

typedef struct {
    const char *name;
    int size[MAX_RANK]; // the index of the free size that each axis is, or -1
} InputSizes;

// Starts as all zeros.
typedef struct {
    InputSizes inputs[MAX_INPUTS];
    const char *size_names[MAX_FREE_SIZES];
    int size_count;
    Recording recording; // of all the walks that the pass accepted
    Arena arena;
} Samples;

// Fails if the pass looks at its data, or calls other functions at other sizes.
bool samples_take(const Pass *pass, Samples *samples);
void samples_free(Samples *samples); // even after a failure
