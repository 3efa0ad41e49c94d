// save.h: an open model as the rows of a checkpoint, and adding one to the model's own file.
//
// Every call fails into the model's Error. model.h has model_save(), which makes a new file.
#pragma once

#include "interp/model/model.h"

// Fills an empty manifest with the model as it is now, without reading or computing a weight. A
// script with no `model` has no modules. The manifest must not outlive the model.
bool model_describe(Model *model, bool with_assets, Manifest *manifest);

// Fails, with the reason, unless the model has a file of its own: a script without one, FILE@N and
// a hub model have none.
bool model_check_writable(Model *model);

// Adds a checkpoint with the label and step of `head`, and makes it `model->stored`, so that the
// next one writes only what has changed by then. Fails if the file has gained another checkpoint
// since the model was loaded. It leaves the file unlocked, unless store_claim() had been called.
bool model_checkpoint(Model *model, CheckpointRow head);
