// live.h: SQL on an open model as it is now in memory, unsaved assignments included.
//
// Each call has a connection of its own, so it leaves no lock, transaction or TEMP table behind.
// `UPDATE weights` changes the model in memory, as an assignment does. Any other write to the model
// is refused with advice, and no file is ever written. Every call fails into the model's Error.
#pragma once

#include "interp/model/model.h"

typedef struct {
    int width;        // of the terminal; 0 for no limit
    bool colour;      // for the column names
    size_t most_rows; // of each statement; 0 for no limit
    bool changed;     // set if weights changed, even by a call that failed
} SqlShow;

// Runs SQL text, and adds its rows to `out` as `nnl sql` shows them on a terminal.
bool model_sql_show(Model *model, const char *sql, SqlShow *show, Text *out);

// Adds the names of the tables, their columns and nnl's functions to a set. They live in `arena`.
bool model_sql_names(Model *model, Arena *arena, Table *names);
