// conv.c: convolution as a matrix product for each image and group.
//
// The weight is the left operand, [out channels, in channels * taps], just as it is stored. The
// right one has a column for each output pixel, holding the inputs under its window. It never
// exists as a whole: product.c asks for one panel at a time.
#include "kernels/conv.h"

#include <string.h>

#include "kernels/product.h"
#include "kernels/window.h"

// Fills in the rows of a panel that belong to one tap of the window, for `pixels` outputs that are
// side by side from (out_row, out_column). Padding is left as it is.
static void pack_run(const MatmulLeaves *leaves, const Conv *conv, PanelSpan span, size_t out_row,
                     size_t out_column, size_t pixels, float *panel) {
    const Window *height = &conv->height, *width = &conv->width;
    size_t taps = height->kernel * width->kernel, plane = height->in * width->in;
    size_t first_plane = span.batch * (conv->in_channels / conv->groups);
    for (size_t i = 0; i < smaller(taps, span.rows); i++) {
        size_t channel = (span.row + i) / taps, tap = (span.row + i) % taps;
        size_t row = out_row * height->stride + tap / width->kernel * height->dilation;
        if (row < height->pad_begin || row - height->pad_begin >= height->in) continue;
        size_t column = out_column * width->stride + tap % width->kernel * width->dilation;
        Steps inside = steps_within(column, width->stride, pixels, width->pad_begin, width->in);
        if (inside.count == 0) continue;
        column += inside.first * width->stride - width->pad_begin;
        Matrix from = {.data = conv->x + (first_plane + channel) * plane +
                               (row - height->pad_begin) * width->in + column,
                       .row = (ptrdiff_t)plane,
                       .column = (ptrdiff_t)width->stride};
        leaves->gather(divide_up(span.rows - i, taps), inside.count,
                       panel + i * leaves->panel_width + inside.first,
                       (ptrdiff_t)(taps * leaves->panel_width), &from);
    }
}

static void pack_windows(const MatmulLeaves *leaves, const Product *product, PanelSpan span,
                         float *panel) {
    const Conv *conv = product->source;
    size_t out_width = conv->width.out;
    memset(panel, 0, span.rows * leaves->panel_width * sizeof *panel);
    for (size_t done = 0, pixels; done < span.columns; done += pixels) {
        size_t pixel = span.column + done;
        pixels = smaller(span.columns - done, out_width - pixel % out_width);
        pack_run(leaves, conv, span, pixel / out_width, pixel % out_width, pixels, panel + done);
    }
}

static bool is_pointwise(const Window *window) {
    return window->kernel == 1 && window->stride == 1 && window->pad_begin == 0 &&
           window->in == window->out;
}

bool cpu_conv(const Cpu *cpu, const Conv *conv) {
    size_t pixels = conv->height.out * conv->width.out;
    if (conv->batch == 0 || conv->out_channels == 0 || pixels == 0) return true;
    if (conv->in_channels == conv->groups && conv->groups > 1) return depthwise_conv(cpu, conv);

    Conv flat = *conv;
    if (is_pointwise(&conv->height) && is_pointwise(&conv->width)) { // one long row has longer runs
        flat.height = WINDOW_UNIT;
        flat.width.in = flat.width.out = pixels;
    }
    size_t m = conv->out_channels / conv->groups;
    size_t k = conv->in_channels / conv->groups * conv->height.kernel * conv->width.kernel;
    Product product = {.matmul = {.batch = conv->batch * conv->groups,
                                  .m = m,
                                  .k = k,
                                  .n = pixels,
                                  .a = {conv->weight, (ptrdiff_t)k, 1, (ptrdiff_t)(m * k)},
                                  .y = conv->y,
                                  .y_row = (ptrdiff_t)pixels,
                                  .y_batch = (ptrdiff_t)(m * pixels),
                                  .epilogue = conv->epilogue},
                       .groups = conv->groups,
                       .bias_by_row = true,
                       .pack = pack_windows,
                       .source = &flat};
    return product_run(cpu, &product);
}
