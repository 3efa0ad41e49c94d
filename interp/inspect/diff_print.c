// diff_print.c: the differences between two models as two tables and a verdict, or as JSON.
#include <math.h>
#include <string.h>

#include "interp/inspect/diff.h"
#include "interp/inspect/report.h"

static const char *const part_names[] = {
    [PART_MODULE] = "module", [PART_HYPERPARAM] = "hyperparam", [PART_TENSOR] = "tensor",
    [PART_ASSET] = "asset",   [PART_SOURCE] = "source",
};

static const char *verb(const Change *change) {
    return !change->before ? "added" : !change->after ? "removed" : "changed";
}

static void fill_change(Text *cells, const Change *change) {
    text_format(&cells[0], "%s %s", verb(change), part_names[change->part]);
    if (change->name)
        text_format(&cells[1], "%s%s%s", change->path, *change->path ? "." : "", change->name);
    else
        text_add(&cells[1], shown_path(change->path));
    text_add(&cells[2], change->before ? change->before : change->after);
    if (change->before && change->after && strcmp(change->before, change->after) != 0)
        text_format(&cells[2], " -> %s", change->after);
}

static bool print_changes(const Diff *diff, SheetStyle style, Text *out, Error *err) {
    static const SheetColumn columns[] = {
        {"change", false, "33"}, {"path", false, NULL}, {"what", false, "36"}};
    Sheet sheet = {.columns = columns, .column_count = COUNT_OF(columns)};
    bool ok = true;
    for (size_t i = 0; ok && i < diff->changes.count; i++) {
        if (diff->changes.items[i].is_implied) continue;
        Text *cells = sheet_add_row(&sheet, err);
        if (cells) fill_change(cells, &diff->changes.items[i]);
        ok = cells != NULL;
    }
    style.width = 0; // what changed is never cut short
    ok = ok && sheet_print(&sheet, style, out, err);
    text_add(out, "\n");
    sheet_free(&sheet);
    return ok;
}

typedef enum { TENSOR, SHAPE, CHANGED, LARGEST, RELATIVE, COSINE, COLUMN_COUNT } Column;

static void fill_tensor(Text *cells, const ChangedTensor *tensor) {
    const Difference *difference = &tensor->difference;
    text_add(&cells[TENSOR], tensor->path);
    text_add(&cells[SHAPE], shape_show(&tensor->shape).text);
    text_add_share(&cells[CHANGED], (double)difference->changed / (double)difference->count);
    text_format(&cells[LARGEST], "%.3g", difference_largest(difference));
    text_format(&cells[RELATIVE], "%.3g", difference_relative(difference));
    if (!isnan(difference_cosine(difference)))
        text_format(&cells[COSINE], "%.6f", difference_cosine(difference));
}

static bool print_tensors(const Diff *diff, SheetStyle style, Text *out, Error *err) {
    static const SheetColumn columns[COLUMN_COUNT] = {
        [TENSOR] = {"tensor", false, NULL},    [SHAPE] = {"shape", false, "36"},
        [CHANGED] = {"changed", true, NULL},   [LARGEST] = {"largest", true, NULL},
        [RELATIVE] = {"relative", true, NULL}, [COSINE] = {"cosine", true, NULL},
    };
    static const size_t spare[] = {SHAPE, CHANGED};
    Sheet sheet = {.columns = columns, .column_count = COLUMN_COUNT};
    bool ok = true;
    for (size_t i = 0; ok && i < diff->tensors.count; i++) {
        Text *cells = sheet_add_row(&sheet, err);
        if (cells) fill_tensor(cells, &diff->tensors.items[i]);
        ok = cells != NULL;
    }
    sheet_fit(&sheet, style, spare, COUNT_OF(spare));
    ok = ok && sheet_print(&sheet, style, out, err);
    text_add(out, "\n");
    sheet_free(&sheet);
    return ok;
}

static void print_verdict(const Diff *diff, Text *out) {
    if (!diff_found_any(diff))
        text_add(out, diff->changes.count ? "only the sources differ: " : "no differences: ");
    if (diff->tensors.count) {
        text_add_counted(out, (double)diff->tensors.count, "tensor");
        text_add(out, diff->tensors.count == 1 ? " differs, " : " differ, ");
        text_add_count(out, (double)diff->equal_tensors);
    } else {
        text_add_counted(out, (double)diff->equal_tensors, "tensor");
    }
    text_add(out, diff->equal_tensors == 1 ? " is equal\n" : " are equal\n");
}

bool diff_print(const Diff *diff, SheetStyle style, Text *out, Error *err) {
    if (diff->changes.count && !print_changes(diff, style, out, err)) return false;
    if (diff->tensors.count && !print_tensors(diff, style, out, err)) return false;
    print_verdict(diff, out);
    return !out->failed || fail_memory(err);
}

// ---- JSON

static json_t *change_json(const Change *change) {
    return json_pack("{ss ss so so so so}", "change", verb(change), "part",
                     part_names[change->part], "path", report_text(change->path), "name",
                     report_text(change->name), "before", report_text(change->before), "after",
                     report_text(change->after));
}

static json_t *tensor_json(const ChangedTensor *tensor) {
    const Difference *difference = &tensor->difference;
    return json_pack("{so so sI sI so so so}", "path", report_text(tensor->path), "shape",
                     report_shape(&tensor->shape), "changed", (json_int_t)difference->changed,
                     "not_finite", (json_int_t)difference->not_finite, "largest",
                     report_number(difference_largest(difference)), "relative",
                     report_number(difference_relative(difference)), "cosine",
                     report_number(difference_cosine(difference)));
}

bool diff_print_json(const Diff *diff, Text *out, Error *err) {
    json_t *changes = json_array(), *tensors = json_array();
    for (size_t i = 0; i < diff->changes.count; i++)
        report_append(&changes, change_json(&diff->changes.items[i]));
    for (size_t i = 0; i < diff->tensors.count; i++)
        report_append(&tensors, tensor_json(&diff->tensors.items[i]));
    return report_print_json(json_pack("{sb so so sI}", "differs", diff_found_any(diff), "changes",
                                       changes, "tensors", tensors, "equal_tensors",
                                       (json_int_t)diff->equal_tensors),
                             out, err);
}
