// edits.c: checks new values, gathers them by chunk, and hands them on.
#include "interp/sql/edits.h"

#include <math.h>
#include <string.h>

#include "interp/model/save.h"
#include "interp/store/draft.h"

enum { MOST_HELD_BYTES = 64 << 20 };

typedef struct {
    char *bytes;
    bool is_changed;
} Copy;

// The chunks of one tensor that the statement has touched.
typedef struct {
    Origin *origin; // what the tensor holds without them; counted
    size_t count;
    Copy copies[];
} Patch;

// What a tensor of the live model held before a statement.
typedef struct {
    size_t tensor;
    Origin *origin;
} Undo;

typedef struct Editor {
    Snapshot *snapshot; // NULL between statements
    Patch **patches;    // by the tensor's position
    size_t held_bytes;
    bool is_flushing; // so the savepoints that SQLite reports are those of the store's statements
    bool was_ended;   // meanwhile: when one of those fails, SQLite may roll everything back

    ARRAY(Undo) undos;
    ARRAY(size_t) marks; // the number of undos at each savepoint
    bool changed_model;
} Editor;

bool edits_new(Catalog *catalog) { return (catalog->edits = calloc(1, sizeof(Editor))) != NULL; }
bool edits_changed_model(const Catalog *catalog) { return catalog->edits->changed_model; }

static void free_patch(Patch *patch) {
    if (!patch) return;
    for (size_t seq = 0; seq < patch->count; seq++) free(patch->copies[seq].bytes);
    origin_release(patch->origin);
    free(patch);
}

static void drop_patches(Editor *edits) {
    for (size_t i = 0; edits->snapshot && i < edits->snapshot->manifest.tensors.count; i++)
        free_patch(edits->patches[i]);
    free(edits->patches);
    snapshot_release(edits->snapshot);
    edits->patches = NULL;
    edits->snapshot = NULL;
    edits->held_bytes = 0;
}

static void drop_undos(Editor *edits) {
    while (edits->undos.count) origin_release(edits->undos.items[--edits->undos.count].origin);
    edits->marks.count = 0;
}

void edits_free(Editor *edits) {
    if (!edits) return;
    drop_patches(edits);
    drop_undos(edits);
    array_free(&edits->undos);
    array_free(&edits->marks);
    free(edits);
}

// ---- Values

// Whether an element of an integer or bool dtype is exactly the number.
static bool holds_exactly(DType dtype, const void *element, int64_t number) {
    int64_t held = 0;
    dtype_convert(DTYPE_I64, &held, dtype, element, 1);
    return held == number && (number >= 0 || !dtype_is_unsigned(dtype));
}

static bool encode_real(DType dtype, double real, void *element) {
    double held = 0;
    dtype_convert(dtype, element, DTYPE_F64, &real, 1);
    dtype_convert(DTYPE_F64, &held, dtype, element, 1);
    if (dtype_is_float(dtype)) return isfinite(held) || !isfinite(real);
    return held == real && real < (dtype == DTYPE_U64 ? 0x1p64 : 0x1p63);
}

// Returns whether the dtype can hold the value. A float may round it, but not to an infinity.
static bool encode(DType dtype, sqlite3_value *value, void *element) {
    int64_t integer = 0;
    switch (sqlite3_value_numeric_type(value)) {
    case SQLITE_NULL: return encode_real(dtype, NAN, element);
    case SQLITE_FLOAT: return encode_real(dtype, sqlite3_value_double(value), element);
    case SQLITE_INTEGER:
        integer = sqlite3_value_int64(value);
        if (dtype_is_float(dtype)) return encode_real(dtype, (double)integer, element);
        dtype_convert(dtype, element, DTYPE_I64, &integer, 1);
        return holds_exactly(dtype, element, integer);
    default: return false;
    }
}

static bool fail_value(Error *err, const char *path, DType dtype, sqlite3_value *value) {
    int type = sqlite3_value_type(value);
    const char *text = (const char *)sqlite3_value_text(value);
    fail(err, "the tensor '%s' is %s, which cannot hold ", path, dtype_name(dtype));
    if (type == SQLITE_BLOB) return error_append(err, "a blob");
    if (type == SQLITE_TEXT) return error_append(err, "the text '%.40s'", text ? text : "");
    return error_append(err, "%s", text ? text : "NULL");
}

// ---- Gathering

static size_t chunk_size(const Origin *origin, size_t seq) {
    size_t rest = origin_bytes(origin) - seq * CHUNK_BYTES;
    return rest < CHUNK_BYTES ? rest : CHUNK_BYTES;
}

Snapshot *edits_snapshot(Catalog *catalog) {
    Editor *edits = catalog->edits;
    if (edits->snapshot) return edits->snapshot;
    Snapshot *snapshot = catalog_snapshot(catalog, STORE_NEWEST);
    if (!snapshot) return NULL;
    if (!(edits->patches = calloc(snapshot->manifest.tensors.count + 1, sizeof(Patch *)))) {
        fail_memory(&catalog->err);
        return NULL;
    }
    return edits->snapshot = snapshot_retain(snapshot);
}

static Patch *new_patch(Origin *origin) {
    size_t count = (origin_bytes(origin) + CHUNK_BYTES - 1) / CHUNK_BYTES;
    Patch *patch = calloc(1, sizeof *patch + count * sizeof *patch->copies);
    if (!patch) return NULL;
    patch->origin = origin_retain(origin);
    patch->count = count;
    return patch;
}

static bool write_patches(Catalog *catalog);
static bool stop_flushing(Catalog *catalog, bool ok);

// A file's chunks are written out early when many are held. The snapshot's origins do not see that,
// so what a later row of the statement edits is read from the draft.
static Origin *current_origin(Catalog *catalog, size_t tensor) {
    Snapshot *snapshot = catalog_snapshot(catalog, STORE_NEWEST);
    return snapshot ? snapshot->manifest.tensors.items[tensor].origin : NULL;
}

static Copy *read_copy(Catalog *catalog, size_t tensor, size_t seq) {
    Editor *edits = catalog->edits;
    Patch **patch = &edits->patches[tensor];
    Origin *origin = *patch ? (*patch)->origin : current_origin(catalog, tensor);
    if (!origin) return NULL;
    if (!*patch) *patch = new_patch(origin);
    size_t size = chunk_size(origin, seq);
    char *bytes = *patch ? malloc(size) : NULL;
    if (bytes ? origin->read(origin, seq * CHUNK_BYTES, size, bytes, &catalog->err)
              : fail_memory(&catalog->err)) {
        edits->held_bytes += size;
        (*patch)->copies[seq].bytes = bytes;
        return &(*patch)->copies[seq];
    }
    free(bytes);
    return NULL;
}

static Copy *copy_of(Catalog *catalog, size_t tensor, size_t seq) {
    Editor *edits = catalog->edits;
    Patch *patch = edits->patches[tensor];
    if (patch && patch->copies[seq].bytes) return &patch->copies[seq];
    if (!catalog->live && edits->held_bytes >= MOST_HELD_BYTES && !write_patches(catalog))
        return NULL;
    edits->is_flushing = true; // as a read that fails may roll the transaction back
    Copy *copy = read_copy(catalog, tensor, seq);
    return stop_flushing(catalog, copy != NULL) ? copy : NULL;
}

bool edits_set(Catalog *catalog, size_t tensor, int64_t i, sqlite3_value *value) {
    const Manifest *manifest = &catalog->edits->snapshot->manifest;
    const TensorRow *named = &manifest->tensors.items[tensor];
    const TensorRow *row = named->tied_to ? manifest_tensor(manifest, named->tied_to) : named;
    DType encoding = row->origin->dtype;
    uint64_t element = 0;
    if (row->dtype != encoding && !encode(row->dtype, value, &element))
        return fail_value(&catalog->err, named->path, row->dtype, value);
    if (!encode(encoding, value, &element))
        return fail_value(&catalog->err, named->path, encoding, value);

    size_t width = dtype_size(encoding), offset = (size_t)i * width;
    Copy *copy = copy_of(catalog, (size_t)(row - manifest->tensors.items), offset / CHUNK_BYTES);
    if (!copy) return false;
    char *place = copy->bytes + offset % CHUNK_BYTES;
    copy->is_changed |= memcmp(place, &element, width) != 0;
    memcpy(place, &element, width);
    return true;
}

// ---- Handing on

static bool patch_file(Catalog *catalog, const char *path, const Patch *patch) {
    for (size_t seq = 0; seq < patch->count; seq++)
        if (patch->copies[seq].is_changed &&
            !draft_write(catalog->store, path, (int64_t)seq, patch->copies[seq].bytes,
                         chunk_size(patch->origin, seq), &catalog->err))
            return false;
    return true;
}

// Takes the origin, and returns the one that it replaces.
static Origin *swap_origin(Manifest *manifest, size_t tensor, Origin *origin) {
    Origin *old = manifest->tensors.items[tensor].origin;
    manifest->tensors.items[tensor].origin = origin;
    manifest_share_ties(manifest);
    return old;
}

static bool patch_live(Catalog *catalog, size_t tensor, const Patch *patch) {
    Editor *edits = catalog->edits;
    Origin *old = patch->origin;
    size_t seq = 0;
    while (seq < patch->count && !patch->copies[seq].is_changed) seq++;
    if (seq == patch->count) return true;
    if (!array_reserve(&edits->undos, edits->undos.count + 1)) return fail_memory(&catalog->err);
    char *bytes = malloc(origin_bytes(old));
    if (!bytes) return fail_memory(&catalog->err);
    if (!old->read(old, 0, origin_bytes(old), bytes, &catalog->err)) {
        free(bytes);
        return false;
    }
    for (; seq < patch->count; seq++)
        if (patch->copies[seq].is_changed)
            memcpy(bytes + seq * CHUNK_BYTES, patch->copies[seq].bytes, chunk_size(old, seq));
    Origin *origin = origin_of_memory(old->dtype, &old->shape, bytes, &catalog->err);
    if (!origin) return false;
    Undo undo = {tensor, swap_origin(&edits->snapshot->manifest, tensor, origin)};
    return array_push(&edits->undos, undo);
}

// Passes `ok` on. After a failure the snapshot and the patches may be gone.
static bool stop_flushing(Catalog *catalog, bool ok) {
    catalog->edits->is_flushing = false;
    if (catalog->edits->was_ended) edits_end(catalog);
    return ok;
}

static bool write_patches(Catalog *catalog) {
    Editor *edits = catalog->edits;
    const Manifest *manifest = &edits->snapshot->manifest;
    bool ok = true;
    edits->is_flushing = true;
    for (size_t i = 0; ok && i < manifest->tensors.count; i++) {
        Patch *patch = edits->patches[i];
        if (!patch) continue;
        ok = catalog->live ? patch_live(catalog, i, patch)
                           : patch_file(catalog, manifest->tensors.items[i].path, patch);
        free_patch(patch);
        edits->patches[i] = NULL;
    }
    edits->held_bytes = 0;
    if (!catalog->live) catalog_forget(catalog);
    return stop_flushing(catalog, ok);
}

bool edits_flush(Catalog *catalog) {
    Editor *edits = catalog->edits;
    if (edits->is_flushing || !edits->snapshot) return true;
    bool ok = write_patches(catalog);
    drop_patches(edits);
    return ok;
}

// ---- Transactions

bool edits_begin(Catalog *catalog) {
    return catalog->live ||
           (catalog_open_store(catalog) && draft_begin(catalog->store, &catalog->err));
}

// Savepoints from before the first edit are never reported, and undo everything.
bool edits_mark(Catalog *catalog, int level) {
    Editor *edits = catalog->edits;
    if (!catalog->live) return true;
    if (edits->marks.count > (size_t)level) edits->marks.count = (size_t)level;
    while (edits->marks.count <= (size_t)level) {
        size_t undos = edits->marks.count == (size_t)level ? edits->undos.count : 0;
        if (!array_push(&edits->marks, undos)) return fail_memory(&catalog->err);
    }
    return true;
}

void edits_undo(Catalog *catalog, int level) {
    Editor *edits = catalog->edits;
    if (edits->is_flushing) return;
    drop_patches(edits);
    if (!catalog->live) catalog_forget(catalog);
    size_t kept = level >= 0 && (size_t)level < edits->marks.count ? edits->marks.items[level] : 0;
    while (edits->undos.count > kept) {
        Undo undo = edits->undos.items[--edits->undos.count];
        origin_release(swap_origin(&catalog->newest->manifest, undo.tensor, undo.origin));
    }
}

bool edits_settle(Catalog *catalog) {
    if (catalog->live || !catalog->store || !catalog->store->draft) return true;
    catalog->edits->is_flushing = true;
    bool ok = draft_settle(catalog->store, &catalog->err);
    catalog_forget(catalog);
    return stop_flushing(catalog, ok);
}

static bool assign_to_model(Catalog *catalog) {
    Editor *edits = catalog->edits;
    Model *model = catalog->live;
    Tree tree = {0};
    bool ok = edits->undos.count == 0 || model_tree_so_far(model, false, &tree);
    for (size_t i = 0, entry = 0; ok && i < edits->undos.count; i++) {
        const TensorRow *row =
            &catalog->newest->manifest.tensors.items[edits->undos.items[i].tensor];
        ok = tree_find(&tree, row->path, &entry, model->err) &&
             weight_load(model->vm, tree.entries.items[entry].value.weight, row->origin);
        edits->changed_model |= ok;
    }
    tree_free(&tree);
    if (ok)
        drop_undos(edits);
    else
        catalog->err = *model->err;
    return ok;
}

bool edits_sync(Catalog *catalog) {
    return edits_flush(catalog) &&
           (catalog->live ? assign_to_model(catalog) : edits_settle(catalog));
}

void edits_end(Catalog *catalog) {
    catalog->edits->was_ended = catalog->edits->is_flushing;
    if (catalog->edits->was_ended) return;
    edits_undo(catalog, -1);
    drop_undos(catalog->edits);
    if (!catalog->live && catalog->store) draft_end(catalog->store);
}
