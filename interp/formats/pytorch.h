// pytorch.h: reads what torch.save writes, in its zip and its legacy format, running none of it.
#pragma once

#include "interp/formats/archive.h"
#include "interp/formats/tensor_set.h"

bool is_pytorch_archive(const Archive *archive);

// Adds the tensors under dotted names, through dicts, lists and pickled modules. A file of one bare
// tensor has the name "". `archive` is the input as a zip file, or NULL for the legacy format.
//
// With `notes`, it takes only the model's weights out of a training checkpoint, and adds a line
// that says where they were.
bool pytorch_read(Input *input, Archive *archive, TensorSet *set, Text *notes, Error *err);
