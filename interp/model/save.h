// save.h: an open model as the rows of a checkpoint, and adding one to the model's own file.
//
// Every call fails into the model's Error. model.h has model_save(), which makes a new file.
#pragma once

#include "interp/model/model.h"

// As model_tree, but also while the top level runs, and empty if there is no `model`.
bool model_tree_so_far(Model *model, bool with_assets, Tree *tree);

// Fills an empty manifest with the model as it is now, without reading or computing a weight. A
// script with no `model` has no modules. The manifest must not outlive the model.
bool model_describe(Model *model, bool with_assets, Manifest *manifest);

// Whether `model->stored` has the script, the pins and the weights as they are now. It reads those
// that are not the file's own.
bool model_is_as_stored(Model *model);

// Fails, with the reason, unless the model has a file of its own: a script without one, FILE@N and
// a hub model have none.
bool model_check_writable(Model *model);

// Makes this process the file's one writer until the model is freed or store_unclaim() is called.
// Fails as model_check_writable does, if another process writes the file, or if the file has gained
// a checkpoint since the model was loaded.
bool model_claim(Model *model);

// Adds a checkpoint with the label and step of `head`, and makes it `model->stored`. The live
// weights stay as they are, and only chunks that the file lacks are written. Fails as model_claim
// does. Unless the file had been claimed, it shows its progress and leaves the file unlocked.
bool model_checkpoint_with(Model *model, CheckpointRow head, const TrainingState *state);

// The same, with the training state that `model->stored` has.
bool model_checkpoint(Model *model, CheckpointRow head);
