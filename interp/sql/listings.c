// listings.c: one virtual table module that serves every listing.
#include "interp/sql/listings.h"

#include <string.h>

#include "interp/sql/values.h"

typedef struct {
    sqlite3_vtab base;
    Catalog *catalog;
    const Listing *listing;
} Rows;

typedef struct {
    sqlite3_vtab_cursor base;
    size_t row, end;
} Cursor;

// `words[2]` is the table's name.
static int connect(sqlite3 *sqlite, void *catalog, int count, const char *const *words,
                   sqlite3_vtab **table, char **message) {
    (void)count, (void)message;
    const Listing *listing = live_listings;
    while (listing->name && strcmp(listing->name, words[2]) != 0) listing++;
    if (!listing->name) listing = &vocabulary_listing;
    char *declaration = format_string("CREATE TABLE x(%s)", listing->columns);
    int status = declaration ? sqlite3_declare_vtab(sqlite, declaration) : SQLITE_NOMEM;
    free(declaration);
    if (status != SQLITE_OK) return status;
    sqlite3_vtab_config(sqlite, SQLITE_VTAB_INNOCUOUS);
    Rows *rows = malloc(sizeof *rows);
    if (!rows) return SQLITE_NOMEM;
    *rows = (Rows){.catalog = catalog, .listing = listing};
    *table = &rows->base;
    return SQLITE_OK;
}

static int disconnect(sqlite3_vtab *table) {
    free(table);
    return SQLITE_OK;
}

static int best_index(sqlite3_vtab *table, sqlite3_index_info *info) {
    bool is_numbered = ((Rows *)table)->listing->is_numbered;
    info->estimatedRows = is_numbered ? 50000 : 100;
    for (int i = 0; is_numbered && i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (!constraint->usable || constraint->iColumn != 0 ||
            constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
            continue;
        info->aConstraintUsage[i].argvIndex = 1;
        info->estimatedRows = 1;
        break;
    }
    info->estimatedCost = (double)info->estimatedRows;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **base) {
    (void)table;
    Cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor) return SQLITE_NOMEM;
    *base = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor) {
    free(cursor);
    return SQLITE_OK;
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                  sqlite3_value **values) {
    (void)number, (void)plan;
    Cursor *cursor = (Cursor *)base;
    Rows *rows = (Rows *)base->pVtab;
    cursor->row = cursor->end = 0;
    if (!rows->listing->count(rows->catalog, &cursor->end))
        return catalog_report(rows->catalog, base->pVtab);
    if (count == 0) return SQLITE_OK;
    double wanted = sqlite3_value_double(values[0]); // SQLite tests the row again
    cursor->row = wanted >= 0 && wanted < (double)cursor->end ? (size_t)wanted : cursor->end;
    if (cursor->row < cursor->end) cursor->end = cursor->row + 1;
    return SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *cursor) {
    ((Cursor *)cursor)->row++;
    return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *base) {
    return ((Cursor *)base)->row >= ((Cursor *)base)->end;
}

static int column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int index) {
    Rows *rows = (Rows *)cursor->pVtab;
    Cell cell = cell_null();
    if (!rows->listing->cell(rows->catalog, ((Cursor *)cursor)->row, index, &cell))
        return catalog_report(rows->catalog, cursor->pVtab);
    give_cell(context, cell);
    return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id) {
    *id = (sqlite3_int64)((Cursor *)cursor)->row;
    return SQLITE_OK;
}

static int refuse(sqlite3_vtab *table, int count, sqlite3_value **values, sqlite3_int64 *id) {
    (void)count, (void)values, (void)id;
    Rows *rows = (Rows *)table;
    fail(&rows->catalog->err, "cannot modify %s", rows->listing->name);
    if (strcmp(rows->listing->name, "hyperparams") == 0)
        error_append(&rows->catalog->err,
                     " of a running model: assign it in the REPL, or use `nnl sql` on its file");
    else
        error_append(&rows->catalog->err, ": it only describes the model");
    return catalog_report(rows->catalog, table);
}

#define METHODS                                                                                    \
    .xConnect = connect, .xDisconnect = disconnect, .xDestroy = disconnect,                        \
    .xBestIndex = best_index, .xOpen = open_cursor, .xClose = close_cursor, .xFilter = filter,     \
    .xNext = next, .xEof = at_end, .xColumn = column, .xRowid = rowid, .xUpdate = refuse

static bool replace_views(Catalog *catalog) {
    static const sqlite3_module module = {METHODS, .xCreate = connect};
    Text sql = {0};
    for (const Listing *listing = live_listings; listing->name; listing++)
        text_format(&sql, "DROP VIEW temp.%s; CREATE VIRTUAL TABLE temp.%s USING nnl_live;",
                    listing->name, listing->name);
    bool ok = !sql.failed &&
              sqlite3_create_module(catalog->sqlite, "nnl_live", &module, catalog) == SQLITE_OK &&
              sqlite3_exec(catalog->sqlite, sql.bytes, NULL, NULL, NULL) == SQLITE_OK;
    text_free(&sql);
    return ok;
}

bool listings_register(Catalog *catalog) {
    static const sqlite3_module module = {METHODS};
    return (catalog->listings = calloc(1, sizeof(Listings))) &&
           sqlite3_create_module(catalog->sqlite, vocabulary_listing.name, &module, catalog) ==
               SQLITE_OK &&
           (!catalog->live || replace_views(catalog));
}

void listings_free(Listings *listings) {
    if (!listings) return;
    tokenizer_free(listings->tokenizer);
    origin_release(listings->tokenizer_source);
    origin_release(listings->measured);
    array_free(&listings->pieces);
    text_free(&listings->text);
    free(listings);
}
