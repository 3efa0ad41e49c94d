// npy.h: reads and writes NumPy's .npy files.
#pragma once

#include "interp/formats/input.h"

// Takes either byte order and either order of axes. Those that are not ours are read at once.
Origin *npy_read(Input *input, Error *err);

// Writes the file whole or not at all. NumPy has no bf16, so that is widened to f32.
bool npy_write(const char *path, Origin *tensor, Error *err);
