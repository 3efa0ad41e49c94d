// watch.c: find_nan, which runs each op as it is made to see where numbers first go wrong.
#include <math.h>

#include "interp/ops/args.h"

typedef struct {
    const char *function; // NULL until there is one
    const char *module;
    bool is_backward;
} Culprit;

typedef struct Watch {
    Vm *vm;
    Culprit nan, infinity;
} Watch;

void watch_node(Builder *b, Node *node) {
    Watch *watch = b->graph->watch;
    if (watch->nan.function || !dtype_is_float(node->dtype) || node->op->kind == OP_VIEW) return;
    const void *elements = NULL;
    if (!build_check(b, vm_elements(watch->vm, node, &elements))) return;
    Culprit culprit = {b->name, node->site.module, b->is_backward};
    Reader reader;
    reader_start(&reader, &node->value, &node->shape);
    for (int64_t first = 0, count = shape_elements(&node->shape); first < count;
         first += BLOCK_SIZE) {
        size_t n = block_length(first, count);
        double x[BLOCK_SIZE];
        reader_convert(&reader, first, n, DTYPE_F64, x);
        for (size_t i = 0; i < n; i++) {
            if (isnan(x[i])) watch->nan = culprit;
            if (isinf(x[i]) && !watch->infinity.function) watch->infinity = culprit;
        }
    }
}

static bool describe(const Culprit *culprit, const char *value, Value *out, Error *err) {
    return map_new(out, err) && map_set_str(out->map, "module", culprit->module, err) &&
           map_set_str(out->map, "op", culprit->function, err) &&
           map_set_str(out->map, "value", value, err) &&
           map_set_text(out->map, "backward", value_bool(culprit->is_backward), err);
}

static bool find_nan(Call *call) {
    Watch watch = {.vm = call->vm}, *outer = call->graph->watch;
    Value result = value_none();
    call->graph->watch = &watch;
    bool ok = vm_call(call->vm, call->args[0], NULL, 0, &result);
    call->graph->watch = outer;
    value_release(result);
    if (!ok) return false;
    if (watch.nan.function) return describe(&watch.nan, "NaN", &call->result, call->err);
    return !watch.infinity.function ||
           describe(&watch.infinity, "infinity", &call->result, call->err);
}

const Builtin watch_builtins[] = {
    {"find_nan(f: function)",
     "Calls `f()`, checking every op, and tells of the first to give a NaN, or failing that an "
     "infinity: a map of its `module` (a path, or none), `op`, `value`, and whether it was in a "
     "`backward` pass. If all are finite, none.",
     find_nan, NULL},
    {0},
};
