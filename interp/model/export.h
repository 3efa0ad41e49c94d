// export.h: writes an open model in a format of others, which the output's extension picks.
#pragma once

#include "interp/model/model.h"
#include "interp/onnx/export.h"

// What a .onnx file is to compute.
typedef struct {
    Value callee; // a module or a function, borrowed; or none for the root
    ARRAY(InputPattern) inputs;
} ExportedPass;

// Fails, as a usage error, unless `path` has an extension that can be exported to.
bool export_check(const char *path, Error *err);

// .safetensors and .npz get every tensor, a tie under each of its paths, as in PyTorch's state
// dict. .nnl gets the entry script, with the files that it uses beside it. Those are replaced only
// with the model's `force`, and each gets a line in `notes`.
// .onnx gets the pass, which the others ignore.
bool export_model(Model *model, const ExportedPass *pass, const char *path, Text *notes);
