// dynamic.h: the product that ONNX's dynamic quantization makes of a linear layer.
//
// All of a is rounded to 256 levels, as DynamicQuantizeLinear does it. Those are multiplied by a
// weight of 8-bit integers, exactly and modulo 2^32, and the sums are scaled to floats.
#ifndef KERNELS_DYNAMIC_H
#define KERNELS_DYNAMIC_H

#include "kernels/matmul.h"

// Element (i, j) is the int8_t or uint8_t at data[i * row + j * column].
typedef struct {
    const void *data;
    bool is_signed;
    ptrdiff_t row, column;
} Levels;

// Packs b: [k, n] for this product alone. NULL if memory runs out.
Packed *levels_pack(const Cpu *cpu, size_t k, size_t n, Levels b);

// Column j of the weight stands for (level - zeros[0, j]) * scales[0, j]. `matmul->packed` is set.
bool cpu_dynamic_matmul(const Cpu *cpu, const Matmul *matmul, Matrix scales, Levels zeros);

#endif
