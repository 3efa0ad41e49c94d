// figure.c: shades, the thinning of lines, and axes.
#include "interp/inspect/figure.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "interp/inspect/sheet.h"

// ---- Shades

int shade_of(double value, Interval scale) {
    if (!isfinite(value)) return SHADE_NOT_FINITE;
    double nearest = scale.low > 0 ? scale.low : scale.high < 0 ? -scale.high : 0;
    double farthest = fmax(fabs(scale.low), fabs(scale.high));
    int size =
        value == 0 ? 0 : (int)lround(MAX_SHADE * fraction_of(fabs(value), nearest, farthest));
    return value < 0 ? -size : size;
}

// Blue and orange stay apart in every common kind of colour blindness.
Colour shade_colour(int shade) {
    enum { STEPS = 3 };
    static const Colour blues[] = {{28, 31, 40}, {30, 76, 148}, {48, 136, 232}, {140, 206, 255}};
    static const Colour oranges[] = {{28, 31, 40}, {128, 62, 22}, {218, 116, 24}, {255, 196, 96}};
    if (shade == SHADE_NOT_FINITE) return (Colour){255, 255, 255};
    double place = (double)abs(shade) * STEPS / MAX_SHADE;
    int step = place < STEPS ? (int)place : STEPS - 1;
    const Colour *stops = (shade < 0 ? blues : oranges) + step;
    return colour_between(stops[0], stops[1], place - step);
}

Colour colour_between(Colour from, Colour to, double fraction) {
    return (Colour){(uint8_t)lround(from.red + (to.red - from.red) * fraction),
                    (uint8_t)lround(from.green + (to.green - from.green) * fraction),
                    (uint8_t)lround(from.blue + (to.blue - from.blue) * fraction)};
}

static const Interval no_values = {INFINITY, -INFINITY};

static void include(Interval *range, double value) {
    if (isfinite(value)) *range = (Interval){fmin(range->low, value), fmax(range->high, value)};
}

static Interval or_zero(Interval range) { return range.low > range.high ? (Interval){0} : range; }

Interval grid_range(const Grid *grid) {
    Interval range = no_values;
    for (int i = 0; i < grid->rows * grid->columns; i++) include(&range, grid->cells[i]);
    return or_zero(range);
}

// Four times the mean size is a little over three standard deviations of a normal distribution.
double grid_bright_size(const Grid *grid) {
    double total = 0, largest = 0, count = 0;
    for (int i = 0; i < grid->rows * grid->columns; i++) {
        double size = fabs(grid->cells[i]);
        if (!isfinite(size) || size == 0) continue;
        total += size;
        count++;
        largest = fmax(largest, size);
    }
    return count > 0 ? fmin(largest, 4 * total / count) : 0;
}

// ---- Lines

void curve_thin(Curve *curve, size_t runs) {
    enum { KEPT_OF_A_RUN = 5 };
    if (curve->count <= KEPT_OF_A_RUN * runs) return;
    Point *points = curve->items;
    size_t kept = 0;
    for (size_t run = 0; run < runs; run++) {
        size_t first = curve->count * run / runs, end = curve->count * (run + 1) / runs;
        size_t lowest = first, highest = first, gap = first;
        for (size_t i = first; i < end; i++) {
            if (!point_is_finite(points[i])) {
                gap = i;
                continue;
            }
            if (!point_is_finite(points[lowest]) || points[i].y < points[lowest].y) lowest = i;
            if (!point_is_finite(points[highest]) || points[i].y > points[highest].y) highest = i;
        }
        for (size_t i = first; i < end; i++)
            if (i == first || i == lowest || i == highest || i == gap || i == end - 1)
                points[kept++] = points[i];
    }
    curve->count = kept;
}

// ---- Axes

static NumberText number_to_figures(double value, int figures) {
    NumberText number;
    bool is_whole = value == floor(value) || fabs(value) >= pow(10, figures);
    if (is_whole && fabs(value) < 1e7)
        snprintf(number.text, sizeof number.text, "%.0f", value + 0.0); // the sum has no -0
    else
        snprintf(number.text, sizeof number.text, "%.*g", figures, value);
    return number;
}

NumberText number_show(double value) { return number_to_figures(value, 3); }

// The nearest of 1, 2 and 5 times a power of ten, which is at least two thirds of `size`.
static double round_step(double size) {
    double power = pow(10, floor(log10(size))), digit = size / power;
    return power * (digit <= 1.4 ? 1 : digit <= 3 ? 2 : digit <= 7 ? 5 : 10);
}

static void add_tick(Axis *axis, double value, int figures) {
    axis->ticks[axis->count] = value;
    axis->labels[axis->count++] = number_to_figures(value, figures);
}

// An axis with about `wanted` ticks at round numbers, which are whole if `is_whole`.
static Axis axis_over(Interval range, int wanted, bool is_whole) {
    enum { MOST_FIGURES = 12 };
    Axis axis = {.range = range};
    wanted = wanted < 3 ? 3 : wanted < MAX_TICKS / 2 ? wanted : MAX_TICKS / 2;
    double step = round_step(range.high / wanted - range.low / wanted);
    if (is_whole && step < 1) step = 1;
    if (range.low < range.high && isnormal(step) &&
        fmax(fabs(range.low), fabs(range.high)) / step < pow(10, MOST_FIGURES - 1)) {
        double first = ceil(range.low / step - 1e-6), last = floor(range.high / step + 1e-6);
        while (axis.count < MAX_TICKS && first + axis.count <= last)
            add_tick(&axis, (first + axis.count) * step, MOST_FIGURES);
    }
    if (axis.count >= 2 || (axis.count == 1 && is_whole)) return axis;
    axis.count = 0;
    add_tick(&axis, range.low, 4);
    if (range.high > range.low) add_tick(&axis, range.high, 4);
    return axis;
}

int axis_label_width(const Axis *axis) {
    size_t width = 0;
    for (int i = 0; i < axis->count; i++)
        if (strlen(axis->labels[i].text) > width) width = strlen(axis->labels[i].text);
    return (int)width;
}

// ---- Figures

static void line_axes(const Curve *curve, int x_ticks, int y_ticks, Axis *x, Axis *y) {
    Interval across = no_values, up = no_values;
    bool is_whole = true;
    for (size_t i = 0; i < curve->count; i++) {
        include(&across, curve->items[i].x);
        if (point_is_finite(curve->items[i])) include(&up, curve->items[i].y);
        is_whole &= curve->items[i].x == floor(curve->items[i].x);
    }
    *x = axis_over(or_zero(across), x_ticks, is_whole);
    *y = axis_over(or_zero(up), y_ticks, false);
}

static Axis index_axis(int64_t count, int ticks) {
    return axis_over((Interval){-0.5, (double)count - 0.5}, ticks, true);
}

void figure_axes(const Figure *figure, int x_ticks, int y_ticks, Axis *x, Axis *y) {
    if (figure->kind == FIGURE_LINE) {
        line_axes(figure->curve, x_ticks, y_ticks, x, y);
    } else if (figure->kind == FIGURE_HEAT) {
        *x = index_axis(figure->digest->grid.matrix.columns, x_ticks);
        *y = index_axis(figure->digest->grid.matrix.rows, y_ticks);
    } else {
        const Histogram *histogram = &figure->digest->histogram;
        Interval counts = {0, 1};
        for (int i = 0; i < histogram->bins; i++) include(&counts, (double)histogram->counts[i]);
        bool is_whole = histogram->high - histogram->low == histogram->bins;
        *x = axis_over((Interval){histogram->low, histogram->high}, x_ticks, is_whole);
        *y = axis_over(counts, y_ticks, true);
    }
}

static void add_oddities(int64_t count, const char *name, const char **separator, Text *out) {
    if (count == 0) return;
    text_add(out, *separator);
    text_add_count(out, (double)count);
    text_format(out, " %s", name);
    *separator = ", ";
}

void digest_describe(const Digest *digest, Text *out) {
    const Statistics *statistics = &digest->statistics;
    const Summary *summary = &digest->summary;
    if (statistics->finite > 0 && summary->min < summary->max)
        text_format(out, "%s to %s", number_show(summary->min).text,
                    number_show(summary->max).text);
    else if (statistics->finite > 0)
        text_format(out, "%s%s", statistics->finite > 1 ? "all " : "",
                    number_show(summary->min).text);
    else if (statistics->nans + statistics->infs == 0)
        text_add(out, "empty");
    const char *separator = statistics->finite > 0 ? ", " : "";
    add_oddities(statistics->nans, "NaN", &separator, out);
    add_oddities(statistics->infs, "infinite", &separator, out);
}
