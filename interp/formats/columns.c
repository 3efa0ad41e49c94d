// columns.c: finds a table's header under any titles, and the kind of each column.
#include "interp/formats/columns.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "interp/formats/text_file.h"
#include "lang/base/suggest.h"
#include "lang/base/table.h"

static bool is_any_number(const char *text) {
    return cell_is_number(cell_read(text, '.')) || cell_is_number(cell_read(text, ','));
}

static bool is_fraction(const char *text) { return is_any_number(text) && strpbrk(text, ".,"); }

// ---- The header

static bool row_has(const Grid *grid, const Row *row, bool (*test)(const char *text)) {
    for (size_t i = 0; i < row->filled; i++)
        if (test(grid_cell(grid, row, i))) return true;
    return false;
}

// Whether the row has a number wherever the next one has, which names seldom do.
static bool is_like_next(const Grid *grid, const Row *row) {
    bool is_last = row == &grid->rows.items[grid->rows.count - 1];
    for (size_t i = 0; !is_last && i < row->filled; i++) {
        const char *text = grid_cell(grid, row, i);
        if (is_any_number(grid_cell(grid, row + 1, i)) && !is_any_number(text) &&
            cell_read(text, '.').kind != CELL_MISSING)
            return false;
    }
    return row_has(grid, row, is_any_number);
}

static bool is_title(const Grid *grid, const Row *row, size_t width) {
    const char *first = grid_cell(grid, row, 0);
    if (first[0] == '#' && row->width != width) return true;
    return 2 * row->filled <= width && !is_any_number(first);
}

// Titles count as such only above a header.
static void drop_titles(Columns *table) {
    const Grid *grid = &table->grid;
    size_t titles = 0, width = grid_usual_width(grid), filled = 0;
    for (size_t i = 0; i < table->height; i++)
        if (table->rows[i].width == width && table->rows[i].filled > filled)
            filled = table->rows[i].filled;
    while (titles < table->height && is_title(grid, &table->rows[titles], filled)) titles++;
    if (titles + 1 >= table->height || is_like_next(grid, &table->rows[titles])) return;
    table->rows += titles;
    table->height -= titles;
}

static bool find_header(Columns *table, RowChoice choice, const Row **header, Error *err) {
    if (choice == ROW_ABSENT) return true;
    drop_titles(table);
    const Row *first = table->rows;
    if (choice == ROW_UNKNOWN && is_like_next(&table->grid, first))
        return row_has(&table->grid, first, is_fraction) ||
               fail(err,
                    "row %zu may be names or data; say which with read_table(file, header = true) "
                    "or header = false",
                    first->number);
    *header = table->rows++;
    table->height--;
    return true;
}

// Whether the last row is labelled as a total, and holds the sum of a column.
static bool ends_in_total(const Columns *table) {
    size_t last = table->height - 1;
    const char *label = columns_text(table, last, 0);
    if (last < 2 || (!strcasestr(label, "total") && strncasecmp(label, "sum", 3) != 0))
        return false;
    for (size_t column = 1; column < table->rows[last].filled; column++) {
        for (const char *decimal = ".,"; *decimal; decimal++) {
            Cell total = cell_read(columns_text(table, last, column), *decimal);
            double sum = 0;
            for (size_t row = 0; cell_is_number(total) && row < last; row++) {
                Cell cell = cell_read(columns_text(table, row, column), *decimal);
                if (cell_is_number(cell)) sum += cell.real;
            }
            if (sum != 0 && fabs(sum - total.real) <= 1e-9 * fabs(sum)) return true;
        }
    }
    return false;
}

static bool drop_total(Columns *table, RowChoice choice, Error *err) {
    if (choice == ROW_PRESENT)
        return --table->height > 0 || fail(err, "the table has only a total");
    return choice == ROW_ABSENT || !ends_in_total(table) ||
           fail(err,
                "row %zu may be a total or data; leave it out with read_table(file, total = true), "
                "or keep it with total = false",
                table->rows[table->height - 1].number);
}

// Columns at the right with nothing at all in them are left out.
static bool measure(Columns *table, const Row *header, Error *err) {
    const Row *model = header ? header : table->rows;
    table->width = model->filled;
    for (const Row *row = table->rows; row < table->rows + table->height; row++) {
        if (row->width < model->filled || row->filled > model->width)
            return fail(err, "row %zu has %zu cell%s, but %s has %zu", row->number, row->width,
                        row->width == 1 ? "" : "s", header ? "the header" : "the first row",
                        model->width);
        if (row->filled > table->width) table->width = row->filled;
    }
    return true;
}

// One that has no name goes by its position.
static const char *column_name(Columns *table, const Row *header, size_t index) {
    const char *name = header ? grid_cell(&table->grid, header, index) : "";
    char position[24];
    snprintf(position, sizeof position, "%zu", index);
    return *name ? name : arena_string(&table->arena, position);
}

static bool name_columns(Columns *table, const Row *header, Table *by_name, Error *err) {
    table->columns = arena_alloc(&table->arena, table->width * sizeof *table->columns);
    if (!table->columns) return fail_memory(err);
    for (size_t i = 0; i < table->width; i++) {
        Column *column = &table->columns[i];
        *column = (Column){.name = column_name(table, header, i), .kind = CELL_MISSING};
        if (column->name && table_get(by_name, column->name))
            return fail(err, "two columns are named '%s'", column->name);
        if (!column->name || !table_set(by_name, column->name, column)) return fail_memory(err);
    }
    return true;
}

static bool mark_text(const Table *by_name, const char *name, Error *err) {
    Column *column = table_get(by_name, name);
    if (column) {
        column->kind = CELL_TEXT;
        return true;
    }
    Suggestion guess = suggest_for(name);
    for (size_t i = 0; i < by_name->count; i++) suggest_consider(&guess, by_name->entries[i].key);
    fail(err, "there is no column '%s'", name);
    return suggest_append(&guess, err);
}

// ---- The kinds of the columns

// What a column shows of its decimal mark.
typedef struct {
    size_t points, commas; // cells that are numbers with that mark alone
    size_t doubtful;       // a row, plus one, with a cell like 1,234 that is a number with either
} Marks;

static Marks count_marks(const Columns *table, size_t column) {
    Marks marks = {0};
    for (size_t row = 0; row < table->height; row++) {
        const char *text = columns_text(table, row, column);
        if (!strpbrk(text, ".,")) continue;
        bool by_point = cell_is_number(cell_read(text, '.'));
        bool by_comma = cell_is_number(cell_read(text, ','));
        marks.points += by_point && !by_comma;
        marks.commas += by_comma && !by_point;
        bool is_plain = !strchr(text, ',') && table->grid.separator != ';';
        if (by_point && by_comma && !is_plain && !marks.doubtful) marks.doubtful = row + 1;
    }
    return marks;
}

static char mark_shown(Marks marks) {
    return marks.commas > marks.points ? ',' : marks.points ? '.' : '\0';
}

// A column that does not show its mark has that of the others.
static bool find_decimals(Columns *table, Error *err) {
    Marks all = {0};
    for (size_t i = 0; i < table->width; i++) {
        if (table->columns[i].kind == CELL_TEXT) continue;
        Marks marks = count_marks(table, i);
        table->columns[i].decimal = mark_shown(marks);
        all.points += marks.points;
        all.commas += marks.commas;
    }
    for (size_t i = 0; i < table->width; i++) {
        Column *column = &table->columns[i];
        if (column->kind == CELL_TEXT || column->decimal) continue;
        column->decimal = all.commas && !all.points ? ',' : '.';
        size_t doubtful = !all.points == !all.commas ? count_marks(table, i).doubtful : 0;
        if (doubtful)
            return fail(err,
                        "row %zu has '%s' in the column '%s', which may be a fraction or "
                        "thousands; say which with read_table(file, decimal = \",\") or \".\"",
                        table->rows[doubtful - 1].number, columns_text(table, doubtful - 1, i),
                        column->name);
    }
    return true;
}

static bool find_kind(Columns *table, size_t index, Error *err) {
    Column *column = &table->columns[index];
    size_t counts[CELL_REAL + 1] = {0}, stray = table->height;
    for (size_t row = 0; row < table->height; row++) {
        CellKind kind = cell_read(columns_text(table, row, index), column->decimal).kind;
        counts[kind]++;
        if ((kind == CELL_TEXT || kind == CELL_BOOL) && row < stray) stray = row;
    }
    size_t numbers = counts[CELL_INTEGER] + counts[CELL_REAL];
    size_t words = counts[CELL_TEXT] + counts[CELL_BOOL];
    column->kind = counts[CELL_INTEGER] == table->height ? CELL_INTEGER
                   : counts[CELL_BOOL] == table->height  ? CELL_BOOL
                   : words == 0                          ? CELL_REAL
                                                         : CELL_TEXT;
    return words == 0 || words > numbers ||
           fail(err,
                "row %zu has '%.80s' in the column '%s', which holds numbers; mend it, or use "
                "read_table(file, text = [\"%s\"])",
                table->rows[stray].number, columns_text(table, stray, index), column->name,
                column->name);
}

static bool interpret(Columns *table, const TableOptions *options, Error *err) {
    const Row *header = NULL;
    Table by_name = {0};
    table->rows = table->grid.rows.items;
    table->height = table->grid.rows.count;
    if (table->height == 0) return fail(err, "the table is empty");
    bool ok = find_header(table, options->header, &header, err) &&
              (table->height > 0 || fail(err, "the table has a header, but no rows")) &&
              drop_total(table, options->total, err) && measure(table, header, err) &&
              name_columns(table, header, &by_name, err);
    for (size_t i = 0; ok && i < options->text_count; i++)
        ok = mark_text(&by_name, options->text[i], err);
    table_free(&by_name);

    for (size_t i = 0; ok && i < table->width; i++) table->columns[i].decimal = options->decimal;
    ok = ok && (options->decimal || find_decimals(table, err));
    for (size_t i = 0; ok && i < table->width; i++)
        ok = table->columns[i].kind == CELL_TEXT || find_kind(table, i, err);
    return ok;
}

bool columns_read(Input *input, const TableOptions *options, Columns *table, Error *err) {
    Text text = {0};
    if (!input_text(input, &text, err)) return false;
    bool ok =
        grid_parse(text.bytes, text.length, options->skip, options->separator, &table->grid, err);
    text_free(&text);
    return (ok && interpret(table, options, err)) || error_prefix(err, "%s", input->name);
}

void columns_free(Columns *table) {
    grid_free(&table->grid);
    arena_free(&table->arena);
}
