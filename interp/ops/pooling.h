// pooling.h: pooling for other ops to build on.
#pragma once

#include "interp/ops/build.h"

// The means over even shares of the pixels of [batch, channels, one to three axes], which must have
// some. `shape` is that of the result.
Node *build_adaptive_average(Builder *b, Node *x, const Shape *shape);
