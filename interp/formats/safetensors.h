// safetensors.h: reads and writes .safetensors files.
#pragma once

#include "interp/formats/input.h"
#include "interp/formats/tensor_set.h"

// Checks the whole header and adds the tensors to the set, which the caller frees even after a
// failure. No element is read until an origin is asked for it.
bool safetensors_read(Input *input, TensorSet *set, Error *err);

// Writes the file whole or not at all, holding only a piece of one tensor at a time.
bool safetensors_write(const char *path, const TensorSet *set, Error *err);
