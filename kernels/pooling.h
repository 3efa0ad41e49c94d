// pooling.h: the largest or the mean of each window, over images as window.h lays them out.
#ifndef KERNELS_POOLING_H
#define KERNELS_POOLING_H

#include "kernels/kernels.h"
#include "kernels/window.h"

typedef enum {
    POOLING_MAX,            // NaN wins; padding counts as -infinity
    POOLING_AVERAGE,        // divides by the number of inputs under the window
    POOLING_AVERAGE_PADDED, // count_include_pad: counts padding too, but no overhang beyond it
} PoolingKind;

typedef struct {
    PoolingKind kind;
    bool adaptive; // the windows share out the input evenly, whatever their stride and padding say
    size_t batch, channels;
    Window axes[WINDOW_AXES]; // if adaptive, with a dilation of 1 and a kernel as long as the input
} Pooling;

// The taps of one window. An average divides by the product of their `padded`.
Taps pooling_taps(const Pooling *pooling, int axis, size_t output);

bool cpu_pooling(const Cpu *cpu, const Pooling *pooling, float *y, const float *x);

bool pooling_tiles(const Pooling *pooling); // whether each input is under exactly one window

// The gradient of x. Only a maximum needs x itself, and of equal inputs it takes the first.
// If there is a `gate`, laid out as x is, the gradient is 0 where that is at most 0, as after a
// ReLU. If the windows tile the input, dx may be the gate, and x too.
bool cpu_pooling_backward(const Cpu *cpu, const Pooling *pooling, float *dx, const float *dy,
                          const float *x, const float *gate);

#endif
