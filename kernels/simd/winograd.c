// winograd.c: the transforms of Winograd's F(4 x 4, 3 x 3), with a channel in each lane.
//
// They evaluate polynomials at 0, +-sqrt(1/2), +-sqrt(2) and infinity, and interpolate again. Those
// points round several times less than the customary +-1 and +-2. A square is transformed down its
// columns and then along its rows.
#include <math.h>

#include "kernels/simd/finish.h"

#define LOW ((float)M_SQRT1_2)
#define HIGH ((float)M_SQRT2)

enum { SIDE = WINOGRAD_SIDE, OUT = WINOGRAD_OUT, KERNEL = WINOGRAD_KERNEL };

typedef enum { FROM_INPUTS, FROM_TAPS, FROM_OUTPUTS, TO_OUTPUTS, TO_TAPS } Transform;

INLINE Vec add_times(Vec sum, float factor, Vec x) { return vec_fma(vec_splat(factor), x, sum); }

// Values at a point and at its negative, from the even and odd parts of a polynomial.
INLINE void set_pair(Vec *pair, Vec even, float point, Vec odd) {
    pair[0] = add_times(even, point, odd);
    pair[1] = add_times(even, -point, odd);
}

// TO_OUTPUTS is the transpose of FROM_OUTPUTS, and TO_TAPS that of FROM_TAPS.
INLINE void transform_line(Transform transform, Vec *y, const Vec *x) {
    const float low_share = -2.0F / 3, high_share = 1.0F / 6; // Lagrange's denominators
    switch (transform) {
    case FROM_INPUTS:
        y[0] = add_times(x[0] + x[4], -2.5F, x[2]);
        set_pair(y + 1, add_times(x[4], -2, x[2]), LOW, add_times(x[3], -2, x[1]));
        set_pair(y + 3, add_times(x[4], -0.5F, x[2]), HIGH, add_times(x[3], -0.5F, x[1]));
        y[5] = add_times(x[1] + x[5], -2.5F, x[3]);
        break;
    case FROM_TAPS:
        y[0] = x[0];
        set_pair(y + 1, add_times(x[0], 0.5F, x[2]) * low_share, LOW * low_share, x[1]);
        set_pair(y + 3, add_times(x[0], 2, x[2]) * high_share, HIGH * high_share, x[1]);
        y[5] = x[2];
        break;
    case FROM_OUTPUTS:
        y[0] = x[0];
        set_pair(y + 1, add_times(x[0], 0.5F, x[2]), LOW, add_times(x[1], 0.5F, x[3]));
        set_pair(y + 3, add_times(x[0], 2, x[2]), HIGH, add_times(x[1], 2, x[3]));
        y[5] = x[3];
        break;
    case TO_OUTPUTS:
        y[0] = x[0] + (x[1] + x[2]) + (x[3] + x[4]);
        y[1] = add_times((x[1] - x[2]) * LOW, HIGH, x[3] - x[4]);
        y[2] = add_times((x[1] + x[2]) * 0.5F, 2, x[3] + x[4]);
        y[3] = add_times(add_times(x[5], LOW / 2, x[1] - x[2]), 2 * HIGH, x[3] - x[4]);
        break;
    case TO_TAPS:
        y[0] = add_times(add_times(x[0], low_share, x[1] + x[2]), high_share, x[3] + x[4]);
        y[1] = add_times((x[1] - x[2]) * (LOW * low_share), HIGH * high_share, x[3] - x[4]);
        y[2] = add_times(add_times(x[5], low_share / 2, x[1] + x[2]), 2 * high_share, x[3] + x[4]);
        break;
    }
}

// One vector of channels from a square of `side` pixels. All but `n` are constants, and so is n
// unless it is less than a vector.
INLINE void spread_vector(Transform transform, size_t side, const float *const *pixels,
                          size_t channel, size_t n, float *to, size_t apart) {
    Vec columns[SIDE][SIDE], line[SIDE], result[SIDE];
    UNROLL for (size_t j = 0; j < side; j++) {
        UNROLL for (size_t i = 0; i < side; i++) {
            line[i] = vec_load_upto(pixels[i * side + j] + channel, n);
        }
        transform_line(transform, columns[j], line);
    }
    UNROLL for (size_t i = 0; i < SIDE; i++) {
        UNROLL for (size_t j = 0; j < side; j++) line[j] = columns[j][i];
        transform_line(transform, result, line);
        UNROLL for (size_t j = 0; j < SIDE; j++, to += apart) vec_store(to, result[j]);
    }
}

INLINE void spread(Transform transform, size_t side, size_t channels, const float *const *pixels,
                   const Points *points) {
    for (size_t at = 0; at < channels; at += LANES) {
        float *to = points->data + at / PANEL_WIDTH * points->panel + at % PANEL_WIDTH;
        if (at + LANES <= channels)
            spread_vector(transform, side, pixels, at, LANES, to, points->point);
        else
            spread_vector(transform, side, pixels, at, channels - at, to, points->point);
    }
}

INLINE void collect_vector(Transform transform, size_t side, const float *from, size_t apart,
                           const Square *square, size_t channel, size_t n) {
    Vec rows[SIDE][SIDE], line[SIDE], result[SIDE];
    UNROLL for (size_t i = 0; i < SIDE; i++) {
        UNROLL for (size_t j = 0; j < SIDE; j++, from += apart) line[j] = vec_load(from);
        transform_line(transform, rows[i], line);
    }
    UNROLL for (size_t j = 0; j < side; j++) {
        if (j == square->columns) break;
        UNROLL for (size_t i = 0; i < SIDE; i++) line[i] = rows[i][j];
        transform_line(transform, result, line);
        ptrdiff_t offset = strided(j, square->column) + (ptrdiff_t)channel;
        UNROLL for (size_t i = 0; i < side; i++, offset += square->row) {
            if (i == square->rows) break;
            finish_vector(&square->finish, square->y, offset, channel, n, result[i]);
        }
    }
}

INLINE void collect(Transform transform, size_t side, size_t channels, Square square,
                    const Points *points) {
    for (size_t at = 0; at < channels; at += LANES) {
        const float *from = points->data + at / PANEL_WIDTH * points->panel + at % PANEL_WIDTH;
        if (at + LANES <= channels)
            collect_vector(transform, side, from, points->point, &square, at, LANES);
        else
            collect_vector(transform, side, from, points->point, &square, at, channels - at);
    }
}

static void from_inputs(size_t channels, const float *const *pixels, const Points *points) {
    spread(FROM_INPUTS, SIDE, channels, pixels, points);
}

static void from_taps(size_t channels, const float *const *pixels, const Points *points) {
    spread(FROM_TAPS, KERNEL, channels, pixels, points);
}

static void from_outputs(size_t channels, const float *const *pixels, const Points *points) {
    spread(FROM_OUTPUTS, OUT, channels, pixels, points);
}

static void to_outputs(size_t channels, const Square *square, const Points *points) {
    collect(TO_OUTPUTS, OUT, channels, *square, points);
}

static void to_taps(size_t channels, const Square *square, const Points *points) {
    collect(TO_TAPS, KERNEL, channels, *square, points);
}

const WinogradLeaves EXPORTED(winograd) = {
    .from_inputs = from_inputs,
    .from_taps = from_taps,
    .from_outputs = from_outputs,
    .to_outputs = to_outputs,
    .to_taps = to_taps,
};
