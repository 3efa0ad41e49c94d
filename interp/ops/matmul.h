// matmul.h: what the executor needs to know of a matrix product to keep its weight packed.
#pragma once

#include "interp/ops/op.h"
#include "kernels/matmul.h"

// Whether the node is an f32 product with one matrix on its right, which Job.packed may replace.
bool matmul_takes_packed(const Node *node);

// These are for such a node. Packing needs its right operand's elements; NULL is out of memory.
bool matmul_has_many_rows(const Node *node);
bool matmul_is_transposed(const Node *node); // the right operand is [out, in]
Packed *matmul_pack(const Node *node, const Cpu *cpu);
