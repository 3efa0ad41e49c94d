// figure.h: a line, a heat map or a histogram, and what all ways of drawing one share.
#pragma once

#include <math.h>

#include "interp/inspect/digest.h"
#include "lang/base/array.h"

// ---- Shades: the sign of a value is its hue, blue or orange, and its size is its brightness

enum { MAX_SHADE = 63, SHADE_NOT_FINITE = MAX_SHADE + 1 }; // the least is -MAX_SHADE

typedef struct {
    double low, high;
} Interval;

typedef struct {
    uint8_t red, green, blue;
} Colour;

// If the scale includes zero, that is darkest. If not, the end that is nearest to zero is.
int shade_of(double value, Interval scale);
Colour shade_colour(int shade);
Colour colour_between(Colour from, Colour to, double fraction);

Interval grid_range(const Grid *grid); // of the finite cells

// A size that few cells pass, so that an outlier does not leave the rest of a picture dark.
double grid_bright_size(const Grid *grid);

// ---- Lines

typedef struct {
    double x, y; // if either is not finite, the line has a gap here
} Point;
typedef ARRAY(Point) Curve;

static inline bool point_is_finite(Point point) { return isfinite(point.x) && isfinite(point.y); }

// Cuts a long curve into `runs` parts, and keeps the ends, the peaks and the gaps of each.
void curve_thin(Curve *curve, size_t runs);

// ---- Axes

typedef struct {
    char text[32];
} NumberText;
NumberText number_show(double value); // to three figures

enum { MAX_TICKS = 16 };
typedef struct {
    Interval range;
    int count;
    double ticks[MAX_TICKS];
    NumberText labels[MAX_TICKS];
} Axis;

int axis_label_width(const Axis *axis); // of the longest

static inline double axis_place(const Axis *axis, double value) {
    return fraction_of(value, axis->range.low, axis->range.high);
}

// ---- Figures

typedef enum { FIGURE_LINE, FIGURE_HEAT, FIGURE_HISTOGRAM } FigureKind;

typedef struct {
    FigureKind kind;
    const char *title, *caption; // either may be empty
    const Curve *curve;          // of a line
    const Digest *digest;        // of the others
} Figure;

void figure_axes(const Figure *figure, int x_ticks, int y_ticks, Axis *x, Axis *y);

// Adds "-0.5 to 2", and counts any values that are not finite.
void digest_describe(const Digest *digest, Text *out);
