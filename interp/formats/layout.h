// layout.h: a tensor that lies in a file in any byte order and with any strides.
#pragma once

#include "interp/formats/input.h"

typedef struct {
    uint64_t offset; // of the first element, in bytes
    DType dtype;
    Shape shape;              // checked
    int64_t stride[MAX_RANK]; // in elements; not negative
    bool big_endian;
} Layout;

Layout layout_row_major(uint64_t offset, DType dtype, const Shape *shape);

// The bytes from the first element to the end of the last; UINT64_MAX if no file is that large.
uint64_t layout_extent(const Layout *layout);

// Fails if the file is too short. Retains the input. Unless the layout is row-major, the origin
// holds its whole extent in memory from the first read until the one that reaches its end.
Origin *layout_origin(Input *input, const Layout *layout, Error *err);
