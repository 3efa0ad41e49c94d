// digest.h: as much of a tensor as a picture can show, gathered a piece at a time.
//
// A tensor is seen as a matrix. Its rows are the first axis that is longer than 1, and its columns
// are all the axes after that. With no more than one such axis, it is a single row.
#pragma once

#include "interp/store/statistics.h"
#include "lang/graph/origin.h"

typedef struct {
    int64_t rows, columns;
} Matrix;
Matrix matrix_of(const Shape *shape);

// Each cell is the mean of a block of the matrix, so it is not finite if any element there is not.
typedef struct {
    Matrix matrix, block;
    int rows, columns;
    double *cells; // row by row
} Grid;

// Counts of the finite values, in equal bins from `low` to `high`.
typedef struct {
    double low, high;
    int bins;
    int64_t *counts;
} Histogram;

typedef struct {
    Statistics statistics;
    Summary summary;
    Grid grid;
    Histogram histogram;
} Digest;

// The most that a digest may have of each. Zeros leave out the grid or the histogram.
typedef struct {
    int rows, columns, bins;
} Detail;

// Call digest_free() even after a failure.
bool digest_tensor(Origin *origin, Detail detail, Digest *digest, Error *err);
void digest_free(Digest *digest);

// Where a value lies between two others, from 0 to 1. It is 0.5 when those are equal.
static inline double fraction_of(double value, double low, double high) {
    double range = high / 2 - low / 2; // halves cannot overflow
    double fraction = range > 0 ? (value / 2 - low / 2) / range : 0.5;
    return fraction > 1 ? 1 : fraction > 0 ? fraction : 0;
}
