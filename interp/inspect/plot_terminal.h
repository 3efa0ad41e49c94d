// plot_terminal.h: a figure drawn with characters.
#pragma once

#include "interp/inspect/figure.h"

typedef struct {
    int width, height; // the most characters for all of a line, and the most lines between the axes
    bool colour;
} Screen;

Detail screen_detail(Screen screen); // as much as fits
bool plot_terminal(const Figure *figure, Screen screen, Text *out, Error *err);
