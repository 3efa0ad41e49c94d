// history.c: lists, copies and drops checkpoints, and logs metrics.
#include "interp/store/history.h"

#include <math.h>

#include "interp/store/checkpoint.h"
#include "interp/store/content.h"

bool store_history(Store *store, History *history, Error *err) {
    Query query = query_start(
        &store->db, "SELECT id, parent, label, step, created FROM nnl_checkpoint ORDER BY id", NULL,
        err);
    while (query_next(&query)) {
        CheckpointRow row = {.id = query_integer(&query, 0),
                             .label = query_text_or_null(&query, 2, &history->arena),
                             .has_step = query_type(&query, 3) != SQLITE_NULL,
                             .created = query_text(&query, 4, &history->arena)};
        if (query_type(&query, 1) != SQLITE_NULL) row.parent = query_integer(&query, 1);
        if (row.has_step) row.step = query_integer(&query, 3);
        query_allocated(&query, array_push(&history->checkpoints, row));
    }
    return query_end(&query);
}

void history_free(History *history) {
    array_free(&history->checkpoints);
    arena_free(&history->arena);
}

bool store_newest(Store *store, int64_t *id, Error *err) {
    return database_integer(&store->db, "SELECT max(id) FROM nnl_checkpoint", NULL, id, err);
}

static bool begin(Store *store, Error *err) {
    return store_claim(store, err) && database_script(&store->db, "BEGIN IMMEDIATE", err);
}

static bool end(Store *store, bool ok, Error *err) {
    ok = ok && database_script(&store->db, "COMMIT", err);
    database_rollback(&store->db);
    return ok;
}

// A power cut may take away a write that is made between these two, but whole, and not once a later
// checkpoint has been saved.
static bool stop_syncing(Store *store, Error *err) {
    return store_claim(store, err) &&
           database_script(&store->db, "PRAGMA synchronous = NORMAL", err);
}

static bool resume_syncing(Store *store, bool ok, Error *err) {
    Error ignored;
    return database_script(&store->db, "PRAGMA synchronous = FULL", ok ? err : &ignored) && ok;
}

static bool run_all(Database *db, const char *const *statements, const Cell *cells, Error *err) {
    for (; *statements; statements++)
        if (!database_run(db, *statements, cells, err)) return false;
    return true;
}

// ---- Copying ----

bool checkpoint_copy(Database *db, int64_t id, const char *label, int64_t *copy, Error *err) {
    static const char *const parts[] = {
        "INSERT INTO nnl_weight SELECT ?2, position, content FROM nnl_weight WHERE checkpoint = ?1",
        "INSERT INTO nnl_pin SELECT ?2, path, name, pinned, type, value, edit FROM nnl_pin "
        "WHERE checkpoint = ?1",
        "INSERT INTO nnl_state SELECT ?2, scope, position, path, type, value, content "
        "FROM nnl_state WHERE checkpoint = ?1",
        NULL,
    };
    if (!database_run(db,
                      "INSERT INTO nnl_checkpoint "
                      "SELECT NULL, id, ?2, step, strftime('%Y-%m-%dT%H:%M:%SZ', 'now'), tree "
                      "FROM nnl_checkpoint WHERE id = ?1",
                      (Cell[]){cell_integer(id), cell_text(label)}, err))
        return false;
    *copy = sqlite3_last_insert_rowid(db->sqlite);
    return run_all(db, parts, (Cell[]){cell_integer(id), cell_integer(*copy)}, err);
}

// The load shows that the checkpoint is there and hangs together.
bool store_restore(Store *store, int64_t id, int64_t *added, Error *err) {
    Manifest manifest = {0};
    char *label = format_string("restore %lld", (long long)id);
    bool ok = (label || fail_memory(err)) && store_claim(store, err) &&
              store_load(store, id, &manifest, err) && begin(store, err) &&
              end(store, checkpoint_copy(&store->db, id, label, added, err), err);
    manifest_free(&manifest);
    free(label);
    return ok;
}

// ---- Dropping ----

static bool drop_checkpoints(Store *store, const int64_t *ids, size_t count, Error *err) {
    static const char *const parts[] = {
        "DELETE FROM nnl_weight WHERE checkpoint = ?",
        "DELETE FROM nnl_pin WHERE checkpoint = ?",
        "DELETE FROM nnl_state WHERE checkpoint = ?",
        "DELETE FROM nnl_checkpoint WHERE id = ?",
        NULL,
    };
    int64_t newest;
    if (!store_newest(store, &newest, err)) return false;
    for (size_t i = 0; i < count; i++) {
        if (ids[i] == newest)
            return fail(err, "cannot drop checkpoint %lld, the newest of %s", (long long)newest,
                        store->name);
        if (!run_all(&store->db, parts, (Cell[]){cell_integer(ids[i])}, err)) return false;
    }
    return true;
}

static bool sweep_trees(Database *db, Error *err) {
    static const char *const parts[] = {
        "DELETE FROM nnl_source WHERE tree = ?",
        "DELETE FROM nnl_asset WHERE tree = ?",
        "DELETE FROM nnl_module WHERE tree = ?",
        "DELETE FROM nnl_hyperparam WHERE tree = ?",
        "DELETE FROM nnl_tensor WHERE tree = ?",
        "DELETE FROM nnl_tree WHERE id = ?",
        NULL,
    };
    Query query = query_start(
        db, "SELECT id FROM nnl_tree WHERE id NOT IN (SELECT tree FROM nnl_checkpoint)", NULL, err);
    while (query_next(&query))
        if (!run_all(db, parts, (Cell[]){cell_integer(query_integer(&query, 0))}, err))
            query.failed = true;
    return query_end(&query);
}

static bool sweep_contents(Store *store, Error *err) {
    static const char *const parts[] = {"DELETE FROM nnl_piece WHERE content = ?",
                                        "DELETE FROM nnl_content WHERE id = ?", NULL};
    Query query = query_start(&store->db,
                              "SELECT id FROM nnl_content EXCEPT SELECT content FROM nnl_weight "
                              "EXCEPT SELECT content FROM nnl_state "
                              "EXCEPT SELECT content FROM nnl_source "
                              "EXCEPT SELECT content FROM nnl_asset",
                              NULL, err);
    while (query_next(&query)) {
        int64_t id = query_integer(&query, 0);
        if (!content_is_in_use(store, id) &&
            !run_all(&store->db, parts, (Cell[]){cell_integer(id)}, err))
            query.failed = true;
    }
    return query_end(&query);
}

// The inner query reads only the index of hashes, and so no page of a chunk that stays.
static bool sweep_chunks(Database *db, Error *err) {
    return database_run(db,
                        "DELETE FROM nnl_chunk WHERE hash IN "
                        "(SELECT hash FROM nnl_chunk EXCEPT SELECT chunk FROM nnl_piece)",
                        NULL, err);
}

bool store_drop(Store *store, const int64_t *ids, size_t count, Error *err) {
    if (!stop_syncing(store, err)) return false;
    bool ok = begin(store, err) && drop_checkpoints(store, ids, count, err) &&
              sweep_trees(&store->db, err) && sweep_contents(store, err) &&
              sweep_chunks(&store->db, err);
    return resume_syncing(store, end(store, ok, err), err);
}

// A little at a time, since each page that moves goes through the WAL.
bool store_shrink(Store *store, Error *err) {
    if (!store_claim(store, err)) return false;
    for (int64_t before = INT64_MAX, spare = 0;; before = spare) {
        if (!database_integer(&store->db, "PRAGMA freelist_count", NULL, &spare, err)) return false;
        if (spare == 0 || spare >= before) return true;
        if (!database_script(&store->db, "PRAGMA incremental_vacuum(2048); PRAGMA wal_checkpoint",
                             err))
            return false;
    }
}

// ---- Metrics ----

bool store_metrics(Store *store, Arena *arena, Metrics *metrics, Error *err) {
    Query query = query_start(
        &store->db, "SELECT name, value, step, epoch, checkpoint FROM nnl_metric ORDER BY id", NULL,
        err);
    while (query_next(&query)) {
        MetricRow row = {.name = query_text(&query, 0, arena),
                         .value = NAN,
                         .has_step = query_type(&query, 2) != SQLITE_NULL,
                         .has_epoch = query_type(&query, 3) != SQLITE_NULL};
        if (query_type(&query, 1) != SQLITE_NULL)
            row.value = sqlite3_column_double(query.statement, 1);
        if (row.has_step) row.step = query_integer(&query, 2);
        if (row.has_epoch) row.epoch = query_integer(&query, 3);
        if (query_type(&query, 4) != SQLITE_NULL) row.checkpoint = query_integer(&query, 4);
        query_allocated(&query, array_push(metrics, row));
    }
    return query_end(&query);
}

bool store_log_metric(Store *store, const MetricRow *row, Error *err) {
    Database *db = &store->db;
    Cell cells[] = {row->has_step ? cell_integer(row->step) : cell_null(),
                    row->has_epoch ? cell_integer(row->epoch) : cell_null(), cell_text(row->name),
                    cell_real(row->value)};
    if (!stop_syncing(store, err)) return false;
    bool ok = database_run(db, "INSERT INTO nnl_metric VALUES(NULL, NULL, ?, ?, ?, ?)", cells, err);
    if (ok && !store->session.first_metric)
        store->session.first_metric = sqlite3_last_insert_rowid(db->sqlite);
    return resume_syncing(store, ok, err);
}

bool store_forget_loose_metrics(Store *store, Error *err) {
    store->session.first_metric = 0;
    return store_claim(store, err) &&
           database_run(&store->db, "DELETE FROM nnl_metric WHERE checkpoint IS NULL", NULL, err);
}
