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
const ConvMethod *choose_method(const Conv *conv);

size_t packed_lines(const Pass *pass); // that method's packed_floats, in whole cache lines

// Over contiguous images and a row-major weight.
Pass start_pass(const Cpu *cpu, const Conv *conv, const float *y, const float *x,
                const float *weight);

// x as the left operand of conv_direct's product, with a row for each window.
typedef struct {
    const MatmulLeaves *leaves;
    const float *x;        // with its padding
    ImageStrides strides;  // from one window to the next
    const ptrdiff_t *taps; // the offset of each column
    size_t depth;          // how many those are
    bool in_a_row;         // they are 0, 1, 2, ...
} Windows;

Windows find_windows(const Pass *pass, float *room); // `room` is as conv_direct asks

// Completes and runs a product with the packed filters from `column` on. Meanwhile it
// fetches those from the column `next` on.
void multiply_windows(const Windows *windows, const float *packed, size_t column, size_t next,
                      Indexed product);

// How many columns of such filters to take at once, beside a left operand that is in the cache.
size_t block_columns(const Windows *windows);

// These do what a leaf has left of an epilogue. y is the start of the whole output.
void finish_rest(const Cpu *cpu, const Epilogue *epilogue, float *y, const Indexed *product);
void finish_patch(const Cpu *cpu, const Epilogue *epilogue, float *y, const Patch *patch);

// For methods whose sums are [groups, taps, in / groups, out / groups].
size_t weight_floats(const Pass *pass);
void unpack_by_taps(const Pass *pass, float *weight, const float *sums);

// Where tap number `tap` of a kernel lies, given the step to the next along each axis.
ptrdiff_t tap_offset(const Window *axes, const ptrdiff_t *steps, size_t tap);

#endif
