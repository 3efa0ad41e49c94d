// trace_record.c: computes each output as its module returns, measures it, and lets it go.
//
// The clock is the executor's count of time in kernels, so loading weights and the measuring
// itself are no part of a module's time.
#include "interp/inspect/trace_record.h"

#include <math.h>
#include <string.h>

#include "interp/inspect/trace.h"

// A call that has not returned yet.
typedef struct {
    double began, in_children;
} OpenCall;

typedef struct {
    Model *model;
    TraceOptions options;
    Trace *trace;
    Table expected; // origins by key; NULL once compared
    ARRAY(OpenCall) calls;
    size_t timed_rows; // those before this one belong to calls that have ended
    Shape convolved;   // the latest result of a convolution
} Recorder;

// ---- Dead units

// Units lie along the last axis, but in images and in whatever keeps a convolution's channels.
static int unit_axis(Recorder *recorder, const TraceRow *row) {
    const Shape *shape = &row->shape, *convolved = &recorder->convolved;
    if (starts_with(row->kind, "Conv")) recorder->convolved = *shape;
    bool has_channels = shape->rank > 3 || (shape->rank == 3 && convolved->rank == 3 &&
                                            convolved->size[1] == shape->size[1]);
    return has_channels ? 1 : shape->rank - 1;
}

static bool count_dead_units(TraceRow *row, int axis, const void *elements, Error *err) {
    int64_t count = shape_elements(&row->shape), inner = 1;
    if (!dtype_is_float(row->dtype) || axis < 0 || count == 0) return true;
    row->units = row->shape.size[axis];
    if (row->statistics.zeros < count / row->units) return true;

    bool *is_alive = calloc((size_t)row->units, sizeof *is_alive);
    if (!is_alive) return fail_memory(err);
    for (int i = axis + 1; i < row->shape.rank; i++) inner *= row->shape.size[i];
    for (int64_t first = 0; first < count; first += BLOCK_SIZE) {
        Block block;
        size_t length = block_length(first, count);
        dtype_convert(DTYPE_F64, &block, row->dtype,
                      (const char *)elements + (size_t)first * dtype_size(row->dtype), length);
        for (size_t i = 0; i < length; i++)
            if (block.real[i] != 0) is_alive[(first + (int64_t)i) / inner % row->units] = true;
    }
    for (int64_t unit = 0; unit < row->units; unit++) row->dead_units += !is_alive[unit];
    free(is_alive);
    return true;
}

// ---- The reference

static Tolerance tolerance_for(Tolerance given, Elements expected, size_t count) {
    if (!isnan(given.absolute)) return given;
    if (!dtype_is_float(expected.dtype)) return (Tolerance){0, 0};
    Statistics statistics = {0};
    statistics_add(&statistics, expected.dtype, expected.data, count);
    return (Tolerance){given.relative, DEFAULT_ATOL_SHARE * fmax(-statistics.min, statistics.max)};
}

static bool compare(Recorder *recorder, TraceRow *row, const void *elements) {
    Error *err = recorder->model->err;
    ptrdiff_t index = table_index(&recorder->expected, row->key);
    Origin *origin = index < 0 ? NULL : recorder->expected.entries[index].value;
    if (!origin) return true;
    recorder->expected.entries[index].value = NULL;
    recorder->trace->compared++;
    row->expected_shape = origin->shape;
    row->agreement = DIFFERS_IN_SHAPE;
    if (!shape_equal(&origin->shape, &row->shape)) return true;

    size_t count = (size_t)shape_elements(&row->shape);
    void *values = malloc(origin_bytes(origin) + 1);
    bool ok =
        values ? origin->read(origin, 0, origin_bytes(origin), values, err) : fail_memory(err);
    if (ok) {
        Elements expected = {origin->dtype, values}, actual = {row->dtype, elements};
        difference_add(&row->difference, expected, actual, count);
        row->outside = count_outside(tolerance_for(recorder->options.tolerance, expected, count),
                                     expected, actual, count);
        row->agreement = row->outside ? DIFFERS : AGREES;
    }
    free(values);
    return ok;
}

static bool index_reference(Recorder *recorder) {
    const TensorSet *reference = recorder->options.reference;
    for (size_t i = 0; reference && i < reference->count; i++) {
        const NamedTensor *tensor = &reference->items[i];
        const char *key = strcmp(tensor->name, ".") == 0 ? "" : tensor->name;
        if (!table_set(&recorder->expected, key, tensor->origin))
            return fail_memory(recorder->model->err);
    }
    return true;
}

static bool list_unmatched(Recorder *recorder) {
    for (size_t i = 0; i < recorder->expected.count; i++) {
        const TableEntry *entry = &recorder->expected.entries[i];
        if (entry->value && !array_push(&recorder->trace->unmatched, entry->key))
            return fail_memory(recorder->model->err);
    }
    return true;
}

// ---- Listening

static double clock_of(const Recorder *recorder) {
    return executor_stats(recorder->model->executor).kernel_seconds;
}

// What waits to be computed at this point is the caller's work.
static bool begin(void *context) {
    Recorder *recorder = context;
    Model *model = recorder->model;
    return executor_flush(model->executor, vm_graph(model->vm), model->err) &&
           (array_push(&recorder->calls, (OpenCall){clock_of(recorder), 0}) ||
            fail_memory(model->err));
}

static bool end(void *context) {
    Recorder *recorder = context;
    Trace *trace = recorder->trace;
    OpenCall call = recorder->calls.items[--recorder->calls.count];
    double seconds = clock_of(recorder) - call.began;
    if (recorder->timed_rows < trace->rows.count) {
        TraceRow *row = &trace->rows.items[recorder->timed_rows];
        row->is_timed = true;
        row->seconds = seconds;
        row->own_seconds = fmax(0, seconds - call.in_children);
        call.in_children = seconds;
    }
    // A call with no row, such as that of a helper method, leaves its own time to its caller.
    if (recorder->calls.count)
        recorder->calls.items[recorder->calls.count - 1].in_children += call.in_children;
    recorder->timed_rows = trace->rows.count;
    return true;
}

static bool record_output(void *context, const TracedOutput *output) {
    Recorder *recorder = context;
    Trace *trace = recorder->trace;
    Error *err = recorder->model->err;
    TraceRow row = {.key = arena_string(&trace->arena, output->key),
                    .path = arena_string(&trace->arena, output->module->path),
                    .kind = entry_kind(output->module),
                    .dtype = output->node->dtype,
                    .shape = output->node->shape};
    const void *elements = NULL;
    if (!row.key || !row.path) return fail_memory(err);
    if (!vm_elements(recorder->model->vm, output->node, &elements)) return false;
    statistics_add(&row.statistics, row.dtype, elements, (size_t)shape_elements(&row.shape));
    return count_dead_units(&row, unit_axis(recorder, &row), elements, err) &&
           compare(recorder, &row, elements) &&
           (array_push(&trace->rows, row) || fail_memory(err)) &&
           (!recorder->options.keeps_outputs ||
            map_set_text(trace->outputs.map, row.key, value_tensor(node_retain(output->node)),
                         err));
}

bool trace_record(Model *model, Value callee, const Argument *args, size_t count,
                  TraceOptions options, Trace *trace) {
    Recorder recorder = {.model = model, .options = options, .trace = trace};
    TraceListener listener = {&recorder, begin, record_output, end};
    Tree tree = {0};
    trace->has_reference = options.reference != NULL;
    bool ok = model_tree(model, false, &tree) && map_new(&trace->outputs, model->err) &&
              index_reference(&recorder) &&
              trace_call(model->vm, &tree, &listener, callee, args, count) &&
              list_unmatched(&recorder);
    tree_free(&tree);
    table_free(&recorder.expected);
    array_free(&recorder.calls);
    return ok;
}

void trace_free(Trace *trace) {
    value_release(trace->outputs);
    array_free(&trace->rows);
    array_free(&trace->unmatched);
    arena_free(&trace->arena);
}
