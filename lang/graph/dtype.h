// dtype.h: the types of a tensor's elements.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    DTYPE_F32,
    DTYPE_F16,
    DTYPE_BF16,
    DTYPE_F64,
    DTYPE_I8,
    DTYPE_I16,
    DTYPE_I32,
    DTYPE_I64,
    DTYPE_U8,
    DTYPE_U16,
    DTYPE_U32,
    DTYPE_U64,
    DTYPE_BOOL, // one byte, 0 or 1
} DType;
enum { DTYPE_COUNT = DTYPE_BOOL + 1 };

const char *dtype_name(DType dtype); // "f32"
bool dtype_from_name(const char *name, DType *dtype);
size_t dtype_size(DType dtype); // in bytes

static inline bool dtype_is_float(DType dtype) { return dtype <= DTYPE_F64; }
static inline bool dtype_is_integer(DType dtype) { return dtype >= DTYPE_I8 && dtype <= DTYPE_U64; }
static inline bool dtype_is_unsigned(DType dtype) {
    return dtype >= DTYPE_U8 && dtype <= DTYPE_U64;
}

// Converts `count` contiguous, aligned elements. A float rounds to the nearest float, and towards
// zero to an integer (saturating at 64 bits, with NaN as 0); integers wrap; non-zero is true.
void dtype_convert(DType to, void *out, DType from, const void *in, size_t count);
