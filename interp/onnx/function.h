// function.h: writes a graph whose nodes all have sources as a function.
//
// A value that is read once is written where it is read, while that keeps the line short. The
// others get variables, which are used again as soon as they are free. No name comes from the file,
// but for those of the model's inputs, so two blocks that do the same have the same text.
#pragma once

#include "interp/onnx/scope.h"

typedef struct {
    OnnxModel *model;
    const Table *reserved;  // names that no variable may have
    const OnnxScope *scope; // whose method it is
    const char *name;
} OnnxMethod;

// `sizes` is NULL but for the model's own `forward`, whose inputs have their names and types. It
// holds the free sizes that those types bind, each with its name as its `hint`.
bool onnx_write_method(const OnnxMethod *method, const OnnxGraph *graph, const OnnxValues *sizes,
                       Text *out);
