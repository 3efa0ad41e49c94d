// trace_print.c: a trace as a table with its findings below, or as JSON.
#include <math.h>

#include "interp/inspect/report.h"
#include "interp/inspect/trace_record.h"

// ---- Findings

static bool differs(const TraceRow *row) {
    return row->agreement == DIFFERS || row->agreement == DIFFERS_IN_SHAPE;
}
static bool has_nan(const TraceRow *row) { return row->statistics.nans > 0; }
static bool has_infinity(const TraceRow *row) { return row->statistics.infs > 0; }

static const TraceRow *first_that(const Trace *trace, bool (*test)(const TraceRow *)) {
    for (size_t i = 0; i < trace->rows.count; i++)
        if (test(&trace->rows.items[i])) return &trace->rows.items[i];
    return NULL;
}

const TraceRow *trace_first_difference(const Trace *trace) { return first_that(trace, differs); }

static double dead_share(const TraceRow *row) {
    return row->units ? (double)row->dead_units / (double)row->units : 0;
}
static double own_time(const TraceRow *row) { return row->own_seconds; }

// The first row with the greatest measure, if that is above zero.
static const TraceRow *most_by(const Trace *trace, double (*measure)(const TraceRow *)) {
    const TraceRow *most = NULL;
    for (size_t i = 0; i < trace->rows.count; i++)
        if (measure(&trace->rows.items[i]) > (most ? measure(most) : 0))
            most = &trace->rows.items[i];
    return most;
}

// ---- The table

typedef enum {
    KEY,
    KIND,
    SHAPE,
    MIN,
    MAX,
    MEAN,
    STD,
    DEAD,
    MS,
    OWN_MS,
    LARGEST,
    RELATIVE,
    FLAGS,
    COLUMN_COUNT
} Column;

static const SheetColumn columns[COLUMN_COUNT] = {
    [KEY] = {"output", false, NULL},     [KIND] = {"kind", false, "2"},
    [SHAPE] = {"shape", false, "36"},    [MIN] = {"min", true, NULL},
    [MAX] = {"max", true, NULL},         [MEAN] = {"mean", true, NULL},
    [STD] = {"std", true, NULL},         [DEAD] = {"dead", true, "33"},
    [MS] = {"ms", true, NULL},           [OWN_MS] = {"own ms", true, NULL},
    [LARGEST] = {"largest", true, NULL}, [RELATIVE] = {"relative", true, NULL},
    [FLAGS] = {"flags", false, "1;31"},
};

static void add_figure(Text *out, double figure) {
    if (!isnan(figure))
        text_format(out, fabs(figure) < 1e6 && fabs(figure) >= 999.5 ? "%.0f" : "%.3g", figure);
}

static void add_flag(Text *out, bool is_raised, const char *flag) {
    if (is_raised) text_format(out, "%s%s", out->length ? " " : "", flag);
}

static void fill_row(Text *cells, const TraceRow *row) {
    Summary summary = statistics_summary(&row->statistics);
    text_add(&cells[KEY], shown_path(row->key));
    text_add(&cells[KIND], row->kind);
    text_format(&cells[SHAPE], "%s%s", row->dtype == DTYPE_F32 ? "" : dtype_name(row->dtype),
                shape_show(&row->shape).text);
    add_figure(&cells[MIN], summary.min);
    add_figure(&cells[MAX], summary.max);
    add_figure(&cells[MEAN], summary.mean);
    add_figure(&cells[STD], summary.std);
    if (row->dead_units) text_add_share(&cells[DEAD], dead_share(row));
    if (row->is_timed) {
        text_format(&cells[MS], "%.2f", row->seconds * 1e3);
        text_format(&cells[OWN_MS], "%.2f", row->own_seconds * 1e3);
    }
    if (row->agreement == AGREES || row->agreement == DIFFERS) {
        add_figure(&cells[LARGEST], difference_largest(&row->difference));
        add_figure(&cells[RELATIVE], difference_relative(&row->difference));
    }
    add_flag(&cells[FLAGS], has_nan(row), "NaN");
    add_flag(&cells[FLAGS], has_infinity(row), "inf");
    add_flag(&cells[FLAGS], differs(row), "differs");
}

static bool print_table(const Trace *trace, SheetStyle style, Text *out, Error *err) {
    static const size_t spare[] = {KIND, OWN_MS, MIN, MEAN, MAX, STD};
    static const size_t spare_in_comparing[] = {OWN_MS, MS, KIND, MIN, MEAN, MAX, STD, DEAD, SHAPE};
    Sheet sheet = {.columns = columns, .column_count = COLUMN_COUNT};
    bool ok = true;
    for (size_t i = 0; ok && i < trace->rows.count; i++) {
        Text *cells = sheet_add_row(&sheet, err);
        if (cells) fill_row(cells, &trace->rows.items[i]);
        ok = cells != NULL;
    }
    if (trace->compared)
        sheet_fit(&sheet, style, spare_in_comparing, COUNT_OF(spare_in_comparing));
    else
        sheet_fit(&sheet, style, spare, COUNT_OF(spare));
    style.width = 0; // a flag is never cut short
    ok = ok && sheet_print(&sheet, style, out, err);
    sheet_free(&sheet);
    return ok;
}

// ---- The lines below it

static void start_finding(Text *out, const char *what, const TraceRow *row) {
    text_format(out, "%s: ", what);
    text_add_one_line(out, shown_path(row->key));
    text_add(out, " (");
}

static void add_part(Text *out, int64_t part, int64_t whole, const char *noun) {
    text_add_count(out, (double)part);
    text_add(out, " of ");
    text_add_counted(out, (double)whole, noun);
}

static void print_count(Text *out, const char *what, const TraceRow *row, int64_t part,
                        int64_t whole, const char *noun) {
    start_finding(out, what, row);
    add_part(out, part, whole, noun);
    text_add(out, ")\n");
}

static void print_findings(const Trace *trace, Text *out) {
    const TraceRow *row = most_by(trace, own_time);
    if (row && !trace->has_reference) {
        start_finding(out, "slowest", row);
        text_format(out, "%.2f ms of its own)\n", row->own_seconds * 1e3);
    }
    if ((row = most_by(trace, dead_share)))
        print_count(out, "most dead units", row, row->dead_units, row->units, "unit");
    if ((row = first_that(trace, has_infinity)))
        print_count(out, "first infinity", row, row->statistics.infs, shape_elements(&row->shape),
                    "value");
    if ((row = first_that(trace, has_nan)))
        print_count(out, "first NaN", row, row->statistics.nans, shape_elements(&row->shape),
                    "value");
}

static void print_unmatched(const Trace *trace, Text *out) {
    enum { MOST_NAMED = 3 };
    text_add(out, "only in the reference: ");
    for (size_t i = 0; i < trace->unmatched.count && i < MOST_NAMED; i++) {
        text_add(out, i ? ", " : "");
        text_add_one_line(out, shown_path(trace->unmatched.items[i]));
    }
    if (trace->unmatched.count > MOST_NAMED)
        text_format(out, " and %zu more", trace->unmatched.count - MOST_NAMED);
    text_add(out, "\n");
}

static void print_comparison(const Trace *trace, Text *out) {
    const TraceRow *row = trace_first_difference(trace);
    if (trace->unmatched.count) print_unmatched(trace, out);
    text_add(out, row ? "compared " : "no differences: compared ");
    add_part(out, (int64_t)trace->compared, (int64_t)trace->rows.count, "output");
    text_add(out, "\n");
    if (!row) return;
    start_finding(out, "first difference", row);
    if (row->agreement == DIFFERS_IN_SHAPE) {
        text_format(out, "%s, and in the reference %s)\n", shape_show(&row->shape).text,
                    shape_show(&row->expected_shape).text);
    } else {
        add_part(out, row->outside, row->difference.count, "value");
        text_format(out, ", by up to %.3g)\n", difference_largest(&row->difference));
    }
}

bool trace_print(const Trace *trace, SheetStyle style, Text *out, Error *err) {
    if (!print_table(trace, style, out, err)) return false;
    text_add(out, "\n");
    size_t bare = out->length;
    print_findings(trace, out);
    if (trace->compared) print_comparison(trace, out);
    if (out->length == bare && bare > 0) text_truncate(out, bare - 1);
    return !out->failed || fail_memory(err);
}

// ---- JSON

static json_t *comparison_json(const TraceRow *row) {
    if (row->agreement == NOT_COMPARED) return json_null();
    bool has_values = row->agreement != DIFFERS_IN_SHAPE;
    const Difference *difference = &row->difference;
    return json_pack("{sb so so so so so}", "differs", differs(row), "shape",
                     report_shape(&row->expected_shape), "outside",
                     has_values ? json_integer(row->outside) : json_null(), "largest",
                     report_number(has_values ? difference_largest(difference) : NAN), "relative",
                     report_number(has_values ? difference_relative(difference) : NAN), "cosine",
                     report_number(difference_cosine(difference)));
}

static json_t *row_json(const TraceRow *row) {
    Summary summary = statistics_summary(&row->statistics);
    double ms = row->is_timed ? 1e3 : NAN;
    // clang-format off
    return json_pack("{so so so ss so so so so so sI sI sI sI sI so so so}",
                     "key", report_text(row->key),
                     "path", report_text(row->path),
                     "kind", report_text(row->kind),
                     "dtype", dtype_name(row->dtype),
                     "shape", report_shape(&row->shape),
                     "min", report_number(summary.min),
                     "max", report_number(summary.max),
                     "mean", report_number(summary.mean),
                     "std", report_number(summary.std),
                     "zeros", (json_int_t)row->statistics.zeros,
                     "nans", (json_int_t)row->statistics.nans,
                     "infs", (json_int_t)row->statistics.infs,
                     "units", (json_int_t)row->units,
                     "dead_units", (json_int_t)row->dead_units,
                     "ms", report_number(row->seconds * ms),
                     "own_ms", report_number(row->own_seconds * ms),
                     "reference", comparison_json(row));
    // clang-format on
}

static json_t *key_json(const TraceRow *row) { return report_text(row ? row->key : NULL); }

bool trace_print_json(const Trace *trace, Text *out, Error *err) {
    json_t *outputs = json_array(), *unmatched = json_array();
    for (size_t i = 0; i < trace->rows.count; i++)
        report_append(&outputs, row_json(&trace->rows.items[i]));
    for (size_t i = 0; i < trace->unmatched.count; i++)
        report_append(&unmatched, report_text(trace->unmatched.items[i]));
    return report_print_json(json_pack("{so so so so so}", "outputs", outputs, "first_nan",
                                       key_json(first_that(trace, has_nan)), "first_infinity",
                                       key_json(first_that(trace, has_infinity)),
                                       "first_difference", key_json(trace_first_difference(trace)),
                                       "only_in_reference", unmatched),
                             out, err);
}
