// sheet.c: measures every cell, and then lays them out.
#include "interp/inspect/sheet.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "lang/base/utf8.h"

enum { GAP = 2, LEAST_ROOM = 12 };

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

static void clear_column(Sheet *sheet, size_t column) {
    for (size_t i = column; i < sheet->cells.count; i += sheet->column_count)
        text_truncate(&sheet->cells.items[i], 0);
}

void sheet_free(Sheet *sheet) {
    for (size_t i = 0; i < sheet->cells.count; i++) text_free(&sheet->cells.items[i]);
    array_free(&sheet->cells);
}

// ---- Measuring

// The start of a text that takes no more than some room on a terminal.
typedef struct {
    size_t length, width;
} Extent;

static Extent extent_within(const Text *text, size_t room) {
    Extent extent = {0};
    while (extent.length < text->length) {
        uint32_t code = 0;
        size_t length =
            utf8_decode(text->bytes + extent.length, text->length - extent.length, &code);
        size_t width = length > 1 ? (size_t)utf8proc_charwidth((int32_t)code) : 1;
        if (extent.width + width > room) break;
        extent = (Extent){extent.length + (length ? length : 1), extent.width + width};
    }
    return extent;
}

// Row 0 is the titles.
static size_t row_count(const Sheet *sheet) { return 1 + sheet->cells.count / sheet->column_count; }

static const Text *cell_at(const Sheet *sheet, size_t row, size_t column) {
    return &sheet->cells.items[(row - 1) * sheet->column_count + column];
}

// Makes `printed` a cell as it is printed, and gives its width.
static size_t take_cell(const Sheet *sheet, size_t row, size_t column, Text *printed) {
    const Text *cell = row ? cell_at(sheet, row, column) : NULL;
    text_truncate(printed, 0);
    text_add_one_line(printed, cell ? text_string(cell) : sheet->columns[column].title);
    printed->failed |= cell && cell->failed;
    return extent_within(printed, SIZE_MAX).width;
}

// 0 for a column that is left out. `printed` is room to work in.
static size_t column_width(const Sheet *sheet, size_t column, Text *printed) {
    size_t next = sheet->spills && column == 0 ? column_width(sheet, 1, printed) : 0, widest = 0;
    for (size_t row = row_count(sheet); row-- > 0;) {
        if (row == 0 && !widest && !sheet->keeps_empty_columns) break;
        size_t width = take_cell(sheet, row, column, printed);
        size_t spilt = next && row && cell_at(sheet, row, 1)->length == 0 ? GAP + next : 0;
        if (width > widest + spilt) widest = width - spilt;
        if (width && !widest) widest = 1;
    }
    return widest;
}

size_t sheet_width(const Sheet *sheet, size_t count) {
    size_t total = 0;
    Text printed = {0};
    for (size_t column = 0; column < count; column++) {
        size_t width = column_width(sheet, column, &printed);
        if (width) total += (total ? GAP : 0) + width;
    }
    text_free(&printed);
    return total;
}

void sheet_fit(Sheet *sheet, SheetStyle style, const size_t *spare, size_t count) {
    for (size_t i = 0; style.width && i < count; i++)
        if (sheet_width(sheet, sheet->column_count) > (size_t)style.width)
            clear_column(sheet, spare[i]);
}

// ---- Printing

typedef struct {
    const Sheet *sheet;
    SheetStyle style;
    size_t *widths;
    Text cell; // the one at hand, as it is printed
} Layout;

static void measure(Layout *layout) {
    const Sheet *sheet = layout->sheet;
    size_t *widths = layout->widths, last = sheet->column_count - 1, used = 0;
    for (size_t column = 0; column <= last; column++) {
        widths[column] = column_width(sheet, column, &layout->cell);
        if (column < last && widths[column]) used += widths[column] + GAP;
    }
    size_t room = (size_t)layout->style.width;
    if (room && used + widths[last] > room && !sheet->columns[last].is_number)
        widths[last] = used + LEAST_ROOM <= room ? room - used : 0;
}

// A list is cut after a comma, so that no half of a number is seen.
static void cut_cell(Text *cell, size_t room) {
    size_t length = extent_within(cell, room - 1).length, after_comma = length;
    while (after_comma >= 2 && memcmp(cell->bytes + after_comma - 2, ", ", 2) != 0) after_comma--;
    text_truncate(cell, after_comma >= 2 ? after_comma : length);
    text_add(cell, "…");
}

static void print_cell(const Layout *layout, const char *colour, Text *out) {
    if (layout->style.colour && colour) text_format(out, "\033[%sm", colour);
    text_add_bytes(out, layout->cell.bytes, layout->cell.length);
    if (layout->style.colour && colour) text_add(out, "\033[0m");
}

static void print_row(Layout *layout, size_t row, Text *out) {
    const Sheet *sheet = layout->sheet;
    size_t written = 0, edge = 0; // how far the line has come, and where the column starts
    for (size_t i = 0; i < sheet->column_count; i++) {
        const SheetColumn *column = &sheet->columns[i];
        size_t room = layout->widths[i];
        size_t width = room ? take_cell(sheet, row, i, &layout->cell) : 0;
        if (width > room && i == sheet->column_count - 1) cut_cell(&layout->cell, room);
        if (width) {
            size_t start = edge + (column->is_number && room > width ? room - width : 0);
            text_repeat(out, " ", start > written ? start - written : 0);
            print_cell(layout, row ? column->colour : "1", out);
            written = start + width;
        }
        if (room) edge += room + GAP;
    }
    text_add(out, "\n");
}

bool sheet_print(const Sheet *sheet, SheetStyle style, Text *out, Error *err) {
    if (sheet->column_count == 0) return true;
    Layout layout = {sheet, style, calloc(sheet->column_count, sizeof(size_t)), {0}};
    if (!layout.widths) return fail_memory(err);
    measure(&layout);
    for (size_t row = 0; row < row_count(sheet); row++) print_row(&layout, row, out);
    bool ok = !(layout.cell.failed || out->failed) || fail_memory(err);
    text_free(&layout.cell);
    free(layout.widths);
    return ok;
}

// ---- Numbers

void text_add_count(Text *out, double count) {
    char digits[32];
    int length = snprintf(digits, sizeof digits, "%.0f", count);
    for (int i = 0; i < length && digits[i]; i++)
        text_format(out, "%s%c", i > 0 && (length - i) % 3 == 0 ? "," : "", digits[i]);
}

void text_add_counted(Text *out, double count, const char *noun) {
    text_add_count(out, count);
    text_format(out, " %s%s", noun, count == 1 ? "" : "s");
}

void text_add_share(Text *out, double share) {
    if (share > 0 && share < 0.0005)
        text_add(out, "<0.1%");
    else
        text_format(out, "%.1f%%", share < 1 ? fmin(100 * share, 99.9) : 100 * share);
}
