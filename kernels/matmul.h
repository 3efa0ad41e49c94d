// matmul.h: matrix products, y = epilogue(a @ b).
#ifndef KERNELS_MATMUL_H
#define KERNELS_MATMUL_H

#include "kernels/epilogue.h"
#include "kernels/kernels.h"

// Element (i, j) is data[i * row + j * column]. A stride may be zero or negative.
// PyTorch's [out, in] weight, as the right operand, is {data, .row = 1, .column = in}.
typedef struct {
    const float *data;
    ptrdiff_t row, column;
    ptrdiff_t batch; // from one matrix of a batch to the next; 0 shares one among all
} Matrix;

// A right operand, copied into the order in which one kernel set reads it.
typedef struct Packed Packed;

// Packs b: [k, n], for use with the same kernel set. NULL if memory runs out.
Packed *packed_create(const Cpu *cpu, size_t k, size_t n, Matrix b);
void packed_free(Packed *packed); // accepts NULL
size_t packed_bytes(const Packed *packed);

// Copies one column of the matrix to y: [k]. That is a row of an [out, in] weight, so a weight can
// be looked up or rebuilt when only its packed form is kept.
void packed_column(const Packed *packed, size_t column, float *y);

// With up to this many rows a product reads an unpacked b in place, as fast as a packed one, if
// either stride of b is 1. With more it packs b, or a if that is much smaller, on every call.
enum { MATMUL_FEW_ROWS = 8 };

typedef struct {
    size_t batch, m, k, n; // batch is 1 for a single product
    Matrix a;              // [batch, m, k]
    Matrix b;              // [batch, k, n]; ignored if `packed` is set
    const Packed *packed;  // [k, n], shared by the batch
    float *y;              // [batch, m, n], with contiguous rows
    ptrdiff_t y_row, y_batch;
    Epilogue epilogue;
} Matmul;

bool cpu_matmul(const Cpu *cpu, const Matmul *matmul);

#endif
