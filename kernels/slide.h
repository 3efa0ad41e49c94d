// slide.h: images by their strides, and windows that slide over them with each channel apart, as
// pooling and depthwise convolution do. For the files of kernels/ alone.
#ifndef KERNELS_SLIDE_H
#define KERNELS_SLIDE_H

#include "kernels/product.h"

typedef struct {
    ptrdiff_t image, axis[WINDOW_AXES];
} ImageStrides;

// Those of a contiguous batch: of any sizes, of the windows' inputs, and of their outputs.
ImageStrides image_strides(const size_t *sizes, size_t channels);
ImageStrides strides_in(const Window *axes, size_t channels);
ImageStrides strides_out(const Window *axes, size_t channels);

// How far apart `count` things are that lie `distance` pixels from each other. A lone one has no
// neighbour, and then the distance may be too large to multiply.
static inline ptrdiff_t step_of(size_t count, size_t distance, ptrdiff_t stride) {
    return count > 1 ? (ptrdiff_t)(distance * (size_t)stride) : 0;
}

// The work is cut into runs: output pixels that are side by side, counted through the batch.
typedef struct {
    const Window *axes;
    ImageStrides x, y;
    Taps *taps[WINDOW_AXES]; // for each output along each axis
    size_t length, pieces;   // of a run, and runs in a row
    size_t runs;             // in an image
} Slider;

// Where a run's outputs start, and the first row of inputs that it reads.
typedef struct {
    ptrdiff_t x, y;
} RunOffsets;

// `room` has slider_floats(), and holds the taps, which the caller may then change.
size_t slider_floats(const Window *axes);
Slider slider_start(const Window *axes, ImageStrides x, ImageStrides y, float *room);

// Sets the sizes, taps and steps of `slide` for a run, and leaves the pointers to the caller.
RunOffsets slider_aim(const Slider *slider, size_t run, Slide *slide);

#endif
