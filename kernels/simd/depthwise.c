// depthwise.c: depthwise convolution of a patch of outputs, with a channel in each lane.
//
// Each input is loaded once for a row of outputs, and added to every sum that it belongs to. That
// needs the kernel's width and the stride as constants, so the common ones have code of their own:
//
//   - A kernel of 3 by 3 stays in registers, and rolls along the whole row.
//   - For a wider one, the sums of PIXELS outputs stay in registers, with one row of the kernel.
//   - Any other does the same a tap at a time.
#include "kernels/simd/finish.h"

// ---- A kernel of 3 by 3

enum { ROLLED_PIXELS = 128 }; // that share a load of the kernel, while their inputs stay in L1

// One vector of channels of the kernel, by columns, and of the steps that finish a sum.
typedef struct {
    Vec weights[3][3], scale, bias, low, high;
} Kernel;

// Reads three rows of x, a column at a time. A row of padding is zeros, with a step of 0.
typedef struct {
    const float *rows[3];
    ptrdiff_t steps[3];
    size_t at, end; // a column that lies before the rows wraps around, to far past them
    Vec column[3];
    Vec sum, next; // so far, of this output and of the one after it
} Roller;

// `inside` is a constant, which says that the column is known to be in x.
INLINE void roll(Roller *roller, size_t lanes, bool inside) {
    bool pads = !inside && roller->at++ >= roller->end;
    UNROLL for (size_t i = 0; i < 3; i++) {
        roller->column[i] = pads ? vec_splat(0) : vec_load_upto(roller->rows[i], lanes);
        if (!pads) roller->rows[i] += roller->steps[i];
    }
}

// The column of x times one of the kernel. Each starts afresh, so that no chain of sums is long.
INLINE Vec weigh(const Roller *roller, const Vec weights[3]) {
    const Vec *x = roller->column;
    return vec_fma(x[2], weights[2], vec_fma(x[1], weights[1], x[0] * weights[0]));
}

INLINE Vec roll_output(size_t stride, size_t lanes, bool inside, const Kernel *k, Roller *roller) {
    if (stride == 2) {
        roll(roller, lanes, inside);
        roller->sum += weigh(roller, k->weights[1]);
    }
    roll(roller, lanes, inside);
    Vec y = vec_fma(roller->sum + weigh(roller, k->weights[2]), k->scale, k->bias);
    if (stride == 1) roller->sum = roller->next + weigh(roller, k->weights[1]);
    *(stride == 1 ? &roller->next : &roller->sum) = weigh(roller, k->weights[0]);
    return vec_min(k->high, vec_max(k->low, y));
}

// One vector of channels of a row of outputs. `stride` is a constant, and so is `lanes` unless it
// is less than a vector.
INLINE void roll_row(size_t stride, size_t lanes, const Patch *p, const Kernel *k, size_t row,
                     size_t channel) {
    static const float zeros[LANES];
    Roller roller = {.at = -p->width.pad_begin, .end = p->width.in};
    UNROLL for (size_t i = 0; i < 3; i++) {
        size_t at = row * p->height.stride + i * p->height.dilation - p->height.pad_begin;
        roller.rows[i] = at < p->height.in ? p->x + strided(at, p->x_row) + channel : zeros;
        roller.steps[i] = at < p->height.in ? p->x_pixel : 0;
    }
    roll(&roller, lanes, false);
    roller.sum = weigh(&roller, k->weights[0]);
    if (stride == 1) {
        roll(&roller, lanes, false);
        roller.sum += weigh(&roller, k->weights[1]);
        roller.next = weigh(&roller, k->weights[0]);
    }
    float *y = p->y + strided(row, p->y_row) + channel;
    ptrdiff_t step = p->y_pixel;
    size_t count = p->width.out;
    size_t inside = roller.at < roller.end ? smaller(count, (roller.end - roller.at) / stride) : 0;
    roller.at += inside * stride;
    for (size_t i = 0; i < inside; i++, y += step)
        vec_store_upto(y, lanes, roll_output(stride, lanes, true, k, &roller));
    for (size_t i = inside; i < count; i++, y += step)
        vec_store_upto(y, lanes, roll_output(stride, lanes, false, k, &roller));
}

INLINE void roll_rows(size_t stride, size_t lanes, const Patch *p, size_t row, size_t end,
                      size_t channel) {
    Kernel kernel = {.scale = finish_scale(&p->finish, channel, lanes),
                     .bias = finish_bias(&p->finish, channel, lanes),
                     .low = vec_splat(p->finish.low),
                     .high = vec_splat(p->finish.high)};
    UNROLL for (size_t tap = 0; tap < 9; tap++) {
        const float *weight = p->weight + tap * p->weight_tap + channel;
        kernel.weights[tap % 3][tap / 3] = vec_load_upto(weight, lanes);
    }
    for (; row < end; row++) roll_row(stride, lanes, p, &kernel, row, channel);
}

OUTLINE void roll_by_one(const Patch *p, size_t row, size_t end, size_t channel) {
    roll_rows(1, LANES, p, row, end, channel);
}
OUTLINE void roll_by_two(const Patch *p, size_t row, size_t end, size_t channel) {
    roll_rows(2, LANES, p, row, end, channel);
}

INLINE void roll_patch(size_t stride, const Patch *p) {
    size_t together = divide_up(ROLLED_PIXELS, p->width.out * stride * stride);
    for (size_t row = 0; row < p->height.out; row += together) {
        size_t at = 0, end = smaller(row + together, p->height.out);
        for (; at + LANES <= p->channels; at += LANES)
            (stride == 1 ? roll_by_one : roll_by_two)(p, row, end, at);
        if (at < p->channels) roll_rows(stride, p->channels - at, p, row, end, at);
    }
}

// ---- Any other kernel

enum { PIXELS = PATCH_PIXELS, MAX_TAPS = 7 }; // with one input, they take 16 registers

// The windows of a row of outputs overlap in `taps` weights, `stride` inputs apart. Both are
// constants, and so is `lanes` unless it is less than a vector.
typedef struct {
    size_t taps, stride, lanes;
} Form;

// Offsets along a row of x, in floats. One that lies before the row wraps around, to far past it.
typedef struct {
    size_t at, step, end;
} Cursor;

INLINE void add_taps(Form form, Vec sums[PIXELS], const float *x, Cursor cursor,
                     const float *weight, size_t weight_tap) {
    Vec factors[MAX_TAPS];
    UNROLL for (size_t tap = 0; tap < form.taps; tap++) {
        factors[tap] = vec_load_upto(weight + tap * weight_tap, form.lanes);
    }
    size_t inputs = (PIXELS - 1) * form.stride + form.taps;
    UNROLL_UP_TO(24) for (size_t i = 0; i < inputs; i++, cursor.at += cursor.step) {
        if (__builtin_expect(cursor.at >= cursor.end, 0)) continue;
        Vec input = vec_load_upto(x + cursor.at, form.lanes);
        UNROLL for (size_t tap = 0; tap < form.taps; tap++) {
            size_t pixel = (i - tap) / form.stride;
            if (tap <= i && (i - tap) % form.stride == 0 && pixel < PIXELS)
                sums[pixel] = vec_fma(input, factors[tap], sums[pixel]);
        }
    }
}

// As finish_vector(), for `count` pixels that share their channels.
INLINE void finish_pixels(Form form, const Patch *p, ptrdiff_t offset, size_t channel, size_t count,
                          const Vec sums[PIXELS]) {
    const Finish *finish = &p->finish;
    Vec scale = finish_scale(finish, channel, form.lanes);
    Vec bias = finish_bias(finish, channel, form.lanes);
    UNROLL for (size_t i = 0; i < PIXELS; i++, offset += p->y_pixel) {
        if (i == count) break;
        finish_store(finish, p->y, offset, form.lanes, vec_fma(sums[i], scale, bias));
    }
}

// One vector of channels of up to PIXELS outputs, from `column` on. `rows` are the kernel's rows
// that fall on the input.
INLINE void convolve_vector(Form form, const Patch *p, const Taps *rows, size_t row, size_t column,
                            size_t channel) {
    const Window *width = &p->width;
    size_t pixel = (size_t)p->x_pixel, weight_row = width->kernel * p->weight_tap;
    Cursor cursor = {.at = (column * width->stride - width->pad_begin) * pixel,
                     .step = form.taps > 1 ? pixel : width->stride * pixel,
                     .end = width->in * pixel};
    Vec sums[PIXELS];
    UNROLL for (size_t i = 0; i < PIXELS; i++) sums[i] = vec_splat(0);
    for (size_t plane = 0; plane < p->planes; plane++) {
        const float *x = p->x + strided(plane, p->x_plane) + channel;
        const float *weight =
            p->weight + (plane * p->height.kernel + rows->skipped) * weight_row + channel;
        for (size_t i = 0, at = rows->first; i < rows->count; i++, at += p->height.dilation) {
            Cursor from = cursor;
            for (size_t tap = 0; tap < (form.taps > 1 ? 1 : width->kernel); tap++) {
                add_taps(form, sums, x + strided(at, p->x_row), from, weight, p->weight_tap);
                weight += form.taps * p->weight_tap;
                from.at += width->dilation * pixel;
            }
        }
    }
    ptrdiff_t offset = strided(row, p->y_row) + strided(column, p->y_pixel) + (ptrdiff_t)channel;
    finish_pixels(form, p, offset, channel, width->out - column, sums);
}

INLINE void convolve_patch(size_t taps, size_t stride, const Patch *patch) {
    Patch p = *patch; // which no store can change
    for (size_t row = 0; row < p.height.out; row++) {
        Taps rows = window_taps(&patch->height, row);
        for (size_t column = 0; column < p.width.out; column += PIXELS) {
            size_t at = 0;
            for (; at + LANES <= p.channels; at += LANES)
                convolve_vector((Form){taps, stride, LANES}, &p, &rows, row, column, at);
            if (at < p.channels)
                convolve_vector((Form){taps, stride, p.channels - at}, &p, &rows, row, column, at);
        }
    }
}

void EXPORTED(convolve_depthwise)(const Patch *patch) {
    size_t taps = patch->width.dilation == 1 ? patch->width.kernel : 0;
    size_t stride = patch->width.stride;
    bool rolls =
        taps == 3 && patch->height.kernel == 3 && patch->planes == 1 && !patch->finish.addend;
    if (rolls && stride == 1)
        roll_patch(1, patch);
    else if (rolls && stride == 2)
        roll_patch(2, patch);
    else if (taps == 3 && stride == 1)
        convolve_patch(3, 1, patch);
    else if (taps == 5 && stride == 1)
        convolve_patch(5, 1, patch);
    else if (taps == 5 && stride == 2)
        convolve_patch(5, 2, patch);
    else if (taps == 7 && stride == 1)
        convolve_patch(7, 1, patch);
    else
        convolve_patch(1, 1, patch);
}
