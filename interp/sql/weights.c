// weights.c: SQLite's methods for `weights`. selection.c picks the rows, and edits.c changes them.
//
// A cursor walks checkpoints, their tensors, and runs of elements. It reads a chunk only when it is
// asked for a `value` in it.
#include "interp/sql/weights.h"

#include <string.h>

#include "interp/sql/edits.h"
#include "interp/sql/functions.h"
#include "interp/sql/selection.h"
#include "interp/sql/values.h"

// A row of the newest checkpoint has its tensor's position and its `i` for a rowid. Older rows
// cannot be edited and only need telling apart, so theirs are negative.
enum { ELEMENT_BITS = 40 };

typedef struct {
    sqlite3_vtab base;
    Catalog *catalog;
} Weights;

typedef struct {
    sqlite3_vtab_cursor base;
    Catalog *catalog;
    Selection selection;
    Snapshot *snapshot; // NULL at the end
    size_t tensor, tensor_end;
    Origin *origin; // the tensor's
    int64_t i, run_end;
    const Window *window; // where the last value was
} Cursor;

static Catalog *catalog_of(sqlite3_vtab *table) { return ((Weights *)table)->catalog; }

static int status_of(sqlite3_vtab *table, bool ok) {
    return ok ? SQLITE_OK : catalog_report(catalog_of(table), table);
}

static int connect(sqlite3 *sqlite, void *catalog, int count, const char *const *words,
                   sqlite3_vtab **table, char **message) {
    (void)count, (void)words, (void)message;
    int status = sqlite3_declare_vtab(
        sqlite, "CREATE TABLE x(path TEXT, i INTEGER, i0 INTEGER, i1 INTEGER, i2 INTEGER, "
                "i3 INTEGER, value NUMERIC, checkpoint INTEGER HIDDEN)");
    if (status != SQLITE_OK) return status;
    sqlite3_vtab_config(sqlite, SQLITE_VTAB_INNOCUOUS);
    Weights *weights = calloc(1, sizeof *weights);
    if (!weights) return SQLITE_NOMEM;
    weights->catalog = catalog;
    *table = &weights->base;
    return SQLITE_OK;
}

static int disconnect(sqlite3_vtab *table) {
    sqlite3_free(table->zErrMsg); // SQLite does not collect it from every method
    free(table);
    return SQLITE_OK;
}

static int best_index(sqlite3_vtab *table, sqlite3_index_info *info) {
    (void)table;
    return selection_plan(info);
}

static int find_function(sqlite3_vtab *table, int count, const char *name,
                         void (**function)(sqlite3_context *, int, sqlite3_value **), void **data) {
    (void)table, (void)data;
    if (count != 2 || sqlite3_stricmp(name, "under") != 0) return 0;
    *function = under_function;
    return CONSTRAINT_UNDER;
}

// ---- Walking

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **base) {
    Cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor) return SQLITE_NOMEM;
    cursor->catalog = catalog_of(table);
    cursor->window = cursor->catalog->windows;
    *base = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    snapshot_release(cursor->snapshot);
    selection_free(&cursor->selection);
    free(cursor);
    return SQLITE_OK;
}

static void leave_snapshot(Cursor *cursor) {
    snapshot_release(cursor->snapshot);
    cursor->snapshot = NULL;
}

// A path must exist in a checkpoint that the query asks for alone, but not in each of a range.
static bool enter_snapshot(Cursor *cursor, int64_t checkpoint, bool is_alone) {
    Catalog *catalog = cursor->catalog;
    Snapshot *snapshot = catalog_snapshot(catalog, checkpoint);
    if (!snapshot) return false;
    const char *path = selection_path(&cursor->selection, SQLITE_INDEX_CONSTRAINT_EQ);
    const char *top = selection_path(&cursor->selection, CONSTRAINT_UNDER);
    const TensorRow *row = path ? catalog_tensor(catalog, snapshot, path) : NULL;
    if (is_alone && ((path && !row) || (top && !catalog_check_subtree(catalog, snapshot, top))))
        return false;
    cursor->snapshot = snapshot_retain(snapshot);
    cursor->tensor = row ? (size_t)(row - snapshot->manifest.tensors.items) : 0;
    cursor->tensor_end = row ? cursor->tensor + 1 : snapshot->manifest.tensors.count;
    cursor->i = 0;
    return true;
}

// Enters the first checkpoint after `id` that is in the selected range, if there is one.
static bool enter_after(Cursor *cursor, int64_t id) {
    Catalog *catalog = cursor->catalog;
    const Bounds *range = &cursor->selection.bounds[COLUMN_CHECKPOINT];
    if (!range->is_given || id >= range->most) return true;
    return catalog_open_store(catalog) &&
           database_integer(
               &catalog->store->db, "SELECT min(id) FROM nnl_checkpoint WHERE id > ? AND id <= ?",
               (Cell[]){cell_integer(id), cell_integer(range->most)}, &id, &catalog->err) &&
           (id == 0 || enter_snapshot(cursor, id, false));
}

// Moves to the first selected element at or after the cursor.
static bool seek(Cursor *cursor) {
    while (cursor->snapshot) {
        const Manifest *manifest = &cursor->snapshot->manifest;
        for (; cursor->tensor < cursor->tensor_end; cursor->tensor++, cursor->i = 0) {
            const TensorRow *row = &manifest->tensors.items[cursor->tensor];
            cursor->origin = row->origin;
            if ((cursor->i > 0 || selection_has_path(&cursor->selection, row->path)) &&
                selection_seek(&cursor->selection, &row->origin->shape, &cursor->i,
                               &cursor->run_end))
                return true;
        }
        int64_t id = manifest->checkpoint.id;
        leave_snapshot(cursor);
        if (!enter_after(cursor, id)) return false;
    }
    return true;
}

static bool start(Cursor *cursor) {
    const Bounds *range = &cursor->selection.bounds[COLUMN_CHECKPOINT];
    if (cursor->selection.is_empty) return true;
    if (!range->is_given) return enter_snapshot(cursor, STORE_NEWEST, true);
    if (cursor->selection.names_checkpoint && range->least > 0)
        return enter_snapshot(cursor, range->least, true);
    return enter_after(cursor, range->least - 1);
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                  sqlite3_value **values) {
    (void)number;
    Cursor *cursor = (Cursor *)base;
    leave_snapshot(cursor);
    return status_of(base->pVtab, selection_take(&cursor->selection, plan, count, values,
                                                 &cursor->catalog->err) &&
                                      start(cursor) && seek(cursor));
}

static int next(sqlite3_vtab_cursor *base) {
    Cursor *cursor = (Cursor *)base;
    return ++cursor->i < cursor->run_end ? SQLITE_OK : status_of(base->pVtab, seek(cursor));
}

static int at_end(sqlite3_vtab_cursor *base) { return ((Cursor *)base)->snapshot == NULL; }

// ---- Reading

static void give_element(sqlite3_context *context, DType dtype, const char *element) {
    int64_t integer = -1;
    double real = 0;
    if (!dtype_is_float(dtype)) dtype_convert(DTYPE_I64, &integer, dtype, element, 1);
    if (dtype_is_float(dtype) || (dtype == DTYPE_U64 && integer < 0)) {
        dtype_convert(DTYPE_F64, &real, dtype, element, 1);
        sqlite3_result_double(context, real); // NULL for NaN
    } else {
        sqlite3_result_int64(context, integer);
    }
}

static int give_value(Cursor *cursor, sqlite3_context *context) {
    const Window *window = cursor->window;
    Origin *origin = cursor->origin;
    if (window->origin != origin || cursor->i < window->first || cursor->i >= window->end) {
        window = catalog_window(cursor->catalog, origin, cursor->i);
        if (!window) return catalog_report(cursor->catalog, cursor->base.pVtab);
        cursor->window = window;
    }
    size_t index = (size_t)(cursor->i - window->first);
    if (origin->dtype == DTYPE_F32)
        sqlite3_result_double(context, ((const float *)window->bytes)[index]);
    else
        give_element(context, origin->dtype, window->bytes + index * dtype_size(origin->dtype));
    return SQLITE_OK;
}

// Any column but `value`, of an element of a tensor.
static Cell place_of(const Manifest *manifest, size_t tensor, int64_t i, int column) {
    const TensorRow *row = &manifest->tensors.items[tensor];
    const Shape *shape = &row->origin->shape;
    int axis = column - COLUMN_I0;
    switch (column) {
    case COLUMN_PATH: return cell_text(row->path);
    case COLUMN_I: return cell_integer(i);
    case COLUMN_CHECKPOINT:
        return manifest->checkpoint.id ? cell_integer(manifest->checkpoint.id) : cell_null();
    default: return axis < shape->rank ? cell_integer(index_along(shape, axis, i)) : cell_null();
    }
}

static int column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
    Cursor *cursor = (Cursor *)base;
    if (index == COLUMN_VALUE) return give_value(cursor, context);
    if (!sqlite3_vtab_nochange(context))
        give_cell(context, place_of(&cursor->snapshot->manifest, cursor->tensor, cursor->i, index));
    return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    const Cursor *cursor = (Cursor *)base;
    uint64_t place = ((uint64_t)cursor->tensor << ELEMENT_BITS) + (uint64_t)cursor->i;
    uint64_t salt = hash_mix((uint64_t)cursor->snapshot->manifest.checkpoint.id);
    *id = (int64_t)(cursor->snapshot->is_newest ? place : (place + salt) | UINT64_C(1) << 63);
    return SQLITE_OK;
}

// ---- Writing

static bool is_unchanged(sqlite3_value *value, Cell cell) {
    if (sqlite3_value_type(value) != cell.type) return false;
    if (cell.type != SQLITE_TEXT) return sqlite3_value_int64(value) == cell.integer;
    const char *text = (const char *)sqlite3_value_text(value);
    return text && strcmp(text, cell.bytes) == 0;
}

// `values` are the old rowid, the new one and then the columns. A DELETE has only the first, and an
// INSERT has NULL there.
static bool update_row(Catalog *catalog, int count, sqlite3_value **values) {
    Error *err = &catalog->err;
    if (count == 1 || sqlite3_value_type(values[0]) == SQLITE_NULL)
        return fail(err, "cannot add to weights or delete from it: the source decides the shapes");
    int64_t id = sqlite3_value_int64(values[0]);
    if (id < 0) return fail(err, "cannot update an old checkpoint: restore it first");
    Snapshot *snapshot = edits_snapshot(catalog);
    if (!snapshot) return false;
    size_t tensor = (size_t)(id >> ELEMENT_BITS);
    int64_t i = id & ((INT64_C(1) << ELEMENT_BITS) - 1);
    bool is_in_place = sqlite3_value_int64(values[1]) == id;
    for (int index = 0; is_in_place && index < COLUMN_COUNT; index++)
        is_in_place =
            index == COLUMN_VALUE || sqlite3_value_nochange(values[2 + index]) ||
            is_unchanged(values[2 + index], place_of(&snapshot->manifest, tensor, i, index));
    if (!is_in_place) return fail(err, "cannot modify weights: only its value can be updated");
    return edits_set(catalog, tensor, i, values[2 + COLUMN_VALUE]);
}

static int update(sqlite3_vtab *table, int count, sqlite3_value **values, sqlite3_int64 *id) {
    (void)id;
    return status_of(table, update_row(catalog_of(table), count, values));
}

static int begin(sqlite3_vtab *table) { return status_of(table, edits_begin(catalog_of(table))); }
static int prepare(sqlite3_vtab *table) { return status_of(table, edits_sync(catalog_of(table))); }

static int end(sqlite3_vtab *table) {
    edits_end(catalog_of(table));
    return SQLITE_OK;
}

static int savepoint(sqlite3_vtab *table, int level) {
    return status_of(table, edits_mark(catalog_of(table), level));
}

// Inside a transaction each UPDATE has a savepoint of its own, so this is where it ends.
static int release(sqlite3_vtab *table, int level) {
    (void)level;
    return status_of(table, edits_flush(catalog_of(table)));
}

static int rollback_to(sqlite3_vtab *table, int level) {
    edits_undo(catalog_of(table), level);
    return SQLITE_OK;
}

#define METHODS                                                                                    \
    .iVersion = 2, .xConnect = connect, .xDisconnect = disconnect, .xDestroy = disconnect,         \
    .xBestIndex = best_index, .xFindFunction = find_function, .xOpen = open_cursor,                \
    .xClose = close_cursor, .xFilter = filter, .xNext = next, .xEof = at_end, .xColumn = column,   \
    .xRowid = rowid, .xUpdate = update, .xBegin = begin, .xSync = prepare, .xCommit = end,         \
    .xRollback = end, .xSavepoint = savepoint, .xRelease = release, .xRollbackTo = rollback_to

// A file's table exists by its module's name alone, and is part of the main database. A live
// model's is made in TEMP, since its file may not be written.
bool weights_register(Catalog *catalog) {
    static const sqlite3_module of_file = {METHODS}, of_live = {METHODS, .xCreate = connect};
    sqlite3 *sqlite = catalog->sqlite;
    if (!catalog->live)
        return sqlite3_create_module(sqlite, "weights", &of_file, catalog) == SQLITE_OK;
    return sqlite3_create_module(sqlite, "weights", &of_live, catalog) == SQLITE_OK &&
           sqlite3_exec(sqlite, "CREATE VIRTUAL TABLE temp.weights USING weights", NULL, NULL,
                        NULL) == SQLITE_OK;
}
