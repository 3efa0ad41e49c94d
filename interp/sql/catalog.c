// catalog.c: keeps the checkpoints and the chunks that queries have read, for as long as they hold.
#include "interp/sql/catalog.h"

#include <string.h>

#include "interp/model/save.h"
#include "interp/sql/edits.h"
#include "interp/sql/functions.h"
#include "interp/sql/listings.h"
#include "interp/sql/weights.h"
#include "interp/store/draft.h"
#include "interp/store/history.h"
#include "lang/base/suggest.h"

Catalog *catalog_new(sqlite3 *sqlite, const char *name, const ModelOptions *options, Model *live,
                     Error *err) {
    Catalog *catalog = malloc(sizeof *catalog);
    if (!catalog) {
        fail_memory(err);
        return NULL;
    }
    *catalog = (Catalog){.sqlite = sqlite, .name = name, .options = *options, .live = live};
    if (edits_new(catalog) && weights_register(catalog) && listings_register(catalog) &&
        functions_register(catalog))
        return catalog;
    if (sqlite3_errcode(sqlite) == SQLITE_OK) // it is told of every failure but that of malloc
        fail_memory(err);
    else
        fail(err, "cannot add nnl's tables to %s: %s", name, sqlite3_errmsg(sqlite));
    catalog_free(catalog);
    return NULL;
}

void catalog_free(Catalog *catalog) {
    if (!catalog) return;
    edits_free(catalog->edits);
    evaluator_free(catalog->evaluator);
    listings_free(catalog->listings);
    catalog_forget(catalog);
    for (size_t i = 0; i < KEPT_WINDOWS; i++) free(catalog->windows[i].bytes);
    store_close(catalog->store);
    free(catalog);
}

int catalog_report(Catalog *catalog, sqlite3_vtab *table) {
    catalog->has_failed = true;
    sqlite3_free(table->zErrMsg);
    table->zErrMsg = sqlite3_mprintf("%s", catalog->err.text);
    return SQLITE_ERROR;
}

void catalog_report_result(Catalog *catalog, sqlite3_context *context) {
    catalog->has_failed = true;
    sqlite3_result_error(context, catalog->err.text, -1);
}

// ---- Snapshots

Snapshot *snapshot_retain(Snapshot *snapshot) {
    snapshot->refs++;
    return snapshot;
}

void snapshot_release(Snapshot *snapshot) {
    if (!snapshot || --snapshot->refs > 0) return;
    manifest_free(&snapshot->manifest);
    free(snapshot);
}

static void replace_snapshot(Snapshot **slot, Snapshot *snapshot) {
    snapshot_release(*slot);
    *slot = snapshot;
}

void catalog_forget(Catalog *catalog) {
    replace_snapshot(&catalog->newest, NULL);
    replace_snapshot(&catalog->with_assets, NULL);
    for (size_t i = 0; i < KEPT_SNAPSHOTS; i++) replace_snapshot(&catalog->older[i], NULL);
    for (Window *window = catalog->windows; window < catalog->windows + KEPT_WINDOWS; window++) {
        origin_release(window->origin);
        window->origin = NULL;
    }
    if (catalog->store) draft_forget_reads(catalog->store);
}

bool catalog_open_store(Catalog *catalog) {
    if (!catalog->store)
        catalog->store = store_borrow(catalog->sqlite, catalog->name, &catalog->err);
    return catalog->store != NULL;
}

bool catalog_refresh(Catalog *catalog) {
    int64_t newest;
    return catalog->live ||
           (catalog_open_store(catalog) && store_newest(catalog->store, &newest, &catalog->err));
}

static void notice_commits(Catalog *catalog) {
    unsigned version = 0;
    sqlite3_file_control(catalog->sqlite, "main", SQLITE_FCNTL_DATA_VERSION, &version);
    if (version != catalog->data_version) catalog_forget(catalog);
    catalog->data_version = version;
}

static Snapshot *new_snapshot(Catalog *catalog) {
    Snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (snapshot)
        snapshot->refs = 1;
    else
        fail_memory(&catalog->err);
    return snapshot;
}

static Snapshot *describe_live(Catalog *catalog, bool with_assets) {
    Snapshot *snapshot = new_snapshot(catalog);
    if (!snapshot) return NULL;
    Manifest *manifest = &snapshot->manifest;
    if (!model_describe(catalog->live, with_assets, manifest)) {
        catalog->err = *catalog->live->err;
        snapshot_release(snapshot);
        return NULL;
    }
    manifest_share_ties(manifest);
    snapshot->is_newest = true;
    return snapshot;
}

static Snapshot *load(Catalog *catalog, int64_t checkpoint) {
    Snapshot *snapshot = new_snapshot(catalog);
    if (snapshot && catalog_open_store(catalog) &&
        store_load(catalog->store, checkpoint, &snapshot->manifest, &catalog->err)) {
        snapshot->is_newest = checkpoint == STORE_NEWEST;
        return snapshot;
    }
    snapshot_release(snapshot);
    return NULL;
}

static Snapshot *older_snapshot(Catalog *catalog, int64_t checkpoint) {
    for (size_t i = 0; i < KEPT_SNAPSHOTS; i++)
        if (catalog->older[i] && catalog->older[i]->manifest.checkpoint.id == checkpoint)
            return catalog->older[i];
    Snapshot *snapshot = load(catalog, checkpoint);
    if (snapshot)
        replace_snapshot(&catalog->older[catalog->snapshots_taken++ % KEPT_SNAPSHOTS], snapshot);
    return snapshot;
}

Snapshot *catalog_snapshot(Catalog *catalog, int64_t checkpoint) {
    if (catalog->live) {
        if (checkpoint != STORE_NEWEST) return older_snapshot(catalog, checkpoint);
        if (!catalog->newest) catalog->newest = describe_live(catalog, false);
        return catalog->newest;
    }
    notice_commits(catalog);
    if (!catalog->newest && !(catalog->newest = load(catalog, STORE_NEWEST))) return NULL;
    if (checkpoint == STORE_NEWEST || checkpoint == catalog->newest->manifest.checkpoint.id)
        return catalog->newest;
    return older_snapshot(catalog, checkpoint);
}

const Manifest *catalog_assets(Catalog *catalog) {
    if (catalog->live && !catalog->with_assets) catalog->with_assets = describe_live(catalog, true);
    Snapshot *snapshot =
        catalog->live ? catalog->with_assets : catalog_snapshot(catalog, STORE_NEWEST);
    return snapshot ? &snapshot->manifest : NULL;
}

// ---- Paths

bool is_under(const char *path, const char *top) {
    size_t length = strlen(top);
    return length == 0 || strcmp(top, ".") == 0 ||
           (strncmp(path, top, length) == 0 && (path[length] == '\0' || path[length] == '.'));
}

static bool suggest_path(Catalog *catalog, const Manifest *manifest, const char *path,
                         bool with_modules) {
    Suggestion guess = suggest_for(path);
    for (size_t i = 0; with_modules && i < manifest->modules.count; i++)
        suggest_consider(&guess, manifest->modules.items[i].path);
    for (size_t i = 0; i < manifest->tensors.count; i++)
        suggest_consider(&guess, manifest->tensors.items[i].path);
    return suggest_append(&guess, &catalog->err);
}

TensorRow *catalog_tensor(Catalog *catalog, const Snapshot *snapshot, const char *path) {
    const Manifest *manifest = &snapshot->manifest;
    const TensorRow *row = manifest_tensor(manifest, path);
    if (row) return manifest->tensors.items + (row - manifest->tensors.items);
    if (manifest_module(manifest, path)) {
        fail(&catalog->err, "'%s' is a module, not a tensor; under(path, '%s') picks its tensors",
             path, path);
    } else {
        fail(&catalog->err, "there is no tensor '%s'", path);
        suggest_path(catalog, manifest, path, false);
    }
    return NULL;
}

bool catalog_check_subtree(Catalog *catalog, const Snapshot *snapshot, const char *top) {
    const Manifest *manifest = &snapshot->manifest;
    if (is_under("", top) || manifest_module(manifest, top) || manifest_tensor(manifest, top))
        return true;
    fail(&catalog->err, "there is no module or tensor '%s'", top);
    return suggest_path(catalog, manifest, top, true);
}

// ---- Windows

static bool fill_window(Catalog *catalog, Window *window, Origin *origin, int64_t element) {
    size_t width = dtype_size(origin->dtype);
    int64_t capacity = (int64_t)(CHUNK_BYTES / width), elements = shape_elements(&origin->shape);
    origin_release(window->origin);
    window->origin = NULL;
    window->first = element - element % capacity;
    window->end = elements - window->first < capacity ? elements : window->first + capacity;
    if (!window->bytes && !(window->bytes = malloc(CHUNK_BYTES))) return fail_memory(&catalog->err);
    if (!origin->read(origin, (size_t)window->first * width,
                      (size_t)(window->end - window->first) * width, window->bytes, &catalog->err))
        return false;
    window->origin = origin_retain(origin);
    return true;
}

Window *catalog_window(Catalog *catalog, Origin *origin, int64_t element) {
    Window *stalest = catalog->windows;
    for (Window *window = catalog->windows; window < catalog->windows + KEPT_WINDOWS; window++) {
        if (window->origin == origin && element >= window->first && element < window->end) {
            window->last_used = ++catalog->clock;
            return window;
        }
        if (window->last_used < stalest->last_used) stalest = window;
    }
    stalest->last_used = ++catalog->clock;
    return fill_window(catalog, stalest, origin, element) ? stalest : NULL;
}
