// index.h: what the executor needs to know of a lookup to keep its table packed.
#pragma once

#include "interp/ops/op.h"

// Whether the node takes whole rows of an f32 matrix, its first input, which Job.packed may
// replace.
bool take_reads_rows(const Node *node);
