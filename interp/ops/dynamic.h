// dynamic.h: what the executor needs to know of a product with 8-bit integers to keep them packed.
#pragma once

#include "interp/ops/op.h"
#include "kernels/matmul.h"

// Whether the node is such a product, whose second input Job.packed may replace.
bool dynamic_takes_packed(const Node *node);

// Needs the elements of that input. NULL is out of memory.
Packed *dynamic_pack(const Node *node, const Cpu *cpu);
