// product.h: the blocked matrix product, and the steps around it that other products share.
// For the files of kernels/ alone.
#ifndef KERNELS_PRODUCT_H
#define KERNELS_PRODUCT_H

#include <math.h>

#include "kernels/leaves.h"
#include "kernels/sizes.h"

struct Packed {
    float *panels; // of a matrix: [n / panel_width rounded up, k, panel_width]
    size_t floats;
    struct Slab *slab;          // that the panels lie in, or NULL
    size_t k, n, panel_width;   // of a matrix
    Narrow narrow;              // of a matrix whose panels are not floats
    const NarrowLeaves *leaves; // that read those
    bool is_for_conv;           // and then conv.c alone knows what the panels hold
    size_t level_bytes;         // of a matrix for dynamic.h
};

// NULL if memory runs out. The second is for a weight that is not packed anew for every use.
Packed *packed_allocate(size_t floats);
Packed *packed_allocate_lasting(size_t floats);

bool product_run(const Cpu *cpu, const Matmul *matmul); // none of batch, m and n is zero

// For a narrow weight: a product of at most TILE_ROWS rows; `rows` rows of a panel as floats, from
// the start of a group on and rounded up to whole groups; and packed_column.
bool narrow_multiply(const Cpu *cpu, const Matmul *matmul);
void narrow_panel(const Packed *packed, size_t row, size_t rows, size_t column, float *panel);
void narrow_column(const Packed *packed, size_t column, float *y);

bool scaled_multiply(const Cpu *cpu, const Matmul *matmul); // for q8 or q4, with any rows

// Applies the epilogue to n columns of all the rows of one product of a batch.
void finish_rows(const Cpu *cpu, const Matmul *matmul, size_t batch, size_t column, size_t n,
                 float *sums, size_t sums_row);

// A table of an Indexed product for rows or columns that are evenly spaced.
static inline void fill_offsets(ptrdiff_t *offsets, size_t count, ptrdiff_t step) {
    for (size_t i = 0; i < count; i++) offsets[i] = strided(i, step);
}

// The part of a matrix of a batch that starts at (row, column).
static inline Matrix matrix_from(Matrix matrix, size_t batch, size_t row, size_t column) {
    matrix.data +=
        strided(batch, matrix.batch) + strided(row, matrix.row) + strided(column, matrix.column);
    return matrix;
}

static inline Matrix transposed(Matrix x) { return (Matrix){x.data, x.column, x.row, x.batch}; }

// Copies from: [rows, columns] into a panel.
void panel_fill(const MatmulLeaves *leaves, size_t rows, size_t columns, float *panel, Matrix from);

// Part of one row of an output, waiting for its epilogue.
typedef struct {
    size_t n;
    float *sums; // gets overwritten
    float *y;    // the start of the whole output
    ptrdiff_t offset;
    size_t bias_index;
} Sums;

void epilogue_apply(const Elementwise *kernels, const Epilogue *epilogue, const Sums *sums);

// An epilogue in two parts: what a leaf does in registers, and, if any is left, the rest, which
// changes n elements of the whole output y in place.
Finish epilogue_start(const Epilogue *epilogue);
bool epilogue_has_rest(const Epilogue *epilogue);
void epilogue_rest(const Elementwise *kernels, const Epilogue *epilogue, size_t n, float *y,
                   ptrdiff_t offset);

static inline Finish finish_adding(const float *addend) {
    return (Finish){.addend = addend, .low = -INFINITY, .high = INFINITY};
}

// For the part of an output that starts at this column and offset.
static inline Finish finish_at(Finish finish, size_t column, ptrdiff_t offset) {
    if (finish.scale) finish.scale += column;
    if (finish.bias) finish.bias += column;
    if (finish.addend) finish.addend += offset;
    return finish;
}

#endif
