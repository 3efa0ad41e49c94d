// connection.h: a database that nnl opens for the user's SQL, and running that SQL.
//
//     Connection connection;
//     bool ok = connection_open_file(&connection, "whisper.db", &options, err) &&
//               connection_run(&connection, sql, NULL, 0, &sink);
//     connection_close(&connection);
#pragma once

#include "interp/sql/catalog.h"

typedef struct {
    Database db;
    Catalog *catalog; // NULL for a database that is no model
    Store *store;     // of a file that was opened by its name
    Interrupt *interrupt;
    Error *err;
    bool is_confined;    // it reaches no other file, and writes none
    const char *refusal; // why the model may not be changed, or NULL

    // What the statement in hand was found to do, while it was prepared.
    bool is_preparing, writes_rows, reads_statistics, begins;
    const char *denied; // why it may not run

    bool is_in_own_transaction; // one that the SQL did not ask for
} Connection;

// Close the connection even after a failure. It must not move while it is open.

// A model file, FILE@N or a hub model; the last two cannot be written. No source is run.
bool connection_open_file(Connection *connection, const char *name, const ModelOptions *options,
                          Error *err);

// The model as it is in memory, with the history of its file. Only `weights` can be written, and
// that assigns to the model. Nothing but this connection may change the model while it is open.
bool connection_open_live(Connection *connection, Model *model);

// Any SQLite database that the model's source may read, to be read.
bool connection_open_other(Connection *connection, Model *model, const char *path);

void connection_close(Connection *connection);

// Is given the rows of each statement that has columns.
typedef struct {
    void *context;
    bool (*row)(void *context, sqlite3_stmt *statement);
    bool (*end)(void *context, sqlite3_stmt *statement, bool is_cut); // or NULL
    size_t most_rows;                                                 // or 0 for all
} RowSink;

// Runs statements, whose parameters take the cells in turn. Unless the SQL has transactions of its
// own, it is one as a whole. A failure rolls back whatever was not committed.
bool connection_run(Connection *connection, const char *sql, const Cell *cells, size_t count,
                    const RowSink *sink);

// Adds the names of the tables, their columns and nnl's functions to a set. They live in `arena`.
bool connection_names(Connection *connection, Arena *arena, Table *names, Error *err);
