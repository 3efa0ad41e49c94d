// encoding.h: the forms smaller than f32 in which an f32 tensor can be stored.
//
// f16 and bf16 round each element. q8 and q4 cut each row into blocks of small integers that share
// a scale; docs/file-format.md has the layouts. A row is all that has one index on the first axis.
// An encoded tensor is an f32 origin like any other, and only the model file and the kernels look
// at the bytes behind it.
#pragma once

#include "lang/graph/origin.h"

typedef enum {
    ENCODING_PLAIN,
    ENCODING_F16,
    ENCODING_BF16,
    ENCODING_Q8,
    ENCODING_Q4
} TensorEncoding;

bool encoding_from_name(const char *name, TensorEncoding *encoding); // never gives ENCODING_PLAIN

// These two are not for ENCODING_PLAIN. A block of f16 or bf16 is one element.
size_t encoding_block_bytes(TensorEncoding encoding);
size_t encoding_bytes(TensorEncoding encoding, const Shape *shape); // SIZE_MAX if it overflows

// The tensor that an origin's bytes encode. They number encoding_bytes(). Retains `stored`.
Origin *origin_decode(Origin *stored, TensorEncoding encoding, const Shape *shape, Error *err);

// The nearest tensor to `source` that the encoding holds, worked out as it is read. A read fails on
// a value that is too large, or that is not finite in q8 or q4; the error calls the tensor `name`,
// which is borrowed. Retains `source`, which is f32.
Origin *origin_encode(Origin *source, TensorEncoding encoding, const char *name, Error *err);

// These take any origin. One that is not encoded is stored as itself, under its dtype's name.
TensorEncoding origin_encoding(const Origin *origin);
const char *origin_encoding_name(const Origin *origin);
Origin *origin_stored(const Origin *origin); // borrowed

// Decodes `count` blocks of an encoded origin's bytes, of which the first is block number `first`.
// Returns the number of values, which leaves out the padding of rows.
enum { MAX_BLOCK_LENGTH = 32 };
size_t decode_blocks(const Origin *origin, size_t first, size_t count, const void *blocks,
                     float *values);
