// origin.h: a tensor whose bytes lie somewhere else until they are asked for.
//
// File readers and the model file hand out origins; the graph's leaves and file writers take them.
// So a weight loads on first use, and an import streams. An origin is counted, and keeps alive
// whatever it reads from. To make a kind of origin, start a struct with this one.
#pragma once

#include "lang/graph/dtype.h"
#include "lang/graph/shape.h"

typedef struct Origin Origin;
struct Origin {
    int refs; // born as 1
    DType dtype;
    Shape shape; // checked

    // Copies part of the tensor's row-major bytes. Offset and size are whole elements, in bytes.
    bool (*read)(Origin *origin, size_t offset, size_t size, void *out, Error *err);
    void (*destroy)(Origin *origin);
};

static inline size_t origin_bytes(const Origin *origin) {
    return (size_t)shape_elements(&origin->shape) * dtype_size(origin->dtype);
}

Origin *origin_retain(Origin *origin);
void origin_release(Origin *origin); // accepts NULL

// Takes over `data`, which came from malloc, even when it fails.
Origin *origin_of_memory(DType dtype, const Shape *shape, void *data, Error *err);

// The same elements in another dtype, converted as they are read. Retains `source`.
Origin *origin_convert(Origin *source, DType dtype, Error *err);
