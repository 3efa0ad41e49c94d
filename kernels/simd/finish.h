// finish.h: the last step for a vector of sums that is still in a register.
#ifndef KERNELS_SIMD_FINISH_H
#define KERNELS_SIMD_FINISH_H

#include "kernels/simd/set.h"

// Stores at most n sums at y + offset. The first is that of `column`. NaN passes the bounds.
INLINE void finish_vector(const Finish *finish, float *y, ptrdiff_t offset, size_t column, size_t n,
                          Vec sums) {
    if (finish->scale) sums *= vec_load_upto(finish->scale + column, n);
    if (finish->bias) sums += vec_load_upto(finish->bias + column, n);
    if (finish->addend) sums += vec_load_upto(finish->addend + offset, n);
    sums = vec_min(vec_splat(finish->high), vec_max(vec_splat(finish->low), sums));
    vec_store_upto(y + offset, n, sums);
}

#endif
