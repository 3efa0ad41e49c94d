// plot_canvas.h: a figure drawn in pixels.
#pragma once

#include "interp/inspect/canvas.h"

Detail box_detail(Box box); // as much as fits

// Draws a figure with its heading and axes. Only the first `reached` points of a line are bright,
// and the last of those is marked unless it is the last of all.
void plot_canvas(const Figure *figure, size_t reached, Canvas *canvas, Box box);
