// vec_neon.h: the vector functions in NEON, for any aarch64. vec_portable.h says what each does.
#ifndef KERNELS_SIMD_VEC_NEON_H
#define KERNELS_SIMD_VEC_NEON_H

#include <arm_neon.h>
#include <stdbool.h>

#define ISA_NAME neon
enum { LANES = 4, TILE_VECTORS = 4, CACHE_FLOATS = 49152 }; // a tile takes 24 of 32 registers

#include "kernels/simd/vec_types.h"

INLINE Vec vec_fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
INLINE Vec vec_select(Mask mask, Vec yes, Vec no) { return vbslq_f32((uint32x4_t)mask, yes, no); }

// NEON's own maximum and minimum have other rules for NaN and for the two zeros.
INLINE Vec vec_max(Vec a, Vec b) { return vec_select(a > b, a, b); }
INLINE Vec vec_min(Vec a, Vec b) { return vec_select(a < b, a, b); }

INLINE Vec vec_sqrt(Vec x) { return vsqrtq_f32(x); }
INLINE float vec_sum(Vec x) { return vaddvq_f32(x); }
INLINE bool vec_any(Mask mask) { return vmaxvq_u32((uint32x4_t)mask) != 0; }

INLINE Vec vec_load_part(const float *x, size_t n) {
    Vec pair = {0};
    if (n & 2) memcpy(&pair, x, 2 * sizeof *x);
    if (!(n & 1)) return pair;
    float last;
    memcpy(&last, x + (n & 2), sizeof last);
    return n & 2 ? vsetq_lane_f32(last, pair, 2) : vsetq_lane_f32(last, pair, 0);
}

INLINE void vec_store_part(float *y, size_t n, Vec x) {
    if (n & 2) {
        memcpy(y, &x, 2 * sizeof *y);
        x = vextq_f32(x, x, 2);
    }
    if (n & 1) memcpy(y + (n & 2), &x, sizeof *y);
}

INLINE Vec vec_load_even(const float *x) {
    Vec high = vec_load(x + 3);
    return vuzp1q_f32(vec_load(x), vextq_f32(high, high, 1));
}

// Neighbouring rows exchange single floats, and then rows that lie two apart exchange pairs.
enum { SQUARE = 4 };
INLINE void transpose_square(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row) {
    float32x4x2_t top = vtrnq_f32(vec_load(from), vec_load(from + from_row));
    float32x4x2_t bottom = vtrnq_f32(vec_load(from + 2 * from_row), vec_load(from + 3 * from_row));
    UNROLL for (int i = 0; i < 2; i++) {
        float64x2_t above = (float64x2_t)top.val[i], below = (float64x2_t)bottom.val[i];
        vec_store(to + i * to_row, (Vec)vtrn1q_f64(above, below));
        vec_store(to + (i + 2) * to_row, (Vec)vtrn2q_f64(above, below));
    }
}

INLINE Vec vec_from_f16(Halves x) { return vcvt_f32_f16((float16x4_t)x); }
INLINE Halves vec_to_f16(Vec x) { return (Halves)vcvt_f16_f32(x); }

#endif
