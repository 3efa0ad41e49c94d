// live.h: SQL on an open model as it is now in memory, unsaved assignments included.
//
// Each call has a connection of its own, so it leaves no lock, transaction or TEMP table behind.
// `UPDATE weights` changes the model in memory, as an assignment does. Any other write to the model
// is refused with advice, and no file is ever written. Every call fails into the model's Error.
#pragma once

#include "interp/sql/connection.h"

// As connection_run. `*changed` is set if weights changed, even by a call that failed.
bool model_sql(Model *model, const char *sql, const Cell *cells, size_t count, const RowSink *sink,
               bool *changed);

// Adds the names of the tables, their columns and nnl's functions to a set. They live in `arena`.
bool model_sql_names(Model *model, Arena *arena, Table *names);
