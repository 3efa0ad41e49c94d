// plot_canvas.c: the heading goes above the figure, and the labels of the axes left of and below
// it.
#include "interp/inspect/plot_canvas.h"

#include "interp/inspect/font.h"

enum { TOP = 34, BOTTOM = 24, LEGEND = 30, LABEL_ROOM = 80, RIGHT = 16, GAP = 8, TICK = 4 };

typedef struct {
    const Figure *figure;
    Canvas *canvas;
    Box area; // between the axes
    Axis x, y;
} Plot;

Detail box_detail(Box box) {
    int width = box.width - LABEL_ROOM - RIGHT;
    return (Detail){box.height - TOP - BOTTOM - LEGEND, width, width / 10};
}

// The rows of a heat map count downwards.
static Point place_of(const Plot *plot, Point point) {
    double up = axis_place(&plot->y, point.y);
    return (Point){plot->area.x + axis_place(&plot->x, point.x) * (plot->area.width - 1),
                   plot->area.y +
                       (plot->figure->kind == FIGURE_HEAT ? up : 1 - up) * (plot->area.height - 1)};
}

static void draw_axes(const Plot *plot) {
    Box area = plot->area;
    int foot = area.y + area.height;
    for (int i = 0; i < plot->y.count; i++) {
        int y = (int)lround(place_of(plot, (Point){0, plot->y.ticks[i]}).y);
        canvas_fill(plot->canvas, (Box){area.x, y, area.width, 1}, INK_RULE);
        canvas_fill(plot->canvas, (Box){area.x - TICK, y, TICK, 1}, INK_MUTED);
        canvas_text(plot->canvas, area.x - GAP, y - GLYPH_BASELINE / 2,
                    (Lettering){INK_MUTED, 1, .align = 1}, plot->y.labels[i].text);
    }
    for (int i = 0; i < plot->x.count; i++) {
        int x = (int)lround(place_of(plot, (Point){plot->x.ticks[i], 0}).x);
        canvas_fill(plot->canvas, (Box){x, foot, 1, TICK + 1}, INK_MUTED);
        canvas_text(plot->canvas, x, foot + GAP + 2, (Lettering){INK_MUTED, 1, .align = 0.5},
                    plot->x.labels[i].text);
    }
    canvas_fill(plot->canvas, (Box){area.x - 1, area.y, 1, area.height}, INK_MUTED);
    canvas_fill(plot->canvas, (Box){area.x - 1, foot, area.width + 1, 1}, INK_MUTED);
}

static void draw_curve(const Plot *plot, const Curve *curve, Ink ink) {
    const Point *points = curve->items;
    size_t count = curve->count;
    for (size_t i = 0; i < count; i++) {
        if (!point_is_finite(points[i])) continue;
        bool follows = i > 0 && point_is_finite(points[i - 1]);
        bool is_alone = !follows && (i + 1 == count || !point_is_finite(points[i + 1]));
        canvas_line(plot->canvas, place_of(plot, points[i - follows]), place_of(plot, points[i]),
                    is_alone ? 5 : 2, ink);
    }
}

static void draw_line(const Plot *plot, const Curve *reached) {
    draw_curve(plot, plot->figure->curve, reached ? INK_RULE : INK_BLUE);
    if (!reached || reached->count == 0) return;
    draw_curve(plot, reached, INK_BLUE);
    Point last = reached->items[reached->count - 1];
    if (point_is_finite(last))
        canvas_line(plot->canvas, place_of(plot, last), place_of(plot, last), 8, INK_ORANGE);
}

// A bin that is not empty always shows, so that outliers do.
static void draw_histogram(const Plot *plot) {
    const Histogram *histogram = &plot->figure->digest->histogram;
    Box area = plot->area;
    for (int bin = 0; bin < histogram->bins; bin++) {
        int left = area.width * bin / histogram->bins,
            end = area.width * (bin + 1) / histogram->bins;
        int height = (int)ceil(axis_place(&plot->y, (double)histogram->counts[bin]) * area.height);
        double place = (bin + 0.5) / histogram->bins;
        bool is_negative = histogram->low * (1 - place) + histogram->high * place < 0;
        canvas_fill(plot->canvas,
                    (Box){area.x + left, area.y + area.height - height, end - left - 1, height},
                    is_negative ? INK_BLUE : INK_ORANGE);
    }
}

static void draw_heat(const Plot *plot) {
    const Grid *grid = &plot->figure->digest->grid;
    Interval scale = grid_range(grid);
    Box area = plot->area;
    canvas_grid(plot->canvas, area, grid, scale);

    Box bar = {area.x + area.width / 3, area.y + area.height + BOTTOM + 14, area.width / 3, 9};
    canvas_scale(plot->canvas, bar, scale);
    canvas_text(plot->canvas, bar.x - GAP, bar.y, (Lettering){INK_MUTED, 1, .align = 1},
                number_show(scale.low).text);
    canvas_text(plot->canvas, bar.x + bar.width + GAP, bar.y, (Lettering){INK_MUTED, .size = 1},
                number_show(scale.high).text);
}

static void draw_heading(const Plot *plot, int top) {
    int left = plot->area.x, right = left + plot->area.width;
    int taken =
        canvas_text(plot->canvas, left, top + 4,
                    (Lettering){INK_TEXT, 1.5, .room = plot->area.width}, plot->figure->title);
    if (right - left - taken > 8 * GLYPH_ADVANCE)
        canvas_text(plot->canvas, right, top + 8,
                    (Lettering){INK_MUTED, 1, 1, right - left - taken - GAP},
                    plot->figure->caption);
}

void plot_canvas(const Figure *figure, const Curve *reached, Canvas *canvas, Box box) {
    Plot plot = {.figure = figure, .canvas = canvas};
    int height = box.height - TOP - BOTTOM - (figure->kind == FIGURE_HEAT ? LEGEND : 0);
    figure_axes(figure, box.width / 80, height / 30, &plot.x, &plot.y);
    int margin = axis_label_width(&plot.y) * GLYPH_ADVANCE + GAP;
    plot.area = (Box){box.x + margin, box.y + TOP, box.width - margin - RIGHT, height};

    draw_heading(&plot, box.y);
    draw_axes(&plot);
    switch (figure->kind) {
    case FIGURE_LINE: draw_line(&plot, reached); break;
    case FIGURE_HEAT: draw_heat(&plot); break;
    case FIGURE_HISTOGRAM: draw_histogram(&plot); break;
    }
}
