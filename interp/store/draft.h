// draft.h: editing weights inside somebody else's transaction, through a store_borrow().
//
// The first edit copies the newest checkpoint, and each edited tensor gets a draft content, whose
// chunks are replaced one by one. All of that is rows, so SQLite's rollbacks and savepoints undo
// it. A draft's hash and statistics need all its chunks, and so wait for draft_settle().
#pragma once

#include "interp/store/store.h"

// Fails if a base table has a trigger. It came with the file, and could delete its chunks.
bool draft_check_triggers(Store *store, Error *err);

// Makes the store the file's one writer until draft_end().
bool draft_begin(Store *store, Error *err);

// Replaces chunk `seq`, of CHUNK_BYTES, of the tensor at `path` and of those that are tied to it.
// An encoded tensor becomes f32 first, and these are its chunks as such.
// Origins that were loaded before may read either the old bytes or the new.
bool draft_write(Store *store, const char *path, int64_t seq, const void *bytes, size_t size,
                 Error *err);

bool draft_settle(Store *store, Error *err); // at any time, and before the commit
void draft_end(Store *store);                // after the commit or the rollback

void draft_forget_reads(Store *store); // after any rollback, since ids will be used again
