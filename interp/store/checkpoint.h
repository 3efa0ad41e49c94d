// checkpoint.h: writing a manifest into a database that has the schema.
#pragma once

#include "interp/store/file.h"

// Adds the checkpoint, whole or not at all, and fills in its id. It takes over the pins that were
// edited, and the metrics that were logged, during the session. Needs an indexed manifest.
bool checkpoint_write(Database *db, Manifest *manifest, Session session,
                      const StoreProgress *progress, Error *err);

// Adds a checkpoint that equals `id`, which exists, within a transaction of the caller's.
bool checkpoint_copy(Database *db, int64_t id, const char *label, int64_t *copy, Error *err);

Cell cell_setting(const Setting *setting); // as the `value` of a hyperparameter
