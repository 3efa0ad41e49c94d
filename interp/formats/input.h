// input.h: a file that is open for reading at any offset. Every reader of a format starts here.
//
// An input is counted, so that tensors which load on first use keep their file open. The path `-`
// is standard input. It, and any other pipe, is first copied into a temporary file with no name.
#pragma once

#include "lang/graph/origin.h"

#define STANDARD_INPUT "standard input"

typedef struct {
    int refs;
    int descriptor;
    uint64_t size;
    char name[]; // for messages: the path, or STANDARD_INPUT
} Input;

Input *input_open(const char *path, Error *err); // fails on a folder and on an SQLite database
Input *input_retain(Input *input);
void input_release(Input *input); // accepts NULL

// Reads exactly `size` bytes. To run into the end is an error that calls the file cut short.
bool input_read(Input *input, uint64_t offset, size_t size, void *out, Error *err);

// Fails, calling the file cut short, if it is smaller than the `size` that its header gives.
bool input_check_size(const Input *input, uint64_t size, Error *err);

// The tensor whose little-endian, row-major bytes start at `offset`. Retains the input.
Origin *input_origin(Input *input, uint64_t offset, DType dtype, const Shape *shape, Error *err);
