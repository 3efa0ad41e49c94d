// columns.h: a CSV file as named columns, each of numbers, of bools or of text.
//
// What the options leave open is worked out from the file. Where it could mean two things, that is
// an error which names the option to give.
#pragma once

#include "interp/formats/cell.h"
#include "interp/formats/csv.h"
#include "interp/formats/input.h"
#include "lang/base/arena.h"

typedef enum { ROW_UNKNOWN, ROW_PRESENT, ROW_ABSENT } RowChoice;

// All zeros leaves everything open.
typedef struct {
    RowChoice header, total; // a first row of names, and a last row of sums
    char separator, decimal;
    size_t skip;             // lines at the top
    const char *const *text; // the columns that are text, whatever they look like
    size_t text_count;
} TableOptions;

typedef struct {
    const char *name;
    CellKind kind; // never CELL_MISSING: integers with gaps are reals
    char decimal;
} Column;

typedef struct {
    Grid grid;
    const Row *rows; // of data
    size_t height;
    Column *columns;
    size_t width;
    Arena arena;
} Columns;

// `table` starts as all zeros, and the caller frees it even after a failure.
bool columns_read(Input *input, const TableOptions *options, Columns *table, Error *err);
void columns_free(Columns *table);

static inline const char *columns_text(const Columns *table, size_t row, size_t column) {
    return grid_cell(&table->grid, &table->rows[row], column);
}
