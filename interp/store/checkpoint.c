// checkpoint.c: writes a manifest. The contents go first, in batches that no view shows.
// The transaction of the last batch adds the tree, unless the file has it, and the checkpoint that
// names them.
#include "interp/store/checkpoint.h"

#include <math.h>
#include <string.h>

#include "interp/store/content.h"

typedef struct {
    Database *db;
    Manifest *manifest;
    int64_t *sources, *assets, *tensors, *state; // the content of each row
    int64_t tree;
    Session session;
    XXH3_state_t *fingerprint; // while this is set, the tree's rows are hashed and not inserted
} Saver;

// ---- Contents ----

static uint64_t total_bytes(const Manifest *manifest) {
    uint64_t total = 0;
    for (size_t i = 0; i < manifest->sources.count; i++) total += manifest->sources.items[i].length;
    for (size_t i = 0; i < manifest->assets.count; i++)
        total += origin_bytes(manifest->assets.items[i].data);
    for (size_t i = 0; i < manifest->tensors.count; i++)
        if (!manifest->tensors.items[i].tied_to)
            total += origin_bytes(origin_stored(manifest->tensors.items[i].origin));
    for (size_t i = 0; i < manifest->state.tensors.count; i++)
        total += origin_bytes(manifest->state.tensors.items[i].origin);
    return total;
}

static bool write_source(ContentWriter *writer, const SourceRow *row, int64_t *id, Error *err) {
    char *text = malloc(row->length + 1);
    if (!text) return fail_memory(err);
    if (row->length) memcpy(text, row->text, row->length);
    Origin *origin = origin_of_memory(DTYPE_U8, &(Shape){1, {(int64_t)row->length}}, text, err);
    bool ok = origin && content_write_whole(writer, origin, id, err);
    origin_release(origin);
    return ok;
}

static bool write_contents(Saver *saver, const StoreProgress *progress, Error *err) {
    const Manifest *manifest = saver->manifest;
    const TensorRow *tensors = manifest->tensors.items;
    ContentWriter writer = {.db = saver->db, .progress = progress, .total = total_bytes(manifest)};
    bool ok = true;
    for (size_t i = 0; ok && i < manifest->sources.count; i++)
        ok = write_source(&writer, &manifest->sources.items[i], &saver->sources[i], err);
    for (size_t i = 0; ok && i < manifest->assets.count; i++)
        ok = content_write_whole(&writer, manifest->assets.items[i].data, &saver->assets[i], err);
    for (size_t i = 0; ok && i < manifest->tensors.count; i++)
        if (!tensors[i].tied_to)
            ok = content_write_tensor(&writer, tensors[i].origin, &saver->tensors[i], err);
    for (size_t i = 0; ok && i < manifest->tensors.count; i++)
        if (tensors[i].tied_to)
            saver->tensors[i] =
                saver->tensors[manifest_tensor(manifest, tensors[i].tied_to) - tensors];
    for (size_t i = 0; ok && i < manifest->state.tensors.count; i++)
        ok = content_write_tensor(&writer, manifest->state.tensors.items[i].origin,
                                  &saver->state[i], err);
    content_writer_free(&writer);
    return ok;
}

// ---- The tree ----

// SQLite would turn a NaN into NULL, which stands for none.
Cell cell_setting(const Setting *setting) {
    switch (setting->kind) {
    case SETTING_INTEGER: return cell_integer(setting->integer);
    case SETTING_REAL: return isnan(setting->real) ? cell_text("nan") : cell_real(setting->real);
    case SETTING_TEXT: return cell_text(setting->text);
    default: return cell_null();
    }
}

static void hash_cell(XXH3_state_t *state, const Cell *cell) {
    int64_t head[] = {cell->type, cell->integer, (int64_t)cell->size};
    XXH3_128bits_update(state, head, sizeof head);
    XXH3_128bits_update(state, &cell->real, sizeof cell->real);
    if (cell->size) XXH3_128bits_update(state, cell->bytes, cell->size);
}

enum { MAX_TREE_COLUMNS = 9 };

// `cells` are the columns that follow the tree and the position.
static bool put_row(Saver *saver, const char *sql, size_t position, const Cell *cells, size_t count,
                    Error *err) {
    if (saver->fingerprint) {
        XXH3_128bits_update(saver->fingerprint, sql, strlen(sql));
        for (size_t i = 0; i < count; i++) hash_cell(saver->fingerprint, &cells[i]);
        return true;
    }
    Cell row[MAX_TREE_COLUMNS] = {cell_integer(saver->tree), cell_integer((int64_t)position)};
    memcpy(row + 2, cells, count * sizeof *cells);
    return database_run(saver->db, sql, row, err);
}

static bool put_source(Saver *saver, size_t i, Error *err) {
    const SourceRow *row = &saver->manifest->sources.items[i];
    Cell cells[] = {cell_text(row->name), cell_integer(row->is_entry),
                    cell_integer(saver->sources[i])};
    return put_row(saver, "INSERT INTO nnl_source VALUES(?, ?, ?, ?, ?)", i, cells, COUNT_OF(cells),
                   err);
}

static bool put_asset(Saver *saver, size_t i, Error *err) {
    const AssetRow *row = &saver->manifest->assets.items[i];
    Cell cells[] = {cell_text(row->name), cell_text(row->kind), cell_integer(saver->assets[i])};
    return put_row(saver, "INSERT INTO nnl_asset VALUES(?, ?, ?, ?, ?)", i, cells, COUNT_OF(cells),
                   err);
}

static bool put_module(Saver *saver, size_t i, Error *err) {
    const ModuleRow *row = &saver->manifest->modules.items[i];
    Cell cells[] = {cell_text(row->path), cell_text(row->parent), cell_text(row->kind),
                    cell_integer(row->n_params)};
    return put_row(saver, "INSERT INTO nnl_module VALUES(?, ?, ?, ?, ?, ?)", i, cells,
                   COUNT_OF(cells), err);
}

// The tree has the source's value. A pin belongs to the checkpoint.
static bool put_hyperparam(Saver *saver, size_t i, Error *err) {
    const HyperparamRow *row = &saver->manifest->hyperparams.items[i];
    const Setting *setting = row->pinned ? &row->unpinned : &row->value;
    Cell cells[] = {cell_text(row->path), cell_text(row->name), cell_text(setting->type),
                    cell_setting(setting)};
    return put_row(saver, "INSERT INTO nnl_hyperparam VALUES(?, ?, ?, ?, ?, ?)", i, cells,
                   COUNT_OF(cells), err);
}

static bool put_tensor(Saver *saver, size_t i, Error *err) {
    const TensorRow *row = &saver->manifest->tensors.items[i];
    const char *role = row->role == TENSOR_PARAM ? "param" : "buffer";
    Cell cells[] = {cell_text(row->path),
                    cell_text(row->module),
                    cell_text(row->name),
                    cell_text(role),
                    cell_integer(row->frozen),
                    cell_text(row->tied_to),
                    cell_text(dtype_name(row->dtype))};
    return put_row(saver, "INSERT INTO nnl_tensor VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?)", i, cells,
                   COUNT_OF(cells), err);
}

static bool put_tree(Saver *saver, Error *err) {
    const Manifest *manifest = saver->manifest;
    bool ok = true;
    for (size_t i = 0; ok && i < manifest->sources.count; i++) ok = put_source(saver, i, err);
    for (size_t i = 0; ok && i < manifest->assets.count; i++) ok = put_asset(saver, i, err);
    for (size_t i = 0; ok && i < manifest->modules.count; i++) ok = put_module(saver, i, err);
    for (size_t i = 0; ok && i < manifest->hyperparams.count; i++)
        ok = put_hyperparam(saver, i, err);
    for (size_t i = 0; ok && i < manifest->tensors.count; i++) ok = put_tensor(saver, i, err);
    return ok;
}

static bool fingerprint_tree(Saver *saver, XXH128_canonical_t *fingerprint, Error *err) {
    saver->fingerprint = XXH3_createState();
    if (!saver->fingerprint) return fail_memory(err);
    XXH3_128bits_reset(saver->fingerprint);
    bool ok = put_tree(saver, err);
    XXH128_canonicalFromHash(fingerprint, XXH3_128bits_digest(saver->fingerprint));
    XXH3_freeState(saver->fingerprint);
    saver->fingerprint = NULL;
    return ok;
}

static bool write_tree(Saver *saver, Error *err) {
    XXH128_canonical_t fingerprint = {0};
    Cell cells[] = {cell_blob(&fingerprint, sizeof fingerprint)};
    if (!fingerprint_tree(saver, &fingerprint, err) ||
        !database_integer(saver->db,
                          "SELECT id FROM nnl_tree WHERE fingerprint = ? ORDER BY id DESC", cells,
                          &saver->tree, err))
        return false;
    if (saver->tree) return true;
    if (!database_run(saver->db, "INSERT INTO nnl_tree VALUES(NULL, ?)", cells, err)) return false;
    saver->tree = sqlite3_last_insert_rowid(saver->db->sqlite);
    return put_tree(saver, err);
}

// ---- The checkpoint ----

static bool write_head(Saver *saver, int64_t *id, Error *err) {
    const CheckpointRow *row = &saver->manifest->checkpoint;
    Cell cells[] = {row->parent ? cell_integer(row->parent) : cell_null(), cell_text(row->label),
                    row->has_step ? cell_integer(row->step) : cell_null(),
                    cell_integer(saver->tree)};
    if (!database_run(saver->db,
                      "INSERT INTO nnl_checkpoint "
                      "VALUES(NULL, ?, ?, ?, strftime('%Y-%m-%dT%H:%M:%SZ', 'now'), ?)",
                      cells, err))
        return false;
    *id = sqlite3_last_insert_rowid(saver->db->sqlite);
    return true;
}

static bool write_weights(Saver *saver, int64_t id, Error *err) {
    for (size_t i = 0; i < saver->manifest->tensors.count; i++) {
        Cell cells[] = {cell_integer(id), cell_integer((int64_t)i),
                        cell_integer(saver->tensors[i])};
        if (!database_run(saver->db, "INSERT INTO nnl_weight VALUES(?, ?, ?)", cells, err))
            return false;
    }
    return true;
}

static bool write_state(Saver *saver, int64_t id, Error *err) {
    const TrainingState *state = &saver->manifest->state;
    for (size_t i = 0; i < state->tensors.count; i++) {
        const StateRow *row = &state->tensors.items[i];
        Cell cells[] = {cell_integer(id), cell_integer((int64_t)i), cell_text(row->name),
                        cell_text(dtype_name(row->origin->dtype)), cell_integer(saver->state[i])};
        if (!database_run(saver->db, "INSERT INTO nnl_state VALUES(?, 'tensor', ?, ?, ?, NULL, ?)",
                          cells, err))
            return false;
    }
    return !state->json ||
           database_run(saver->db, "INSERT INTO nnl_state VALUES(?, 'json', 0, '', 'map', ?, NULL)",
                        (Cell[]){cell_integer(id), cell_text(state->json)}, err);
}

static bool adopt_metrics(Saver *saver, int64_t id, Error *err) {
    return !saver->session.first_metric ||
           database_run(saver->db,
                        "UPDATE nnl_metric SET checkpoint = ? WHERE checkpoint IS NULL AND id >= ?",
                        (Cell[]){cell_integer(id), cell_integer(saver->session.first_metric)}, err);
}

static bool write_pins(Saver *saver, int64_t id, Error *err) {
    for (size_t i = 0; i < saver->manifest->hyperparams.count; i++) {
        const HyperparamRow *row = &saver->manifest->hyperparams.items[i];
        if (!row->pinned) continue;
        Cell cells[] = {cell_integer(id), cell_text(row->path), cell_text(row->name),
                        cell_text(row->value.type), cell_setting(&row->value)};
        if (!database_run(saver->db, "INSERT INTO nnl_pin VALUES(?, ?, ?, 1, ?, ?, 0)", cells, err))
            return false;
    }
    return database_run(
        saver->db,
        "INSERT OR REPLACE INTO nnl_pin "
        "SELECT ?1, path, name, pinned, type, value, edit FROM nnl_pin WHERE edit > ?2 "
        "AND checkpoint = (SELECT max(id) FROM nnl_checkpoint WHERE id < ?1)",
        (Cell[]){cell_integer(id), cell_integer(saver->session.edits_seen)}, err);
}

// The greatest ids in the file. Whatever a save adds comes after them.
typedef struct {
    int64_t checkpoint, content, chunk;
} Mark;

static bool take_mark(Database *db, Mark *mark, Error *err) {
    return database_integer(db, "SELECT max(id) FROM nnl_checkpoint", NULL, &mark->checkpoint,
                            err) &&
           database_integer(db, "SELECT max(id) FROM nnl_content", NULL, &mark->content, err) &&
           database_integer(db, "SELECT max(id) FROM nnl_chunk", NULL, &mark->chunk, err);
}

// Gives back the space of the batches that a failed save committed, unless a checkpoint has come to
// need them. They are out of sight, so if this fails too, only space is lost.
static void sweep(Database *db, const Mark *before) {
    Error ignored;
    Mark now;
    Cell content[] = {cell_integer(before->content)}, chunk[] = {cell_integer(before->chunk)};
    if (database_script(db, "BEGIN IMMEDIATE", &ignored) && take_mark(db, &now, &ignored) &&
        now.checkpoint == before->checkpoint &&
        database_run(db, "DELETE FROM nnl_piece WHERE content > ?", content, &ignored) &&
        database_run(db, "DELETE FROM nnl_content WHERE id > ?", content, &ignored) &&
        database_run(db, "DELETE FROM nnl_chunk WHERE id > ?", chunk, &ignored))
        database_script(db, "PRAGMA incremental_vacuum; COMMIT", &ignored);
    database_rollback(db);
}

static bool write_all(Saver *saver, const StoreProgress *progress, Error *err) {
    Database *db = saver->db;
    Mark before;
    if (!take_mark(db, &before, err) || !database_script(db, "BEGIN IMMEDIATE", err)) return false;
    int64_t id;
    if (write_contents(saver, progress, err) && write_tree(saver, err) &&
        write_head(saver, &id, err) && write_weights(saver, id, err) &&
        write_state(saver, id, err) && write_pins(saver, id, err) &&
        adopt_metrics(saver, id, err) && database_check_room(db, err) &&
        database_script(db, "COMMIT", err)) {
        saver->manifest->checkpoint.id = id;
        return true;
    }
    database_rollback(db);
    sweep(db, &before);
    return false;
}

bool checkpoint_write(Database *db, Manifest *manifest, Session session,
                      const StoreProgress *progress, Error *err) {
    size_t sources = manifest->sources.count, assets = manifest->assets.count;
    size_t tensors = manifest->tensors.count, state = manifest->state.tensors.count;
    int64_t *contents = calloc(sources + assets + tensors + state, sizeof *contents);
    if (!contents) return fail_memory(err);
    Saver saver = {.db = db,
                   .manifest = manifest,
                   .sources = contents,
                   .assets = contents + sources,
                   .tensors = contents + sources + assets,
                   .state = contents + sources + assets + tensors,
                   .session = session};
    bool ok = write_all(&saver, progress, err);
    free(contents);
    return ok;
}
