// window.h: what conv.c uses of window.c. For the files of kernels/ alone.
#ifndef KERNELS_WINDOW_H
#define KERNELS_WINDOW_H

#include "kernels/conv.h"
#include "kernels/sizes.h"

typedef struct {
    size_t first, count;
} Steps;

// Which of the positions start + i * step, for i below `count`, are in [low, low + length).
static inline Steps steps_within(size_t start, size_t step, size_t count, size_t low,
                                 size_t length) {
    size_t high = low + length;
    if (start >= high) return (Steps){0, 0};
    size_t first = start < low ? divide_up(low - start, step) : 0;
    size_t end = start + (count - 1) * step < high ? count : divide_up(high - start, step);
    return (Steps){first, end > first ? end - first : 0};
}

// A convolution with one input channel in each group, and an output that is not empty.
bool depthwise_conv(const Cpu *cpu, const Conv *conv);

#endif
