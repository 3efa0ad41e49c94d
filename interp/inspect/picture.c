// picture.c: what the pictures of a model share: reading its tensors and its metrics.
#include "interp/inspect/picture.h"

#include "interp/builtins/files.h"
#include "interp/store/history.h"

size_t subject_first(const Subject *subject, size_t index) {
    size_t first = subject_entry(subject, index)->first;
    if (first >= subject->top) return first;
    size_t within = subject->top;
    while (subject_entry(subject, within)->first != first) within++;
    return within;
}

// A script's fresh weights would otherwise pile up in memory as they are drawn.
static bool drop_elements(Weight *weight, Graph *graph, Error *err) {
    Node *empty = node_placeholder(graph, weight->dtype, &weight->shape, err);
    if (!empty) return false;
    weight->value.node->weight = NULL;
    empty->weight = weight;
    value_replace(&weight->value, value_tensor(empty));
    return true;
}

bool subject_digest(const Subject *subject, size_t index, Detail detail, Digest *digest) {
    const Model *model = subject->model;
    const TreeEntry *entry = subject_entry(subject, index);
    Origin *origin = origin_of_node(model->vm, entry_node(entry));
    bool ok = origin && digest_tensor(origin, detail, digest, model->err);
    origin_release(origin);
    return ok && (node_origin(entry_node(entry)) ||
                  drop_elements(entry->value.weight, vm_graph(model->vm), model->err));
}

static Series *series_named(Logbook *logbook, const char *name) {
    Series *series = table_get(&logbook->series, name);
    if (series || !(series = arena_alloc(&logbook->arena, sizeof *series))) return series;
    series->name = name;
    return table_set(&logbook->series, name, series) ? series : NULL;
}

static bool series_add(Series *series, Point point, int64_t checkpoint) {
    return array_push(&series->checkpoints, checkpoint) && array_push(&series->curve, point);
}

// Where the steps go back, as they do after a restore, a gap parts the runs.
static bool logbook_add(Logbook *logbook, const MetricRow *row) {
    Series *series = series_named(logbook, row->name);
    if (!series) return false;
    size_t count = series->curve.count;
    double x = row->has_step ? (double)row->step : (double)count;
    bool goes_back = count > 0 && x < series->curve.items[count - 1].x;
    return (!goes_back || series_add(series, (Point){x, NAN}, row->checkpoint)) &&
           series_add(series, (Point){x, row->value}, row->checkpoint);
}

bool logbook_read(const Subject *subject, Logbook *logbook) {
    const Model *model = subject->model;
    Metrics rows = {0};
    bool ok = !model->store || store_metrics(model->store, &logbook->arena, &rows, model->err);
    for (size_t i = 0; ok && i < rows.count; i++)
        ok = logbook_add(logbook, &rows.items[i]) || fail_memory(model->err);
    array_free(&rows);
    return ok;
}

void logbook_free(Logbook *logbook) {
    for (size_t i = 0; i < logbook->series.count; i++) {
        Series *series = logbook->series.entries[i].value;
        array_free(&series->curve);
        array_free(&series->checkpoints);
    }
    table_free(&logbook->series);
    arena_free(&logbook->arena);
}

bool output_text(Output *out, Text *text, Error *err) {
    bool ok =
        text->failed ? fail_memory(err) : output_write(out, text_string(text), text->length, err);
    text_free(text);
    return ok;
}
