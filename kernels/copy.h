// copy.h: copying between strided views, which is also how to transpose, broadcast and fill.
#ifndef KERNELS_COPY_H
#define KERNELS_COPY_H

#include "kernels/kernels.h"

enum { COPY_MAX_RANK = 16 };

typedef struct {
    size_t element_size; // in bytes
    int rank;            // 0 copies one element
    size_t shape[COPY_MAX_RANK];
    void *to;
    const void *from;
    // In elements. Any may be negative, and those of `from` may be zero.
    ptrdiff_t to_strides[COPY_MAX_RANK], from_strides[COPY_MAX_RANK];
} Copy;

void cpu_copy(const Cpu *cpu, const Copy *copy);

#endif
