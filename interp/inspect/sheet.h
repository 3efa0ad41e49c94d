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
    bool spills;              // a row's first cell may run on into its second, if that is empty
    ARRAY(Text) cells;        // row by row
} Sheet;

typedef struct {
    int width; // of the terminal, which a last column of text is cut or dropped to fit; or 0
    bool colour;
} SheetStyle;

// The empty cells of a new last row, which stay in place until the next is added; or NULL.
Text *sheet_add_row(Sheet *sheet, Error *err);

// How wide the first `count` columns would be printed.
size_t sheet_width(const Sheet *sheet, size_t count);

// Clears the `spare` columns, in their order, for as long as the sheet is too wide for the style.
void sheet_fit(Sheet *sheet, SheetStyle style, const size_t *spare, size_t count);

bool sheet_print(const Sheet *sheet, SheetStyle style, Text *out, Error *err);
void sheet_free(Sheet *sheet);

// Adds a whole number with commas: "37,760,640".
void text_add_count(Text *out, double count);

// Adds a count and a noun, which gets an s unless the count is one: "1,024 values".
void text_add_counted(Text *out, double count, const char *noun);

// Adds a share from 0 to 1 as a percentage that is 0% or 100% only if it is exactly so.
void text_add_share(Text *out, double share);

// A path as the user types it, with `.` for the root.
static inline const char *shown_path(const char *path) { return *path ? path : "."; }
