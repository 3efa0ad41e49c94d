// npy.h: reads and writes NumPy's .npy files.
#pragma once

#include "interp/formats/input.h"

// Takes either byte order and either order of axes.
Origin *npy_read(Input *input, Error *err);

// Writes the file whole or not at all. NumPy has no bf16, so that is widened to f32.
bool npy_write(const char *path, Origin *tensor, Error *err);

// For .npz: the tensor in a dtype that NumPy has, and all that precedes the elements of such a one.
Origin *npy_storable(Origin *tensor, Error *err);
void npy_add_header(Text *text, const Origin *tensor); // `text` starts empty
