// conv_method.h: the ways to convolve among which conv.c chooses. For the files of kernels/ alone.
#ifndef KERNELS_CONV_METHOD_H
#define KERNELS_CONV_METHOD_H

#include "kernels/conv.h"
#include "kernels/slide.h"

// A weight by its strides, so that it can be seen transposed, flipped or thinned out.
typedef struct {
    const float *data;
    ptrdiff_t group, out, in, axis[WINDOW_AXES];
} Filters;

// One convolution with an output that is not empty, over views. Pixels of x that are side by side
// are contiguous. A kernel may be 0, for conv_direct alone.
typedef struct {
    const Cpu *cpu;
    Conv conv;
    Filters filters;
    const float *x;
    float *y; // only read, for the gradient of the weight, and then contiguous
    ImageStrides x_strides, y_strides;
} Pass;

typedef struct ConvMethod {
    size_t (*packed_floats)(const Pass *pass);
    void (*pack)(const Pass *pass, float *packed);

    // The two below get this much of the pool's workspace.
    size_t (*room_floats)(const Pass *pass);
    bool (*run)(const Pass *pass, const float *packed, float *room);

    // The gradient of the weight is summed over `chunks` parts of the images. `gather` gives each
    // part's sums, `sum_floats` of them, and `unpack` turns their total into a row-major weight.
    size_t (*sum_floats)(const Pass *pass);
    bool (*gather)(const Pass *pass, size_t chunks, float *sums, float *room);
    void (*unpack)(const Pass *pass, float *weight, const float *sums);
} ConvMethod;

extern const ConvMethod conv_direct, conv_depthwise, conv_winograd;

bool winograd_pays(const Conv *conv);

// For methods whose sums are [groups, taps, in / groups, out / groups].
size_t weight_floats(const Pass *pass);
void unpack_by_taps(const Pass *pass, float *weight, const float *sums);

// Where tap number `tap` of a kernel lies, given the step to the next along each axis.
ptrdiff_t tap_offset(const Window *axes, const ptrdiff_t *steps, size_t tap);

// The first of the `count` items that belongs to a chunk.
static inline size_t chunk_start(size_t count, size_t chunks, size_t chunk) {
    return chunk * (count / chunks) + smaller(chunk, count % chunks);
}

#endif
