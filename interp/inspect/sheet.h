// sheet.h: text in aligned columns, for a terminal.
//
//     Sheet sheet = {.columns = columns, .column_count = COUNT_OF(columns)};
//     Text *cells = sheet_add_row(&sheet, err);
//     if (cells) text_add(&cells[0], name);
//     bool ok = cells && sheet_print(&sheet, style, out, err);
//     sheet_free(&sheet);
//
// A cell may hold any text: control characters, newlines too, are spelt out when it is printed.
#pragma once

#include "lang/base/array.h"
#include "lang/base/error.h"

typedef struct {
    const char *title;
    bool is_number;     // aligned to the right
    const char *colour; // an SGR code such as "36", or NULL
} SheetColumn;

typedef struct {
    const SheetColumn *columns;
    size_t column_count;
    bool keeps_empty_columns; // otherwise one with nothing but its title is left out
    ARRAY(Text) cells;        // row by row
} Sheet;

typedef struct {
    int width; // of the terminal, which the last column is cut or dropped to fit; or 0
    bool colour;
} SheetStyle;

// The empty cells of a new last row, which stay in place until the next is added; or NULL.
Text *sheet_add_row(Sheet *sheet, Error *err);

bool sheet_print(const Sheet *sheet, SheetStyle style, Text *out, Error *err);
void sheet_free(Sheet *sheet);

// Adds a whole number with commas: "37,760,640".
void text_add_count(Text *out, double count);
