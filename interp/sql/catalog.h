// catalog.h: the model as nnl's tables and functions see it on one SQLite connection.
//
// The model is either the connection's main database, or a live one in memory. A file is read and
// written through that same connection, so its transactions are SQLite's own. Every call fails into
// the catalog's Error, and catalog_report() hands that to SQLite.
#pragma once

#include "interp/model/model.h"
#include "interp/store/content.h"

// A checkpoint, or the live model.
typedef struct {
    int refs;
    Manifest manifest;
    bool is_newest; // so that it may be edited
} Snapshot;

// One chunk of a tensor.
typedef struct {
    Origin *origin;     // counted; NULL while the window is empty
    int64_t first, end; // the elements that it holds
    char *bytes;
    uint64_t last_used;
} Window;

enum { KEPT_SNAPSHOTS = 8, KEPT_WINDOWS = 8 };

typedef struct Catalog {
    sqlite3 *sqlite;
    const char *name;     // of the database, for errors; borrowed
    ModelOptions options; // for the models that nnl_eval and nnl_run make
    Model *live;          // or NULL
    Error err;
    bool has_failed; // `err` is what SQLite was last told

    Store *store;          // made when first needed
    unsigned data_version; // of the file, when the snapshots were taken
    Snapshot *newest, *with_assets, *older[KEPT_SNAPSHOTS];
    size_t snapshots_taken;
    Window windows[KEPT_WINDOWS];
    uint64_t clock;

    struct Editor *edits;
    struct Evaluator *evaluator;
    struct Listings *listings;
} Catalog;

// Adds `weights`, `vocabulary` and the functions to a connection. A live model's tables are TEMP
// ones that hide those of the main database. Free the catalog when the connection closes.
Catalog *catalog_new(sqlite3 *sqlite, const char *name, const ModelOptions *options, Model *live,
                     Error *err);
void catalog_free(Catalog *catalog); // accepts NULL; runs no SQL

bool catalog_open_store(Catalog *catalog);

// By id or STORE_NEWEST. It is borrowed until the next call; snapshot_retain() keeps it longer.
Snapshot *catalog_snapshot(Catalog *catalog, int64_t checkpoint);
Snapshot *snapshot_retain(Snapshot *snapshot);
void snapshot_release(Snapshot *snapshot); // accepts NULL

const Manifest *catalog_assets(Catalog *catalog); // the newest, with its assets; or NULL

// Looks for another connection's changes. A statement that reads a table has done so already.
bool catalog_refresh(Catalog *catalog);
void catalog_forget(Catalog *catalog); // what was read, after a change of the connection's own

// The tensor at a path, or NULL with the nearest paths in the error.
TensorRow *catalog_tensor(Catalog *catalog, const Snapshot *snapshot, const char *path);
bool catalog_check_subtree(Catalog *catalog, const Snapshot *snapshot, const char *top);
bool is_under(const char *path, const char *top);

// The window that holds an element. Any later call may put something else in it.
Window *catalog_window(Catalog *catalog, Origin *origin, int64_t element);

// These give the error to SQLite: the first as a table's, returning its status.
int catalog_report(Catalog *catalog, sqlite3_vtab *table);
void catalog_report_result(Catalog *catalog, sqlite3_context *context);
