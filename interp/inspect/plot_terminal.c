// plot_terminal.c: lines are Braille dots, bars are eighths of a block, and a heat map is coloured
// half blocks. Without colour a heat map has strokes for negative values and blocks for positive.
#include "interp/inspect/plot_terminal.h"

#include <string.h>

#include "lang/base/utf8.h"

enum { LABEL_ROOM = 10 };                // what the left axis is expected to take
enum { DOTS_ACROSS = 2, DOTS_DOWN = 4 }; // in a Braille character

typedef struct {
    const Figure *figure;
    Screen screen;
    Axis x, y;
    int margin;        // the width of the labels on the left
    int columns, rows; // between the axes
    int repeat;        // columns for each bin or cell
    Interval scale;    // of a heat map
    uint8_t *dots;     // of a line: the pattern of each character
    Text *out;
} Plot;

Detail screen_detail(Screen screen) {
    int columns = screen.width - LABEL_ROOM;
    return (Detail){screen.height * (screen.colour ? 2 : 1), columns, columns};
}

static void set_colour(const Plot *plot, bool is_background, int shade) {
    Colour colour = shade_colour(shade);
    if (plot->screen.colour)
        text_format(plot->out, "\033[%d;2;%d;%d;%dm", is_background ? 48 : 38, colour.red,
                    colour.green, colour.blue);
}

static void set_style(const Plot *plot, const char *code) {
    if (plot->screen.colour) text_format(plot->out, "\033[%sm", code);
}

// Which of `count` equal parts a fraction falls in.
static int part_of(double fraction, int count) {
    return fraction < 1 ? (int)(fraction * count) : count - 1;
}

// ---- Lines

static void set_dot(Plot *plot, int x, int y) {
    static const uint8_t bits[DOTS_DOWN][DOTS_ACROSS] = {{1, 8}, {2, 16}, {4, 32}, {64, 128}};
    plot->dots[y / DOTS_DOWN * plot->columns + x / DOTS_ACROSS] |=
        bits[y % DOTS_DOWN][x % DOTS_ACROSS];
}

static void trace_curve(Plot *plot) {
    const Curve *curve = plot->figure->curve;
    int last_x = 0, last_y = 0;
    for (size_t i = 0; i < curve->count; i++) {
        Point point = curve->items[i];
        if (!point_is_finite(point)) continue;
        int x = part_of(axis_place(&plot->x, point.x), plot->columns * DOTS_ACROSS);
        int y = part_of(1 - axis_place(&plot->y, point.y), plot->rows * DOTS_DOWN);
        bool is_joined = i > 0 && point_is_finite(curve->items[i - 1]);
        int steps = is_joined ? (int)fmax(abs(x - last_x), abs(y - last_y)) : 0;
        for (int step = 1; step < steps; step++)
            set_dot(plot, last_x + (int)lround((double)(x - last_x) * step / steps),
                    last_y + (int)lround((double)(y - last_y) * step / steps));
        set_dot(plot, last_x = x, last_y = y);
    }
}

static void line_row(const Plot *plot, int row) {
    enum { BRAILLE = 0x2800 };
    set_style(plot, "36");
    for (int column = 0; column < plot->columns; column++) {
        uint8_t dots = plot->dots[row * plot->columns + column];
        text_add_code_point(plot->out, dots ? BRAILLE + dots : ' ');
    }
}

// ---- Histograms

// A bin that is not empty always shows, so that outliers do.
static void histogram_row(const Plot *plot, int row) {
    static const char *const eighths[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const Histogram *histogram = &plot->figure->digest->histogram;
    set_style(plot, "36");
    for (int bin = 0; bin < histogram->bins; bin++) {
        double height = ceil(axis_place(&plot->y, (double)histogram->counts[bin]) * plot->rows * 8);
        double here = fmin(fmax(height - (plot->rows - 1 - row) * 8, 0), 8);
        text_repeat(plot->out, eighths[(int)here], (size_t)plot->repeat);
    }
}

// ---- Heat maps

static const char *plain_shade(int shade) {
    static const char *const marks[] = {"≡", "=", "-", "·", " ", "░", "▒", "▓", "█"};
    return shade == SHADE_NOT_FINITE ? "?" : marks[4 + lround(4.0 * shade / MAX_SHADE)];
}

static void add_cell(const Plot *plot, int upper, int lower, int repeat) {
    set_colour(plot, false, upper);
    set_colour(plot, true, lower);
    text_repeat(plot->out, plot->screen.colour ? "▀" : plain_shade(upper), (size_t)repeat);
}

static void heat_row(const Plot *plot, int row) {
    const Grid *grid = &plot->figure->digest->grid;
    int halves = 2 * plot->rows;
    const double *upper = grid->cells + (4 * row + 1) * grid->rows / (2 * halves) * grid->columns;
    const double *lower = grid->cells + (4 * row + 3) * grid->rows / (2 * halves) * grid->columns;
    for (int column = 0; column < grid->columns; column++)
        add_cell(plot, shade_of(upper[column], plot->scale), shade_of(lower[column], plot->scale),
                 plot->repeat);
}

static void heat_legend(const Plot *plot) {
    enum { STEPS = 18 };
    Interval scale = plot->scale;
    if (scale.low == scale.high) return;
    text_format(plot->out, "%*s%s ", plot->margin + 2, "", number_show(scale.low).text);
    for (int i = 0; i < STEPS; i++) {
        double place = (double)i / (STEPS - 1);
        int shade = shade_of(scale.low * (1 - place) + scale.high * place, scale);
        add_cell(plot, shade, shade, 1);
    }
    set_style(plot, "0");
    text_format(plot->out, " %s\n", number_show(scale.high).text);
}

// ---- The frame

static void end_line(const Plot *plot) {
    Text *out = plot->out;
    while (out->length > 0 && out->bytes[out->length - 1] == ' ' && !out->failed)
        text_truncate(out, out->length - 1);
    set_style(plot, "0");
    text_add(out, "\n");
}

static void heading(const Plot *plot) {
    set_style(plot, "1");
    text_add_one_line(plot->out, plot->figure->title);
    set_style(plot, "0");
    text_format(plot->out, "%s%s", *plot->figure->title ? "  " : "", plot->figure->caption);
    end_line(plot);
}

static void left_axis(const Plot *plot, int row) {
    const char *label = NULL;
    for (int i = 0; i < plot->y.count && !label; i++) {
        double place = axis_place(&plot->y, plot->y.ticks[i]);
        if (part_of(plot->figure->kind == FIGURE_HEAT ? place : 1 - place, plot->rows) == row)
            label = plot->y.labels[i].text;
    }
    set_style(plot, "2");
    text_format(plot->out, "%*s %s", plot->margin, label ? label : "", label ? "┤" : "│");
    set_style(plot, "0");
}

// A tick is left out where its label would touch the one before or pass the edge.
static void bottom_axis(const Plot *plot) {
    Text labels = {0};
    int drawn = 0, indent = plot->margin + 2;
    set_style(plot, "2");
    text_format(plot->out, "%*s└", indent - 1, "");
    for (int i = 0; i < plot->x.count; i++) {
        const char *label = plot->x.labels[i].text;
        int column = part_of(axis_place(&plot->x, plot->x.ticks[i]), plot->columns);
        int length = (int)strlen(label), start = indent + column - length / 2;
        if (start + length > plot->screen.width) start = plot->screen.width - length;
        if (column < drawn || start <= (int)labels.length) continue;
        text_repeat(plot->out, "─", (size_t)(column - drawn));
        text_add(plot->out, "┬");
        drawn = column + 1;
        text_format(&labels, "%*s%s", start - (int)labels.length, "", label);
    }
    text_repeat(plot->out, "─", (size_t)(plot->columns - drawn));
    text_format(plot->out, "\n%s", text_string(&labels));
    plot->out->failed |= labels.failed;
    text_free(&labels);
    end_line(plot);
}

// Widens the bins or cells of a small tensor, and keeps cells about square.
static void fit_to_screen(Plot *plot) {
    const Digest *digest = plot->figure->digest;
    int room = screen_detail(plot->screen).columns;
    plot->columns = room;
    plot->rows = plot->screen.height;
    if (plot->figure->kind == FIGURE_HISTOGRAM && digest->histogram.bins > 0) {
        plot->repeat = (int)fmin((double)room / digest->histogram.bins, 6);
        plot->columns = plot->repeat * digest->histogram.bins;
    } else if (plot->figure->kind == FIGURE_HEAT) {
        const Grid *grid = &digest->grid;
        bool is_halved = grid->rows > plot->rows;
        plot->repeat = !is_halved && 2 * grid->columns <= room ? 2 : 1;
        plot->columns = plot->repeat * grid->columns;
        plot->rows = is_halved ? (grid->rows + 1) / 2 : grid->rows;
        plot->scale = grid_range(grid);
    }
    figure_axes(plot->figure, plot->columns / 12, plot->rows / 3, &plot->x, &plot->y);
    plot->margin = axis_label_width(&plot->y);
    if (plot->figure->kind == FIGURE_LINE)
        plot->columns = (int)fmax(plot->screen.width - plot->margin - 2, 1);
}

bool plot_terminal(const Figure *figure, Screen screen, Text *out, Error *err) {
    static void (*const draw_row[])(const Plot *, int) = {
        [FIGURE_LINE] = line_row, [FIGURE_HEAT] = heat_row, [FIGURE_HISTOGRAM] = histogram_row};
    Plot plot = {.figure = figure, .screen = screen, .out = out};
    fit_to_screen(&plot);
    if (figure->kind == FIGURE_LINE) {
        if (!(plot.dots = calloc((size_t)plot.rows, (size_t)plot.columns))) return fail_memory(err);
        trace_curve(&plot);
    }
    heading(&plot);
    for (int row = 0; row < plot.rows; row++) {
        left_axis(&plot, row);
        draw_row[figure->kind](&plot, row);
        end_line(&plot);
    }
    bottom_axis(&plot);
    if (figure->kind == FIGURE_HEAT) heat_legend(&plot);
    free(plot.dots);
    return !out->failed || fail_memory(err);
}
