// sql_print.h: the rows of SQL statements as text.
#pragma once

#include "interp/inspect/sheet.h"
#include "interp/sql/connection.h"

typedef enum { ROWS_TABLE, ROWS_TSV, ROWS_CSV, ROWS_JSON } RowFormat;

// Set the fields down to `context`, and zero the others.
typedef struct {
    RowFormat format;
    SheetStyle style; // of a table
    bool header;      // for TSV and CSV
    Text *out;
    Error *err;
    bool (*drain)(void *context, Text *out); // empties `out` now and then; or NULL
    void *context;

    size_t rows; // of the statement in hand
    Sheet sheet;
    ARRAY(SheetColumn) columns;
    Text cell;
} RowPrinter;

RowSink row_printer_sink(RowPrinter *printer);
void row_printer_free(RowPrinter *printer);

typedef struct {
    int width;        // of the terminal; 0 for no limit
    bool colour;      // for the column names
    size_t most_rows; // of each statement; 0 for no limit
    bool changed;     // set if weights changed, even by a call that failed
} SqlShow;

// Runs SQL as model_sql does, and adds its rows to `out` as `nnl sql` shows them on a terminal.
bool model_sql_show(Model *model, const char *sql, SqlShow *show, Text *out);
