// vec.h: the vector of floats over which every kernel in this folder is written.
//
// Arithmetic, comparisons and casts are the compiler's own vector extension. What that lacks comes
// from one header for each instruction set, which defines, before including vec_types.h:
//
//     ISA_NAME        the set's name, as a word
//     LANES           floats in a vector
//     TILE_VECTORS    vectors across a tile of a matrix product, which has TILE_ROWS rows
//     CACHE_FLOATS    about a third of the L2 cache of the CPUs that have the set
//
// and after it the functions that vec_portable.h describes.
#ifndef KERNELS_SIMD_VEC_H
#define KERNELS_SIMD_VEC_H

#if defined(ISA_AVX512)
#include "kernels/simd/vec_avx512.h"
#elif defined(ISA_AVX2)
#include "kernels/simd/vec_avx2.h"
#elif defined(ISA_NEON)
#include "kernels/simd/vec_neon.h"
#else
#include "kernels/simd/vec_portable.h"
#endif

enum { PANEL_WIDTH = TILE_VECTORS * LANES };

// EXPORTED(rows) is rows_avx2 in the AVX2 build, so that the builds of one file can be linked.
#define EXPORTED(name) JOINED(name, ISA_NAME)
#define JOINED(name, isa) JOINED_WORDS(name, isa)
#define JOINED_WORDS(name, isa) name##_##isa

INLINE Vec vec_abs(Vec x) { return (Vec)((Bits)x & INT32_MAX); }
INLINE Vec vec_copysign(Vec x, Vec sign) {
    return (Vec)((Bits)vec_abs(x) | ((Bits)sign & INT32_MIN));
}
INLINE Mask vec_is_nan(Vec x) { return ((Bits)x & INT32_MAX) > 0x7f800000; }

// Unlike vec_max and vec_min, these give NaN if either operand is.
INLINE Vec vec_maximum(Vec a, Vec b) { return vec_select(vec_is_nan(a), a, vec_max(a, b)); }
INLINE Vec vec_minimum(Vec a, Vec b) { return vec_select(vec_is_nan(a), a, vec_min(a, b)); }

// 0, 1, 2, ...
INLINE Bits vec_lane_numbers(void) {
    Bits numbers;
    UNROLL for (int i = 0; i < LANES; i++) numbers[i] = i;
    return numbers;
}

// The first n lanes of x, and `rest` in the others.
INLINE Vec vec_first(size_t n, Vec x, float rest) {
    return n >= LANES ? x : vec_select(vec_lane_numbers() < (int32_t)n, x, vec_splat(rest));
}

// These take min(n, LANES) floats and touch no others. Lanes past those are loaded as zero.
INLINE Vec vec_load_upto(const float *x, size_t n) {
    return n >= LANES ? vec_load(x) : vec_load_part(x, n);
}
INLINE void vec_store_upto(float *y, size_t n, Vec x) {
    if (n >= LANES)
        vec_store(y, x);
    else
        vec_store_part(y, n, x);
}

// The same, from x[0], x[step], x[2 * step], ...
INLINE Vec vec_load_strided(const float *x, ptrdiff_t step, size_t n) {
    if (step == 1) return vec_load_upto(x, n);
    if (step == 2 && n >= LANES) return vec_load_even(x);
    float lanes[LANES] = {0};
    for (size_t i = 0; i < smaller(n, LANES); i++)
        memcpy(&lanes[i], x + strided(i, step), sizeof *x);
    return vec_load(lanes);
}

// Asks for the cache line `ahead` floats past x, which need not exist.
INLINE void prefetch(const void *x, ptrdiff_t ahead) {
    uintptr_t address = (uintptr_t)x + (uintptr_t)ahead * sizeof(float);
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

#endif
