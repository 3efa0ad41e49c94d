// export.h: writes an open model in a format of others, which the output's extension picks.
#pragma once

#include "interp/model/model.h"

// Fails, as a usage error, unless `path` has an extension that can be exported to.
bool export_check(const char *path, Error *err);

// .safetensors and .npz get every tensor, a tie under each of its paths, as in PyTorch's state
// dict. .nnl gets the entry script, with the files that it uses beside it. Those are replaced only
// with the model's `force`, and each gets a line in `notes`.
bool export_model(Model *model, const char *path, Text *notes);
