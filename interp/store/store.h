// store.h: the model file, an SQLite database of checkpoints. docs/file-format.md describes it.
//
//     Store *store = store_open("whisper.db", err);
//     Manifest manifest = {0};
//     bool ok = store && store_load(store, STORE_NEWEST, &manifest, err);
//     store_close(store); // the manifest's origins go on working
//
// Tensors go in and come out as origins, so a save streams and a load reads no weight. A store's
// origins may be read from several threads at once; any other call needs the store to itself.
// Every error names the file.
#pragma once

#include "interp/store/manifest.h"

enum { STORE_FORMAT_VERSION = 1 };
enum { STORE_NEWEST = 0 };

typedef struct Store Store;

// Told during a save how many bytes of tensors, assets and sources are done.
typedef struct {
    void (*report)(void *context, uint64_t done, uint64_t total);
    void *context;
} StoreProgress;

// Whether a regular file starts as an SQLite database does; store_open says what else is wrong with
// it. Ask this before opening a file in any other way: closing a descriptor of a database drops
// the locks that this process holds on it.
bool store_recognizes(const char *path);

// Opens a model file to read. Refuses any other file, a cut one and a newer format, untouched.
Store *store_open(const char *path, Error *err);

const char *store_name(const Store *store); // as it was given to store_open

// Ends any writing. The file stays open until the last of its origins is released. Accepts NULL.
void store_close(Store *store);

// Fills an empty manifest with a checkpoint, by id or STORE_NEWEST. A failure leaves it empty.
bool store_load(Store *store, int64_t checkpoint, Manifest *manifest, Error *err);

// The `hash` of an origin that came from a model file, or NULL for any other.
const char *store_hash(const Origin *origin);

// Makes a file that holds one checkpoint, whole or not at all. A file that exists is replaced only
// with `force`, and never while it is being written. `progress` may be NULL.
bool store_create(const char *path, bool force, Manifest *manifest, const StoreProgress *progress,
                  Error *err);

// Adds a checkpoint, whole or not at all. An origin that was loaded from this file costs nothing.
// Pins set or cleared in SQL since the last store_load carry over, and win over the manifest's.
// From its first save until it is closed the store is the file's one writer, and others are
// refused.
bool store_save(Store *store, Manifest *manifest, const StoreProgress *progress, Error *err);

// Makes the store the file's one writer, if it is not already, and puts the file in WAL mode.
// Fails at once if another process writes it. Every call that writes does this by itself.
bool store_claim(Store *store, Error *err);
bool store_is_claimed(const Store *store);
void store_unclaim(Store *store); // as closing does; accepts a store that is not claimed

// Has every later write fail with this message.
bool store_seal(Store *store, const char *reason, Error *err);
bool store_check_unsealed(const Store *store, Error *err);
