// statements.c: runs the user's SQL on a connection, and puts its failures into words.
#include <string.h>

#include "interp/sql/connection.h"
#include "interp/sql/edits.h"
#include "lang/base/suggest.h"

// ---- Failures

// SQLite says "no such table: NAME", and likewise of a column or a function.
static bool suggest_name(Connection *connection) {
    Error *err = connection->err, ignored;
    const char *colon = strstr(err->text, ": ");
    if (!colon || !starts_with(err->text, "no such ")) return false;
    const char *dot = strrchr(colon, '.');
    Arena arena = {0};
    Table names = {0};
    Suggestion guess = suggest_for(dot ? dot + 1 : colon + 2);
    connection_names(connection, &arena, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) suggest_consider(&guess, names.entries[i].key);
    if (table_index(&names, guess.wrong) < 0) suggest_append(&guess, err);
    table_free(&names);
    arena_free(&arena);
    return false;
}

static bool fail_read_only(Connection *connection) {
    Error *err = connection->err;
    if (connection->refusal) return fail(err, "%s", connection->refusal);
    if (!connection->is_confined)
        return fail(err, "cannot write %s: the file or its folder is read-only",
                    connection->db.name);
    if (!connection->catalog) return fail(err, "sql() only reads %s", connection->db.name);
    return fail(err, "SQL on a running model can update its weights, but writes no file; "
                     "use `nnl sql` for that");
}

static bool fail_statement(Connection *connection) {
    sqlite3 *sqlite = connection->db.sqlite;
    Error *err = connection->err;
    if (connection->catalog && connection->catalog->has_failed) {
        *err = connection->catalog->err;
        return false;
    }
    if (connection->denied) return fail(err, "%s", connection->denied);
    switch (sqlite3_errcode(sqlite)) {
    case SQLITE_READONLY: return fail_read_only(connection);
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
        fail(err, "%s", sqlite3_errmsg(sqlite));
        suggest_name(connection);
        return error_prefix(err, "SQL");
    default: return database_fail(&connection->db, err);
    }
}

// ---- Transactions

static bool run_word(Connection *connection, const char *word) {
    return sqlite3_exec(connection->db.sqlite, word, NULL, NULL, NULL) == SQLITE_OK ||
           fail_statement(connection);
}

static bool is_in_transaction(const Connection *connection) {
    return !sqlite3_get_autocommit(connection->db.sqlite);
}

static bool commit_own_transaction(Connection *connection) {
    if (!connection->is_in_own_transaction) return true;
    connection->is_in_own_transaction = false;
    return run_word(connection, "COMMIT");
}

static bool make_ready(Connection *connection, sqlite3_stmt *statement) {
    Catalog *catalog = connection->catalog;
    if (connection->begins) return commit_own_transaction(connection);
    if (connection->writes_rows && !sqlite3_stmt_readonly(statement) &&
        !is_in_transaction(connection)) {
        connection->is_in_own_transaction = true;
        return run_word(connection, "BEGIN");
    }
    if (!connection->reads_statistics || !catalog || edits_settle(catalog)) return true;
    *connection->err = catalog->err;
    return false;
}

// ---- Running

typedef struct {
    const Cell *cells;
    size_t count, used;
} Parameters;

static bool fail_parameters(Connection *connection, const char *relation, size_t count) {
    return fail(connection->err, "the SQL has %s parameters than the %zu value%s given", relation,
                count, count == 1 ? "" : "s");
}

static bool bind_parameters(Connection *connection, sqlite3_stmt *statement, Parameters *given) {
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        if (given->used == given->count) return fail_parameters(connection, "more", given->count);
        if (cell_bind(statement, i, &given->cells[given->used++]) != SQLITE_OK)
            return fail_statement(connection);
    }
    return true;
}

// A statement that writes has done so before its first row, so it too may be cut short.
static bool step(Connection *connection, sqlite3_stmt *statement, const RowSink *sink) {
    int status;
    size_t rows = 0;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW &&
           (sink->most_rows == 0 || rows++ < sink->most_rows))
        if (!sink->row(sink->context, statement)) return false;
    if ((status != SQLITE_ROW && status != SQLITE_DONE) || sqlite3_reset(statement) != SQLITE_OK)
        return fail_statement(connection);
    return !sink->end || sqlite3_column_count(statement) == 0 ||
           sink->end(sink->context, statement, status == SQLITE_ROW);
}

// Gives no statement for a stretch of comments and spaces.
static bool prepare_next(Connection *connection, const char **sql, sqlite3_stmt **statement) {
    connection->writes_rows = connection->reads_statistics = connection->begins = false;
    connection->denied = NULL;
    if (connection->catalog) connection->catalog->has_failed = false;
    connection->is_preparing = true;
    int status = sqlite3_prepare_v2(connection->db.sqlite, *sql, -1, statement, sql);
    connection->is_preparing = false;
    return status == SQLITE_OK || fail_statement(connection);
}

bool connection_run(Connection *connection, const char *sql, const Cell *cells, size_t count,
                    const RowSink *sink) {
    Parameters given = {cells, count, 0};
    bool ok = true;
    while (ok && *sql) {
        sqlite3_stmt *statement = NULL;
        ok = prepare_next(connection, &sql, &statement) &&
             (!statement ||
              (bind_parameters(connection, statement, &given) &&
               make_ready(connection, statement) && step(connection, statement, sink)));
        sqlite3_finalize(statement);
        connection->is_in_own_transaction &= is_in_transaction(connection);
    }
    ok = ok && (given.used == count || fail_parameters(connection, "fewer", count)) &&
         commit_own_transaction(connection) &&
         (!is_in_transaction(connection) ||
          fail(connection->err,
               "the SQL ends without a COMMIT, so its transaction was rolled back"));
    database_rollback(&connection->db);
    connection->is_in_own_transaction = false;
    return ok;
}
