// live.c: a connection to the live model for the length of one call.
#include "interp/sql/live.h"

#include "interp/sql/edits.h"

bool model_sql(Model *model, const char *sql, const Cell *cells, size_t count, const RowSink *sink,
               bool *changed) {
    Connection connection;
    bool ok = connection_open_live(&connection, model) &&
              connection_run(&connection, sql, cells, count, sink);
    if (connection.catalog && edits_changed_model(connection.catalog)) *changed = true;
    connection_close(&connection);
    return ok;
}

bool model_sql_names(Model *model, Arena *arena, Table *names) {
    Connection connection;
    bool ok = connection_open_live(&connection, model) &&
              connection_names(&connection, arena, names, model->err);
    connection_close(&connection);
    return ok;
}
