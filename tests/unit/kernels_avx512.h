// kernels_avx512.h: the AVX-512 and VNNI intrinsics that the kernels use, in plain C and AVX2.
//
// Put before each kernels/simd/*.c, it makes a kernel set with the real one's source, width and
// tiles that any AVX2 machine can test. It says nothing of speed, nor of the code that a compiler
// makes for real AVX-512.
#ifndef TESTS_UNIT_KERNELS_AVX512_H
#define TESTS_UNIT_KERNELS_AVX512_H

#include <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#define avx512 avx512_emulated // the set's name, and the end of its symbols
#define vnni vnni_emulated

// Calls keep the build quick, where inlining would repeat these loops thousands of times.
#define EMULATION static __attribute__((noinline, unused))

typedef float Floats16 __attribute__((vector_size(64)));
typedef int32_t Ints16 __attribute__((vector_size(64)));
typedef union {
    Floats16 whole;
    __m256 half[2];
} Halved;

EMULATION __m256 half_of(Floats16 x, int i) { return (Halved){x}.half[i]; }

EMULATION Floats16 emulated_fmadd(Floats16 a, Floats16 b, Floats16 c) {
    Halved x = {a}, y = {b}, z = {c};
    for (int i = 0; i < 2; i++) z.half[i] = _mm256_fmadd_ps(x.half[i], y.half[i], z.half[i]);
    return z.whole;
}

EMULATION Floats16 emulated_max(Floats16 a, Floats16 b) {
    for (int i = 0; i < 16; i++) b[i] = a[i] > b[i] ? a[i] : b[i];
    return b;
}

EMULATION Floats16 emulated_min(Floats16 a, Floats16 b) {
    for (int i = 0; i < 16; i++) b[i] = a[i] < b[i] ? a[i] : b[i];
    return b;
}

EMULATION Floats16 emulated_sqrt(Floats16 x) {
    for (int i = 0; i < 16; i++) x[i] = sqrtf(x[i]);
    return x;
}

EMULATION __mmask16 emulated_movepi32_mask(__m512i x) {
    Halved lanes = {(Floats16)x};
    return (__mmask16)(_mm256_movemask_ps(lanes.half[0]) | _mm256_movemask_ps(lanes.half[1]) << 8);
}

EMULATION Floats16 emulated_mask_blend(__mmask16 mask, Floats16 clear, Floats16 set) {
    for (int i = 0; i < 16; i++) clear[i] = mask >> i & 1 ? set[i] : clear[i];
    return clear;
}

EMULATION Floats16 emulated_maskz_loadu(__mmask16 mask, const float *x) {
    Floats16 y = {0};
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1) y[i] = x[i];
    return y;
}

EMULATION void emulated_mask_storeu(float *y, __mmask16 mask, Floats16 x) {
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1) y[i] = x[i];
}

EMULATION Floats16 emulated_permutex2var(Floats16 a, __m512i indices, Floats16 b) {
    Floats16 y = {0};
    for (int i = 0; i < 16; i++) {
        int32_t index = ((Ints16)indices)[i];
        y[i] = index & 16 ? b[index & 15] : a[index & 15];
    }
    return y;
}

EMULATION Floats16 emulated_cvtph(__m256i x) {
    Halved y = {.half = {_mm256_cvtph_ps(_mm256_castsi256_si128(x)),
                         _mm256_cvtph_ps(_mm256_extracti128_si256(x, 1))}};
    return y.whole;
}

typedef uint8_t Bytes64 __attribute__((vector_size(64)));
typedef int16_t Shorts32 __attribute__((vector_size(64)));

EMULATION __m512i emulated_maddubs(__m512i u, __m512i s) {
    Shorts32 y = {0};
    for (int i = 0; i < 64; i += 2) {
        int sum = ((Bytes64)u)[i] * (int8_t)((Bytes64)s)[i] +
                  ((Bytes64)u)[i + 1] * (int8_t)((Bytes64)s)[i + 1];
        y[i / 2] = (int16_t)(sum > INT16_MAX ? INT16_MAX : sum < INT16_MIN ? INT16_MIN : sum);
    }
    return (__m512i)y;
}

EMULATION __m512i emulated_madd(__m512i a, __m512i b) {
    Ints16 y = {0};
    for (int i = 0; i < 32; i++) y[i / 2] += ((Shorts32)a)[i] * ((Shorts32)b)[i];
    return (__m512i)y;
}

EMULATION void add_byte_products(int lanes, void *sums, const void *u, const void *s) {
    for (int i = 0; i < 4 * lanes; i++) {
        uint32_t sum;
        memcpy(&sum, (uint32_t *)sums + i / 4, sizeof sum);
        sum += (uint32_t)(((const uint8_t *)u)[i] * ((const int8_t *)s)[i]);
        memcpy((uint32_t *)sums + i / 4, &sum, sizeof sum);
    }
}

EMULATION __m512i emulated_dpbusd(__m512i sums, __m512i u, __m512i s) {
    add_byte_products(16, &sums, &u, &s);
    return sums;
}

EMULATION __m256i emulated_dpbusd_avx(__m256i sums, __m256i u, __m256i s) {
    add_byte_products(8, &sums, &u, &s);
    return sums;
}

#undef _mm512_extractf32x8_ps
#undef _mm512_cvtps_ph
#undef _mm512_mask_blend_ps
#undef _mm512_max_ps
#undef _mm512_min_ps
#undef _mm512_sqrt_ps

#define _mm512_castps512_ps256(x) half_of(x, 0)
#define _mm512_extractf32x8_ps half_of
#define _mm512_fmadd_ps emulated_fmadd
#define _mm512_maddubs_epi16 emulated_maddubs
#define _mm512_madd_epi16 emulated_madd
#define _mm512_dpbusd_epi32 emulated_dpbusd
#define _mm256_dpbusd_avx_epi32 emulated_dpbusd_avx
#define _mm512_max_ps emulated_max
#define _mm512_min_ps emulated_min
#define _mm512_sqrt_ps emulated_sqrt
#define _mm512_movepi32_mask emulated_movepi32_mask
#define _mm512_mask_blend_ps emulated_mask_blend
#define _mm512_maskz_loadu_ps emulated_maskz_loadu
#define _mm512_mask_storeu_ps emulated_mask_storeu
#define _mm512_permutex2var_ps emulated_permutex2var
#define _mm512_cvtph_ps emulated_cvtph
#define _mm512_cvtps_ph(x, rounding)                                                               \
    _mm256_set_m128i(_mm256_cvtps_ph(half_of(x, 1), rounding),                                     \
                     _mm256_cvtps_ph(half_of(x, 0), rounding))

#endif
