// window.h: how a window slides over an image, for convolution and pooling.
//
// An image has three axes, of which the first ones may be WINDOW_UNIT. A batch of them is
// contiguous with its channels last: [batch, depth, height, width, channels].
#ifndef KERNELS_WINDOW_H
#define KERNELS_WINDOW_H

#include <stdbool.h>
#include <stddef.h>

enum { DEPTH, HEIGHT, WIDTH, WINDOW_AXES };

// Output i reads the inputs at i * stride + j * dilation - pad_begin, for j below `kernel`.
typedef struct {
    size_t in, out;                  // lengths
    size_t kernel, stride, dilation; // each at least 1
    size_t pad_begin, pad_end;
} Window;

#define WINDOW_UNIT ((Window){.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1})

// The length of padded input that `outputs` windows in a row cover, or SIZE_MAX if it is more.
size_t window_reach(const Window *window, size_t outputs);

// The `out` that follows from the other fields, or 0 if no window fits. `ceil_mode` keeps a last
// window that overhangs the padding, unless it would start past the input.
size_t window_count(const Window *window, bool ceil_mode);

// The taps of one window that fall on the input.
typedef struct {
    size_t first, count; // where in the input the first is; the others follow a dilation apart
    size_t skipped;      // taps before that one
    size_t padded;       // `count`, and those that fall on padding, but no overhang beyond it
} Taps;

Taps window_taps(const Window *window, size_t output);

// The windows of `count` outputs from `first` on, over just the inputs that they reach. Those begin
// at `*start`, which is 0 if there are none.
Window window_part(const Window *window, size_t first, size_t count, size_t *start);

// Products over the three axes.
static inline size_t pixels_in(const Window *axes) { return axes[0].in * axes[1].in * axes[2].in; }
static inline size_t pixels_out(const Window *axes) {
    return axes[0].out * axes[1].out * axes[2].out;
}
static inline size_t kernel_taps(const Window *axes) {
    return axes[0].kernel * axes[1].kernel * axes[2].kernel;
}

#endif
