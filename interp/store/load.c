// load.c: reads a checkpoint into a manifest, from the base tables and in one transaction.
#include <math.h>
#include <string.h>

#include "interp/store/content.h"

typedef struct {
    Store *store;
    Manifest *manifest;
    Arena *arena;
    int64_t tree;
} Loader;

static bool no_such_checkpoint(Database *db, int64_t id, int64_t newest, Error *err) {
    if (newest == 0) return database_damaged(db, err, "it has no checkpoint");
    return fail(err, "%s has no checkpoint %lld; the newest is %lld", db->name, (long long)id,
                (long long)newest);
}

static bool load_checkpoint(Loader *loader, int64_t id, Error *err) {
    Database *db = &loader->store->db;
    int64_t newest;
    if (!database_integer(db, "SELECT max(id) FROM nnl_checkpoint", NULL, &newest, err))
        return false;
    CheckpointRow *row = &loader->manifest->checkpoint;
    row->id = id == STORE_NEWEST ? newest : id;
    Query query = query_start(
        db, "SELECT parent, label, step, created, tree FROM nnl_checkpoint WHERE id = ?",
        (Cell[]){cell_integer(row->id)}, err);
    bool found = query_next(&query);
    if (found) {
        if (query_type(&query, 0) != SQLITE_NULL) row->parent = query_integer(&query, 0);
        row->label = query_text_or_null(&query, 1, loader->arena);
        row->has_step = query_type(&query, 2) != SQLITE_NULL;
        if (row->has_step) row->step = query_integer(&query, 2);
        row->created = query_text(&query, 3, loader->arena);
        loader->tree = query_integer(&query, 4);
    }
    return query_end(&query) && (found || no_such_checkpoint(db, id, newest, err));
}

static void read_source(Loader *loader, Query *query) {
    SourceRow row = {.name = query_text(query, 0, loader->arena), .is_entry = query_flag(query, 1)};
    Origin *origin = content_origin(loader->store, query, 2, "source", row.name);
    if (!origin) return;
    row.length = origin_bytes(origin);
    if (row.length > UINT32_MAX) query_reject(query, 2); // a span could not reach its end
    char *text = query->failed ? NULL : arena_alloc(loader->arena, row.length + 1);
    if (query_allocated(query, text) && !origin->read(origin, 0, row.length, text, query->err))
        query->failed = true;
    origin_release(origin);
    row.text = text;
    query_allocated(query, array_push(&loader->manifest->sources, row));
}

static void read_asset(Loader *loader, Query *query) {
    AssetRow row = {0};
    row.name = query_text(query, 0, loader->arena);
    row.kind = query_text(query, 1, loader->arena);
    row.data = content_origin(loader->store, query, 2, "asset", row.name);
    if (!query_allocated(query, array_push(&loader->manifest->assets, row)))
        origin_release(row.data);
}

static void read_module(Loader *loader, Query *query) {
    ModuleRow row = {
        .path = query_text(query, 0, loader->arena),
        .parent = query_text_or_null(query, 1, loader->arena),
        .kind = query_text(query, 2, loader->arena),
        .n_params = query_integer(query, 3),
    };
    query_allocated(query, array_push(&loader->manifest->modules, row));
}

// Reads a type, and the value in the column after it.
static Setting read_setting(Query *query, int column, Arena *arena) {
    Setting setting = {.type = query_text(query, column++, arena)};
    switch (query_type(query, column)) {
    case SQLITE_NULL: break;
    case SQLITE_INTEGER:
        setting.kind = SETTING_INTEGER;
        setting.integer = query_integer(query, column);
        break;
    case SQLITE_FLOAT:
        setting.kind = SETTING_REAL;
        setting.real = sqlite3_column_double(query->statement, column);
        break;
    default:
        setting.kind = SETTING_TEXT;
        setting.text = query_text(query, column, arena);
        if (strcmp(setting.type, "float") == 0 && strcmp(setting.text, "nan") == 0)
            setting = (Setting){.type = "float", .kind = SETTING_REAL, .real = NAN};
    }
    return setting;
}

static void read_hyperparam(Loader *loader, Query *query) {
    HyperparamRow row = {
        .path = query_text(query, 0, loader->arena),
        .name = query_text(query, 1, loader->arena),
        .value = read_setting(query, 2, loader->arena),
        .pinned = query_type(query, 4) != SQLITE_NULL && query_flag(query, 4),
    };
    row.unpinned = row.value;
    if (row.pinned) row.value = read_setting(query, 5, loader->arena);
    query_allocated(query, array_push(&loader->manifest->hyperparams, row));
}

static void read_tensor(Loader *loader, Query *query) {
    TensorRow row = {
        .path = query_text(query, 0, loader->arena),
        .module = query_text(query, 1, loader->arena),
        .name = query_text(query, 2, loader->arena),
        .frozen = query_flag(query, 4),
        .tied_to = query_text_or_null(query, 5, loader->arena),
    };
    const char *role = query_word(query, 3);
    row.role = strcmp(role, "buffer") == 0 ? TENSOR_BUFFER : TENSOR_PARAM;
    if (row.role == TENSOR_PARAM && strcmp(role, "param") != 0) query_reject(query, 3);
    if (!dtype_from_name(query_word(query, 6), &row.dtype)) query_reject(query, 6);
    if (!row.tied_to)
        row.origin = content_tensor(loader->store, query, 7, "tensor", row.path, row.dtype);
    if (!query_allocated(query, array_push(&loader->manifest->tensors, row)))
        origin_release(row.origin);
}

// In each query ?1 is the tree and ?2 the checkpoint, and the last column is the row's position.
// The joins are outer ones, so that a row that has lost its other half is noticed.
static const struct {
    void (*read)(Loader *loader, Query *query);
    const char *sql;
} tables[] = {
    {read_source, "SELECT name, entry, " CONTENT_COLUMNS ", position FROM nnl_source s "
                  "LEFT JOIN nnl_content c ON c.id = s.content WHERE tree = ?1 ORDER BY position"},
    {read_asset, "SELECT name, kind, " CONTENT_COLUMNS ", position FROM nnl_asset a "
                 "LEFT JOIN nnl_content c ON c.id = a.content WHERE tree = ?1 ORDER BY position"},
    {read_module, "SELECT path, parent, kind, n_params, position FROM nnl_module "
                  "WHERE tree = ?1 ORDER BY position"},
    {read_hyperparam,
     "SELECT h.path, h.name, h.type, h.value, p.pinned, p.type, p.value, position "
     "FROM nnl_hyperparam h "
     "LEFT JOIN nnl_pin p ON p.checkpoint = ?2 AND p.path = h.path AND p.name = h.name "
     "WHERE tree = ?1 ORDER BY position"},
    {read_tensor,
     "SELECT path, module, name, role, frozen, tied_to, dtype, " CONTENT_COLUMNS ", t.position "
     "FROM nnl_tensor t "
     "LEFT JOIN nnl_weight w ON w.checkpoint = ?2 AND w.position = t.position "
     "LEFT JOIN nnl_content c ON c.id = w.content WHERE tree = ?1 ORDER BY t.position"},
};

static bool load_tables(Loader *loader, Error *err) {
    Cell cells[] = {cell_integer(loader->tree), cell_integer(loader->manifest->checkpoint.id)};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        Query query = query_start(&loader->store->db, tables[i].sql, cells, err);
        int last = sqlite3_column_count(query.statement) - 1;
        for (int64_t position = 0; query_next(&query); position++) {
            if (query_integer(&query, last) != position) query_reject(&query, last);
            tables[i].read(loader, &query);
        }
        if (!query_end(&query)) return false;
    }
    return true;
}

// A tensor that was lost from the end of its table leaves no gap among the positions.
static bool check_complete(Loader *loader, Error *err) {
    Database *db = &loader->store->db;
    int64_t weights;
    if (!database_integer(db, "SELECT max(position) + 1 FROM nnl_weight WHERE checkpoint = ?",
                          (Cell[]){cell_integer(loader->manifest->checkpoint.id)}, &weights, err))
        return false;
    return weights == (int64_t)loader->manifest->tensors.count ||
           database_damaged(db, err, "it has %lld weights for %zu tensors", (long long)weights,
                            loader->manifest->tensors.count);
}

static bool load_state(Loader *loader, Error *err) {
    TrainingState *state = &loader->manifest->state;
    Query query =
        query_start(&loader->store->db,
                    "SELECT scope, path, value, type, " CONTENT_COLUMNS " FROM nnl_state s "
                    "LEFT JOIN nnl_content c ON c.id = s.content "
                    "WHERE checkpoint = ? ORDER BY scope, position",
                    (Cell[]){cell_integer(loader->manifest->checkpoint.id)}, err);
    while (query_next(&query)) {
        if (strcmp(query_word(&query, 0), "json") == 0) {
            state->json = query_text(&query, 2, loader->arena);
            continue;
        }
        const char *name = query_text(&query, 1, loader->arena);
        DType dtype = DTYPE_F32;
        if (!dtype_from_name(query_word(&query, 3), &dtype)) query_reject(&query, 3);
        Origin *origin = content_tensor(loader->store, &query, 4, "training state", name, dtype);
        if (!state_add(state, name, origin, err)) query.failed = true;
    }
    return query_end(&query);
}

bool store_load(Store *store, int64_t checkpoint, Manifest *manifest, Error *err) {
    Loader loader = {.store = store, .manifest = manifest, .arena = &manifest->arena};
    bool is_own = !store->db.is_borrowed; // or else the statement in hand is the transaction
    bool ok = store_check_own(store, err) &&
              (!is_own || database_script(&store->db, "BEGIN", err)) &&
              load_checkpoint(&loader, checkpoint, err) && load_tables(&loader, err) &&
              check_complete(&loader, err) && load_state(&loader, err) &&
              (manifest_index(manifest, err) || error_prefix(err, "cannot load %s", store->name)) &&
              store_note_edits(store, err);
    if (is_own) database_rollback(&store->db);
    if (ok)
        manifest_share_ties(manifest);
    else
        manifest_free(manifest);
    return ok;
}
