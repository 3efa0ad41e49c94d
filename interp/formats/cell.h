// cell.h: what the text of a table's cell stands for.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { CELL_TEXT, CELL_MISSING, CELL_BOOL, CELL_INTEGER, CELL_REAL } CellKind;

typedef struct {
    CellKind kind;
    int64_t integer; // of a bool or an integer
    double real;     // of any number; NaN when it is missing
} Cell;

// `decimal` is '.' or ','. The other one, a space or an apostrophe may part the thousands.
Cell cell_read(const char *text, char decimal);

static inline bool cell_is_number(Cell cell) { return cell.kind >= CELL_INTEGER; }
