// conv.h: what the executor needs to know of a convolution to keep its weight packed, and to run
// it together with others.
#pragma once

#include "interp/ops/op.h"
#include "kernels/matmul.h"

// Whether the node is an f32 convolution, whose weight Job.packed may replace.
bool conv_takes_packed(const Node *node);

// These are for such a node. Packing needs its weight's elements; NULL is out of memory.
Packed *conv_pack_weight(const Node *node, const Cpu *cpu);
bool conv_can_use(const Node *node, const Packed *packed);

// Whether `next` may join the step of the product `node`, as kernels/conv.h's series: a depthwise
// convolution after a first that is not, or a pointwise one after a depthwise. It judges by
// patterns.
bool conv_may_follow(const Node *node, const Node *next, bool follows_another);
