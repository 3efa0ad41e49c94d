// input.h: a file that is open for reading at any offset. Every reader of a format starts here.
//
// An input is counted, so that tensors which load on first use keep their file open. The path `-`
// is standard input. It, and any other pipe, is first copied into a temporary file with no name.
#pragma once

#include "lang/graph/origin.h"

#define STANDARD_INPUT "standard input"

typedef struct Input Input;
struct Input {
    int refs;
    int descriptor; // or -1 for what is no file of its own, such as a member of an archive
    uint64_t size;
    const char *name; // for messages: the path, or STANDARD_INPUT

    bool (*read)(Input *input, uint64_t offset, size_t size, void *out, Error *err);
    void (*close)(Input *input); // releases what it holds, but not the struct; or NULL
};

Input *input_open(const char *path, Error *err); // fails on a folder and on an SQLite database
Input *input_retain(Input *input);
void input_release(Input *input); // accepts NULL

// An empty temporary file that goes by `name` in messages, and the way to fill it.
Input *input_temporary(const char *name, Error *err);
bool input_append(Input *input, const void *bytes, size_t count, Error *err);

// Bytes in memory, which must outlive it.
Input *input_of_bytes(const char *name, const void *bytes, size_t size, Error *err);

// To make a kind of input: a zeroed struct of `size` bytes that starts with an Input, or NULL.
void *input_new(size_t size, const char *name, Error *err);

// Reads exactly `size` bytes. To run into the end is an error that calls the file cut short.
bool input_read(Input *input, uint64_t offset, size_t size, void *out, Error *err);

// Fails, calling the file cut short, if it is smaller than the `size` that its header gives.
bool input_check_size(const Input *input, uint64_t size, Error *err);

// Fails if data of `unpacked` bytes is more than any honest file of this size grows to.
bool input_check_growth(const Input *input, uint64_t unpacked, Error *err);

bool input_has_extension(const Input *input, const char *extension); // in any case, or before .gz

// The tensor whose little-endian, row-major bytes start at `offset`. Retains the input.
Origin *input_origin(Input *input, uint64_t offset, DType dtype, const Shape *shape, Error *err);
