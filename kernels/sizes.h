// sizes.h: arithmetic on sizes and strides, for the files of kernels/ alone.
#ifndef KERNELS_SIZES_H
#define KERNELS_SIZES_H

#include <stddef.h>
#include <stdint.h>

enum { CACHE_LINE = 64, LINE_FLOATS = CACHE_LINE / sizeof(float) };

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t larger(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t divide_up(size_t a, size_t b) { return a / b + (a % b != 0); }
static inline size_t round_up(size_t a, size_t unit) { return divide_up(a, unit) * unit; }

// These two stop at SIZE_MAX, which no allocation can satisfy.
static inline size_t capped_sum(size_t a, size_t b) { return a > SIZE_MAX - b ? SIZE_MAX : a + b; }
static inline size_t capped_product(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

// How far away element `index` is, along an axis whose stride may be negative.
static inline ptrdiff_t strided(size_t index, ptrdiff_t stride) {
    return (ptrdiff_t)index * stride;
}

// Where part `index` starts, when `length` is cut into even parts with the longer ones first.
static inline size_t part_start(size_t length, size_t parts, size_t index) {
    return index * (length / parts) + smaller(index, length % parts);
}

// The length of the blocks that cut `length` most evenly: a multiple of `unit`, and at most `limit`
// if that is one too. All three are at least 1.
static inline size_t even_block(size_t length, size_t limit, size_t unit) {
    return round_up(divide_up(length, divide_up(length, limit)), unit);
}

#endif
