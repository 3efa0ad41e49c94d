// vec_portable.h: the vector functions in plain C, which a compiler turns into vectors.
#ifndef KERNELS_SIMD_VEC_PORTABLE_H
#define KERNELS_SIMD_VEC_PORTABLE_H

#include <math.h>
#include <stdbool.h>

#define ISA_NAME portable
enum { LANES = 4, TILE_VECTORS = 2, CACHE_FLOATS = 32768 };

#include "kernels/simd/vec_types.h"

// a * b + c, rounded once where the set can.
INLINE Vec vec_fma(Vec a, Vec b, Vec c) { return a * b + c; }

INLINE Vec vec_select(Mask mask, Vec yes, Vec no) {
    return (Vec)((mask & (Bits)yes) | (~mask & (Bits)no));
}

// Both give b if either is NaN, or if the two are equal.
INLINE Vec vec_max(Vec a, Vec b) { return vec_select(a > b, a, b); }
INLINE Vec vec_min(Vec a, Vec b) { return vec_select(a < b, a, b); }

INLINE Vec vec_sqrt(Vec x) {
    for (int i = 0; i < LANES; i++) x[i] = sqrtf(x[i]);
    return x;
}

INLINE float vec_sum(Vec x) { return (x[0] + x[2]) + (x[1] + x[3]); }
INLINE bool vec_any(Mask mask) { return mask[0] | mask[1] | mask[2] | mask[3]; }

// The first n < LANES floats, touching no others. The other lanes are loaded as zero.
INLINE Vec vec_load_part(const float *x, size_t n) {
    Vec v = {0};
    memcpy(&v, x, n * sizeof *x);
    return v;
}
INLINE void vec_store_part(float *y, size_t n, Vec x) { memcpy(y, &x, n * sizeof *y); }

// x[0], x[2], ..., reading nothing past the last of them.
INLINE Vec vec_load_even(const float *x) {
    Bits low = (Bits)vec_load(x), high = (Bits)vec_load(x + 3);
    return (Vec)(Bits){low[0], low[2], high[1], high[3]};
}

// Transposes a square whose rows are contiguous on both sides.
enum { SQUARE = 4 };
INLINE void transpose_square(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row) {
    Bits rows[SQUARE];
    UNROLL for (int i = 0; i < SQUARE; i++) rows[i] = (Bits)vec_load(from + i * from_row);
    UNROLL for (int i = 0; i < SQUARE; i++) {
        vec_store(to + i * to_row, (Vec)(Bits){rows[0][i], rows[1][i], rows[2][i], rows[3][i]});
    }
}

// A denormal half is converted as an integer, since denormal floats may be flushed to zero.
INLINE Vec vec_from_f16(Halves halves) {
    Words x = __builtin_convertvector(halves, Words), size = x & 0x7fff;
    Vec denormal = __builtin_convertvector((Bits)size, Vec) * 0x1p-24F;
    Words finite =
        (Words)vec_select((Bits)size < 0x400, denormal, (Vec)((size << 13) + (112 << 23)));
    return (Vec)(finite | ((Words)(size >= 0x7c00) & 0x7f800000) | (x ^ size) << 16);
}

INLINE Halves vec_to_f16(Vec x) {
    Words size = (Words)x & INT32_MAX;
    Words normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    Words denormal = (Words)((Vec)size + 0.5F) & 0x7ff; // floats near 0.5 are 2^-24 apart
    Words too_large = 0x7c00 | ((Words)(size > 0x7f800000) & 0x200);
    Vec half = vec_select((Vec)size < 0x1p-14F, (Vec)denormal, (Vec)normal);
    half = vec_select((Vec)size < 0x1p16F, half, (Vec)too_large);
    return __builtin_convertvector((Words)half | ((Words)x ^ size) >> 16, Halves);
}

#endif
