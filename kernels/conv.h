// conv.h: convolution and pooling, over contiguous tensors with channels first.
#ifndef KERNELS_CONV_H
#define KERNELS_CONV_H

#include "kernels/epilogue.h"
#include "kernels/kernels.h"

// How a window slides along one axis. Output i reads the inputs at
// i * stride + j * dilation - pad_begin, for j below `kernel`.
typedef struct {
    size_t in, out;                  // lengths
    size_t kernel, stride, dilation; // each at least 1
    size_t pad_begin, pad_end;
} Window;

// The height of a one-dimensional operation.
#define WINDOW_UNIT ((Window){.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1})

// The `out` that follows from the other fields, or 0 if no window fits. `ceil_mode` keeps a last
// window that overhangs the padding, unless it would start past the input.
size_t window_count(const Window *window, bool ceil_mode);

typedef struct {
    size_t batch, in_channels, out_channels;
    size_t groups; // at least 1; divides both numbers of channels
    Window height, width;
    const float *x;      // [batch, in_channels, height.in, width.in]
    const float *weight; // [out_channels, in_channels / groups, height.kernel, width.kernel]
    float *y;            // [batch, out_channels, height.out, width.out]
    Epilogue epilogue;
} Conv;

// The weight is read as it is, so there is nothing to pack.
bool cpu_conv(const Cpu *cpu, const Conv *conv);

typedef enum {
    POOLING_MAX,            // NaN wins; padding counts as -infinity
    POOLING_AVERAGE,        // divides by the number of inputs under the window
    POOLING_AVERAGE_PADDED, // count_include_pad: counts padding too, but no overhang beyond it
} PoolingKind;

typedef struct {
    PoolingKind kind;
    size_t planes; // batch * channels
    Window height, width;
    const float *x; // [planes, height.in, width.in]
    float *y;       // [planes, height.out, width.out]
} Pooling;

bool cpu_pooling(const Cpu *cpu, const Pooling *pooling);

#endif
