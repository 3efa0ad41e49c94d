// database.h: a guarded SQLite connection whose failures become errors that name the file.
//
//     Cell id = cell_integer(7);
//     Query query = query_start(db, "SELECT path FROM t WHERE id = ?", &id, err);
//     while (query_next(&query)) puts(query_word(&query, 0));
//     return query_end(&query);
//
// The file may be anybody's, so its views and triggers are off and every column read is checked.
#pragma once

// A loadable extension must call the SQLite of the program that loads it, through a table.
#ifdef NNL_EXTENSION
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3
#else
#include <sqlite3.h>
#endif

#include "lang/base/arena.h"
#include "lang/base/error.h"
#include "lang/base/table.h"

typedef struct {
    sqlite3 *sqlite;
    const char *name; // as errors show it; borrowed
    bool writable;
    bool recovers;    // it only reads, but has the write undone that a killed process left
    bool is_borrowed; // somebody else will close it, so no statement stays prepared
    Table statements; // prepared, by their SQL
} Database;

typedef enum {
    DATABASE_READ,
    DATABASE_READ_IMMUTABLE, // takes no lock and makes no file: for one that nobody can write
    DATABASE_WRITE,
} DatabaseMode;

// Opens a file that exists, without reading it. `path` is absolute, and never taken for a URI.
bool database_open(Database *db, const char *path, const char *name, DatabaseMode mode, Error *err);

bool database_open_memory(Database *db, const char *name, Error *err); // a new, empty one

// Removes the files that SQLite keeps beside the database at `path`.
bool remove_companions(const char *path, Error *err);

// Opens a file to write, if that is allowed, and reads from it. That has SQLite undo a transaction
// that was cut short, and fold in the WAL if nobody else has it open. A reader can do neither.
void database_tidy(const char *path);

// One of these comes before any SQL, and reads the file. The second is for queries that the user
// wrote, and leaves the file's views and virtual tables on.
bool database_configure(Database *db, Error *err);
bool database_configure_for_user(Database *db, Error *err);

void database_close(Database *db); // accepts one that is zeroed or closed

// These record an error and return false.
bool database_fail(const Database *db, Error *err); // SQLite's latest
bool database_damaged(const Database *db, Error *err, const char *format, ...) PRINTF_LIKE(3, 4);

// A value to bind. It borrows its bytes.
typedef struct {
    int type; // SQLITE_NULL, SQLITE_INTEGER and so on
    int64_t integer;
    double real;
    const void *bytes;
    size_t size;
} Cell;

Cell cell_null(void);
Cell cell_integer(int64_t integer);
Cell cell_real(double real);      // NULL for NaN
Cell cell_text(const char *text); // NULL for NULL
Cell cell_blob(const void *bytes, size_t size);

int cell_bind(sqlite3_stmt *statement, int index, const Cell *cell); // gives SQLite's status

// In what follows `cells` has one for each parameter, and the SQL outlives the connection.
bool database_run(Database *db, const char *sql, const Cell *cells, Error *err);
bool database_script(Database *db, const char *sql, Error *err); // several statements, of any life
void database_rollback(Database *db);                            // if a transaction is open

// Fails if the main file could not grow to hold the open transaction. Were that found out after the
// commit, the WAL could be neither emptied nor added to, so not even a DELETE would go through.
bool database_check_room(Database *db, Error *err);

// The first column of the first row, or 0 if there is no row or it is NULL.
bool database_integer(Database *db, const char *sql, const Cell *cells, int64_t *result,
                      Error *err);

// A query that fails gives no more rows and keeps its first error, so check once, at the end.
typedef struct {
    Database *db;
    sqlite3_stmt *statement;
    Error *err;
    bool failed;
} Query;

Query query_start(Database *db, const char *sql, const Cell *cells, Error *err);
bool query_next(Query *query);
bool query_end(Query *query);

// A column that holds anything else fails the query, and reads as 0 or "".
int query_type(const Query *query, int column);
int64_t query_integer(Query *query, int column);
bool query_flag(Query *query, int column);
const char *query_word(Query *query, int column);               // valid until the next row
const char *query_text(Query *query, int column, Arena *arena); // a copy
const char *query_text_or_null(Query *query, int column, Arena *arena);

// These fail the query: for a column's value, or for want of memory unless `allocated`.
void query_reject(Query *query, int column);
bool query_allocated(Query *query, bool allocated); // returns `allocated`
