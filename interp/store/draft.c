// draft.c: a checkpoint that is made by SQL's edits, chunk by chunk.
#include "interp/store/draft.h"

#include "interp/store/checkpoint.h"
#include "interp/store/content.h"
#include "interp/store/history.h"

// In place of a hash, a draft content has this word and a number that no other has.
#define IS_DRAFT "hash GLOB 'draft*'"

bool draft_check_triggers(Store *store, Error *err) {
    int64_t triggers;
    return database_integer(&store->db,
                            "SELECT count(*) FROM main.sqlite_master "
                            "WHERE lower(type) GLOB 'trigger*' AND lower(tbl_name) GLOB 'nnl_*'",
                            NULL, &triggers, err) &&
           (triggers == 0 ||
            fail(err, "cannot write %s: somebody has put a trigger on nnl's tables", store->name));
}

bool draft_begin(Store *store, Error *err) {
    store->db.writable = draft_check_triggers(store, err) &&
                         (!*store->path || // it is in memory
                          writer_lock_take(&store->lock, store->path, store->name, err));
    return store->db.writable;
}

void draft_forget_reads(Store *store) { store->cache.content = 0; }

void draft_end(Store *store) {
    store->draft = 0;
    store_unclaim(store);
}

// ---- Writing ----

// A rollback to a savepoint may have taken it away again.
static bool ensure_checkpoint(Store *store, Error *err) {
    int64_t newest;
    return store_newest(store, &newest, err) &&
           (newest == store->draft ||
            checkpoint_copy(&store->db, newest, "sql", &store->draft, err));
}

static bool copy_content(Store *store, const char *path, int64_t *id, Error *err) {
    Database *db = &store->db;
    int64_t old = *id;
    if (!database_run(
            db,
            "INSERT INTO nnl_content SELECT NULL, "
            "printf('draft%027d', (SELECT max(id) + 1 FROM nnl_content)), encoding, shape, "
            "chunk_bytes, bytes, size, min, max, mean, std, l2, zeros, nans, infs "
            "FROM nnl_content WHERE id = ?",
            (Cell[]){cell_integer(old)}, err))
        return false;
    *id = sqlite3_last_insert_rowid(db->sqlite);
    return database_run(
               db, "INSERT INTO nnl_piece SELECT ?, seq, chunk FROM nnl_piece WHERE content = ?",
               (Cell[]){cell_integer(*id), cell_integer(old)}, err) &&
           database_run(db,
                        "UPDATE nnl_weight SET content = ?1 WHERE checkpoint = ?2 AND position IN "
                        "(SELECT position FROM nnl_tensor WHERE ?3 IN (path, tied_to) "
                        "AND tree = (SELECT tree FROM nnl_checkpoint WHERE id = ?2))",
                        (Cell[]){cell_integer(*id), cell_integer(store->draft), cell_text(path)},
                        err);
}

// Stores a draft's values as f32, since an encoding would round an edit and its neighbours.
static bool widen_content(Database *db, int64_t id, Origin *origin, Error *err) {
    size_t bytes = origin_bytes(origin);
    char *chunk = malloc(CHUNK_BYTES);
    Cell sizes[] = {cell_integer(id), cell_integer((int64_t)bytes), cell_integer(CHUNK_BYTES)};
    bool ok = (chunk || fail_memory(err)) &&
              database_run(db, "DELETE FROM nnl_piece WHERE content = ?1", sizes, err) &&
              database_run(db,
                           "UPDATE nnl_content SET encoding = 'f32', bytes = ?2, chunk_bytes = ?3 "
                           "WHERE id = ?1",
                           sizes, err);
    for (size_t offset = 0; ok && offset < bytes; offset += CHUNK_BYTES) {
        size_t size = bytes - offset < CHUNK_BYTES ? bytes - offset : CHUNK_BYTES;
        XXH128_canonical_t hash;
        Cell piece[] = {cell_integer(id), cell_integer((int64_t)(offset / CHUNK_BYTES)),
                        cell_blob(&hash, sizeof hash)};
        ok = origin->read(origin, offset, size, chunk, err) &&
             content_put_chunk(db, chunk, size, &hash, err) &&
             database_run(db, "INSERT INTO nnl_piece VALUES(?, ?, ?)", piece, err);
    }
    free(chunk);
    return ok;
}

static bool start_draft(Store *store, const char *path, Origin *origin, bool is_usual, int64_t *id,
                        Error *err) {
    if (origin_encoding(origin) != ENCODING_PLAIN)
        return copy_content(store, path, id, err) && widen_content(&store->db, *id, origin, err);
    if (!is_usual)
        return fail(err, "cannot edit '%s': another program stored it in chunks of its own size",
                    path);
    return copy_content(store, path, id, err);
}

static bool ensure_content(Store *store, const char *path, int64_t *id, Error *err) {
    Query query =
        query_start(&store->db,
                    "SELECT c.id, chunk_bytes, " IS_DRAFT ", t.dtype, " CONTENT_COLUMNS
                    " FROM nnl_checkpoint h "
                    "JOIN nnl_tensor t ON t.tree = h.tree "
                    "JOIN nnl_weight w ON w.checkpoint = h.id AND w.position = t.position "
                    "JOIN nnl_content c ON c.id = w.content WHERE h.id = ? AND path = ?",
                    (Cell[]){cell_integer(store->draft), cell_text(path)}, err);
    bool found = query_next(&query);
    *id = found ? query_integer(&query, 0) : 0;
    bool is_usual = found && query_integer(&query, 1) == CHUNK_BYTES;
    bool is_draft = found && query_flag(&query, 2);
    DType dtype = DTYPE_F32;
    if (found && !dtype_from_name(query_word(&query, 3), &dtype)) query_reject(&query, 3);
    Origin *origin = found ? content_tensor(store, &query, 4, "tensor", path, dtype) : NULL;
    bool ok = query_end(&query) &&
              (origin ? is_draft || start_draft(store, path, origin, is_usual, id, err)
                      : database_damaged(&store->db, err, "the tensor '%s' is missing", path));
    origin_release(origin);
    return ok;
}

// The chunk that is replaced may be one of an earlier edit, which nothing else needs.
bool draft_write(Store *store, const char *path, int64_t seq, const void *bytes, size_t size,
                 Error *err) {
    Database *db = &store->db;
    int64_t content;
    XXH128_canonical_t hash;
    draft_forget_reads(store);
    if (!ensure_checkpoint(store, err) || !ensure_content(store, path, &content, err)) return false;
    Cell cells[] = {cell_integer(content), cell_integer(seq), cell_blob(&hash, sizeof hash)};
    return database_run(
               db,
               "DELETE FROM nnl_chunk "
               "WHERE hash = (SELECT chunk FROM nnl_piece WHERE content = ?1 AND seq = ?2) "
               "AND NOT EXISTS (SELECT 1 FROM nnl_piece "
               "WHERE chunk = nnl_chunk.hash AND (content <> ?1 OR seq <> ?2))",
               cells, err) &&
           content_put_chunk(db, bytes, size, &hash, err) &&
           database_run(db, "UPDATE nnl_piece SET chunk = ?3 WHERE content = ?1 AND seq = ?2",
                        cells, err);
}

// ---- Settling ----

static bool give_way(Store *store, int64_t draft, int64_t equal, Error *err) {
    Cell cells[] = {cell_integer(draft), cell_integer(equal), cell_integer(store->draft)};
    return database_run(&store->db,
                        "UPDATE nnl_weight SET content = ?2 WHERE checkpoint = ?3 AND content = ?1",
                        cells, err) &&
           database_run(&store->db, "DELETE FROM nnl_piece WHERE content = ?1", cells, err) &&
           database_run(&store->db, "DELETE FROM nnl_content WHERE id = ?1", cells, err);
}

static bool settle_content(Store *store, int64_t id, Origin *origin, Error *err) {
    Measures measures;
    if (!measure_origin(origin, &measures, err)) return false;
    const Summary *summary = &measures.summary;
    Cell cells[] = {
        cell_integer(id),           cell_text(measures.hash),     cell_real(summary->min),
        cell_real(summary->max),    cell_real(summary->mean),     cell_real(summary->std),
        cell_real(summary->l2),     cell_integer(measures.zeros), cell_integer(measures.nans),
        cell_integer(measures.infs)};
    int64_t equal;
    if (!database_integer(&store->db,
                          "SELECT b.id FROM nnl_content a JOIN nnl_content b "
                          "USING (encoding, shape, chunk_bytes) WHERE a.id = ?1 AND b.hash = ?2",
                          cells, &equal, err))
        return false;
    if (equal) return give_way(store, id, equal, err);
    return database_run(
        &store->db,
        "UPDATE nnl_content SET hash = ?2, min = ?3, max = ?4, mean = ?5, std = ?6, "
        "l2 = ?7, zeros = ?8, nans = ?9, infs = ?10 WHERE id = ?1",
        cells, err);
}

bool draft_settle(Store *store, Error *err) {
    while (store->draft) {
        Query query = query_start(
            &store->db, "SELECT " CONTENT_COLUMNS " FROM nnl_content c WHERE " IS_DRAFT, NULL, err);
        if (!query_next(&query)) return query_end(&query);
        int64_t id = query_integer(&query, 0);
        Origin *origin = content_origin(store, &query, 0, "tensor", "under edit");
        bool ok = query_end(&query) && settle_content(store, id, origin, err);
        origin_release(origin);
        if (!ok) return false;
    }
    return true;
}
