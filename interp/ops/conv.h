// conv.h: what the executor needs to know of a convolution to keep its weight packed.
#pragma once

#include "interp/ops/op.h"
#include "kernels/matmul.h"

// Whether the node is an f32 convolution, whose weight Job.packed may replace.
bool conv_takes_packed(const Node *node);

// These are for such a node. Packing needs its weight's elements; NULL is out of memory.
Packed *conv_pack_weight(const Node *node, const Cpu *cpu);
bool conv_can_use(const Node *node, const Packed *packed);
