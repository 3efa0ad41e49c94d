// content.h: the bytes of a tensor, an asset or a source, cut into chunks that are stored by hash.
#pragma once

#include <xxhash.h>

#include "interp/store/file.h"
#include "interp/store/measures.h"

// Small enough that a chunk is still in the cache when it is hashed, and that an edit is cheap.
enum { CHUNK_BYTES = 1 << 20 };

// ---- Reading ----

// What content_origin reads, for a query in which `c` is nnl_content.
#define CONTENT_COLUMNS "c.id AS content, c.hash, c.encoding, c.shape, c.bytes, c.chunk_bytes"

// An origin for the content that a row describes from `column` on, or NULL if that fails the query.
// Errors call it by its `kind` ("tensor") and `name`.
Origin *content_origin(Store *store, Query *query, int column, const char *kind, const char *name);

// The same for a tensor, which is decoded if it is declared as f32 and stored in less.
Origin *content_tensor(Store *store, Query *query, int column, const char *kind, const char *name,
                       DType declared);

// The measures of a content as its row has them, or of any other origin by reading it.
bool content_measures(Origin *origin, Measures *measures, Error *err);

bool content_is_in_use(const Store *store, int64_t id); // whether an origin of this store reads it

// ---- Writing ----

// Set the first three fields and zero the others. It works within a transaction of the caller's,
// which it commits and begins anew now and then, so that the WAL stays small.
typedef struct {
    Database *db;
    const StoreProgress *progress; // or NULL
    uint64_t total;                // the bytes that progress counts up to
    uint64_t done, uncommitted;
    ARRAY(char) buffer;
    ARRAY(XXH128_canonical_t) pieces;
    XXH3_state_t *hasher;
} ContentWriter;

// These give the id of the content, and write only what the file lacks. The views show an asset or
// a source as one value, so each is one chunk.
bool content_write_tensor(ContentWriter *writer, Origin *origin, int64_t *id, Error *err);
bool content_write_whole(ContentWriter *writer, Origin *origin, int64_t *id, Error *err);

// Stores a chunk under its hash, unless the file has it.
bool content_put_chunk(Database *db, const void *bytes, size_t size, XXH128_canonical_t *hash,
                       Error *err);

void content_writer_free(ContentWriter *writer);
