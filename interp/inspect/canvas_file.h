// canvas_file.h: canvases as PNG and GIF. The caller commits or abandons the output.
#pragma once

#include "interp/inspect/canvas.h"
#include "lang/base/output.h"

bool canvas_write_png(const Canvas *canvas, Output *out, Error *err);

// Draws one frame, from 0 on, on a canvas that has been cleared.
typedef bool DrawFrame(void *context, size_t frame, Canvas *canvas);

// Writes a film that lasts a few seconds, rests on its last frame and starts again.
bool canvas_write_gif(Canvas *canvas, size_t frames, DrawFrame *draw, void *context, Output *out,
                      Error *err);
