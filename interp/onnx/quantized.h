// quantized.h: the pass that joins the nodes of a dynamically quantized product.
#pragma once

#include "interp/onnx/graph.h"

// Runs once types are inferred. `files` gets the name of the file in stdlib/onnx that it needs.
bool onnx_join_quantized(OnnxModel *model, Table *files);
