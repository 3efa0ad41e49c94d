// statistics.h: a summary of a tensor's values, gathered as they stream by.
//
// Start with `Statistics statistics = {0}`.
#pragma once

#include "lang/graph/dtype.h"

typedef struct {
    int64_t finite, zeros, nans, infs;
    double min, max;
    long double mean, scatter; // the sum of squared distances from the mean
} Statistics;

// Of the finite values. When there are none, l2 is 0 and the others are NaN.
typedef struct {
    double min, max, mean;
    double std; // the population's: it divides by n
    double l2;
} Summary;

void statistics_add(Statistics *statistics, DType dtype, const void *elements, size_t count);
Summary statistics_summary(const Statistics *statistics);
