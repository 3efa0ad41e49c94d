// window.c: one row of outputs of a sliding window, with an output in each lane.
#include <math.h>

#include "kernels/simd/set.h"

typedef enum { FOLD_CONVOLVE, FOLD_SUM, FOLD_MAX } Fold;

// The outputs from `first` on, at most n of them. Each row of taps is folded apart, which shortens
// the chain of dependent steps.
INLINE Vec fold_windows(Fold fold, const Slide *slide, size_t stride, size_t first, size_t n) {
    const Window *height = slide->height, *width = slide->width;
    Vec start = vec_splat(fold == FOLD_MAX ? -INFINITY : 0), total = start;
    for (size_t i = 0; i < height->kernel; i++) {
        const float *x = slide->x + i * height->dilation * slide->x_row + first * stride;
        Vec row = start;
        for (size_t j = 0; j < width->kernel; j++) {
            Vec tap = vec_load_strided(x + j * width->dilation, (ptrdiff_t)stride, n);
            if (fold == FOLD_CONVOLVE)
                row = vec_fma(tap, vec_splat(slide->weight[i * width->kernel + j]), row);
            else
                row = fold == FOLD_MAX ? vec_maximum(tap, row) : row + tap;
        }
        total = fold == FOLD_MAX ? vec_maximum(row, total) : total + row;
    }
    return total;
}

// The last vector steps back to fit, and so makes some outputs again.
INLINE void fold_vectors(Fold fold, const Slide *slide, size_t stride) {
    for (size_t i = 0, n = slide->width->out; i < n; i += LANES) {
        size_t first = smaller(i, n - LANES);
        vec_store(slide->y + first, fold_windows(fold, slide, stride, first, LANES));
    }
}

INLINE void fold_row(Fold fold, const Slide *slide) {
    size_t n = slide->width->out, stride = slide->width->stride;
    if (n < LANES)
        vec_store_part(slide->y, n, fold_windows(fold, slide, stride, 0, n));
    else if (stride == 1)
        fold_vectors(fold, slide, 1);
    else
        fold_vectors(fold, slide, stride);
}

static void convolve(const Slide *slide) { fold_row(FOLD_CONVOLVE, slide); }
static void sum(const Slide *slide) { fold_row(FOLD_SUM, slide); }
static void max(const Slide *slide) { fold_row(FOLD_MAX, slide); }

const WindowLeaves EXPORTED(window) = {.convolve = convolve, .sum = sum, .max = max};
