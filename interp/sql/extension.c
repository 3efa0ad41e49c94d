// extension.c: the entry point of libnnl_sqlite, the loadable extension.
#include "interp/sql/catalog.h"

#ifdef NNL_EXTENSION // the program has no use for this file
SQLITE_EXTENSION_INIT1

enum { OLDEST_SQLITE = 3035000 };

// The program that loaded us owns the terminal.
static bool write_nothing(void *context, Stream stream, const char *bytes, size_t length,
                          Error *err) {
    (void)context, (void)stream, (void)bytes, (void)length, (void)err;
    return true;
}

static void log_warning(void *context, const char *message) {
    (void)context;
    sqlite3_log(SQLITE_WARNING, "nnl: %s", message);
}

static void show_no_progress(void *context, const char *what, uint64_t done, uint64_t total) {
    (void)context, (void)what, (void)done, (void)total;
}

static void free_catalog(void *catalog) { catalog_free(catalog); }

static int refuse(char **message, const char *reason) {
    *message = sqlite3_mprintf("%s", reason);
    return SQLITE_ERROR;
}

static int connect_nothing(sqlite3 *sqlite, void *catalog, int count, const char *const *words,
                           sqlite3_vtab **table, char **message) {
    (void)sqlite, (void)catalog, (void)count, (void)words, (void)table;
    return refuse(message, "nnl_catalog is no table");
}

// SQLite derives this name from the library's.
__attribute__((visibility("default"))) int sqlite3_nnlsqlite_init(sqlite3 *sqlite, char **message,
                                                                  const sqlite3_api_routines *api);

int sqlite3_nnlsqlite_init(sqlite3 *sqlite, char **message, const sqlite3_api_routines *api) {
    static const sqlite3_module no_table = {.xConnect = connect_nothing};
    SQLITE_EXTENSION_INIT2(api)
    if (sqlite3_libversion_number() < OLDEST_SQLITE)
        return refuse(message, "nnl needs SQLite 3.35 or later");
    sqlite3_stmt *probe = NULL;
    sqlite3_prepare_v2(sqlite, "SELECT nnl_eval('', '')", -1, &probe, NULL);
    if (probe) return sqlite3_finalize(probe); // it is loaded already

    ModelOptions options = {
        .console = {.write = write_nothing, .warn = log_warning, .progress = show_no_progress},
        .executor = {.isa = getenv("NNL_ISA"), .fuse = true}};
    const char *path = sqlite3_db_filename(sqlite, "main");
    Error err;
    Catalog *catalog =
        catalog_new(sqlite, path && *path ? path : "the main database", &options, NULL, &err);
    if (!catalog) return refuse(message, err.text);

    // A module that has no table is destroyed when the connection closes, after every rollback.
    return sqlite3_create_module_v2(sqlite, "nnl_catalog", &no_table, catalog, free_catalog);
}
#endif
