// csv.h: separated text as rows of cells, with no meaning given to any of them.
#pragma once

#include "lang/base/array.h"
#include "lang/base/error.h"

typedef struct {
    size_t number;       // from 1, as a spreadsheet counts
    size_t first, width; // of its cells
    size_t filled;       // the width without the empty cells at its end; never 0
} Row;

// Starts as all zeros. Rows in which every cell is empty are left out.
typedef struct {
    char separator;
    ARRAY(Row) rows;
    ARRAY(size_t) cells; // where each starts in `text`
    Text text;           // the cells, unquoted and trimmed, each followed by a NUL
} Grid;

// Leaves out the first `skip` lines. A separator of 0 is found from the text. The caller frees the
// grid even after a failure.
bool grid_parse(const char *text, size_t length, size_t skip, char separator, Grid *grid,
                Error *err);
void grid_free(Grid *grid);

static inline const char *grid_cell(const Grid *grid, const Row *row, size_t column) {
    return column < row->width ? grid->text.bytes + grid->cells.items[row->first + column] : "";
}

// The width of most of the first rows, not counting those with one cell, which may be titles.
size_t grid_usual_width(const Grid *grid);
