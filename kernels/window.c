// window.c: the arithmetic of sliding windows.
#include "kernels/window.h"

#include "kernels/sizes.h"

size_t window_reach(const Window *window, size_t outputs) {
    return capped_sum(capped_product(outputs - 1, window->stride),
                      capped_sum(capped_product(window->kernel - 1, window->dilation), 1));
}

size_t window_count(const Window *window, bool ceil_mode) {
    size_t padded = capped_sum(window->in, capped_sum(window->pad_begin, window->pad_end));
    size_t room = capped_sum(padded, ceil_mode ? window->stride - 1 : 0);
    if (room < window_reach(window, 1)) return 0;
    size_t last = (room - window_reach(window, 1)) / window->stride;
    bool starts_past = last * window->stride >= capped_sum(window->in, window->pad_begin);
    return ceil_mode && starts_past ? last : last + 1;
}

// How many taps of a window that starts at `start` come before `limit`.
static size_t taps_before(const Window *window, size_t start, size_t limit) {
    if (start >= limit) return 0;
    if (start + (window->kernel - 1) * window->dilation < limit) return window->kernel;
    return divide_up(limit - start, window->dilation);
}

Taps window_taps(const Window *window, size_t output) {
    size_t start = output * window->stride, end = window->pad_begin + window->in;
    size_t skipped = taps_before(window, start, window->pad_begin);
    Taps taps = {.count = taps_before(window, start, end) - skipped,
                 .padded = taps_before(window, start, end + window->pad_end)};
    if (taps.count == 0) return taps;
    taps.first = start + skipped * window->dilation - window->pad_begin;
    taps.skipped = skipped;
    return taps;
}

Window window_part(const Window *window, size_t first, size_t count, size_t *start) {
    size_t begin = first * window->stride, low = larger(begin, window->pad_begin);
    size_t high = smaller(begin + window_reach(window, count), window->pad_begin + window->in);
    Window part = *window;
    part.out = count;
    part.in = high > low ? high - low : 0;
    part.pad_begin = low - begin;
    *start = part.in > 0 ? low - window->pad_begin : 0;
    return part;
}
