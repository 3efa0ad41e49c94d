// weights.h: loads weights on first use, and keeps each in the one form that serves it best.
//
// A weight with an origin that can be narrow (narrowing.h) is so for all products and lookups.
// Any other with an origin is packed by its first product of many rows, and then drops its plain
// copy. If another kind of op reads it, as an embedding does a tied one, it stays plain for good.
// A weight with no origin cannot be read again, so it keeps both forms; and as training replaces it
// on every step, it is packed only by its second such product.
#pragma once

#include "interp/ops/op.h"

bool load_leaf(Node *leaf, Heap *heap, Error *err); // does nothing if it has its elements

// Readies the inputs of one of a job's nodes, and sets Job.packed if it is to be used.
bool weights_prepare(Job *job, const Node *node);
