// canvas.c: boxes, smooth lines, heat maps and text.
#include "interp/inspect/canvas.h"

#include <string.h>

#include "interp/inspect/font.h"
#include "lang/base/utf8.h"

// The palette has the steps of each ink, and from its middle on the shades.
enum { INK_STEPS = 16, FIRST_SHADE = 128, ZERO_SHADE = FIRST_SHADE + MAX_SHADE };

Colour palette_colour(int index) {
    static const Colour background = {14, 16, 22};
    static const Colour inks[FIRST_SHADE / INK_STEPS] = {[INK_TEXT] = {236, 239, 245},
                                                         [INK_MUTED] = {156, 165, 182},
                                                         [INK_RULE] = {44, 49, 62},
                                                         [INK_BLUE] = {96, 176, 250},
                                                         [INK_ORANGE] = {250, 168, 66}};
    if (index >= FIRST_SHADE) return shade_colour(index - ZERO_SHADE);
    return colour_between(background, inks[index / INK_STEPS],
                          (double)(index % INK_STEPS) / (INK_STEPS - 1));
}

bool canvas_new(Canvas *canvas, int64_t width, int64_t height, Error *err) {
    enum { MAX_SIDE = 16384 };
    if (width > MAX_SIDE || height > MAX_SIDE)
        return fail(err, "the picture would be %lld by %lld pixels, and the most is %d each way",
                    (long long)width, (long long)height, MAX_SIDE);
    *canvas = (Canvas){(int)width, (int)height, calloc((size_t)width, (size_t)height)};
    return canvas->pixels || fail_memory(err);
}

void canvas_clear(Canvas *canvas) {
    memset(canvas->pixels, 0, (size_t)canvas->width * (size_t)canvas->height);
}

void canvas_free(Canvas *canvas) {
    free(canvas->pixels);
    *canvas = (Canvas){0};
}

static uint8_t *pixel_at(Canvas *canvas, int x, int y) {
    bool is_inside = x >= 0 && x < canvas->width && y >= 0 && y < canvas->height;
    return is_inside ? &canvas->pixels[(size_t)y * (size_t)canvas->width + (size_t)x] : NULL;
}

// Strokes of one ink that cross keep the stronger of the two.
static void paint(Canvas *canvas, int x, int y, Ink ink, double coverage) {
    uint8_t *pixel = pixel_at(canvas, x, y);
    int step = (int)lround(fmin(coverage, 1) * (INK_STEPS - 1)),
        index = (int)ink * INK_STEPS + step;
    if (pixel && step > 0 && (*pixel / INK_STEPS != ink || *pixel < index)) *pixel = (uint8_t)index;
}

void canvas_fill(Canvas *canvas, Box box, Ink ink) {
    for (int y = box.y; y < box.y + box.height; y++)
        for (int x = box.x; x < box.x + box.width; x++) paint(canvas, x, y, ink, 1);
}

void canvas_line(Canvas *canvas, Point from, Point to, double thickness, Ink ink) {
    double reach = thickness / 2 + 0.5, dx = to.x - from.x, dy = to.y - from.y;
    for (int y = (int)(fmin(from.y, to.y) - reach); y <= fmax(from.y, to.y) + reach; y++) {
        for (int x = (int)(fmin(from.x, to.x) - reach); x <= fmax(from.x, to.x) + reach; x++) {
            double along = fraction_of((x - from.x) * dx + (y - from.y) * dy, 0, dx * dx + dy * dy);
            double off_x = from.x + along * dx - x, off_y = from.y + along * dy - y;
            paint(canvas, x, y, ink, reach - sqrt(off_x * off_x + off_y * off_y));
        }
    }
}

void canvas_grid(Canvas *canvas, Box box, const Grid *grid, Interval scale) {
    for (int y = 0; grid->cells && y < box.height; y++) {
        const double *row = grid->cells + y * grid->rows / box.height * grid->columns;
        for (int x = 0; x < box.width; x++) {
            uint8_t *pixel = pixel_at(canvas, box.x + x, box.y + y);
            if (pixel) *pixel = ZERO_SHADE + shade_of(row[x * grid->columns / box.width], scale);
        }
    }
}

void canvas_scale(Canvas *canvas, Box box, Interval scale) {
    double cells[2 * MAX_SHADE + 1];
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        double place = (double)i / (2 * MAX_SHADE);
        cells[i] = scale.low * (1 - place) + scale.high * place;
    }
    canvas_grid(canvas, box, &(Grid){.rows = 1, .columns = COUNT_OF(cells), .cells = cells}, scale);
}

// ---- Text

typedef struct {
    Canvas *canvas;
    Lettering lettering;
    Point corner; // of the glyph
    Point at;
} Pen;

static int hex_digit(char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; }

static Point read_point(const Pen *pen, const char *digits) {
    return (Point){pen->corner.x + hex_digit(digits[0]) * pen->lettering.size,
                   pen->corner.y + hex_digit(digits[1]) * pen->lettering.size};
}

static Point point_between(Point from, Point to, double fraction) {
    return (Point){from.x + (to.x - from.x) * fraction, from.y + (to.y - from.y) * fraction};
}

static void pen_line(Pen *pen, Point to) {
    canvas_line(pen->canvas, pen->at, to, 0.25 + 0.9 * pen->lettering.size, pen->lettering.ink);
    pen->at = to;
}

static void pen_curve(Pen *pen, Point corner, Point to) {
    enum { STEPS = 6 };
    Point from = pen->at;
    for (int step = 1; step <= STEPS; step++) {
        double t = (double)step / STEPS;
        pen_line(pen,
                 point_between(point_between(from, corner, t), point_between(corner, to, t), t));
    }
}

// Between two rounded corners, a stroke passes through the point halfway.
static void draw_glyph(Pen *pen, const char *glyph) {
    for (const char *at = glyph; *at;) {
        if (at == glyph || *at == ' ') {
            at += *at == ' ';
            pen->at = read_point(pen, at);
        } else if (*at == '~') {
            Point corner = read_point(pen, ++at);
            pen_curve(pen, corner,
                      at[2] == '~' ? point_between(corner, read_point(pen, at + 3), 0.5)
                                   : read_point(pen, at + 2));
        } else {
            pen_line(pen, read_point(pen, at));
        }
        at += 2;
    }
}

int canvas_text(Canvas *canvas, int x, int y, Lettering lettering, const char *text) {
    double advance = round(GLYPH_ADVANCE * lettering.size);
    size_t length = strlen(text), count = utf8_count(text, length), at = 0;
    size_t most = lettering.room > advance ? (size_t)(lettering.room / advance) : count;
    bool is_cut = count > most;
    if (is_cut) at = utf8_offset(text, length, count - most);
    double width = (double)(is_cut ? most : count) * advance;

    Pen pen = {canvas, lettering, .corner = {round(x - lettering.align * width) + 1, y}};
    for (; at < length && pen.corner.x < canvas->width; is_cut = false) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(text + at, length - at, &code_point);
        draw_glyph(&pen, font_glyph(is_cut ? U'…' : size ? code_point : REPLACEMENT_CHARACTER));
        at += size ? size : 1;
        pen.corner.x += advance;
    }
    return (int)width;
}
