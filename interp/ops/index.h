// index.h: what the executor needs to know of a lookup to keep its table packed.
#pragma once

#include "interp/ops/op.h"

// Whether the node takes whole rows of an f32 matrix, for which Job.packed may stand.
bool take_reads_rows(const Node *node);
