// edits.h: what `UPDATE weights` does, from the start of its transaction to the end.
//
// A statement edits copies of chunks. When it ends they go into the file's draft checkpoint, or
// into the live model's snapshot, which the model takes over at the commit.
#pragma once

#include "interp/sql/catalog.h"

bool edits_new(Catalog *catalog);
void edits_free(struct Editor *edits); // accepts NULL

bool edits_begin(Catalog *catalog);

// The newest snapshot, as the statement in hand found it; and a new value for an element of it.
Snapshot *edits_snapshot(Catalog *catalog);
bool edits_set(Catalog *catalog, size_t tensor, int64_t i, sqlite3_value *value);

bool edits_flush(Catalog *catalog);           // at the end of a statement
bool edits_mark(Catalog *catalog, int level); // a savepoint
void edits_undo(Catalog *catalog, int level); // back to one

bool edits_settle(Catalog *catalog); // brings the file's statistics up to date
bool edits_sync(Catalog *catalog);   // just before the commit
void edits_end(Catalog *catalog);    // after the commit or the rollback

bool edits_changed_model(const Catalog *catalog); // whether a live model took any
