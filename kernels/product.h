// product.h: the blocked matrix product that matmul.c and conv.c share, and the steps around it.
// For the files of kernels/ alone.
#ifndef KERNELS_PRODUCT_H
#define KERNELS_PRODUCT_H

#include "kernels/leaves.h"
#include "kernels/sizes.h"

struct Packed {
    size_t k, n, panel_width;
    float *panels; // [n / panel_width rounded up, k, panel_width]
};

// A part of one right operand of a batch, at most a panel wide.
typedef struct {
    size_t batch, row, rows, column, columns;
} PanelSpan;

typedef struct Product Product;
struct Product {
    Matmul matmul;    // none of batch, m and n is zero
    size_t groups;    // product i of the batch uses matrix i % groups of a
    bool bias_by_row; // the bias is [groups, m] instead of [n]
    // Makes a panel of b, unless it is packed already.
    void (*pack)(const MatmulLeaves *leaves, const Product *product, PanelSpan span, float *panel);
    const void *source; // for `pack`
};

bool product_run(const Cpu *cpu, const Product *product);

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
    Operands bias_operands; // VECTOR_SCALAR if one bias serves the whole row
} Sums;

void epilogue_apply(const Elementwise *kernels, const Epilogue *epilogue, const Sums *sums);

#endif
