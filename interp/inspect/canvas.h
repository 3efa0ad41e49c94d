// canvas.h: a picture in 256 fixed colours, which suit both PNG and GIF: the shades of heat maps,
// and some inks in steps from the dark background to their full strength, for smooth edges.
//
// Places are in pixels from the top left. Whatever falls outside is left out.
#pragma once

#include "interp/inspect/figure.h"

typedef enum { INK_TEXT, INK_MUTED, INK_RULE, INK_BLUE, INK_ORANGE } Ink;

enum { PALETTE_SIZE = 256 };
Colour palette_colour(int index);

typedef struct {
    int width, height;
    uint8_t *pixels; // indices into the palette, row by row
} Canvas;

typedef struct {
    int x, y, width, height;
} Box;

bool canvas_new(Canvas *canvas, int64_t width, int64_t height, Error *err);
void canvas_clear(Canvas *canvas);
void canvas_free(Canvas *canvas); // accepts one that is all zeros

void canvas_fill(Canvas *canvas, Box box, Ink ink);
void canvas_line(Canvas *canvas, Point from, Point to, double thickness, Ink ink);
void canvas_grid(Canvas *canvas, Box box, const Grid *grid, Interval scale); // stretched to fit
void canvas_scale(Canvas *canvas, Box box, Interval scale); // its shades, the least on the left

typedef struct {
    Ink ink;
    double size;  // 1 makes capitals 9 pixels high
    double align; // how much of the text lies left of its place: 0, 0.5 or 1
    int room;     // a longer text loses its start, to fit in this many pixels; or 0
} Lettering;

// Writes one line, with the tops of its capitals at `y`. Returns its width.
int canvas_text(Canvas *canvas, int x, int y, Lettering lettering, const char *text);
