// profile.c: adds each step to one row in each of three tables.
#include "interp/inspect/profile.h"

#include "interp/ops/op.h"

enum { MOST_ROWS = 20, MOST_OPS_IN_A_NAME = 4, MOST_OPERANDS = 3 };

typedef struct {
    const char *name;
    double steps, seconds, flops, bytes;
} Total;

static void total_add(Total *total, const Total *part) {
    total->steps += part->steps;
    total->seconds += part->seconds;
    total->flops += part->flops;
    total->bytes += part->bytes;
}

// ---- Gathering

// Whether an input comes from outside a step, and no earlier input of the step is the same node.
static bool is_new_operand(Node *const *nodes, size_t at, uint32_t input) {
    const Node *operand = nodes[at]->inputs[input];
    for (size_t i = 0; i <= at; i++) {
        if (nodes[i] == operand) return false;
        for (uint32_t j = 0; j < (i < at ? nodes[i]->input_count : input); j++)
            if (nodes[i]->inputs[j] == operand) return false;
    }
    return true;
}

static Total measure_step(Node *const *nodes, size_t count, double seconds) {
    double written = (double)tensor_bytes(&nodes[count - 1]->value), read = 0, flops = 0;
    for (size_t i = 0; i < count; i++) {
        if (nodes[i]->op->flops) flops += nodes[i]->op->flops(nodes[i]);
        for (uint32_t j = 0; j < nodes[i]->input_count; j++)
            if (is_new_operand(nodes, i, j))
                read += (double)tensor_bytes(&nodes[i]->inputs[j]->value);
    }
    // An op that only moves data, such as a lookup in a large table, reads what it writes.
    if (flops == 0 && read > written) read = written;
    return (Total){NULL, 1, seconds, flops, read + written};
}

static void add_ops(Text *out, Node *const *nodes, size_t count) {
    for (size_t i = 0; i < count && i < MOST_OPS_IN_A_NAME; i++)
        text_format(out, "%s%s", i ? "+" : "", nodes[i]->op->name);
    if (count > MOST_OPS_IN_A_NAME) text_format(out, "+%zu more", count - MOST_OPS_IN_A_NAME);
}

static void add_operands(Text *out, const Node *node) {
    size_t count = node->op->kind == OP_PRODUCT ? 2 : MOST_OPERANDS; // a bias tells nothing new
    for (size_t i = 0; i < count && i < node->input_count; i++)
        text_format(out, " %s", shape_show(&node->inputs[i]->shape).text);
}

static void count_under(Profile *profile, Grouping grouping, const char *name, const Total *step) {
    Table *totals = &profile->totals[grouping];
    Total *total = table_get(totals, name);
    if (!total && (total = arena_alloc(&profile->arena, sizeof *total))) {
        total->name = arena_string(&profile->arena, name);
        if (!total->name || !table_set(totals, total->name, total)) total = NULL;
    }
    if (total) total_add(total, step);
    profile->out_of_memory |= !total || profile->name.failed;
}

void profile_step(void *context, Node *const *nodes, size_t count, double seconds) {
    Profile *profile = context;
    Total step = measure_step(nodes, count, seconds);
    profile->seconds += seconds;
    text_truncate(&profile->name, 0);
    add_ops(&profile->name, nodes, count);
    count_under(profile, BY_OP, text_string(&profile->name), &step);
    add_operands(&profile->name, nodes[0]);
    count_under(profile, BY_SHAPE, text_string(&profile->name), &step);
    count_under(profile, BY_MODULE, nodes[0]->site.module ? nodes[0]->site.module : "", &step);
}

void profile_free(Profile *profile) {
    for (int i = 0; i < GROUPING_COUNT; i++) table_free(&profile->totals[i]);
    arena_free(&profile->arena);
    text_free(&profile->name);
}

// ---- Reporting

static int slowest_first(const void *a, const void *b) {
    double x = ((const Total *)a)->seconds, y = ((const Total *)b)->seconds;
    return (x < y) - (x > y);
}

// A table's rows for one run, for the caller to free(); or NULL.
static Total *ranked(const Profile *profile, Grouping grouping, size_t runs) {
    const Table *totals = &profile->totals[grouping];
    Total *rows = profile->out_of_memory ? NULL : calloc(totals->count + 1, sizeof *rows);
    double n = (double)runs;
    for (size_t i = 0; rows && i < totals->count; i++) {
        const Total *all = totals->entries[i].value;
        rows[i] =
            (Total){all->name, all->steps / n, all->seconds / n, all->flops / n, all->bytes / n};
    }
    if (rows) qsort(rows, totals->count, sizeof *rows, slowest_first);
    return rows;
}

typedef enum { MS, SHARE, STEPS, GFLOPS, GBS, NAME, COLUMN_COUNT } Column;

static void fill_figures(Text *cells, const Total *row, double seconds) {
    text_format(&cells[MS], "%.3f", row->seconds * 1e3);
    text_add_count(&cells[STEPS], row->steps);
    if (row->seconds <= 0) return;
    text_add_share(&cells[SHARE], row->seconds / seconds);
    if (row->flops > 0) text_format(&cells[GFLOPS], "%.1f", row->flops / row->seconds / 1e9);
    text_format(&cells[GBS], "%.1f", row->bytes / row->seconds / 1e9);
}

static bool add_rows(Sheet *sheet, Total *rows, size_t count, double seconds, Error *err) {
    for (size_t i = MOST_ROWS + 1; i < count; i++) total_add(&rows[MOST_ROWS], &rows[i]);
    for (size_t i = 0; i < count && i <= MOST_ROWS; i++) {
        Text *cells = sheet_add_row(sheet, err);
        if (!cells) return false;
        fill_figures(cells, &rows[i], seconds);
        if (i == MOST_ROWS && count > MOST_ROWS + 1)
            text_format(&cells[NAME], "(%zu others)", count - MOST_ROWS);
        else
            text_add(&cells[NAME], shown_path(rows[i].name));
    }
    return true;
}

bool profile_print(const Profile *profile, size_t runs, SheetStyle style, Text *out, Error *err) {
    static const char *const titles[] = {"op", "op and operands", "module, without its children"};
    bool ok = true;
    for (Grouping by = 0; ok && by < GROUPING_COUNT && profile->totals[by].count; by++) {
        const SheetColumn columns[COLUMN_COUNT] = {
            [MS] = {"ms", true, NULL},       [SHARE] = {"share", true, NULL},
            [STEPS] = {"steps", true, NULL}, [GFLOPS] = {"GFLOP/s", true, NULL},
            [GBS] = {"GB/s", true, NULL},    [NAME] = {titles[by], false, "36"},
        };
        Sheet sheet = {.columns = columns, .column_count = COLUMN_COUNT};
        Total *rows = ranked(profile, by, runs);
        text_add(out, "\n");
        ok = (rows ? add_rows(&sheet, rows, profile->totals[by].count,
                              profile->seconds / (double)runs, err)
                   : fail_memory(err)) &&
             sheet_print(&sheet, style, out, err);
        sheet_free(&sheet);
        free(rows);
    }
    return ok;
}

static json_t *rows_json(const Profile *profile, Grouping grouping, size_t runs) {
    Total *rows = ranked(profile, grouping, runs);
    json_t *list = rows ? json_array() : NULL;
    for (size_t i = 0; list && i < profile->totals[grouping].count; i++)
        report_append(&list, json_pack("{so sf sf sf sf}", "name", report_text(rows[i].name), "ms",
                                       rows[i].seconds * 1e3, "steps", rows[i].steps, "flops",
                                       rows[i].flops, "bytes", rows[i].bytes));
    free(rows);
    return list;
}

json_t *profile_json(const Profile *profile, size_t runs) {
    return json_pack("{so so so}", "ops", rows_json(profile, BY_OP, runs), "shapes",
                     rows_json(profile, BY_SHAPE, runs), "modules",
                     rows_json(profile, BY_MODULE, runs));
}
