// finish.h: the last step for a vector of sums that is still in a register.
#ifndef KERNELS_SIMD_FINISH_H
#define KERNELS_SIMD_FINISH_H

#include "kernels/simd/set.h"

// At most n factors or terms from `column` on, or else ones that change nothing.
INLINE Vec finish_scale(const Finish *finish, size_t column, size_t n) {
    return finish->scale ? vec_load_upto(finish->scale + column, n) : vec_splat(1);
}
INLINE Vec finish_bias(const Finish *finish, size_t column, size_t n) {
    return finish->bias ? vec_load_upto(finish->bias + column, n) : vec_splat(-0.0F);
}

// Stores at most n sums, which have their scale and bias, at y + offset. NaN passes the bounds.
INLINE void finish_store(const Finish *finish, float *y, ptrdiff_t offset, size_t n, Vec sums) {
    if (finish->addend) sums += vec_load_upto(finish->addend + offset, n);
    sums = vec_min(vec_splat(finish->high), vec_max(vec_splat(finish->low), sums));
    vec_store_upto(y + offset, n, sums);
}

// All of that, for sums of which the first is that of `column`.
INLINE void finish_vector(const Finish *finish, float *y, ptrdiff_t offset, size_t column, size_t n,
                          Vec sums) {
    sums = vec_fma(sums, finish_scale(finish, column, n), finish_bias(finish, column, n));
    finish_store(finish, y, offset, n, sums);
}

#endif
