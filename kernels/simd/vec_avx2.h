// vec_avx2.h: the vector functions in AVX2, FMA and F16C. vec_portable.h says what each does.
#ifndef KERNELS_SIMD_VEC_AVX2_H
#define KERNELS_SIMD_VEC_AVX2_H

#define ISA_NAME avx2
enum { LANES = 8, TILE_VECTORS = 2, CACHE_FLOATS = 49152 }; // a tile takes 12 of 16 registers

#include "kernels/simd/vec_avx.h"

INLINE Vec vec_fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE Vec vec_select(Mask mask, Vec yes, Vec no) { return _mm256_blendv_ps(no, yes, (Vec)mask); }
INLINE Vec vec_max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
INLINE Vec vec_min(Vec a, Vec b) { return _mm256_min_ps(a, b); }
INLINE Vec vec_sqrt(Vec x) { return _mm256_sqrt_ps(x); }
INLINE float vec_sum(Vec x) { return sum_of_eight(x); }
INLINE bool vec_any(Mask mask) { return _mm256_movemask_ps((Vec)mask) != 0; }

INLINE Vec vec_load_part(const float *x, size_t n) {
    return _mm256_maskload_ps(x, (__m256i)((Bits){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)n));
}

// A masked store is microcoded on AMD's CPUs, and slower than these three.
INLINE void vec_store_part(float *y, size_t n, Vec x) {
    __m128 rest = _mm256_castps256_ps128(x);
    if (n & 4) {
        _mm_storeu_ps(y, rest);
        rest = _mm256_extractf128_ps(x, 1);
    }
    if (n & 2) {
        memcpy(y + (n & 4), &rest, 2 * sizeof *y);
        rest = _mm_movehl_ps(rest, rest);
    }
    if (n & 1) memcpy(y + (n & 6), &rest, sizeof *y);
}

INLINE Vec vec_load_even(const float *x) {
    Vec pairs = _mm256_shuffle_ps(vec_load(x), vec_load(x + 7), _MM_SHUFFLE(3, 1, 2, 0));
    return (Vec)_mm256_permute4x64_pd((__m256d)pairs, _MM_SHUFFLE(3, 1, 2, 0));
}

INLINE Vec vec_from_f16(Halves x) { return _mm256_cvtph_ps((__m128i)x); }
INLINE Halves vec_to_f16(Vec x) { return (Halves)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }

#endif
