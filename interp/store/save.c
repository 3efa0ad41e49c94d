// save.c: saves a checkpoint into a file that is open, or into a new one that then takes its place.
#include <limits.h>
#include <unistd.h>

#include "interp/store/checkpoint.h"
#include "interp/store/file.h"
#include "interp/store/schema.h"
#include "lang/base/output.h"

static bool check_manifest(Manifest *manifest, const char *name, Error *err) {
    return manifest_index(manifest, err) || error_prefix(err, "cannot write %s", name);
}

bool store_save(Store *store, Manifest *manifest, const StoreProgress *progress, Error *err) {
    return check_manifest(manifest, store->name, err) && store_claim(store, err) &&
           checkpoint_write(&store->db, manifest, store->session, progress, err);
}

static bool open_to_write(Database *db, const char *path, const char *name, Error *err) {
    char resolved[PATH_MAX];
    if (!realpath(path, resolved)) return fail_errno(err, "cannot write %s", name);
    return database_open(db, resolved, name, DATABASE_WRITE, err);
}

// Nobody sees the temporary file until it is whole and synced, so it needs no journal on disk.
static bool fill(const Output *out, const char *name, Manifest *manifest,
                 const StoreProgress *progress, Error *err) {
    static const char settings[] = "PRAGMA page_size = 16384; PRAGMA journal_mode = MEMORY;"
                                   "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL;";
    Database db = {0};
    bool ok = open_to_write(&db, output_temporary(out), name, err) &&
              database_configure(&db, err) && database_script(&db, settings, err) &&
              database_script(&db, "BEGIN", err) && schema_create(&db, err) &&
              database_script(&db, "COMMIT", err) &&
              checkpoint_write(&db, manifest, (Session){0}, progress, err);
    database_close(&db);
    return ok;
}

// Programs other than nnl know only SQLite's lock. Taking that also folds the old file's journals
// into it, so that it stays whole when they are removed. A damaged file can be replaced regardless.
static bool hold_old_file(Database *old, const char *target, const char *name, Error *err) {
    if (!store_recognizes(target)) return true;
    if (!open_to_write(old, target, name, err)) return false;
    if (database_configure(old, err) &&
        database_script(old, "PRAGMA journal_mode = DELETE; BEGIN IMMEDIATE", err))
        return true;
    int cause = sqlite3_errcode(old->sqlite);
    if (cause != SQLITE_CORRUPT && cause != SQLITE_NOTADB) return false;
    database_close(old);
    return true;
}

// The lock comes before the file, so that whatever a kill leaves is the next writer's to remove.
static bool claim_target(WriterLock *lock, Output *out, const char *name, Error *err) {
    if (!output_target(out))
        return fail(err, "cannot write %s: a model file cannot go to a pipe or a device", name);
    char *unfinished = format_string("%s" UNFINISHED_SUFFIX, output_target(out));
    bool ok = (unfinished || fail_memory(err)) &&
              writer_lock_take(lock, output_target(out), name, err) &&
              output_start(out, unfinished, err);
    free(unfinished);
    return ok;
}

// SQLite would take a journal that was left under the target's name for the new file's own.
static bool clear_target(Database *old, const char *target, const char *name, bool force,
                         Error *err) {
    if (!force && access(target, F_OK) == 0) return true; // the commit will refuse it, untouched
    return hold_old_file(old, target, name, err) && remove_companions(target, err);
}

bool store_create(const char *path, bool force, Manifest *manifest, const StoreProgress *progress,
                  Error *err) {
    if (!check_manifest(manifest, path, err)) return false;
    Output *out = output_plan(path, force, err);
    if (!out) return false;
    manifest->checkpoint.parent = 0; // an id means nothing in another file
    WriterLock lock = {0};
    Database old = {0};
    bool ok = claim_target(&lock, out, path, err) && fill(out, path, manifest, progress, err) &&
              clear_target(&old, output_target(out), path, force, err);
    if (ok)
        ok = output_commit(out, err);
    else
        output_abandon(out);
    database_close(&old);
    writer_lock_drop(&lock);
    return ok;
}
