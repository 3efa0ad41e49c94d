// sql_print.c: a table for people, and TSV, CSV and JSON for programs. All of them stream.
#include "interp/inspect/sql_print.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "interp/formats/json.h"
#include "interp/sql/live.h"
#include "interp/sql/values.h"
#include "lang/base/utf8.h"
#include "lang/eval/format.h"
#include "lang/syntax/number.h"

enum { TABLE_ROWS = 1000, TABLE_CELL_WIDTH = 200, TABLE_DIGITS = 6, DRAIN_BYTES = 1 << 16 };

// ---- Cells

// Every digit of a number, a blob in hex, and nothing for NULL. It lasts until the next.
static const Text *spell(RowPrinter *printer, Cell cell) {
    Text *text = &printer->cell;
    text_truncate(text, 0);
    switch (cell.type) {
    case SQLITE_INTEGER: text_format(text, "%" PRId64, cell.integer); break;
    case SQLITE_FLOAT: print_float(cell.real, text); break;
    case SQLITE_TEXT: text_add_cell(text, cell); break;
    case SQLITE_BLOB:
        for (const uint8_t *byte = cell.bytes; cell.size-- > 0; byte++) {
            static const char digits[] = "0123456789abcdef";
            text_add_bytes(text, (char[]){digits[*byte >> 4], digits[*byte & 15]}, 2);
        }
        break;
    default: break;
    }
    printer->out->failed |= text->failed;
    return text;
}

static void add_tsv(RowPrinter *printer, Cell cell) {
    static const char plain[] = "\t\n\r\\", escaped[] = "tnr\\";
    const Text *text = spell(printer, cell);
    for (size_t i = 0; i < text->length; i++) {
        const char *special = memchr(plain, text->bytes[i], sizeof plain - 1);
        if (special) text_add(printer->out, "\\");
        text_add_bytes(printer->out, special ? &escaped[special - plain] : &text->bytes[i], 1);
    }
}

// A spreadsheet would run such a text, so it gets the apostrophe that marks it as text there.
static bool looks_like_formula(const Text *text) {
    double number = 0;
    return text->length > 1 && text->bytes[0] && strchr("=+-@\t\r", text->bytes[0]) &&
           read_real(text->bytes, text->length, &number) != NUMBER_OK;
}

static void add_csv(RowPrinter *printer, Cell cell) {
    const Text *text = spell(printer, cell);
    bool is_text = cell.type == SQLITE_TEXT, is_formula = is_text && looks_like_formula(text);
    bool is_quoted =
        is_text && (text->length == 0 || strcspn(text->bytes, ",;\t\"\r\n") < text->length);
    text_add(printer->out, is_quoted ? "\"" : "");
    text_add(printer->out, is_formula ? "'" : "");
    for (size_t i = 0; i < text->length; i++) {
        if (text->bytes[i] == '"') text_add(printer->out, "\"");
        text_add_bytes(printer->out, &text->bytes[i], 1);
    }
    text_add(printer->out, is_quoted ? "\"" : "");
}

static void add_json(RowPrinter *printer, Cell cell) {
    const Text *text = spell(printer, cell);
    if (cell.type == SQLITE_TEXT || cell.type == SQLITE_BLOB)
        json_add_string(printer->out, text->bytes, text->length);
    else if (cell.type == SQLITE_FLOAT && isinf(cell.real))
        text_add(printer->out, cell.real > 0 ? "1e999" : "-1e999");
    else
        text_add(printer->out, cell.type == SQLITE_NULL ? "null" : text_string(text));
}

static void add_for_table(RowPrinter *printer, Cell cell, Text *out) {
    if (cell.type == SQLITE_FLOAT && isfinite(cell.real)) {
        print_decimal(cell.real, 'g', TABLE_DIGITS, false, out);
    } else if (cell.type == SQLITE_BLOB) {
        text_format(out, "<%zu bytes>", cell.size);
    } else if (cell.type == SQLITE_NULL) {
        text_add(out, "NULL");
    } else {
        const Text *text = spell(printer, cell);
        bool is_long = utf8_count(text->bytes, text->length) > TABLE_CELL_WIDTH;
        text_add_bytes(out, text->bytes,
                       is_long ? utf8_offset(text->bytes, text->length, TABLE_CELL_WIDTH)
                               : text->length);
        text_add(out, is_long ? "…" : "");
    }
}

// ---- Rows

static Cell name_of(sqlite3_stmt *statement, int column) {
    return cell_text(sqlite3_column_name(statement, column));
}

static void add_line(RowPrinter *printer, sqlite3_stmt *statement,
                     Cell (*cell_of)(sqlite3_stmt *, int)) {
    bool is_csv = printer->format == ROWS_CSV;
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        if (i > 0) text_add(printer->out, is_csv ? "," : "\t");
        (is_csv ? add_csv : add_tsv)(printer, cell_of(statement, i));
    }
    text_add(printer->out, "\n");
}

static void add_object(RowPrinter *printer, sqlite3_stmt *statement) {
    text_add(printer->out, printer->rows ? ",\n {" : "[{");
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        if (i > 0) text_add(printer->out, ", ");
        add_json(printer, name_of(statement, i));
        text_add(printer->out, ": ");
        add_json(printer, cell_of_column(statement, i));
    }
    text_add(printer->out, "}");
}

static bool start_sheet(RowPrinter *printer, sqlite3_stmt *statement) {
    printer->columns.count = 0;
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        SheetColumn column = {.title = sqlite3_column_name(statement, i)};
        if (!column.title || !array_push(&printer->columns, column))
            return fail_memory(printer->err);
    }
    printer->sheet = (Sheet){.columns = printer->columns.items,
                             .column_count = printer->columns.count,
                             .keeps_empty_columns = true};
    return true;
}

// The sheet would drop a last column that has no room, and a result must not lose one unseen.
static bool print_sheet(RowPrinter *printer) {
    SheetStyle style = printer->style;
    if (printer->sheet.column_count > 1) style.width = 0;
    bool ok = sheet_print(&printer->sheet, style, printer->out, printer->err);
    sheet_free(&printer->sheet);
    return ok;
}

// A long result is several tables, so that it needs no more memory than a short one.
static bool add_to_sheet(RowPrinter *printer, sqlite3_stmt *statement) {
    if (printer->rows % TABLE_ROWS == 0 &&
        !((printer->rows == 0 || print_sheet(printer)) && start_sheet(printer, statement)))
        return false;
    Text *cells = sheet_add_row(&printer->sheet, printer->err);
    for (size_t i = 0; cells && i < printer->columns.count; i++) {
        Cell cell = cell_of_column(statement, (int)i);
        printer->columns.items[i].is_number |=
            cell.type == SQLITE_INTEGER || cell.type == SQLITE_FLOAT;
        add_for_table(printer, cell, &cells[i]);
    }
    return cells != NULL;
}

static bool drain(RowPrinter *printer, size_t least) {
    if (printer->out->failed) return fail_memory(printer->err);
    return !printer->drain || printer->out->length < least ||
           printer->drain(printer->context, printer->out);
}

static bool print_row(void *context, sqlite3_stmt *statement) {
    RowPrinter *printer = context;
    if (printer->format == ROWS_TABLE) {
        if (!add_to_sheet(printer, statement)) return false;
    } else if (printer->format == ROWS_JSON) {
        add_object(printer, statement);
    } else {
        if (printer->rows == 0 && printer->header) add_line(printer, statement, name_of);
        add_line(printer, statement, cell_of_column);
    }
    printer->rows++;
    return drain(printer, DRAIN_BYTES);
}

static bool print_end(void *context, sqlite3_stmt *statement, bool is_cut) {
    RowPrinter *printer = context;
    if (printer->format == ROWS_TABLE) {
        if ((printer->rows == 0 && !start_sheet(printer, statement)) || !print_sheet(printer))
            return false;
        if (printer->rows == 0) text_add(printer->out, "(no rows)\n");
        if (is_cut) text_format(printer->out, "… (only the first %zu rows)\n", printer->rows);
    } else if (printer->format == ROWS_JSON) {
        text_add(printer->out, printer->rows ? "]\n" : "[]\n");
    } else if (printer->rows == 0 && printer->header) {
        add_line(printer, statement, name_of);
    }
    printer->rows = 0;
    return drain(printer, 1);
}

RowSink row_printer_sink(RowPrinter *printer) {
    return (RowSink){printer, print_row, print_end, 0};
}

void row_printer_free(RowPrinter *printer) {
    sheet_free(&printer->sheet);
    array_free(&printer->columns);
    text_free(&printer->cell);
}

bool model_sql_show(Model *model, const char *sql, SqlShow *show, Text *out) {
    RowPrinter printer = {.style = {show->width, show->colour}, .out = out, .err = model->err};
    RowSink sink = row_printer_sink(&printer);
    sink.most_rows = show->most_rows;
    bool ok = model_sql(model, sql, NULL, 0, &sink, &show->changed);
    row_printer_free(&printer);
    return ok;
}
