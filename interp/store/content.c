// content.c: reading contents lazily with every chunk checked, and writing them with none twice.
#include "interp/store/content.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "chunks hold little-endian elements, and are copied as they are"
#endif

enum {
    MAX_CHUNK_BYTES = 999000000, // SQLite's limit for a row is 10^9
    BATCH_BYTES = 32 << 20,
};

struct Content {
    Origin base;
    Store *store;
    Content *next, **link; // in the store's list
    int64_t id;
    size_t chunk_bytes;
    TensorEncoding encoding; // unless it is plain, `base` is the stored bytes
    Shape shape;             // of the tensor that those stand for
    char hash[HASH_DIGITS + 1];
    const char *kind;
    char name[];
};

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static XXH128_canonical_t hash_chunk(const void *bytes, size_t size) {
    XXH128_canonical_t hash;
    XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes, size));
    return hash;
}

// ---- Reading ----

static bool chunk_damaged(const Content *content, size_t seq, const char *fault, Error *err) {
    return database_damaged(&content->store->db, err, "chunk %zu of %s '%s' %s", seq, content->kind,
                            content->name, fault);
}

static bool chunk_missing(const Content *content, size_t seq, Error *err) {
    Database *db = &content->store->db;
    int64_t found;
    if (!database_integer(db, "SELECT 1 FROM nnl_content WHERE id = ?",
                          (Cell[]){cell_integer(content->id)}, &found, err))
        return false;
    if (found) return chunk_damaged(content, seq, "is missing", err);
    return fail(err, "%s no longer holds %s '%s': its checkpoint was dropped meanwhile", db->name,
                content->kind, content->name);
}

// Reads the chunk that the query found. A blob handle spares SQLite a copy of it.
static bool read_blob(const Content *content, Query *query, size_t seq, size_t size, void *out) {
    Database *db = query->db;
    int64_t row = query_integer(query, 0);
    if (query->failed) return false;
    sqlite3_blob *blob;
    int status = sqlite3_blob_open(db->sqlite, "main", "nnl_chunk", "data", row, 0, &blob);
    bool fits = status == SQLITE_OK && (size_t)sqlite3_blob_bytes(blob) == size;
    if (fits) status = sqlite3_blob_read(blob, out, (int)size, 0);
    if (status != SQLITE_OK) {
        database_fail(db, query->err);
        error_append(query->err, ", in %s '%s'", content->kind, content->name);
    }
    sqlite3_blob_close(blob);
    if (status != SQLITE_OK) return false;
    if (!fits) return chunk_damaged(content, seq, "has the wrong length", query->err);

    XXH128_canonical_t hash = hash_chunk(out, size);
    const void *expected = sqlite3_column_blob(query->statement, 1);
    bool matches = expected && sqlite3_column_bytes(query->statement, 1) == sizeof hash &&
                   memcmp(expected, &hash, sizeof hash) == 0;
    return matches || chunk_damaged(content, seq, "does not match its hash", query->err);
}

// Each chunk is a transaction of its own, so that a reader never keeps a writer waiting long.
static bool read_chunk(const Content *content, size_t seq, size_t size, void *out, Error *err) {
    if (!store_check_own(content->store, err)) return false;
    Query query = query_start(&content->store->db,
                              "SELECT k.id, p.chunk FROM nnl_piece p CROSS JOIN nnl_chunk k "
                              "WHERE p.content = ? AND p.seq = ? AND k.hash = p.chunk",
                              (Cell[]){cell_integer(content->id), cell_integer((int64_t)seq)}, err);
    bool found = query_next(&query);
    if (found && !read_blob(content, &query, seq, size, out)) query.failed = true;
    return query_end(&query) && (found || chunk_missing(content, seq, err));
}

static bool cache_chunk(const Content *content, size_t seq, size_t size, Error *err) {
    ChunkCache *cache = &content->store->cache;
    if (cache->content == content->id && cache->seq == (int64_t)seq) return true;
    cache->content = 0;
    if (!array_reserve(&cache->bytes, size)) return fail_memory(err);
    if (!read_chunk(content, seq, size, cache->bytes.items, err)) return false;
    cache->content = content->id;
    cache->seq = (int64_t)seq;
    return true;
}

// A whole chunk goes straight to the caller. A part comes from the cache, as a hash covers it all.
static bool read_range(const Content *content, size_t offset, size_t size, char *out, Error *err) {
    size_t bytes = origin_bytes(&content->base);
    while (size > 0) {
        size_t seq = offset / content->chunk_bytes, skip = offset % content->chunk_bytes;
        size_t length = smaller(content->chunk_bytes, bytes - (offset - skip));
        size_t wanted = smaller(size, length - skip);
        if (wanted == length) {
            if (!read_chunk(content, seq, length, out, err)) return false;
        } else {
            if (!cache_chunk(content, seq, length, err)) return false;
            memcpy(out, content->store->cache.bytes.items + skip, wanted);
        }
        offset += wanted, out += wanted, size -= wanted;
    }
    return true;
}

static bool content_read(Origin *origin, size_t offset, size_t size, void *out, Error *err) {
    Content *content = (Content *)origin;
    size_t bytes = origin_bytes(origin);
    if (offset > bytes || size > bytes - offset)
        return fail(err, "a read goes past the end of %s '%s'", content->kind, content->name);
    pthread_mutex_lock(&content->store->mutex);
    bool ok = read_range(content, offset, size, out, err);
    pthread_mutex_unlock(&content->store->mutex);
    if (ok && origin->dtype == DTYPE_BOOL) // kernels rely on 0 or 1
        for (size_t i = 0; i < size; i++) ((uint8_t *)out)[i] = ((uint8_t *)out)[i] != 0;
    return ok;
}

const char *store_hash(const Origin *origin) {
    const Origin *stored = origin_stored(origin);
    return stored->read == content_read ? ((const Content *)stored)->hash : NULL;
}

static void content_destroy(Origin *origin) {
    Content *content = (Content *)origin;
    pthread_mutex_lock(&content->store->mutex);
    *content->link = content->next;
    if (content->next) content->next->link = content->link;
    pthread_mutex_unlock(&content->store->mutex);
    store_release(content->store);
    free(content);
}

static void join_store(Content *content, Store *store) {
    content->store = store_retain(store);
    content->next = store->contents;
    content->link = &store->contents;
    if (content->next) content->next->link = &content->next;
    store->contents = content;
}

bool content_is_in_use(const Store *store, int64_t id) {
    const Content *content = store->contents;
    while (content && content->id != id) content = content->next;
    return content != NULL;
}

static bool parse_shape(const char *json, Shape *shape) {
    Error ignored;
    *shape = (Shape){0};
    for (const char *at = json; (*at == '[' || *at == ',') && at[1] != ']';) {
        char *end;
        if (!shape_append(shape, strtoll(at + 1, &end, 10), &ignored)) return false;
        at = end;
    }
    return strcmp(json, shape_json(shape).text) == 0;
}

static void describe(Content *content, Query *query, int column, bool is_f32) {
    enum { ID, HASH, ENCODING, SHAPE, BYTES, CHUNK }; // as in CONTENT_COLUMNS
    content->id = query_integer(query, column + ID);
    if (content->id < 1) query_reject(query, column + ID);

    const char *hash = query_word(query, column + HASH);
    if (strlen(hash) != HASH_DIGITS) query_reject(query, column + HASH);
    snprintf(content->hash, sizeof content->hash, "%s", hash);

    const char *encoding = query_word(query, column + ENCODING);
    bool is_encoded = is_f32 && encoding_from_name(encoding, &content->encoding);
    if (!query->failed && !is_encoded && !dtype_from_name(encoding, &content->base.dtype))
        query->failed = !fail(query->err, "%s has the encoding '%s', which this nnl cannot read",
                              query->db->name, encoding);
    if (!parse_shape(query_word(query, column + SHAPE), &content->shape))
        query_reject(query, column + SHAPE);
    if (query->failed) return;

    content->base.shape = content->shape;
    if (is_encoded) {
        content->base.dtype = DTYPE_U8;
        content->base.shape =
            (Shape){1, {(int64_t)encoding_bytes(content->encoding, &content->shape)}};
    }
    int64_t bytes = query_integer(query, column + BYTES);
    if (bytes < 0 || bytes != (int64_t)origin_bytes(&content->base))
        query_reject(query, column + BYTES);
    int64_t chunk_bytes = query_integer(query, column + CHUNK);
    if (chunk_bytes < 1 || chunk_bytes > MAX_CHUNK_BYTES) query_reject(query, column + CHUNK);
    content->chunk_bytes = (size_t)chunk_bytes;
}

static Content *content_new(Store *store, Query *query, int column, const char *kind,
                            const char *name, bool is_f32) {
    if (query->failed) return NULL;
    Content *content = calloc(1, sizeof *content + strlen(name) + 1);
    query_allocated(query, content);
    if (!content) return NULL;
    content->base = (Origin){.refs = 1, .read = content_read, .destroy = content_destroy};
    join_store(content, store);
    content->kind = kind;
    memcpy(content->name, name, strlen(name) + 1);
    describe(content, query, column, is_f32);
    if (!query->failed) return content;
    error_append(query->err, ", in %s '%s'", kind, name);
    content_destroy(&content->base);
    return NULL;
}

Origin *content_origin(Store *store, Query *query, int column, const char *kind, const char *name) {
    Content *content = content_new(store, query, column, kind, name, false);
    return content ? &content->base : NULL;
}

Origin *content_tensor(Store *store, Query *query, int column, const char *kind, const char *name,
                       DType declared) {
    Content *content = content_new(store, query, column, kind, name, declared == DTYPE_F32);
    if (!content) return NULL;
    if (content->encoding == ENCODING_PLAIN) return &content->base;
    Origin *origin = origin_decode(&content->base, content->encoding, &content->shape, query->err);
    origin_release(&content->base);
    if (!origin) query->failed = true;
    return origin;
}

static double real_or_nan(const Query *query, int column) {
    if (query_type(query, column) == SQLITE_NULL) return NAN;
    return sqlite3_column_double(query->statement, column);
}

bool content_measures(Origin *origin, Measures *measures, Error *err) {
    if (!store_hash(origin)) return measure_origin(origin, measures, err);
    Content *content = (Content *)origin_stored(origin);
    Query query = query_start(
        &content->store->db,
        "SELECT min, max, mean, std, l2, zeros, nans, infs FROM nnl_content WHERE id = ?",
        (Cell[]){cell_integer(content->id)}, err);
    bool found = query_next(&query);
    if (found) {
        *measures = (Measures){.summary = {real_or_nan(&query, 0), real_or_nan(&query, 1),
                                           real_or_nan(&query, 2), real_or_nan(&query, 3),
                                           real_or_nan(&query, 4)},
                               .zeros = query_integer(&query, 5),
                               .nans = query_integer(&query, 6),
                               .infs = query_integer(&query, 7)};
        memcpy(measures->hash, content->hash, sizeof measures->hash);
    }
    return query_end(&query) && (found || chunk_missing(content, 0, err));
}

// ---- Writing ----

static void advance(ContentWriter *writer, size_t bytes) {
    writer->done += bytes;
    if (writer->progress)
        writer->progress->report(writer->progress->context, writer->done, writer->total);
}

// Begins another transaction. SQLite would empty the WAL by itself, but keep quiet if the main file
// had no room for it.
static bool commit_batch(ContentWriter *writer, Error *err) {
    writer->uncommitted = 0;
    return database_check_room(writer->db, err) &&
           database_script(writer->db, "COMMIT; PRAGMA wal_checkpoint; BEGIN IMMEDIATE", err);
}

// Good bytes replace a damaged chunk of the same hash, or the new checkpoint would inherit the
// damage.
bool content_put_chunk(Database *db, const void *bytes, size_t size, XXH128_canonical_t *hash,
                       Error *err) {
    *hash = hash_chunk(bytes, size);
    return database_run(db,
                        "INSERT INTO nnl_chunk(hash, data) VALUES(?, ?) ON CONFLICT(hash) "
                        "DO UPDATE SET data = excluded.data WHERE data IS NOT excluded.data",
                        (Cell[]){cell_blob(hash, sizeof *hash), cell_blob(bytes, size)}, err);
}

static bool write_chunk(ContentWriter *writer, const void *bytes, size_t size, Error *err) {
    XXH128_canonical_t hash;
    if (!content_put_chunk(writer->db, bytes, size, &hash, err)) return false;
    if (!array_push(&writer->pieces, hash)) return fail_memory(err);
    advance(writer, size);
    writer->uncommitted += size;
    return writer->uncommitted < BATCH_BYTES || commit_batch(writer, err);
}

// A content as the file knows it.
typedef struct {
    char hash[HASH_DIGITS + 1];
    Origin *origin; // for its encoding and shape
    size_t chunk_bytes;
} ContentKey;

// Streams the origin into chunks, and so learns its hash and statistics.
static bool write_chunks(ContentWriter *writer, ContentKey *key, Statistics *statistics,
                         Error *err) {
    Origin *stored = origin_stored(key->origin);
    size_t bytes = origin_bytes(stored);
    if (!writer->hasher) writer->hasher = XXH3_createState();
    if (!writer->hasher || !array_reserve(&writer->buffer, smaller(bytes, key->chunk_bytes)))
        return fail_memory(err);
    XXH3_128bits_reset(writer->hasher);
    writer->pieces.count = 0;

    char *chunk = writer->buffer.items;
    for (size_t offset = 0; offset < bytes; offset += key->chunk_bytes) {
        size_t size = smaller(bytes - offset, key->chunk_bytes);
        if (!stored->read(stored, offset, size, chunk, err)) return false;
        XXH3_128bits_update(writer->hasher, chunk, size);
        measure_chunk(statistics, key->origin, offset, chunk, size);
        if (!write_chunk(writer, chunk, size, err)) return false;
    }
    spell_hash(writer->hasher, key->hash);
    return true;
}

// Gives 0 if the file lacks the content.
static bool find_content(Database *db, const ContentKey *key, int64_t *id, Error *err) {
    ShapeText shape = shape_json(&key->origin->shape);
    Cell cells[] = {cell_text(key->hash), cell_text(origin_encoding_name(key->origin)),
                    cell_text(shape.text), cell_integer((int64_t)key->chunk_bytes)};
    return database_integer(db,
                            "SELECT id FROM nnl_content "
                            "WHERE hash = ? AND encoding = ? AND shape = ? AND chunk_bytes = ?",
                            cells, id, err);
}

static bool insert_content(Database *db, const ContentKey *key, const Statistics *statistics,
                           int64_t *id, Error *err) {
    const Origin *origin = key->origin;
    ShapeText shape = shape_json(&origin->shape);
    Summary summary = statistics_summary(statistics);
    Cell cells[] = {
        cell_text(key->hash),
        cell_text(origin_encoding_name(origin)),
        cell_text(shape.text),
        cell_integer((int64_t)key->chunk_bytes),
        cell_integer((int64_t)origin_bytes(origin_stored(origin))),
        cell_integer(shape_elements(&origin->shape)),
        cell_real(summary.min),
        cell_real(summary.max),
        cell_real(summary.mean),
        cell_real(summary.std),
        cell_real(summary.l2),
        cell_integer(statistics->zeros),
        cell_integer(statistics->nans),
        cell_integer(statistics->infs),
    };
    if (!database_run(
            db, "INSERT INTO nnl_content VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            cells, err))
        return false;
    *id = sqlite3_last_insert_rowid(db->sqlite);
    return true;
}

static bool insert_pieces(ContentWriter *writer, int64_t id, Error *err) {
    for (size_t seq = 0; seq < writer->pieces.count; seq++) {
        Cell cells[] = {cell_integer(id), cell_integer((int64_t)seq),
                        cell_blob(&writer->pieces.items[seq], sizeof(XXH128_canonical_t))};
        if (!database_run(writer->db, "INSERT INTO nnl_piece VALUES(?, ?, ?)", cells, err))
            return false;
    }
    return true;
}

static bool write_content(ContentWriter *writer, Origin *origin, size_t chunk_bytes, int64_t *id,
                          Error *err) {
    ContentKey key = {.origin = origin, .chunk_bytes = chunk_bytes};
    if (store_hash(origin)) { // it came from a model file, so its hash is known unread
        memcpy(key.hash, store_hash(origin), sizeof key.hash);
        if (!find_content(writer->db, &key, id, err)) return false;
        if (*id) {
            advance(writer, origin_bytes(origin_stored(origin)));
            return true;
        }
    }
    Statistics statistics = {0};
    if (!write_chunks(writer, &key, &statistics, err) || !find_content(writer->db, &key, id, err))
        return false;
    if (*id) return true;
    return insert_content(writer->db, &key, &statistics, id, err) &&
           insert_pieces(writer, *id, err);
}

bool content_write_tensor(ContentWriter *writer, Origin *origin, int64_t *id, Error *err) {
    return write_content(writer, origin, chunk_bytes_of(origin), id, err);
}

bool content_write_whole(ContentWriter *writer, Origin *origin, int64_t *id, Error *err) {
    if (origin_bytes(origin) > MAX_CHUNK_BYTES)
        return fail(err, "cannot write %s: an asset or a source has %zu bytes, and the limit is %d",
                    writer->db->name, origin_bytes(origin), MAX_CHUNK_BYTES);
    return write_content(writer, origin, MAX_CHUNK_BYTES, id, err);
}

void content_writer_free(ContentWriter *writer) {
    array_free(&writer->buffer);
    array_free(&writer->pieces);
    XXH3_freeState(writer->hasher);
}
