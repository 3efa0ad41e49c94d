// sheet.c: measures every cell, and then lays them out.
#include "interp/inspect/sheet.h"

#include <stdio.h>

#include "lang/base/utf8.h"

enum { GAP = 2, LEAST_ROOM = 12 };

typedef struct {
    const Sheet *sheet;
    SheetStyle style;
    size_t *widths; // 0 for a column that is left out
    Text cell;      // the one at hand, as it is printed
} Layout;

Text *sheet_add_row(Sheet *sheet, Error *err) {
    size_t first = sheet->cells.count;
    if (!array_reserve(&sheet->cells, first + sheet->column_count)) {
        fail_memory(err);
        return NULL;
    }
    for (size_t i = 0; i < sheet->column_count; i++)
        sheet->cells.items[sheet->cells.count++] = (Text){0};
    return sheet->cells.items + first;
}

// Takes a cell in hand and gives its width. Row 0 is the titles.
static size_t take_cell(Layout *layout, size_t row, size_t column) {
    const Sheet *sheet = layout->sheet;
    const Text *cell = row ? &sheet->cells.items[(row - 1) * sheet->column_count + column] : NULL;
    text_truncate(&layout->cell, 0);
    text_add_one_line(&layout->cell, cell ? text_string(cell) : sheet->columns[column].title);
    layout->cell.failed |= cell && cell->failed;
    return utf8_count(layout->cell.bytes, layout->cell.length);
}

static void measure(Layout *layout, size_t rows) {
    const Sheet *sheet = layout->sheet;
    size_t *widths = layout->widths, last = sheet->column_count - 1, used = 0;
    for (size_t column = 0; column <= last; column++) {
        for (size_t row = rows; row-- > 0;) {
            if (row == 0 && !widths[column] && !sheet->keeps_empty_columns) break;
            size_t width = take_cell(layout, row, column);
            if (width > widths[column]) widths[column] = width;
        }
        if (column < last && widths[column]) used += widths[column] + GAP;
    }
    size_t room = (size_t)layout->style.width;
    if (room && used + widths[last] > room)
        widths[last] = used + LEAST_ROOM <= room ? room - used : 0;
}

static void print_cell(const Layout *layout, size_t room, const char *colour, Text *out) {
    const Text *cell = &layout->cell;
    bool is_cut = utf8_count(cell->bytes, cell->length) > room;
    if (layout->style.colour && colour) text_format(out, "\033[%sm", colour);
    text_add_bytes(out, cell->bytes,
                   is_cut ? utf8_offset(cell->bytes, cell->length, room - 1) : cell->length);
    text_add(out, is_cut ? "…" : "");
    if (layout->style.colour && colour) text_add(out, "\033[0m");
}

static void print_row(Layout *layout, size_t row, Text *out) {
    size_t owed = 0; // spaces, which are only written before more text
    for (size_t i = 0; i < layout->sheet->column_count; i++) {
        const SheetColumn *column = &layout->sheet->columns[i];
        size_t room = layout->widths[i];
        if (room == 0) continue;
        size_t width = take_cell(layout, row, i), slack = room > width ? room - width : 0;
        if (width) {
            text_repeat(out, " ", owed + (column->is_number ? slack : 0));
            print_cell(layout, room, row ? column->colour : "1", out);
            owed = 0;
        }
        owed += GAP + (width && column->is_number ? 0 : slack);
    }
    text_add(out, "\n");
}

bool sheet_print(const Sheet *sheet, SheetStyle style, Text *out, Error *err) {
    if (sheet->column_count == 0) return true;
    Layout layout = {sheet, style, calloc(sheet->column_count, sizeof(size_t)), {0}};
    if (!layout.widths) return fail_memory(err);
    size_t rows = 1 + sheet->cells.count / sheet->column_count;
    measure(&layout, rows);
    for (size_t row = 0; row < rows; row++) print_row(&layout, row, out);
    bool ok = !(layout.cell.failed || out->failed) || fail_memory(err);
    text_free(&layout.cell);
    free(layout.widths);
    return ok;
}

void sheet_free(Sheet *sheet) {
    for (size_t i = 0; i < sheet->cells.count; i++) text_free(&sheet->cells.items[i]);
    array_free(&sheet->cells);
}

void text_add_count(Text *out, double count) {
    char digits[32];
    int length = snprintf(digits, sizeof digits, "%.0f", count);
    for (int i = 0; i < length && digits[i]; i++)
        text_format(out, "%s%c", i > 0 && (length - i) % 3 == 0 ? "," : "", digits[i]);
}
