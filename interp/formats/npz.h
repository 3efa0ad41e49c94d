// npz.h: reads and writes NumPy's .npz files, which are zip archives of NAME.npy.
#pragma once

#include "interp/formats/archive.h"
#include "interp/formats/tensor_set.h"

// Adds the arrays to the set, which the caller frees even after a failure.
bool npz_read(Archive *archive, TensorSet *set, Error *err);

// Writes the file whole or not at all, uncompressed, holding only a piece of one tensor at a time.
bool npz_write(const char *path, const TensorSet *set, Error *err);
