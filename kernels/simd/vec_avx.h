// vec_avx.h: what the AVX2 and AVX-512 headers share.
#ifndef KERNELS_SIMD_VEC_AVX_H
#define KERNELS_SIMD_VEC_AVX_H

#include <immintrin.h>
#include <stdbool.h>

#include "kernels/simd/vec_types.h"

INLINE float sum_of_eight(__m256 x) {
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

// Loading rows i and i + 4 into the halves of a register leaves two 4 by 4 transposes side by side.
enum { SQUARE = 8 };
INLINE void transpose_square(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row) {
    UNROLL for (int column = 0; column < SQUARE; column += 4) {
        __m256 rows[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const float *top = from + i * from_row + column;
            rows[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(top)),
                                           _mm_loadu_ps(top + 4 * from_row), 1);
        }
        __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
        __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
        __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
        __m256 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
        _mm256_storeu_ps(to + column * to_row, _mm256_shuffle_ps(low01, low23, 0x44));
        _mm256_storeu_ps(to + (column + 1) * to_row, _mm256_shuffle_ps(low01, low23, 0xee));
        _mm256_storeu_ps(to + (column + 2) * to_row, _mm256_shuffle_ps(high01, high23, 0x44));
        _mm256_storeu_ps(to + (column + 3) * to_row, _mm256_shuffle_ps(high01, high23, 0xee));
    }
}

#endif
