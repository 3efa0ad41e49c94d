// narrow.h: weights that stay at 16, 8 or 4 bits in memory.
//
// Such a weight is a Packed like any other, for matmul.h. With f16 and bf16, a product is that of
// the decoded weight, but for the order of its sums. With q8 and q4 the other operand is rounded to
// 8 bits, and the two are multiplied as integers.
#ifndef KERNELS_NARROW_H
#define KERNELS_NARROW_H

#include "kernels/matmul.h"

typedef enum { NARROW_NONE, NARROW_F16, NARROW_BF16, NARROW_Q8, NARROW_Q4 } Narrow;

// Room for b: [k, n], where neither is zero. NULL if memory runs out.
Packed *narrow_create(const Cpu *cpu, Narrow narrow, size_t k, size_t n);

bool packed_is_narrow(const Packed *packed);

// Fills `count` columns of b from the rows of an [out, in] weight, which are encoded as in a model
// file and follow each other. `first` is a multiple of NARROW_COLUMNS, and so is `count` unless
// it reaches the last column.
enum { NARROW_COLUMNS = 64 };
void narrow_fill(const Cpu *cpu, Packed *packed, size_t first, size_t count, const void *rows);

// The same for NARROW_F16 or NARROW_BF16 from rows of floats. Returns false if any would change.
bool narrow_fill_exactly(const Cpu *cpu, Packed *packed, size_t first, size_t count,
                         const float *rows);

// A quick look at the start of x: [n]. False if narrow_fill_exactly would surely fail.
bool narrow_may_hold(const Cpu *cpu, Narrow narrow, size_t n, const float *x);

#endif
