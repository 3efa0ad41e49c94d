// connection.c: opens the three kinds of connection, and keeps a script's SQL within its bounds.
#include "interp/sql/connection.h"

#include <limits.h>
#include <string.h>

#include "interp/model/cache.h"
#include "interp/store/draft.h"
#include "interp/store/schema.h"

// ---- Guarding

static bool is_among(const char *word, const char *const *words) {
    while (*words && sqlite3_stricmp(*words, word) != 0) words++;
    return *words != NULL;
}

// Why a confined connection may not do this, or NULL. VACUUM attaches a database too.
static const char *objection(int action, const char *first, const char *second) {
    static const char *const pragmas[] = {"table_info",   "table_xinfo",    "table_list",
                                          "index_list",   "index_info",     "foreign_key_list",
                                          "user_version", "application_id", NULL};
    static const char *const functions[] = {"load_extension", "fts3_tokenizer", NULL};
    switch (action) {
    case SQLITE_ATTACH:
        return "ATTACH and VACUUM are not allowed here; sql(query, db = FILE) reads another "
               "database";
    case SQLITE_PRAGMA: return is_among(first, pragmas) ? NULL : "that PRAGMA is not allowed here";
    case SQLITE_FUNCTION:
        return is_among(second, functions) ? "loading code into SQLite is not allowed" : NULL;
    default: return NULL;
    }
}

static void note(Connection *connection, int action, const char *first) {
    connection->writes_rows |=
        action == SQLITE_INSERT || action == SQLITE_UPDATE || action == SQLITE_DELETE;
    connection->reads_statistics |= action == SQLITE_READ && strcmp(first, "nnl_content") == 0;
    connection->begins |= action == SQLITE_TRANSACTION && strcmp(first, "BEGIN") == 0;
}

static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *trigger) {
    (void)database, (void)trigger;
    Connection *connection = context;
    if (connection->is_preparing) note(connection, action, first);
    const char *reason = connection->is_confined ? objection(action, first, second) : NULL;
    if (action == SQLITE_UPDATE && connection->refusal && strcmp(first, "weights") == 0)
        reason = connection->refusal;
    if (reason) connection->denied = reason;
    return reason ? SQLITE_DENY : SQLITE_OK;
}

static int is_interrupted(void *context) {
    Error ignored;
    return !interrupt_check(((Connection *)context)->interrupt, &ignored);
}

static bool guard(Connection *connection) {
    enum { STEPS_BETWEEN_CHECKS = 10000 };
    sqlite3 *sqlite = connection->db.sqlite;
    if (!database_script(&connection->db, "PRAGMA cache_size = -8192", connection->err))
        return false;
    if (connection->is_confined) sqlite3_limit(sqlite, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_progress_handler(sqlite, STEPS_BETWEEN_CHECKS, is_interrupted, connection);
    sqlite3_set_authorizer(sqlite, authorize, connection);
    return true;
}

// ---- Opening

static bool add_catalog(Connection *connection, const ModelOptions *options, Model *live) {
    Database *db = &connection->db;
    connection->catalog = catalog_new(db->sqlite, db->name, options, live, connection->err);
    return connection->catalog != NULL;
}

// Loading the checkpoint shows that the base tables are sound, before any view is on.
static bool open_store(Connection *connection, const char *name, const ModelOptions *options,
                       int64_t *checkpoint) {
    Error *err = connection->err;
    char *cached = is_hub_name(name) ? cache_import(name, options, err) : NULL;
    if (is_hub_name(name) && !cached) return false;
    const char *file = cached ? cached : name;
    Manifest manifest = {0};
    connection->store = model_file_open(file, &manifest, err);
    if (connection->store && connection->store->sealed) { // it is FILE@N
        *checkpoint = manifest.checkpoint.id;
        connection->refusal = connection->store->sealed;
    } else if (cached) {
        connection->refusal = "a hub model is read-only; `nnl import` makes a copy of your own";
    }
    manifest_free(&manifest);
    free(cached);
    return connection->store != NULL;
}

// Our own views are written through triggers, and SQLite has one switch for all of them.
static void allow_triggers(Connection *connection) {
    Error ignored;
    if (draft_check_triggers(connection->store, &ignored))
        sqlite3_db_config(connection->db.sqlite, SQLITE_DBCONFIG_ENABLE_TRIGGER, 1, NULL);
}

bool connection_open_file(Connection *connection, const char *name, const ModelOptions *options,
                          Error *err) {
    *connection = (Connection){.interrupt = options->interrupt, .err = err};
    Database *db = &connection->db;
    int64_t checkpoint = STORE_NEWEST;
    if (!open_store(connection, name, options, &checkpoint) ||
        !store_connect(connection->store, !connection->refusal, db, err) ||
        !database_configure_for_user(db, err) ||
        !database_script(db, "PRAGMA synchronous = EXTRA", err)) // lest the journal come back
        return false;
    allow_triggers(connection);
    return schema_shadow(db, checkpoint, err) && add_catalog(connection, options, NULL) &&
           guard(connection);
}

static bool configure_for(Connection *connection, const Model *model) {
    return model->access.restricted ? database_configure(&connection->db, model->err)
                                    : database_configure_for_user(&connection->db, model->err);
}

static Connection confined(Model *model) {
    return (Connection){
        .interrupt = model->options.interrupt, .err = model->err, .is_confined = true};
}

// A model without a file has an empty one, so that its history can be asked for all the same.
bool connection_open_live(Connection *connection, Model *model) {
    *connection = confined(model);
    Database *db = &connection->db;
    Error *err = model->err;
    bool is_open = model->store ? store_connect(model->store, false, db, err)
                                : database_open_memory(db, model->sources.entry->name, err) &&
                                      schema_create(db, err);
    return is_open && configure_for(connection, model) && schema_shadow(db, STORE_NEWEST, err) &&
           add_catalog(connection, &model->options, model) && guard(connection);
}

bool connection_open_other(Connection *connection, Model *model, const char *path) {
    *connection = confined(model);
    Error *err = model->err;
    char resolved[PATH_MAX];
    if (!access_check_read(&model->access, path, err)) return false;
    if (!realpath(path, resolved)) return fail_errno(err, "cannot open %s", path);
    if (!store_recognizes(resolved)) return fail(err, "%s is not an SQLite database", path);
    return database_open(&connection->db, resolved, path, DATABASE_READ, err) &&
           configure_for(connection, model) && guard(connection);
}

// Closing rolls back, and that still needs the catalog.
void connection_close(Connection *connection) {
    database_close(&connection->db);
    catalog_free(connection->catalog);
    store_close(connection->store);
    *connection = (Connection){0};
}

// ---- Names

static bool add_name(const char *name, Arena *arena, Table *names) {
    if (!name) return false;
    if (table_index(names, name) >= 0) return true;
    const char *copy = arena_string(arena, name);
    return copy && table_set(names, copy, NULL);
}

// A view that is off or broken has no columns.
static bool add_table(sqlite3 *sqlite, const char *table, Arena *arena, Table *names) {
    sqlite3_stmt *statement = NULL;
    char *sql = sqlite3_mprintf("SELECT * FROM \"%w\"", table);
    bool ok = sql && add_name(table, arena, names);
    if (ok) sqlite3_prepare_v2(sqlite, sql, -1, &statement, NULL);
    for (int i = 0; ok && i < sqlite3_column_count(statement); i++)
        ok = add_name(sqlite3_column_name(statement, i), arena, names);
    sqlite3_finalize(statement);
    sqlite3_free(sql);
    return ok;
}

bool connection_names(Connection *connection, Arena *arena, Table *names, Error *err) {
    sqlite3 *sqlite = connection->db.sqlite;
    if (connection->catalog &&
        !(add_table(sqlite, "weights", arena, names) &&
          add_table(sqlite, "vocabulary", arena, names) && add_name("under", arena, names) &&
          add_name("nnl_eval", arena, names) && add_name("nnl_run", arena, names)))
        return fail_memory(err);
    Query query = query_start(&connection->db,
                              "SELECT name FROM (SELECT name, type FROM sqlite_master "
                              "UNION SELECT name, type FROM sqlite_temp_master) "
                              "WHERE type IN ('table', 'view') "
                              "AND name NOT GLOB 'nnl_*' AND name NOT GLOB 'sqlite_*'",
                              NULL, err);
    while (query_next(&query))
        query_allocated(&query, add_table(sqlite, query_word(&query, 0), arena, names));
    return query_end(&query);
}
