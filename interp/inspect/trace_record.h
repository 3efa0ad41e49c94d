// trace_record.h: runs a call module by module, and keeps figures of each output.
//
//     Trace trace = {0};
//     bool ok = trace_record(model, callee, args, count, options, &trace);
//     ... trace_print(&trace, ...), which after a failure shows how far the call came ...
//     trace_free(&trace); // before the model
#pragma once

#include "interp/formats/tensor_set.h"
#include "interp/inspect/difference.h"
#include "interp/inspect/sheet.h"
#include "interp/model/model.h"
#include "interp/store/statistics.h"

typedef enum { NOT_COMPARED, AGREES, DIFFERS, DIFFERS_IN_SHAPE } Agreement;

typedef struct {
    const char *key, *path, *kind;
    DType dtype;
    Shape shape;
    Statistics statistics;
    int64_t units, dead_units; // features or channels, and those that are zero throughout

    // In kernels, with and without the modules that it called. Of a call's first output alone.
    bool is_timed;
    double seconds, own_seconds;

    Agreement agreement;
    Shape expected_shape;
    Difference difference; // from the reference
    int64_t outside;       // values beyond the tolerance
} TraceRow;

typedef struct {
    const TensorSet *reference; // by key; or NULL
    Tolerance tolerance;        // an absolute one that is NaN goes by each reference's size
    bool keeps_outputs;
} TraceOptions;

// The absolute tolerance is by default this share of a reference's largest finite magnitude.
#define DEFAULT_ATOL_SHARE 2e-4
#define DEFAULT_RTOL 1e-3

typedef struct {
    ARRAY(TraceRow) rows; // in the order of returning
    Value outputs;        // a map by key, if they are kept
    bool has_reference;
    size_t compared;
    ARRAY(const char *) unmatched; // the reference's keys that no module gave
    Arena arena;
} Trace;

bool trace_record(Model *model, Value callee, const Argument *args, size_t count,
                  TraceOptions options, Trace *trace);
void trace_free(Trace *trace);

// trace_print.c
const TraceRow *trace_first_difference(const Trace *trace); // or NULL
bool trace_print(const Trace *trace, SheetStyle style, Text *out, Error *err);
bool trace_print_json(const Trace *trace, Text *out, Error *err);
