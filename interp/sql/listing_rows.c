// listing_rows.c: the rows of each listing. A live model's have the columns of the file's views.
#include <string.h>

#include "interp/sql/listings.h"
#include "interp/store/checkpoint.h"

static Text *scratch(Catalog *catalog) {
    text_truncate(&catalog->listings->text, 0);
    return &catalog->listings->text;
}

static bool scratch_cell(Catalog *catalog, int type, Cell *cell) {
    const Text *text = &catalog->listings->text;
    *cell = (Cell){.type = type, .bytes = text_string(text), .size = text->length};
    return !text->failed || fail_memory(&catalog->err);
}

static bool blob_cell(Catalog *catalog, Origin *origin, size_t offset, size_t size, Cell *cell) {
    Text *text = scratch(catalog);
    text_repeat(text, " ", size);
    return scratch_cell(catalog, SQLITE_BLOB, cell) &&
           (size == 0 || origin->read(origin, offset, size, text->bytes, &catalog->err));
}

// ---- The vocabulary

static bool load_tokenizer(Catalog *catalog, Origin *source) {
    Listings *listings = catalog->listings;
    const char *hash = store_hash(source);
    Origin *loaded = listings->tokenizer_source;
    if (loaded == source || (loaded && hash && strcmp(hash, store_hash(loaded)) == 0)) return true;
    Cell json;
    if (!blob_cell(catalog, source, 0, origin_bytes(source), &json)) return false;
    Tokenizer *tokenizer = tokenizer_new(json.bytes, json.size, &catalog->err);
    if (!tokenizer) return false;
    tokenizer_free(listings->tokenizer);
    origin_release(loaded);
    listings->tokenizer = tokenizer;
    listings->tokenizer_source = origin_retain(source);
    return true;
}

static bool count_tokens(Catalog *catalog, size_t *rows) {
    const Manifest *manifest = catalog_assets(catalog);
    if (!manifest) return false;
    for (size_t i = 0; i < manifest->assets.count; i++) {
        if (strcmp(manifest->assets.items[i].kind, "tokenizer") != 0) continue;
        if (!load_tokenizer(catalog, manifest->assets.items[i].data)) return false;
        *rows = tokenizer_size(catalog->listings->tokenizer);
        return true;
    }
    return fail(&catalog->err, "there is no vocabulary, since the model has no tokenizer asset");
}

static bool token_cell(Catalog *catalog, size_t row, int column, Cell *cell) {
    enum { ID, TOKEN, TEXT, SPECIAL };
    const Tokenizer *tokenizer = catalog->listings->tokenizer;
    int32_t id = (int32_t)row;
    const char *token = tokenizer_token(tokenizer, id);
    *cell = column == ID ? cell_integer(id) : cell_text(token);
    if (column == ID || column == TOKEN || !token) return true;
    if (!tokenizer_decode(tokenizer, &id, 1, true, scratch(catalog), &catalog->err) ||
        !scratch_cell(catalog, SQLITE_TEXT, cell))
        return false;
    if (column == TEXT) return true;
    bool has_text = cell->size > 0; // a special token loses it when those are left out
    if (!tokenizer_decode(tokenizer, &id, 1, false, scratch(catalog), &catalog->err)) return false;
    *cell = cell_integer(has_text && catalog->listings->text.length == 0);
    return true;
}

const Listing vocabulary_listing = {"vocabulary",
                                    "id INTEGER, token TEXT, text TEXT, special INTEGER", true,
                                    count_tokens, token_cell};

// ---- The live model

static const Manifest *live(Catalog *catalog) {
    Snapshot *snapshot = catalog_snapshot(catalog, STORE_NEWEST);
    return snapshot ? &snapshot->manifest : NULL;
}

static bool count_modules(Catalog *catalog, size_t *rows) {
    const Manifest *manifest = live(catalog);
    if (manifest) *rows = manifest->modules.count;
    return manifest != NULL;
}

static bool module_cell(Catalog *catalog, size_t index, int column, Cell *cell) {
    const ModuleRow *row = &catalog->newest->manifest.modules.items[index];
    *cell = (Cell[]){cell_text(row->path), cell_text(row->parent), cell_integer((int64_t)index),
                     cell_text(row->kind), cell_integer(row->n_params)}[column];
    return true;
}

static bool count_hyperparams(Catalog *catalog, size_t *rows) {
    const Manifest *manifest = live(catalog);
    if (manifest) *rows = manifest->hyperparams.count;
    return manifest != NULL;
}

static bool hyperparam_cell(Catalog *catalog, size_t index, int column, Cell *cell) {
    const HyperparamRow *row = &catalog->newest->manifest.hyperparams.items[index];
    *cell = (Cell[]){cell_text(row->path), cell_text(row->name), cell_text(row->value.type),
                     cell_setting(&row->value), cell_integer(row->pinned)}[column];
    return true;
}

static bool count_tensors(Catalog *catalog, size_t *rows) {
    const Manifest *manifest = live(catalog);
    if (manifest) *rows = manifest->tensors.count;
    return manifest != NULL;
}

static bool measure_cell(Catalog *catalog, Origin *origin, int column, Cell *cell) {
    Listings *listings = catalog->listings;
    Measures *measures = &listings->measures;
    if (listings->measured != origin) {
        origin_release(listings->measured);
        listings->measured = NULL;
        if (!content_measures(origin, measures, &catalog->err)) return false;
        listings->measured = origin_retain(origin);
    }
    const Summary *summary = &measures->summary;
    *cell = (Cell[]){cell_real(summary->min),      cell_real(summary->max),
                     cell_real(summary->mean),     cell_real(summary->std),
                     cell_real(summary->l2),       cell_integer(measures->zeros),
                     cell_integer(measures->nans), cell_integer(measures->infs),
                     cell_text(measures->hash)}[column];
    return true;
}

// Only the measures need the values, so other columns cost nothing.
static bool tensor_cell(Catalog *catalog, size_t index, int column, Cell *cell) {
    enum { SHAPE = 8, SIZE, FIRST_MEASURE, BYTES = FIRST_MEASURE + 9, POSITION };
    const TensorRow *row = &catalog->newest->manifest.tensors.items[index];
    Origin *origin = row->origin;
    switch (column) {
    case SHAPE:
        text_add(scratch(catalog), shape_json(&origin->shape).text);
        return scratch_cell(catalog, SQLITE_TEXT, cell);
    case SIZE: *cell = cell_integer(shape_elements(&origin->shape)); return true;
    case BYTES: *cell = cell_integer((int64_t)origin_bytes(origin_stored(origin))); return true;
    case POSITION: *cell = cell_integer((int64_t)index); return true;
    default:
        if (column >= FIRST_MEASURE)
            return measure_cell(catalog, origin, column - FIRST_MEASURE, cell);
        *cell = (Cell[]){cell_text(row->path),
                         cell_text(row->module),
                         cell_text(row->name),
                         cell_text(row->role == TENSOR_PARAM ? "param" : "buffer"),
                         cell_integer(row->frozen),
                         cell_text(row->tied_to),
                         cell_text(dtype_name(row->dtype)),
                         cell_text(origin_encoding_name(origin))}[column];
        return true;
    }
}

static bool count_chunks(Catalog *catalog, size_t *rows) {
    const Manifest *manifest = live(catalog);
    Listings *listings = catalog->listings;
    if (!manifest) return false;
    listings->pieces.count = 0;
    for (size_t i = 0; i < manifest->tensors.count; i++) {
        const Origin *origin = manifest->tensors.items[i].origin;
        for (size_t seq = 0; seq * chunk_bytes_of(origin) < origin_bytes(origin_stored(origin));
             seq++)
            if (!array_push(&listings->pieces, (Piece){i, seq})) return fail_memory(&catalog->err);
    }
    *rows = listings->pieces.count;
    return true;
}

static bool chunk_cell(Catalog *catalog, size_t index, int column, Cell *cell) {
    enum { PATH, SEQ, DATA };
    Piece piece = catalog->listings->pieces.items[index];
    const TensorRow *row = &catalog->newest->manifest.tensors.items[piece.tensor];
    Origin *stored = origin_stored(row->origin);
    size_t size = chunk_bytes_of(row->origin), offset = piece.seq * size;
    size_t rest = origin_bytes(stored) - offset;
    if (column == DATA) return blob_cell(catalog, stored, offset, rest < size ? rest : size, cell);
    *cell = column == PATH ? cell_text(row->path) : cell_integer((int64_t)piece.seq);
    return true;
}

static bool count_sources(Catalog *catalog, size_t *rows) {
    const Manifest *manifest = live(catalog);
    if (manifest) *rows = manifest->sources.count;
    return manifest != NULL;
}

static bool source_cell(Catalog *catalog, size_t index, int column, Cell *cell) {
    const SourceRow *row = &catalog->newest->manifest.sources.items[index];
    *cell = (Cell[]){cell_text(row->name),
                     {.type = SQLITE_TEXT, .bytes = row->text, .size = row->length},
                     cell_integer(row->is_entry)}[column];
    return true;
}

static bool count_assets(Catalog *catalog, size_t *rows) {
    const Manifest *manifest = catalog_assets(catalog);
    if (manifest) *rows = manifest->assets.count;
    return manifest != NULL;
}

static bool asset_cell(Catalog *catalog, size_t index, int column, Cell *cell) {
    enum { NAME, DATA, KIND };
    const AssetRow *row = &catalog->with_assets->manifest.assets.items[index];
    if (column == DATA) return blob_cell(catalog, row->data, 0, origin_bytes(row->data), cell);
    *cell = cell_text(column == NAME ? row->name : row->kind);
    return true;
}

const Listing live_listings[] = {
    {"modules", "path TEXT, parent TEXT, position INTEGER, kind TEXT, n_params INTEGER", false,
     count_modules, module_cell},
    {"hyperparams", "path TEXT, name TEXT, type TEXT, value, pinned INTEGER", false,
     count_hyperparams, hyperparam_cell},
    {"tensors",
     "path TEXT, module TEXT, name TEXT, role TEXT, frozen INTEGER, tied_to TEXT, dtype TEXT, "
     "encoding TEXT, shape TEXT, size INTEGER, min REAL, max REAL, mean REAL, std REAL, l2 REAL, "
     "zeros INTEGER, nans INTEGER, infs INTEGER, hash TEXT, bytes INTEGER, position INTEGER",
     false, count_tensors, tensor_cell},
    {"tensor_chunks", "path TEXT, seq INTEGER, data BLOB", false, count_chunks, chunk_cell},
    {"sources", "name TEXT, text TEXT, entry INTEGER", false, count_sources, source_cell},
    {"assets", "name TEXT, data BLOB, kind TEXT", false, count_assets, asset_cell},
    {0},
};
