// file.h: an open model file, as the parts of the store share it.
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

#include "interp/store/database.h"
#include "interp/store/store.h"
#include "interp/store/writer_lock.h"

// The chunk that was last read in part, kept for the read of its next part.
typedef struct {
    int64_t content, seq; // content is 0 while it holds nothing
    ARRAY(char) bytes;
} ChunkCache;

// How far the file had come when the store began to work on it.
typedef struct {
    int64_t edits_seen;   // how many edits of pins the file had had at the last load
    int64_t first_metric; // the id of the first row that this store logged, or 0
} Session;

typedef struct Content Content;

struct Store {
    atomic_int refs;     // the opener's, and one for each origin
    char *name;          // as the caller spelt it
    char path[PATH_MAX]; // absolute, with links resolved
    Database db;
    DatabaseMode reading_mode;
    int64_t draft; // the checkpoint that the open transaction added, or 0
    WriterLock lock;
    char *sealed; // why it may not be written, or NULL
    Session session;
    Content *contents;     // a list of the origins that are alive
    pthread_mutex_t mutex; // held while an origin reads
    ChunkCache cache;
};

Store *store_retain(Store *store);
void store_release(Store *store);

bool store_note_edits(Store *store, Error *err); // brings edits_seen up to date

// Opens another connection to the file, not yet configured. It can write if that is asked for and
// the file allows it.
bool store_connect(const Store *store, bool to_write, Database *db, Error *err);

// A file that was replaced can still be read, until the new one is written. SQLite finds journals
// by name, and would then take the new file's for this one's.
bool store_check_own(const Store *store, Error *err);

// A store on the main database of a connection that outlives it. It reads within that connection's
// transactions, and writes only through draft.h.
Store *store_borrow(sqlite3 *sqlite, const char *name, Error *err);
