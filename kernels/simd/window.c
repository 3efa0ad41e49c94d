// window.c: one row of outputs of a sliding window, with an output in each lane.
#include <math.h>

#include "kernels/simd/set.h"

typedef enum { FOLD_CONVOLVE, FOLD_SUM, FOLD_MAX } Fold;

// A window's taps, apart from Slide so that they can be constants.
typedef struct {
    size_t rows, columns, row_step, column_step, stride;
} Taps;

// At most n outputs. Each row of taps is folded apart, which shortens the chain of dependent steps.
INLINE Vec fold_windows(Fold fold, Taps taps, const float *x, const float *weight, size_t n) {
    Vec start = vec_splat(fold == FOLD_MAX ? -INFINITY : 0), total = start;
    _Pragma("GCC unroll 3") for (size_t i = 0; i < taps.rows; i++) {
        Vec row = start;
        _Pragma("GCC unroll 3") for (size_t j = 0; j < taps.columns; j++) {
            const float *first = x + i * taps.row_step + j * taps.column_step;
            Vec tap = vec_load_strided(first, (ptrdiff_t)taps.stride, n);
            if (fold == FOLD_CONVOLVE)
                row = vec_fma(tap, vec_splat(weight[i * taps.columns + j]), row);
            else
                row = fold == FOLD_MAX ? vec_maximum(tap, row) : row + tap;
        }
        total = fold == FOLD_MAX ? vec_maximum(row, total) : total + row;
    }
    return total;
}

// The last vector steps back to fit, and so makes some outputs again.
INLINE void fold_vectors(Fold fold, Slide slide, Taps taps) {
    for (size_t i = 0, n = slide.width->out; i < n; i += LANES) {
        size_t first = smaller(i, n - LANES);
        const float *x = slide.x + first * taps.stride;
        vec_store(slide.y + first, fold_windows(fold, taps, x, slide.weight, LANES));
    }
}

INLINE void fold_row(Fold fold, const Slide *slide) {
    const Window *height = slide->height, *width = slide->width;
    Taps taps = {height->kernel, width->kernel, height->dilation * slide->x_row, width->dilation,
                 width->stride};
    bool usual = taps.rows == 3 && taps.columns == 3 && taps.column_step == 1;
    if (width->out < LANES)
        vec_store_part(slide->y, width->out,
                       fold_windows(fold, taps, slide->x, slide->weight, width->out));
    else if (usual && taps.stride == 1)
        fold_vectors(fold, *slide, (Taps){3, 3, taps.row_step, 1, 1});
    else if (usual && taps.stride == 2)
        fold_vectors(fold, *slide, (Taps){3, 3, taps.row_step, 1, 2});
    else
        fold_vectors(fold, *slide, taps);
}

static void convolve(const Slide *slide) { fold_row(FOLD_CONVOLVE, slide); }
static void sum(const Slide *slide) { fold_row(FOLD_SUM, slide); }
static void max(const Slide *slide) { fold_row(FOLD_MAX, slide); }

const WindowLeaves EXPORTED(window) = {.convolve = convolve, .sum = sum, .max = max};
