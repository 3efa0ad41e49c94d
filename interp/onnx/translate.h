// translate.h: turns an ONNX file into .nnl source and the tensors of its tree.
#pragma once

#include "interp/formats/tensor_set.h"

// Tells the modules that a script has without defining them, which its own should not hide.
typedef bool KnownNames(const char *name);

// Adds to `source`, and to `tensors` by path. Their elements stay in the file until they are read.
// The caller frees both, even after a failure.
bool onnx_translate(const char *path, KnownNames *is_known, Text *source, TensorSet *tensors,
                    Error *err);
