// window.c: a run of sliding windows, with a channel in each lane.
#include <math.h>

#include "kernels/simd/set.h"

enum {
    MAX_PIXELS = 4,  // whose windows are alike, and share each load of a weight
    MAX_VECTORS = 4, // of one pixel, when it goes alone
};

typedef enum { CORRELATE, AVERAGE, MAX, SPREAD_AVERAGE, SPREAD_MAX } Operation;

// The outputs that are worked on at once. `pixels` and `vectors` are constants, and so is `lanes`
// unless it is less than a vector.
typedef struct {
    size_t pixels, vectors, lanes;
    size_t output, channel; // the first of each
    ptrdiff_t apart;        // from one pixel's window to the next
} Group;

typedef Vec Held[MAX_PIXELS][MAX_VECTORS];

// One tap, at `x` in the first window and at `weight` in the weight. `sums` holds what is being
// folded, or the gradient that is being handed out; `best` holds maxima that are still to be found.
INLINE void visit_tap(Operation op, const Slide *s, Group g, ptrdiff_t x, ptrdiff_t weight,
                      Held sums, const Vec *best) {
    UNROLL for (size_t j = 0; j < g.vectors; j++, x += LANES, weight += LANES) {
        Vec *sum = &sums[0][j];
        if (op == CORRELATE) {
            Vec total = vec_load_upto(s->weight + weight, g.lanes);
            UNROLL for (size_t i = 0; i < g.pixels; i++) {
                Vec input = vec_load_upto(s->x + x + strided(i, g.apart), g.lanes);
                total = vec_fma(input, sums[i][j], total);
            }
            vec_store_upto(s->weight + weight, g.lanes, total);
        } else if (op == AVERAGE) {
            *sum += vec_load_upto(s->x + x, g.lanes);
        } else if (op == MAX) {
            *sum = vec_maximum(vec_load_upto(s->x + x, g.lanes), *sum);
        } else {
            Vec share = *sum;
            if (op == SPREAD_MAX) { // the first to match takes it all
                Vec input = vec_load_upto(s->x + x, g.lanes);
                Mask takes = (input == best[j]) | vec_is_nan(input);
                share = (Vec)((Bits)*sum & takes);
                *sum = (Vec)((Bits)*sum & ~takes);
            }
            if (s->gate) share = (Vec)((Bits)share & ~(vec_load_upto(s->gate + x, g.lanes) <= 0));
            if (!s->sets) share += vec_load_upto(s->dx + x, g.lanes);
            vec_store_upto(s->dx + x, g.lanes, share);
        }
    }
}

INLINE void visit_window(Operation op, const Slide *s, Group g, Held sums, const Vec *best) {
    const Taps *width = &s->taps[WIDTH][g.output];
    size_t planes = s->taps[DEPTH]->count, rows = s->taps[HEIGHT]->count, columns = width->count;
    ptrdiff_t x = strided(width->first, s->x_pixel) + (ptrdiff_t)g.channel;
    ptrdiff_t weight = strided(width->skipped, s->weight_steps[WIDTH]) + (ptrdiff_t)g.channel;
    for (; planes > 0; planes--, x += s->x_steps[DEPTH], weight += s->weight_steps[DEPTH]) {
        for (size_t row = 0; row < rows; row++) {
            ptrdiff_t x_row = x + strided(row, s->x_steps[HEIGHT]);
            ptrdiff_t weight_row = weight + strided(row, s->weight_steps[HEIGHT]);
            for (size_t column = 0; column < columns; column++)
                visit_tap(op, s, g, x_row + strided(column, s->x_steps[WIDTH]),
                          weight_row + strided(column, s->weight_steps[WIDTH]), sums, best);
        }
    }
}

INLINE void run_group(Operation op, const Slide *s, Group g) {
    bool backward = op == CORRELATE || op == SPREAD_AVERAGE || op == SPREAD_MAX;
    ptrdiff_t y = strided(g.output, s->y_pixel) + (ptrdiff_t)g.channel;
    size_t taps =
        s->taps[DEPTH]->padded * s->taps[HEIGHT]->padded * s->taps[WIDTH][g.output].padded;
    Held sums, best;
    UNROLL for (size_t j = 0; j < g.vectors; j++) {
        UNROLL for (size_t i = 0; i < g.pixels; i++) {
            const float *dy = s->y + y + strided(i, s->y_pixel) + j * LANES;
            sums[i][j] =
                backward ? vec_load_upto(dy, g.lanes) : vec_splat(op == MAX ? -INFINITY : 0);
        }
        if (op == SPREAD_AVERAGE) sums[0][j] /= (float)(ptrdiff_t)taps;
        best[0][j] = vec_splat(-INFINITY);
    }
    if (op == SPREAD_MAX) visit_window(MAX, s, g, best, NULL);
    visit_window(op, s, g, sums, best[0]);
    if (backward) return;
    UNROLL for (size_t i = 0; i < g.pixels; i++, y += s->y_pixel) {
        UNROLL for (size_t j = 0; j < g.vectors; j++) {
            ptrdiff_t at = y + (ptrdiff_t)(j * LANES);
            if (op == AVERAGE) sums[i][j] /= (float)(ptrdiff_t)taps;
            vec_store_upto(s->y + at, g.lanes, sums[i][j]);
        }
    }
}

INLINE void run_channels(Operation op, const Slide *s, size_t pixels, size_t output) {
    const Taps *width = &s->taps[WIDTH][output];
    ptrdiff_t apart = pixels > 1 ? strided(width[1].first - width[0].first, s->x_pixel) : 0;
    size_t at = 0;
    UNROLL for (size_t vectors = pixels > 1 ? 2 : MAX_VECTORS; vectors > 1; vectors /= 2) {
        for (; at + vectors * LANES <= s->channels; at += vectors * LANES)
            run_group(op, s, (Group){pixels, vectors, LANES, output, at, apart});
    }
    for (; at < s->channels; at += LANES)
        run_group(op, s, (Group){pixels, 1, s->channels - at, output, at, apart});
}

// Whether the windows from this one on have the same taps. Those between two such do too.
static bool are_alike(const Taps *width) {
    const Taps *last = &width[MAX_PIXELS - 1];
    return width->count > 0 && width->count == last->count && width->skipped == last->skipped;
}

INLINE void run_outputs(Operation op, const Slide *slide) {
    Slide s = *slide; // which no store can change
    for (size_t output = 0; output < s.outputs;) {
        if (op == CORRELATE && output + MAX_PIXELS <= s.outputs &&
            are_alike(&s.taps[WIDTH][output])) {
            run_channels(op, &s, MAX_PIXELS, output);
            output += MAX_PIXELS;
        } else {
            run_channels(op, &s, 1, output++);
        }
    }
}

static void correlate(const Slide *slide) { run_outputs(CORRELATE, slide); }
static void average(const Slide *slide) { run_outputs(AVERAGE, slide); }
static void max(const Slide *slide) { run_outputs(MAX, slide); }
static void spread_average(const Slide *slide) { run_outputs(SPREAD_AVERAGE, slide); }
static void spread_max(const Slide *slide) { run_outputs(SPREAD_MAX, slide); }

const WindowLeaves EXPORTED(window) = {
    .convolve = EXPORTED(convolve_depthwise),
    .correlate = correlate,
    .average = average,
    .max = max,
    .spread_average = spread_average,
    .spread_max = spread_max,
};
