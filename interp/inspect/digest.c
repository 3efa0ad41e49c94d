// digest.c: one reading gives the statistics and the grid. The histogram needs their range, and so
// takes a second.
#include "interp/inspect/digest.h"

#include <math.h>
#include <stdlib.h>

enum { PIECE = 1 << 18 }; // elements

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

Matrix matrix_of(const Shape *shape) {
    int64_t elements = shape_elements(shape), rows = 1;
    for (int axis = 0; axis < shape->rank && rows == 1; axis++) rows = shape->size[axis];
    return rows == elements || elements == 0 ? (Matrix){1, elements}
                                             : (Matrix){rows, elements / rows};
}

// Is given the elements in order; `first` is the position of values[0].
typedef void Visit(Digest *digest, int64_t first, const double *values, int64_t count);

static bool read_pieces(Origin *origin, Visit *visit, Digest *digest, Error *err) {
    int64_t elements = shape_elements(&origin->shape);
    size_t width = dtype_size(origin->dtype), room = (size_t)least(elements, PIECE) + 1;
    void *stored = malloc(room * width);
    double *values = malloc(room * sizeof *values);
    bool ok = (stored && values) || fail_memory(err);
    for (int64_t first = 0; ok && first < elements; first += PIECE) {
        size_t count = (size_t)least(elements - first, PIECE);
        if (!(ok = origin->read(origin, (size_t)first * width, count * width, stored, err))) break;
        dtype_convert(DTYPE_F64, values, origin->dtype, stored, count);
        visit(digest, first, values, (int64_t)count);
    }
    free(stored);
    free(values);
    return ok;
}

// ---- The grid

static bool grid_start(Grid *grid, Matrix matrix, Detail detail, Error *err) {
    grid->matrix = matrix;
    if (matrix.columns == 0 || detail.rows == 0 || detail.columns == 0) return true;
    grid->block =
        (Matrix){divide_up(matrix.rows, detail.rows), divide_up(matrix.columns, detail.columns)};
    grid->rows = (int)divide_up(matrix.rows, grid->block.rows);
    grid->columns = (int)divide_up(matrix.columns, grid->block.columns);
    grid->cells = calloc((size_t)grid->rows * (size_t)grid->columns, sizeof *grid->cells);
    return grid->cells || fail_memory(err);
}

// Adds values that lie in one row. The blocks at the far edges may be smaller than the others.
static void grid_add(Grid *grid, int64_t row, int64_t column, const double *values, int64_t count) {
    Matrix block = grid->block;
    int64_t height = least(block.rows, grid->matrix.rows - (row - row % block.rows));
    int64_t left = column - column % block.columns, stop = column + count;
    double *cell = grid->cells + row / block.rows * grid->columns + column / block.columns;
    for (; column < stop; cell++, left += block.columns) {
        int64_t width = least(block.columns, grid->matrix.columns - left);
        double share = 1 / (double)(width * height), sum = 0;
        for (int64_t end = least(left + width, stop); column < end; column++)
            sum += *values++ * share;
        *cell += sum;
    }
}

static void survey_piece(Digest *digest, int64_t first, const double *values, int64_t count) {
    statistics_add(&digest->statistics, DTYPE_F64, values, (size_t)count);
    int64_t columns = digest->grid.matrix.columns;
    for (int64_t done = 0; digest->grid.cells && done < count;) {
        int64_t column = (first + done) % columns, run = least(columns - column, count - done);
        grid_add(&digest->grid, (first + done) / columns, column, values + done, run);
        done += run;
    }
}

// ---- The histogram

// A few whole numbers, or one number alone, get a bin each.
static bool histogram_start(Digest *digest, DType dtype, int bins, Error *err) {
    double low = digest->summary.min, high = digest->summary.max;
    Histogram *histogram = &digest->histogram;
    if (low == high || (!dtype_is_float(dtype) && high - low < bins))
        *histogram = (Histogram){low - 0.5, high + 0.5, (int)(high - low) + 1, NULL};
    else
        *histogram = (Histogram){low, high, bins, NULL};
    histogram->counts = calloc((size_t)histogram->bins, sizeof *histogram->counts);
    return histogram->counts || fail_memory(err);
}

static void count_piece(Digest *digest, int64_t first, const double *values, int64_t count) {
    (void)first;
    const Histogram histogram = digest->histogram;
    for (int64_t i = 0; i < count; i++) {
        double place = fraction_of(values[i], histogram.low, histogram.high) * histogram.bins;
        histogram.counts[least((int64_t)place, histogram.bins - 1)] += isfinite(values[i]) != 0;
    }
}

bool digest_tensor(Origin *origin, Detail detail, Digest *digest, Error *err) {
    *digest = (Digest){0};
    if (!grid_start(&digest->grid, matrix_of(&origin->shape), detail, err) ||
        !read_pieces(origin, survey_piece, digest, err))
        return false;
    digest->summary = statistics_summary(&digest->statistics);
    return detail.bins == 0 || digest->statistics.finite == 0 ||
           (histogram_start(digest, origin->dtype, detail.bins, err) &&
            read_pieces(origin, count_piece, digest, err));
}

void digest_free(Digest *digest) {
    free(digest->grid.cells);
    free(digest->histogram.counts);
    *digest = (Digest){0};
}
