// builtins.c: the builtin `sql`.
#include "interp/sql/builtins.h"

#include <string.h>

#include "interp/sql/live.h"
#include "interp/sql/values.h"

typedef struct {
    Call *call;
    Value names; // of the columns, as a list, which the rows of a statement share; or none
    Value rows;  // of the statement in hand
} Collector;

static bool collect_names(Collector *collector, sqlite3_stmt *statement) {
    Call *call = collector->call;
    if (!list_new(0, &collector->names, call->err)) return false;
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *name = sqlite3_column_name(statement, i);
        if (!name) return fail_memory(call->err);
        Value key = value_none();
        if (!value_of_cell(call->vm, cell_text(name), &key) ||
            !list_push(collector->names.list, key, call->err))
            return false;
    }
    return true;
}

static bool collect_row(void *context, sqlite3_stmt *statement) {
    Collector *collector = context;
    Call *call = collector->call;
    Value row = value_none();
    if ((collector->names.type == VALUE_NONE && !collect_names(collector, statement)) ||
        !map_new(&row, call->err) || !list_push(collector->rows.list, row, call->err))
        return false;
    const List *names = collector->names.list;
    for (size_t i = 0; i < names->count; i++) {
        Value value = value_none();
        if (!value_of_cell(call->vm, cell_of_column(statement, (int)i), &value) ||
            !map_set(row.map, names->items[i], value, call->err))
            return false;
        if (row.map->count == i)
            return fail(call->err, "the query has two columns '%s'; rename one with AS",
                        names->items[i].string->bytes);
    }
    return true;
}

static bool end_rows(void *context, sqlite3_stmt *statement, bool is_cut) {
    (void)statement, (void)is_cut;
    Collector *collector = context;
    value_replace(&collector->names, value_none());
    value_replace(&collector->call->result, collector->rows);
    collector->rows = value_none();
    return list_new(0, &collector->rows, collector->call->err);
}

static bool run(Call *call, const Cell *cells, const RowSink *sink) {
    Model *model = call->host;
    const String *query = call->args[0].string;
    size_t count = call->args[1].list->count;
    if (strlen(query->bytes) != query->length) return fail(call->err, "the SQL holds a NUL");
    bool changed = false;
    if (call->args[2].type == VALUE_NONE)
        return model_sql(model, query->bytes, cells, count, sink, &changed);
    Connection connection;
    bool ok = connection_open_other(&connection, model, call->args[2].string->bytes) &&
              connection_run(&connection, query->bytes, cells, count, sink);
    connection_close(&connection);
    return ok;
}

static bool sql(Call *call) {
    const List *params = call->args[1].list;
    Arena arena = {0};
    Collector collector = {.call = call};
    Cell *cells = arena_alloc(&arena, (params->count + 1) * sizeof *cells);
    bool ok = (cells || fail_memory(call->err)) && list_new(0, &call->result, call->err) &&
              list_new(0, &collector.rows, call->err);
    for (size_t i = 0; ok && i < params->count; i++)
        ok = cell_of_value(call->vm, params->items[i], &arena, &cells[i]) ||
             error_prefix(call->err, "parameter %zu of the SQL", i + 1);
    ok = ok && run(call, cells, &(RowSink){&collector, collect_row, end_rows, 0});
    value_release(collector.names);
    value_release(collector.rows);
    arena_free(&arena);
    return ok;
}

const Builtin sql_builtins[] = {
    {"sql(query: str, *params, db: path = none) -> list",
     "Runs SQL on the model as it is now, or reads the SQLite file `db`. Each `?` takes the next "
     "of `params`. Gives the rows of the last query, each as a map by column name.",
     sql, NULL},
    {0},
};
