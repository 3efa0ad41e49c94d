// leaves.h: what the drivers in kernels/ ask of a kernel set in kernels/simd/. Not for other files.
//
// A panel is a matrix `panel_width` floats wide with contiguous rows: the form in which `multiply`
// reads its right operand. Columns that a matrix does not fill are zero.
#ifndef KERNELS_LEAVES_H
#define KERNELS_LEAVES_H

#include "kernels/channels.h"
#include "kernels/matmul.h"
#include "kernels/narrow.h"
#include "kernels/rows.h"
#include "kernels/window.h"

enum {
    TILE_ROWS = 6, // `multiply` holds this many rows of sums in registers
    MAX_PANEL_WIDTH = 64,
};

// As much of an epilogue as fits in registers: y = clamp(sum * scale + bias + addend, low, high).
typedef struct {
    const float *scale, *bias; // NULL, or one for each column
    const float *addend;       // NULL, or laid out just as y is; it may be y itself
    float low, high;
} Finish;

// y: [m, n] from a: [m, k] and panels. Element (i, j) of a is a[a_rows[i] + a_columns[j]], and row
// i of the result starts at y + y_rows[i].
typedef struct {
    size_t m, k, n;
    const float *a;
    const ptrdiff_t *a_rows, *a_columns; // a_columns may be NULL, for 0, 1, 2, ...
    const float *panels;
    size_t panel_stride;
    ptrdiff_t upcoming; // panels that lie this far on are wanted next, and are fetched meanwhile
    float *y;
    const ptrdiff_t *y_rows;
    Finish finish;
} Indexed;

// sums: [m, n] from a: [m, k] and b: [k, n].
typedef struct {
    size_t m, k, n;
    Matrix a, b;
    float *sums;
    size_t sums_row;
    bool accumulate; // add to the sums instead of replacing them; for `multiply` alone
} Block;

// y: [m, n] = finish(earlier + a @ panels), for at most TILE_ROWS contiguous rows of a: [m, k].
typedef struct {
    size_t m, k, n;
    const float *a, *panels;
    const float *earlier; // NULL, or sums in rows of whole panels; it may be y itself
    float *y;
    ptrdiff_t a_row, earlier_row, y_row;
    size_t panel_stride;
    Finish finish; // with no scale
    // For later, each step along k fetches the cache line at `ahead`, which then moves on by
    // `ahead_step`. Each panel starts a stride further on. The lines need not exist.
    const float *ahead;
    size_t ahead_step;
} Strip;

typedef struct MatmulLeaves {
    size_t panel_width;
    size_t cache_floats; // how much of b may stay in the L2 cache while rows of a pass over it
    // The rows of a are contiguous. b is one panel, whatever n and its strides say.
    void (*multiply)(const Block *block);
    void (*multiply_strip)(const Strip *strip);
    void (*multiply_indexed)(const Indexed *product);
    // For a few contiguous rows of a, with b read in place. `dot` needs b.row to be 1. `combine`
    // needs b.column to be 1, and room in each row of sums to round n up to a panel's width.
    // They advance through one or more blocks of the same size together, so that operands which
    // are interleaved in memory are read in order.
    void (*dot)(size_t count, const Block *blocks);
    void (*combine)(size_t count, const Block *blocks);
    // Copies from: [rows, columns] into contiguous rows. Keeps the bits of any 4-byte element.
    void (*gather)(size_t rows, size_t columns, float *to, ptrdiff_t to_row, const Matrix *from);
} MatmulLeaves;

// A narrow panel is a series of groups of GROUP_DEPTH rows, of which the last is padded with zeros.
// A group of f16 is its rows in order. One of q8 or q4 starts with the f16 scale of each column.
// The rest of it, and all of a group of bf16, is lines of a 32-bit word for each column: a column's
// words, from line to line, are its bytes in the model file, but with 128 added to each level of
// q8.
enum { GROUP_DEPTH = 32, NARROW_STREAMS = 4 };

static inline bool has_scales(Narrow narrow) { return narrow >= NARROW_Q8; }
static inline size_t group_bytes(Narrow narrow) { // for each column
    return narrow == NARROW_Q8 ? 34 : narrow == NARROW_Q4 ? 18 : 64;
}

// Adds a: [m, k], which is contiguous, times panels of f16 or bf16 that follow each other, to the
// sums. m is at most TILE_ROWS, and k is whole groups.
typedef struct {
    Narrow narrow;
    size_t m, k, panels;
    const float *a;
    const char *b;
    float *sums;
    size_t sums_row;
} NarrowBlock;

typedef struct NarrowLeaves {
    void (*multiply)(const NarrowBlock *block); // is best with a multiple of NARROW_STREAMS panels
    void (*decode)(Narrow narrow, size_t groups, float *panel, const char *from);
    void (*decode_column)(Narrow narrow, size_t k, float *y, const char *from, size_t column);
} NarrowLeaves;

// A group of one row of a, as levels times a scale. Among levels i, i + 1, i + 16 and i + 17, for
// an even i, neither the positive nor the negative add up to more than 128 in size. So their
// products with unsigned bytes can be summed in 16 bits.
typedef struct {
    int8_t levels[GROUP_DEPTH];
    float scale;
    int32_t start; // of a sum of products, to make up for what was added to the weight's levels
    bool has_rest; // it holds an outlier, so what rounding left over is rounded too
} Rounded;

// sums: [m, panels * panel_width] from a: [m, 2, groups] and panels of q8 or q4 that follow each
// other. The second half of a row has the rests of those groups that have one.
typedef struct {
    Narrow narrow;
    size_t m, groups, panels;
    const Rounded *a;
    const char *b;
    float *sums;
    size_t sums_row;
} ScaledStrip;

// The same from levels of one or two bytes, which are signed in a. The panels are lines of a 32-bit
// word for each column, and each column has `row_bytes` of them as each row of a does. Sum (i, j)
// is (a @ b + row_sums[i] * shifts[j] + starts[j]) * scales[j], in int32_t until the last step.
typedef struct {
    size_t level_bytes, m, row_bytes, panels;
    const char *a, *b;
    const uint32_t *row_sums, *shifts, *starts;
    const float *scales;
    float *sums;
    size_t sums_row;
} LevelStrip;

typedef struct IntegerLeaves {
    size_t tile_rows;   // a strip is best with a multiple of this many
    bool has_wide_sums; // if not, a byte in a LevelStrip's panels is at most 128
    // Makes such a row, for a weight in that encoding. The last group is padded with zeros.
    void (*round_row)(Narrow narrow, size_t k, Rounded *groups, const float *x);
    void (*multiply_scaled)(const ScaledStrip *strip);
    // y = round(x / scale) + zero - 128, held within int8_t, for whole groups. Returns their sum.
    uint32_t (*round_levels)(size_t level_bytes, size_t k, char *y, const float *x, float scale,
                             int32_t zero);
    void (*multiply_levels)(const LevelStrip *strip);
} IntegerLeaves;

// Queries that all see every one of some contiguous keys and values. For each, `parts` gets a row:
// the weighted sum of the values, with room to round it up to a panel's width, and in the last two
// floats the largest score and the sum of the weights.
enum { SHARED_KEYS_ROOM = 48 };
typedef struct {
    size_t queries, keys, depth, value_depth;
    const float *q, *k, *v;
    ptrdiff_t q_row;
    float scale;
    float *scores; // room for [queries, SHARED_KEYS_ROOM]
    float *parts;
    size_t part_floats;
} SharedKeys;

// These work on panels with a column for each query. `state` is a panel of two rows: the largest
// score so far, and the sum of the weights so far.
typedef struct AttentionLeaves {
    // Sets scores[key][query] to -infinity where key - query >= visible.
    void (*hide_future)(size_t keys, float *scores, ptrdiff_t visible);
    // Turns more scores into weights, and rescales state and out: [depth] to the new maximum.
    void (*weigh)(size_t keys, float *scores, float *state, size_t depth, float *out);
    // Divides out: [depth] by the sum of the weights.
    void (*normalize)(const float *state, size_t depth, float *out);
    void (*attend_shared)(const SharedKeys *work); // this one has no panels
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
    // As in channels.h. The sums run in float.
    void (*channel_sums)(const Channels *from, float *sums);
    void (*channel_blend)(const Channels *from, const ChannelFactors *factors, float *y);
} RowLeaves;

// The windows of some output pixels that are side by side, over channels that are contiguous.
typedef struct {
    size_t outputs, channels;
    const Taps *taps[WINDOW_AXES]; // one for the depth, one for the height, and one for each output
    // These three point at the first row of taps that counts: at pixel 0, or at tap 0, of it.
    const float *x;
    float *dx, *weight;
    const float *gate; // NULL, or laid out as dx is: nothing is spread to where it is at most 0
    bool sets;         // each element of dx is under just one window, which sets it
    float *y;          // or its gradient, for the leaves that only read it
    ptrdiff_t x_pixel, y_pixel;
    ptrdiff_t x_steps[WINDOW_AXES], weight_steps[WINDOW_AXES]; // from tap to tap
} Slide;

enum { PATCH_PIXELS = 8 }; // of a row, that are worked on at once

// A rectangle of outputs of a depthwise convolution, and the inputs that it reads.
typedef struct {
    Window height, width;
    size_t planes, channels;
    const float *x;      // the first input
    const float *weight; // [planes, height.kernel, width.kernel] taps, `weight_tap` apart
    size_t weight_tap;
    float *y;
    ptrdiff_t x_plane, x_row, x_pixel, y_row, y_pixel;
    Finish finish;
} Patch;

typedef struct WindowLeaves {
    void (*convolve)(const Patch *patch);
    void (*correlate)(const Slide *slide); // adds its gradient to `weight`
    void (*average)(const Slide *slide);
    void (*max)(const Slide *slide);
    void (*spread_average)(const Slide *slide); // these two add to `dx`, unless `sets`
    void (*spread_max)(const Slide *slide);
} WindowLeaves;

enum { WINOGRAD_KERNEL = 3, WINOGRAD_OUT = 4, WINOGRAD_SIDE = 6 }; // the sides of its squares

// The channels of one square at each of the 6 by 6 points, with room for whole vectors.
typedef struct {
    float *data;
    size_t point, panel; // from one point to the next, and from a channel to one a panel later
} Points;

// The part of a square of results that is wanted.
typedef struct {
    float *y;
    size_t rows, columns;
    ptrdiff_t row, column;
    Finish finish;
} Square;

// `pixels` points at the channels of each pixel of a square, row by row.
typedef struct WinogradLeaves {
    void (*from_inputs)(size_t channels, const float *const *pixels, const Points *points);
    void (*from_taps)(size_t channels, const float *const *pixels, const Points *points);
    void (*from_outputs)(size_t channels, const float *const *pixels, const Points *points);
    void (*to_outputs)(size_t channels, const Square *square, const Points *points);
    void (*to_taps)(size_t channels, const Square *square, const Points *points);
} WinogradLeaves;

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
