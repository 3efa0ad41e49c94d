// vec_avx512.h: the vector functions in AVX-512. vec_portable.h says what each does.
#ifndef KERNELS_SIMD_VEC_AVX512_H
#define KERNELS_SIMD_VEC_AVX512_H

#define ISA_NAME avx512
enum { LANES = 16, TILE_VECTORS = 4, CACHE_FLOATS = 98304 }; // a tile takes 24 of 32 registers

#include "kernels/simd/vec_avx.h"

INLINE __mmask16 mask_bits(Mask mask) { return _mm512_movepi32_mask((__m512i)mask); }
INLINE __mmask16 first_lanes(size_t n) { return (__mmask16)((1U << n) - 1); }

INLINE Vec vec_fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
INLINE Vec vec_select(Mask mask, Vec yes, Vec no) {
    return _mm512_mask_blend_ps(mask_bits(mask), no, yes);
}
INLINE Vec vec_max(Vec a, Vec b) { return _mm512_max_ps(a, b); }
INLINE Vec vec_min(Vec a, Vec b) { return _mm512_min_ps(a, b); }
INLINE Vec vec_sqrt(Vec x) { return _mm512_sqrt_ps(x); }
INLINE float vec_sum(Vec x) {
    return sum_of_eight(_mm256_add_ps(_mm512_castps512_ps256(x), _mm512_extractf32x8_ps(x, 1)));
}
INLINE bool vec_any(Mask mask) { return mask_bits(mask) != 0; }

INLINE Vec vec_load_part(const float *x, size_t n) {
    return _mm512_maskz_loadu_ps(first_lanes(n), x);
}
INLINE void vec_store_part(float *y, size_t n, Vec x) {
    _mm512_mask_storeu_ps(y, first_lanes(n), x);
}

INLINE Vec vec_load_even(const float *x) {
    Bits lanes = {0, 2, 4, 6, 8, 10, 12, 14, 17, 19, 21, 23, 25, 27, 29, 31};
    return _mm512_permutex2var_ps(vec_load(x), (__m512i)lanes, vec_load(x + 15));
}

INLINE Vec vec_from_f16(Halves x) { return _mm512_cvtph_ps((__m256i)x); }
INLINE Halves vec_to_f16(Vec x) { return (Halves)_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }

#endif
