// difference.h: how far two tensors of one shape are apart, gathered as their values stream by.
//
// Start with `Difference difference = {0}`. Values are compared as numbers, whatever their dtypes:
// 0 equals -0, and here a NaN equals a NaN.
#pragma once

#include "lang/graph/dtype.h"

typedef struct {
    int64_t count, changed;
    int64_t not_finite; // of the changed pairs, those with a NaN or an infinity in them

    // Over the pairs of finite values.
    long double largest, errors; // the greatest |a - b|, and the sum of its squares
    long double aa, bb, ab;      // sums of products
} Difference;

// A run of contiguous elements.
typedef struct {
    DType dtype;
    const void *data;
} Elements;

void difference_add(Difference *difference, Elements a, Elements b, size_t count);
void difference_merge(Difference *difference, const Difference *more);

// The first two are infinite when a pair that is not finite differs.
double difference_largest(const Difference *difference);
double difference_relative(const Difference *difference); // |a - b| / |a|, in the L2 norm
double difference_cosine(const Difference *difference);   // NaN if either is all zeros

// How many of b's values are further than `absolute + relative * |a|` from a's.
typedef struct {
    double relative, absolute;
} Tolerance;
int64_t count_outside(Tolerance tolerance, Elements a, Elements b, size_t count);
