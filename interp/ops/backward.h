// backward.h: reverse-mode differentiation. It adds nodes to the graph, and runs none.
#pragma once

#include "interp/ops/build.h"

// Builds the gradient of `value`, a float of one element, for each of the sources, through the
// nodes that have been made since the innermost trace began. The sources were traced before that.
// The gradients belong to the builder. That of a source on which the value does not depend is
// zeros.
void build_gradients(Builder *b, Node *value, Node *const *sources, size_t count, Node **gradients);
