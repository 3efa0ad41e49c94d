// image_resize.c: changes an image's size, to the very pixels that Pillow gives.
//
// Models were trained on images that Pillow resized, so its arithmetic is part of their input: a
// filter that widens as the image shrinks, weights in fixed point, a pass for each side, and a
// rounding to 8 bits after each pass.
#include "interp/formats/image_resize.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FRACTION_BITS = 22, ONE = 1 << FRACTION_BITS };

static double triangle(double x) { return x < 1 ? 1 - x : 0; }

static double cubic(double x) {
    const double a = -0.5;
    if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

static double sinc(double x) { return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI); }
static double lanczos(double x) { return x < 3 ? sinc(x) * sinc(x / 3) : 0; }

struct ImageFilter {
    const char *name;
    double radius;
    double (*weight)(double distance);
};

const ImageFilter *image_filter(const char *name) {
    static const ImageFilter filters[] = {
        {"bilinear", 1, triangle}, {"bicubic", 2, cubic}, {"lanczos", 3, lanczos}};
    for (size_t i = 0; i < sizeof filters / sizeof *filters; i++)
        if (strcmp(filters[i].name, name) == 0) return &filters[i];
    return NULL;
}

// The old pixels that make one new pixel, along one axis.
typedef struct {
    size_t first, count;
    int32_t *weights;
} Taps;

// Those beyond the edge are left out, and the weights of the rest add up to 1.
static void find_taps(const ImageFilter *filter, size_t from, size_t to, size_t index, Taps *taps) {
    double scale = (double)from / (double)to, spread = fmax(scale, 1);
    double centre = ((double)index + 0.5) * scale, reach = filter->radius * spread;
    taps->first = (size_t)fmax(centre - reach + 0.5, 0);
    taps->count = (size_t)fmin(centre + reach + 0.5, (double)from) - taps->first;
    double offset = (double)taps->first + 0.5 - centre, total = 0;
    for (size_t i = 0; i < taps->count; i++)
        total += filter->weight(fabs(offset + (double)i) / spread);
    for (size_t i = 0; i < taps->count; i++)
        taps->weights[i] =
            (int32_t)lround(filter->weight(fabs(offset + (double)i) / spread) / total * ONE);
}

static uint8_t blend(const Taps *taps, const uint8_t *line, size_t stride) {
    int32_t sum = ONE / 2;
    for (size_t i = 0; i < taps->count; i++)
        sum += taps->weights[i] * line[(taps->first + i) * stride];
    return sum < 0 ? 0 : sum >= 256 * ONE ? 255 : sum >> FRACTION_BITS;
}

// Changes one of the two sides.
static bool resize_side(const ImageFilter *filter, size_t channels, const uint8_t *in,
                        ImageSize before, uint8_t *out, ImageSize after) {
    bool is_vertical = before.height != after.height;
    size_t from = is_vertical ? before.height : before.width,
           to = is_vertical ? after.height : after.width;
    size_t outer = is_vertical ? channels : channels * before.height;
    size_t inner = is_vertical ? before.width : 1;
    Taps taps = {.weights = malloc(from * sizeof *taps.weights)};
    if (!taps.weights) return false;
    for (size_t at = 0; at < to; at++) {
        find_taps(filter, from, to, at, &taps);
        for (size_t i = 0; i < outer; i++)
            for (size_t j = 0; j < inner; j++)
                out[(i * to + at) * inner + j] = blend(&taps, in + i * from * inner + j, inner);
    }
    free(taps.weights);
    return true;
}

// The order of the passes shows in the rounding. This is the choice of Pillow 13.
static bool is_height_first(ImageSize from, ImageSize to) {
    return from.height > to.height && from.height - to.height + 2 * to.width > 2 * from.width;
}

bool image_resize(const ImageFilter *filter, size_t channels, const uint8_t *in, ImageSize from,
                  uint8_t *out, ImageSize to) {
    ImageSize between = is_height_first(from, to) ? (ImageSize){to.height, from.width}
                                                  : (ImageSize){from.height, to.width};
    uint8_t *half = malloc(channels * between.height * between.width);
    bool ok = half && resize_side(filter, channels, in, from, half, between) &&
              resize_side(filter, channels, half, between, out, to);
    free(half);
    return ok;
}
