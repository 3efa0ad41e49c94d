// strips.h: how the products of integers are cut up. For the files of kernels/ alone.
#ifndef KERNELS_STRIPS_H
#define KERNELS_STRIPS_H

#include "kernels/product.h"

// Some whole panels of one strip of the product. Rows count through the batch.
typedef struct {
    size_t row, rows, column, panels;
    float *sums;
    size_t sums_row;
} Part;

// Gives a part its sums, from all of k.
typedef void PartTask(const void *context, const Part *part);

// Makes the output of a product with a packed weight from the sums of its strips.
bool strips_run(const Cpu *cpu, const Matmul *matmul, PartTask *task, const void *context);

// A row of a. If it must be copied, it goes to the thread's scratch, which has room for k floats.
const float *contiguous_row(const Cpu *cpu, const Matmul *matmul, size_t row, int thread);

#endif
