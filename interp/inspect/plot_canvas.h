// plot_canvas.h: a figure drawn in pixels.
#pragma once

#include "interp/inspect/canvas.h"

Detail box_detail(Box box); // as much as fits

// Draws a figure with its heading and axes. Unless `reached` is NULL, a line is dim but for that
// first part of it, whose end is marked.
void plot_canvas(const Figure *figure, const Curve *reached, Canvas *canvas, Box box);
