// window.c: windows that slide over one plane at a time: pooling and depthwise convolution.
//
// A task copies the inputs for a band of output rows into scratch memory with the padding filled
// in, so that the leaf kernels meet no edges.
#include "kernels/window.h"

#include <math.h>
#include <string.h>

#include "kernels/product.h"

enum { BAND_FLOATS = 4096 }; // outputs in a band, unless one row is longer

typedef struct Bands Bands;
struct Bands {
    const Cpu *cpu;
    const Window *height, *width;
    const float *x;
    size_t planes, copies; // each input plane makes `copies` of the output planes
    float padding;
    // Makes the output rows [row, row + rows) of a plane. slide.x is for the first of them, and
    // slide.y is scratch memory for them all.
    void (*run)(const Bands *bands, Slide slide, size_t plane, size_t row, size_t rows);
    const void *operation;
    size_t rows, count; // in a band, and bands in a plane
};

// The length of padded input that `outputs` windows in a row cover.
static size_t reach(const Window *window, size_t outputs) {
    return capped_sum(capped_product(outputs - 1, window->stride),
                      capped_sum(capped_product(window->kernel - 1, window->dilation), 1));
}

size_t window_count(const Window *window, bool ceil_mode) {
    size_t padded = capped_sum(window->in, capped_sum(window->pad_begin, window->pad_end));
    size_t room = capped_sum(padded, ceil_mode ? window->stride - 1 : 0);
    if (room < reach(window, 1)) return 0;
    size_t last = (room - reach(window, 1)) / window->stride;
    bool starts_past = last * window->stride >= capped_sum(window->in, window->pad_begin);
    return ceil_mode && starts_past ? last : last + 1;
}

// Copies the inputs of the output rows from `row` on. The padding to either side is there already.
static void copy_band(const Bands *bands, float *to, size_t plane, size_t row, size_t rows) {
    const Window *height = bands->height, *width = bands->width;
    size_t length = reach(width, width->out);
    Steps inside = steps_within(0, 1, length, width->pad_begin, width->in);
    if (inside.count == 0) return;
    for (size_t i = 0; i < reach(height, rows); i++) {
        float *line = to + i * length + inside.first;
        size_t at = row * height->stride + i;
        if (at >= height->pad_begin && at - height->pad_begin < height->in) {
            size_t from = (plane * height->in + at - height->pad_begin) * width->in;
            memcpy(line, bands->x + from, inside.count * sizeof *line);
        } else {
            for (size_t j = 0; j < inside.count; j++) line[j] = bands->padding;
        }
    }
}

static size_t padded_floats(const Bands *bands) {
    return capped_product(reach(bands->height, bands->rows),
                          reach(bands->width, bands->width->out));
}

static void run_bands(void *context, size_t begin, size_t end, int thread) {
    const Bands *bands = context;
    float *padded = pool_scratch(bands->cpu->pool, thread);
    size_t floats = padded_floats(bands);
    for (size_t i = 0; i < floats; i++) padded[i] = bands->padding;
    Slide slide = {.height = bands->height,
                   .width = bands->width,
                   .x = padded,
                   .x_row = reach(bands->width, bands->width->out),
                   .y = padded + floats};
    for (size_t i = begin; i < end; i++) {
        size_t plane = i / bands->count, row = i % bands->count * bands->rows;
        size_t rows = smaller(bands->rows, bands->height->out - row);
        copy_band(bands, padded, plane / bands->copies, row, rows);
        bands->run(bands, slide, plane, row, rows);
    }
}

static bool slide_windows(Bands *bands) {
    const Window *height = bands->height, *width = bands->width;
    bands->rows = even_block(height->out, divide_up(BAND_FLOATS, width->out), 1);
    bands->count = divide_up(height->out, bands->rows);
    size_t floats = capped_sum(padded_floats(bands), bands->rows * width->out);
    if (!pool_reserve(bands->cpu->pool, capped_product(floats, sizeof(float)))) return false;
    pool_for(bands->cpu->pool, bands->planes * bands->count, floats, run_bands, bands);
    return true;
}

static void slide_rows(void leaf(const Slide *), Slide slide, size_t rows) {
    const float *x = slide.x;
    for (size_t i = 0; i < rows; i++, slide.y += slide.width->out) {
        slide.x = x + i * slide.height->stride * slide.x_row;
        leaf(&slide);
    }
}

static void convolve_band(const Bands *bands, Slide slide, size_t plane, size_t row, size_t rows) {
    const Conv *conv = bands->operation;
    size_t channel = plane % conv->out_channels;
    slide.weight = conv->weight + channel * conv->height.kernel * conv->width.kernel;
    slide_rows(bands->cpu->kernels->window->convolve, slide, rows);
    Sums sums = {.n = rows * conv->width.out,
                 .sums = slide.y,
                 .y = conv->y,
                 .offset = (ptrdiff_t)((plane * conv->height.out + row) * conv->width.out),
                 .bias_index = channel,
                 .bias_operands = VECTOR_SCALAR};
    epilogue_apply(bands->cpu->kernels->elementwise, &conv->epilogue, &sums);
}

bool depthwise_conv(const Cpu *cpu, const Conv *conv) {
    return slide_windows(&(Bands){.cpu = cpu,
                                  .height = &conv->height,
                                  .width = &conv->width,
                                  .x = conv->x,
                                  .planes = conv->batch * conv->out_channels,
                                  .copies = conv->out_channels / conv->groups,
                                  .run = convolve_band,
                                  .operation = conv});
}

// How many of the taps of window `index` an average counts.
static float counted_taps(const Window *window, size_t index, PoolingKind kind) {
    bool padded = kind == POOLING_AVERAGE_PADDED;
    size_t low = padded ? 0 : window->pad_begin;
    size_t length = padded ? window->pad_begin + window->in + window->pad_end : window->in;
    Steps taps =
        steps_within(index * window->stride, window->dilation, window->kernel, low, length);
    return (float)taps.count;
}

static void pool_band(const Bands *bands, Slide slide, size_t plane, size_t row, size_t rows) {
    const Pooling *pooling = bands->operation;
    const Kernels *kernels = bands->cpu->kernels;
    size_t n = pooling->width.out;
    float *divisors = slide.y, divisors_taps = -1;
    slide.y = pooling->y + (plane * pooling->height.out + row) * n;
    if (pooling->kind == POOLING_MAX) {
        slide_rows(kernels->window->max, slide, rows);
        return;
    }
    slide_rows(kernels->window->sum, slide, rows);
    for (size_t i = 0; i < rows; i++) {
        float taps = counted_taps(&pooling->height, row + i, pooling->kind), *y = slide.y + i * n;
        if (taps != divisors_taps) // only near the top and the bottom
            for (size_t j = 0; j < n; j++)
                divisors[j] = taps * counted_taps(&pooling->width, j, pooling->kind);
        divisors_taps = taps;
        kernels->elementwise->binary[BINARY_DIV][VECTOR_VECTOR](n, y, y, divisors);
    }
}

bool cpu_pooling(const Cpu *cpu, const Pooling *pooling) {
    if (pooling->planes == 0 || pooling->height.out == 0 || pooling->width.out == 0) return true;
    return slide_windows(&(Bands){.cpu = cpu,
                                  .height = &pooling->height,
                                  .width = &pooling->width,
                                  .x = pooling->x,
                                  .planes = pooling->planes,
                                  .copies = 1,
                                  .padding = pooling->kind == POOLING_MAX ? -INFINITY : 0,
                                  .run = pool_band,
                                  .operation = pooling});
}
