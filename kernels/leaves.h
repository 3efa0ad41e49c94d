// leaves.h: what the drivers in kernels/ ask of a kernel set in kernels/simd/. Not for other files.
//
// A panel is a matrix `panel_width` floats wide with contiguous rows: the form in which `multiply`
// reads its right operand. Columns that a matrix does not fill are zero.
#ifndef KERNELS_LEAVES_H
#define KERNELS_LEAVES_H

#include "kernels/conv.h"
#include "kernels/matmul.h"
#include "kernels/rows.h"

enum { TILE_ROWS = 6 }; // `multiply` holds this many rows of sums in registers

// sums: [m, n] from a: [m, k] and b: [k, n].
typedef struct {
    size_t m, k, n;
    Matrix a, b;
    float *sums;
    size_t sums_row;
    bool accumulate; // add to the sums instead of replacing them; for `multiply` alone
} Block;

typedef struct MatmulLeaves {
    size_t panel_width;
    size_t cache_floats; // how much of b may stay in the L2 cache while rows of a pass over it
    // The rows of a are contiguous. b is one panel, whatever n and its strides say.
    void (*multiply)(const Block *block);
    // For a few contiguous rows of a, with b read in place. `dot` needs b.row to be 1. `combine`
    // needs b.column to be 1, and room in each row of sums to round n up to a panel's width.
    // They advance through one or more blocks of the same size together, so that operands which
    // are interleaved in memory are read in order.
    void (*dot)(size_t count, const Block *blocks);
    void (*combine)(size_t count, const Block *blocks);
    // Copies from: [rows, columns] into contiguous rows. Keeps the bits of any 4-byte element.
    void (*gather)(size_t rows, size_t columns, float *to, ptrdiff_t to_row, const Matrix *from);
} MatmulLeaves;

// These work on panels with a column for each query. `state` is a panel of two rows: the largest
// score so far, and the sum of the weights so far.
typedef struct AttentionLeaves {
    // Sets scores[key][query] to -infinity where key - query >= visible.
    void (*hide_future)(size_t keys, float *scores, ptrdiff_t visible);
    // Turns more scores into weights, and rescales state and out: [depth] to the new maximum.
    void (*weigh)(size_t keys, float *scores, float *state, size_t depth, float *out);
    // Divides out: [depth] by the sum of the weights.
    void (*normalize)(const float *state, size_t depth, float *out);
} AttentionLeaves;

enum { REDUCE_MAX_WIDTH = 256 };

typedef struct RowLeaves {
    double (*sum)(size_t n, const float *x);
    float (*max)(size_t n, const float *x);
    float (*min)(size_t n, const float *x);
    // The first index at which x is `value` or NaN, or n if there is none.
    size_t (*find)(size_t n, const float *x, float value);
    // y = exp(x - shift), for a shift of at least max(x). Returns the sum. y may be x, or NULL.
    double (*exp_sum)(size_t n, float *y, const float *x, float shift);
    // y = (x - mean) / sqrt(mean((x - mean)^2) + epsilon) * gain + bias
    void (*normalize)(size_t n, float *y, const float *x, float mean, const float *gain,
                      const float *bias, float epsilon);
    // y: [width] = the sums of n rows of x, for a width of at most REDUCE_MAX_WIDTH.
    void (*sum_columns)(size_t n, size_t width, float *y, const float *x, size_t x_row);
    // The gradients of x, as in rows.h. `centers` says that the norm subtracts the mean.
    void (*softmax_backward)(size_t n, float *dx, const float *dy, const float *y);
    void (*log_softmax_backward)(size_t n, float *dx, const float *dy, const float *y);
    void (*normalize_backward)(size_t n, float *dx, const float *dy, const float *x, bool centers,
                               const float *gain, float epsilon);
} RowLeaves;

// One row of outputs of a window that slides over a plane whose padding has been filled in.
typedef struct {
    const Window *height, *width;
    const float *x; // the first input of the first window
    size_t x_row;
    const float *weight; // [height->kernel, width->kernel], for `convolve` alone
    float *y;            // [width->out]
} Slide;

typedef struct WindowLeaves {
    void (*convolve)(const Slide *slide);
    void (*sum)(const Slide *slide);
    void (*max)(const Slide *slide);
} WindowLeaves;

typedef struct {
    float re, im;
} Complex;

enum { FFT_MAX_RADIX = 31 };

// These transform `lanes` signals at once. A point is `lanes` real parts, then as many imaginary.
typedef struct FftLeaves {
    size_t lanes;
    // One Stockham pass over n points, after passes whose radices multiply to `done`. The radix is
    // 2, 4 or odd, and at most FFT_MAX_RADIX. roots[j] is exp(-2 pi i j / n).
    void (*pass)(size_t n, size_t radix, size_t done, const Complex *roots, float *to,
                 const float *from);
    // Multiplies each point, or else its conjugate, by its own factor.
    void (*modulate)(size_t n, float *points, const Complex *factors, bool conjugate);
    // From the transform of 2n real samples taken as n points, makes the first n + 1 points of
    // their own transform, in place. roots[j] is exp(-pi i j / n), for j up to n / 2.
    void (*untangle)(size_t n, float *points, const Complex *roots);
} FftLeaves;

#endif
