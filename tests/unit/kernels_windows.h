// kernels_windows.h: the windows on which convolution and pooling are tested.
#ifndef TESTS_UNIT_KERNELS_WINDOWS_H
#define TESTS_UNIT_KERNELS_WINDOWS_H

#include "kernels/window.h"
#include "tests/unit/kernels_support.h"

// In, out (to be worked out), kernel, stride, dilation, and the padding at either end. The width
// comes first, and an axis that is left out is a unit.
static const Window windows[][WINDOW_AXES] = {
    {{301, 0, 3, 1, 1, 1, 1}},
    {{600, 0, 3, 2, 1, 1, 1}},
    {{131, 0, 5, 3, 2, 4, 0}},
    {{23, 0, 4, 4, 6, 9, 2}},
    {{11, 0, 1, 1, 1, 0, 0}, {9, 0, 1, 1, 1, 0, 0}},
    {{15, 0, 1, 2, 1, 0, 0}, {9, 0, 1, 2, 1, 0, 0}},
    {{7, 0, 3, 1, 1, 1, 1}, {7, 0, 3, 1, 1, 1, 1}},
    {{10, 0, 2, 2, 1, 0, 0}, {7, 0, 2, 2, 1, 0, 0}},
    {{17, 0, 3, 2, 1, 1, 1}, {5, 0, 3, 2, 1, 1, 1}},
    {{12, 0, 7, 2, 1, 3, 2}, {7, 0, 7, 2, 1, 3, 3}},
    {{11, 0, 3, 1, 2, 1, 3}, {12, 0, 2, 3, 3, 0, 2}},
    {{19, 0, 5, 1, 1, 2, 2}, {4, 0, 2, 1, 1, 1, 0}},
    {{21, 0, 5, 2, 1, 1, 2}, {4, 0, 3, 2, 1, 1, 1}},
    {{9, 0, 7, 1, 1, 3, 3}, {3, 0, 2, 1, 1, 0, 1}},
    {{6, 0, 6, 1, 1, 0, 0}, {5, 0, 5, 1, 1, 0, 0}},
    {{3, 0, 2, 1, 1, 4, 5}, {2, 0, 1, 1, 1, 2, 3}}, // some windows see only padding
    {{6, 0, 3, 1, 1, 1, 1}, {4, 0, 2, 2, 1, 1, 0}, {5, 0, 2, 2, 2, 1, 1}},
    {{4, 0, 2, 1, 1, 0, 0}, {0, 0, 1, 1, 1, 1, 1}}, // no input
    {{4, 0, 2, 1, 1, 0, 0}, {2, 0, 3, 1, 1, 0, 0}}, // no output
};

static inline void set_axes(Window *axes, const Window *row, bool ceil_mode) {
    for (int i = 0; i < WINDOW_AXES; i++) {
        axes[WIDTH - i] = row[i].kernel ? row[i] : WINDOW_UNIT;
        axes[WIDTH - i].out = window_count(&axes[WIDTH - i], ceil_mode);
    }
}

enum { ON_PADDING = -1, OVERHANGING = -2 };

// The input pixel under one tap of the window of one output pixel. Both count through the batch.
static inline ptrdiff_t pixel_under(const Window *axes, size_t pixel, size_t tap) {
    size_t found = 0, step = 1;
    bool pads = false;
    for (int i = WINDOW_AXES; i-- > 0;) {
        const Window *w = &axes[i];
        size_t at = pixel % w->out * w->stride + tap % w->kernel * w->dilation;
        if (at >= w->pad_begin + w->in + w->pad_end) return OVERHANGING;
        pads |= at < w->pad_begin || at >= w->pad_begin + w->in;
        found += (at - w->pad_begin) * step;
        step *= w->in;
        pixel /= w->out;
        tap /= w->kernel;
    }
    return pads ? ON_PADDING : (ptrdiff_t)(found + pixel * step);
}

#endif
