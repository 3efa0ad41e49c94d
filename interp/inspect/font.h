// font.h: a fixed-width font of pen strokes, for ASCII and a few signs.
//
// A glyph is strokes with a space between them. A stroke is points, and a point is two hex digits:
// x from 0 to 4, and y from 0 at the top of a capital, through 2 at the top of an x and 8 on the
// baseline, to b at the foot of a p. `~` before a point rounds the corner there.
#pragma once

#include <stdint.h>

enum { GLYPH_ADVANCE = 7, GLYPH_BASELINE = 8, LINE_HEIGHT = 15 };

const char *font_glyph(uint32_t code_point); // a box for a character that it lacks
