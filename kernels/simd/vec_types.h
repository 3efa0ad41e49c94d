// vec_types.h: the part of vec.h that an instruction set's header builds on.
#ifndef KERNELS_SIMD_VEC_TYPES_H
#define KERNELS_SIMD_VEC_TYPES_H

#include <string.h>

#include "kernels/sizes.h"

// Kernels rely on these to turn constant arguments into separate code, and arrays into registers.
#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline)) // gets registers apart from its caller
#ifdef __SANITIZE_ADDRESS__ // it keeps arrays in memory anyway, and unrolled they are slow to
                            // compile
#define UNROLL_UP_TO(count)
#else
#define UNROLL_UP_TO(count) PRAGMA(GCC unroll count)
#endif
#define UNROLL UNROLL_UP_TO(16)
#define PRAGMA(words) _Pragma(#words)

typedef float Vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t Bits __attribute__((vector_size(LANES * sizeof(int32_t))));
typedef uint32_t Words __attribute__((vector_size(LANES * sizeof(uint32_t))));
typedef uint16_t Halves __attribute__((vector_size(LANES * sizeof(uint16_t))));
typedef double Doubles __attribute__((vector_size(LANES * sizeof(double))));
typedef Bits Mask; // what a comparison gives: all ones or all zeros in each lane

INLINE Vec vec_splat(float x) { return x - (Vec){0}; } // subtracting keeps the sign of -0

INLINE Vec vec_load(const float *x) {
    Vec v;
    memcpy(&v, x, sizeof v);
    return v;
}

INLINE void vec_store(float *y, Vec x) { memcpy(y, &x, sizeof x); }

#endif
