// writer_lock.h: one writer at a time for a model file.
//
// SQLite's own lock lasts for a transaction, and a writer needs one that lasts for a training run.
// It is an flock() on FILE-lock, since closing a second descriptor of FILE itself would drop
// SQLite's locks. The lock ends with its process, so a lock file that a kill left blocks nobody.
#pragma once

#include "lang/base/error.h"
#include "lang/base/leftover.h"

// After FILE, the name of a new file that the holder of the lock is making in its place.
#define UNFINISHED_SUFFIX "-nnl.tmp"

typedef struct {
    char *path; // NULL unless the lock is held
    int descriptor;
    Leftover *leftover;
} WriterLock;

// Does not wait for another writer to finish. `name` is what errors call the file at `path`.
bool writer_lock_take(WriterLock *lock, const char *path, const char *name, Error *err);
void writer_lock_drop(WriterLock *lock); // accepts one that is not held

// Removes what a killed writer of the file at `path` left: its lock and its unfinished file.
// Returns false if there may be a writer still.
bool writer_lock_sweep(const char *path);
