// batch_norm.h: the statistics of each channel of [batch, channels, ...], for norm.c.
//
// x is f32 or f64, and what goes with it has its dtype and one element for each channel.
#pragma once

#include "interp/ops/build.h"

typedef struct {
    Node *mean, *variance;
} Moments;

Moments build_moments(Builder *b, Node *x); // no gradient flows through them

// Normalizes x by its own moments. The gain and the bias may be NULL.
Node *build_batch_norm(Builder *b, Node *x, Node *gain, Node *bias, double epsilon);

// The same by given moments, as x * scale + shift, which a convolution takes into its tail.
Node *build_given_batch_norm(Builder *b, Node *x, Moments moments, Node *gain, Node *bias,
                             double epsilon);

// Shapes one element for each channel to broadcast over x. Accepts NULL.
Node *over_channels(Builder *b, Node *values, const Node *x);
