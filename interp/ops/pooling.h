// pooling.h: pooling for other ops to build on.
#pragma once

#include "interp/ops/build.h"

// The means over even shares of the pixels of [batch, channels, one to three axes], which must have
// some. `shape` is that of the result.
Node *build_adaptive_average(Builder *b, Node *x, const Shape *shape);

// As build_gate() for two of one shape and dtype. The gradient of a pooling does it as it goes.
Node *build_gated_gradient(Builder *b, Node *dy, Node *open);
