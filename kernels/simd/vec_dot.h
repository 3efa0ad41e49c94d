// vec_dot.h: products of small integers, summed within each 32-bit lane. Every set defines:
//
//     DOT_ROWS          3 or 4: the rows in a tile of such sums, which is TILE_VECTORS across
//     DOT_IS_WIDE       whether the products of bytes go straight into 32-bit sums
//
//     vec_dot_bytes(sums, count, u, s)
//         For each of `count` pairs of vectors, adds the products of a lane's four unsigned bytes
//         in u and its four signed bytes in s. Unless DOT_IS_WIDE, the products in each half of a
//         lane are summed in 16 bits first, so no part of that sum may leave their range.
//
//     vec_dot_shorts(sums, a, b)
//         Adds the products of a lane's two 16-bit integers, each of which fits in 16 bits too.
//
// Sums wrap around.
#ifndef KERNELS_SIMD_VEC_DOT_H
#define KERNELS_SIMD_VEC_DOT_H

#include "kernels/simd/vec.h"

typedef int16_t Shorts __attribute__((vector_size(sizeof(Words))));
typedef uint16_t UnsignedShorts __attribute__((vector_size(sizeof(Words))));

#if defined(ISA_AVX512) || defined(ISA_AVX2)

#ifdef ISA_AVX512
typedef __m512i Integers;
#define MADDUBS _mm512_maddubs_epi16
#define MADD _mm512_madd_epi16
#define DPBUSD _mm512_dpbusd_epi32
#else
typedef __m256i Integers;
#define MADDUBS _mm256_maddubs_epi16
#define MADD _mm256_madd_epi16
#define DPBUSD _mm256_dpbusd_avx_epi32
#endif

INLINE Words vec_dot_shorts(Words sums, Words a, Words b) {
    return sums + (Words)MADD((Integers)a, (Integers)b);
}

#ifdef WITH_VNNI
enum { DOT_ROWS = 4, DOT_IS_WIDE = true };
INLINE Words vec_dot_bytes(Words sums, size_t count, const Words *u, const Words *s) {
    UNROLL for (size_t i = 0; i < count; i++) {
        sums = (Words)DPBUSD((Integers)sums, (Integers)u[i], (Integers)s[i]);
    }
    return sums;
}
#else
enum { DOT_ROWS = LANES == 16 ? 4 : 3, DOT_IS_WIDE = false }; // AVX2 is short of registers
INLINE Words vec_dot_bytes(Words sums, size_t count, const Words *u, const Words *s) {
    Shorts halves = {0};
    UNROLL for (size_t i = 0; i < count; i++) {
        halves += (Shorts)MADDUBS((Integers)u[i], (Integers)s[i]);
    }
    return vec_dot_shorts(sums, (Words)halves, (Words)((Shorts){0} + 1));
}
#endif

#else

#ifdef ISA_NEON // plain NEON has no product of unsigned and signed bytes, but it adds pairs at once
enum { DOT_ROWS = 4, DOT_IS_WIDE = false };

INLINE Words add_halves(Words sums, Shorts halves) {
    return (Words)vpadalq_s16((int32x4_t)sums, halves);
}
#else
enum { DOT_ROWS = 3, DOT_IS_WIDE = false };

INLINE Words add_halves(Words sums, Shorts halves) {
    return sums + (Words)((Bits)((Words)halves << 16) >> 16) + (Words)((Bits)halves >> 16);
}
#endif

INLINE Words vec_dot_shorts(Words sums, Words a, Words b) {
    return add_halves(sums, (Shorts)a * (Shorts)b);
}

INLINE Words vec_dot_bytes(Words sums, size_t count, const Words *u, const Words *s) {
    Shorts halves = {0};
    UNROLL for (size_t i = 0; i < count; i++) {
        halves += ((Shorts)u[i] & 255) * ((Shorts)((UnsignedShorts)s[i] << 8) >> 8);
        halves += (Shorts)((UnsignedShorts)u[i] >> 8) * ((Shorts)s[i] >> 8);
    }
    return add_halves(sums, halves);
}

#endif

#endif
