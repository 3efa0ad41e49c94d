// conv.h: convolution and its two gradients, over images as window.h lays them out.
//
//     x:      [batch, in along each axis, in_channels]
//     y:      [batch, out along each axis, out_channels]
//     weight: [out_channels, in_channels / groups, kernel along each axis]
//
// Large 3 by 3 convolutions go by Winograd's method, which rounds a few times as much as a plain
// sum, and turns an infinity into NaN across the tiles of 4 by 4 outputs that read it.
#ifndef KERNELS_CONV_H
#define KERNELS_CONV_H

#include "kernels/matmul.h"
#include "kernels/window.h"

typedef struct {
    size_t batch, in_channels, out_channels;
    size_t groups; // at least 1; divides both numbers of channels
    Window axes[WINDOW_AXES];
    const Packed *packed; // if set, it stands in for the weight
    Epilogue epilogue;    // its residual may be the result only if no activation comes before it
    bool is_planar; // x is [batch, in_channels, in along each axis], as conv_takes_planes() allows
} Conv;

// Whether x has so few channels that cpu_conv reads it as fast in planes, as images are given.
bool conv_takes_planes(const Conv *conv);

bool cpu_conv(const Cpu *cpu, const Conv *conv, float *y, const float *x, const float *weight);

// The gradient of x from that of y, which is also the transposed convolution of y.
bool cpu_conv_transposed(const Cpu *cpu, const Conv *conv, float *x, const float *y,
                         const float *weight);

// The gradient of the weight from x and the gradient of y. It has no epilogue.
bool cpu_conv_weight_gradient(const Cpu *cpu, const Conv *conv, float *weight, const float *x,
                              const float *y);

// Does once the packing that cpu_conv or cpu_conv_transposed would do on each call, with the same
// results. NULL if memory runs out. The packed weight serves the same kernel set, and the sizes and
// settings that it suits.
Packed *conv_pack(const Cpu *cpu, const Conv *conv, bool transposed, const float *weight);
bool conv_suits(const Conv *conv, bool transposed, const Packed *packed);

// A series is convolutions of which each reads the result of the one before. Around a depthwise
// one, they can be run together without storing what lies between them, and with the same results.
enum { MAX_SERIES = 3 };

// How many of them, from the first on, are best run together. 1 means that it is best alone.
size_t conv_series_length(const Cpu *cpu, const Conv *convs, size_t count);

// Runs that many. There is a weight for each, which is not read if it is packed.
bool cpu_conv_series(const Cpu *cpu, const Conv *convs, size_t count, float *y, const float *x,
                     const float *const *weights);

#endif
