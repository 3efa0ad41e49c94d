// checkpoint.h: writing a manifest into a database that has the schema.
#pragma once

#include "interp/store/database.h"
#include "interp/store/store.h"

// Adds the checkpoint, whole or not at all, and fills in its id. Of the pins of the checkpoint that
// was newest, those edited after the first `edits_seen` edits carry over. Needs an indexed
// manifest.
bool checkpoint_write(Database *db, Manifest *manifest, int64_t edits_seen,
                      const StoreProgress *progress, Error *err);
