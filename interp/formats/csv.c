// csv.c: libcsv splits the text, and a trial of each separator finds the one that fits.
#include "interp/formats/csv.h"

#include <csv.h>
#include <string.h>

enum { SAMPLE_ROWS = 100, SAMPLE_BYTES = 1 << 20, PIECE_BYTES = 1 << 12 };

// Memory has run out if the grid's `text.failed`.
typedef struct {
    Grid *grid;
    Row row; // the one that is being read
} Splitter;

static void end_cell(void *bytes, size_t length, void *context) {
    Splitter *splitter = context;
    Grid *grid = splitter->grid;
    if (!array_push(&grid->cells, grid->text.length)) grid->text.failed = true;
    if (length) text_add_bytes(&grid->text, bytes, length);
    text_add_bytes(&grid->text, "", 1);
    splitter->row.width++;
    if (length) splitter->row.filled = splitter->row.width;
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    Splitter *splitter = context;
    Grid *grid = splitter->grid;
    if (splitter->row.filled && !array_push(&grid->rows, splitter->row)) grid->text.failed = true;
    splitter->row = (Row){.number = splitter->row.number + 1, .first = grid->cells.count};
}

typedef struct {
    const char *bytes;
    size_t length, first_row;
    char separator, quote;
    bool is_sample; // stops after the first rows
} Job;

static bool split(const Job *job, Grid *grid, Error *err) {
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser, job->separator);
    csv_set_quote(&parser, job->quote);
    csv_set_blk_size(&parser, PIECE_BYTES);
    grid->separator = job->separator;
    Splitter splitter = {.grid = grid, .row.number = job->first_row};
    bool ok = true;
    size_t at = 0;
    while (ok && at < job->length) {
        if (job->is_sample && (grid->rows.count >= SAMPLE_ROWS || at >= SAMPLE_BYTES)) break;
        size_t size = job->length - at < PIECE_BYTES ? job->length - at : PIECE_BYTES;
        ok = csv_parse(&parser, job->bytes + at, size, end_cell, end_row, &splitter) == size;
        at += size;
    }
    ok = ok && (at < job->length || csv_fini(&parser, end_cell, end_row, &splitter) == 0);
    if (!ok && csv_error(&parser) != CSV_EPARSE) grid->text.failed = true;
    csv_free(&parser);
    if (grid->text.failed) return fail_memory(err);
    return ok || fail(err,
                      "row %zu has a stray or unclosed quote; a cell that holds a quote goes in "
                      "quotes, with its own doubled",
                      splitter.row.number);
}

// Many programs write tab-separated text with no quoting, so a quote there may be just a character.
static bool split_as_meant(Job job, Grid *grid, Error *err) {
    if (split(&job, grid, err)) return true;
    if (job.separator != '\t' || grid->text.failed) return false;
    grid_free(grid);
    job.quote = '\0';
    return split(&job, grid, err);
}

static size_t sample_size(const Grid *grid) {
    return grid->rows.count < SAMPLE_ROWS ? grid->rows.count : SAMPLE_ROWS;
}

static size_t count_of_width(const Grid *grid, size_t width) {
    size_t count = 0;
    for (size_t i = 0; i < sample_size(grid); i++) count += grid->rows.items[i].width == width;
    return count;
}

size_t grid_usual_width(const Grid *grid) {
    size_t usual = 1, most = 0;
    for (size_t i = 0; i < sample_size(grid); i++) {
        size_t width = grid->rows.items[i].width, count = count_of_width(grid, width);
        if (width == 1 || count <= most) continue;
        usual = width;
        most = count;
    }
    // A single column of text has a separator in a few of its cells.
    bool is_one_column =
        most && grid->rows.items[0].width == 1 && (most < 2 || 3 * most < count_of_width(grid, 1));
    return is_one_column ? 1 : usual;
}

// The one that splits the most rows alike. A comma is the likeliest to be part of a cell.
static bool find_separator(Job job, char *best, Error *err) {
    size_t most = 0;
    bool has_memory = true;
    job.is_sample = true;
    *best = ',';
    for (const char *candidate = "\t;,|"; has_memory && *candidate; candidate++) {
        Grid grid = {0};
        Error ignored; // the rows before a fault still count, and the real run reports it
        job.separator = *candidate;
        split_as_meant(job, &grid, &ignored);
        has_memory = !grid.text.failed;
        size_t width = grid_usual_width(&grid);
        if (width > 1 && count_of_width(&grid, width) > most) {
            most = count_of_width(&grid, width);
            *best = *candidate;
        }
        grid_free(&grid);
    }
    return has_memory || fail_memory(err);
}

static void skip_line(Job *job) {
    size_t length = strcspn(job->bytes, "\n");
    length += length < job->length;
    job->bytes += length;
    job->length -= length;
    job->first_row++;
}

bool grid_parse(const char *text, size_t length, size_t skip, char separator, Grid *grid,
                Error *err) {
    Job job = {text, length, .first_row = 1, .separator = separator, .quote = '"'};
    for (size_t i = 0; i < skip && job.length; i++) skip_line(&job);
    if (starts_with(job.bytes, "sep=") && strcspn(job.bytes, "\n") == strlen("sep=;")) {
        if (!separator) job.separator = job.bytes[strlen("sep=")]; // Excel's way to name it
        skip_line(&job);
    }
    return (job.separator || find_separator(job, &job.separator, err)) &&
           split_as_meant(job, grid, err);
}

void grid_free(Grid *grid) {
    array_free(&grid->rows);
    array_free(&grid->cells);
    text_free(&grid->text);
}
