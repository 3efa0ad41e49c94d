// trace.c: turns what the evaluator's observer sees into outputs with keys.
#include "interp/inspect/trace.h"

typedef struct {
    Vm *vm;
    const Tree *tree;
    const TraceListener *listener;
    const Observer *outer; // that of a trace around this one, or NULL
    size_t *calls;         // for each entry, how often its `forward` has returned

    // An observer cannot stop the call, so the first error waits here until that has ended.
    bool has_failed;
    Error failure;
} Tracer;

static void keep_failure(Tracer *tracer, bool ok) {
    if (ok) return;
    tracer->has_failed = true;
    tracer->failure = *vm_error(tracer->vm);
}

static bool tell_tensor(const Tracer *tracer, size_t entry, size_t position, Node *node) {
    const TreeEntry *module = &tracer->tree->entries.items[entry];
    Text key = {0};
    text_add(&key, module->path);
    if (tracer->calls[entry] > 1) text_format(&key, "#%zu", tracer->calls[entry]);
    if (position > 0) text_format(&key, ":%zu", position);
    TracedOutput output = {text_string(&key), module, node};
    bool ok = key.failed ? fail_memory(vm_error(tracer->vm))
                         : tracer->listener->output(tracer->listener->context, &output);
    text_free(&key);
    return ok;
}

static bool tell_results(const Tracer *tracer, size_t entry, Value value, int depth,
                         size_t *position) {
    if (value.type != VALUE_LIST && value.type != VALUE_MAP) {
        size_t own = (*position)++;
        return value.type != VALUE_TENSOR || tell_tensor(tracer, entry, own, value.node);
    }
    if (depth > MAX_VALUE_DEPTH)
        return fail(vm_error(tracer->vm), "a module's result is nested too deeply to trace");
    size_t at = 0;
    for (; value.type == VALUE_LIST && at < value.list->count; at++)
        if (!tell_results(tracer, entry, value.list->items[at], depth + 1, position)) return false;
    for (const MapEntry *item; value.type == VALUE_MAP && (item = map_next(value.map, &at));)
        if (!tell_results(tracer, entry, item->value, depth + 1, position)) return false;
    return true;
}

static void enter(void *context, Value module) {
    Tracer *tracer = context;
    const TraceListener *listener = tracer->listener;
    size_t entry = 0;
    if (tracer->outer) tracer->outer->enter(tracer->outer->context, module);
    if (!tracer->has_failed && listener->begin && tree_locate(tracer->tree, module, &entry))
        keep_failure(tracer, listener->begin(listener->context));
}

static void leave(void *context, Value module, bool is_forward, const Value *result) {
    Tracer *tracer = context;
    const TraceListener *listener = tracer->listener;
    size_t entry = 0, position = 0;
    if (tracer->outer) tracer->outer->leave(tracer->outer->context, module, is_forward, result);
    if (tracer->has_failed || !result || !tree_locate(tracer->tree, module, &entry)) return;
    tracer->calls[entry] += is_forward;
    keep_failure(tracer, (!is_forward || tell_results(tracer, entry, *result, 0, &position)) &&
                             (!listener->end || listener->end(listener->context)));
}

bool trace_call(Vm *vm, const Tree *tree, const TraceListener *listener, Value callee,
                const Argument *args, size_t count) {
    Error *err = vm_error(vm);
    Tracer tracer = {.vm = vm, .tree = tree, .listener = listener};
    Observer observer = {&tracer, enter, leave};
    Value result = value_none();
    bool ok = (tracer.calls = calloc(tree->entries.count, sizeof(size_t))) || fail_memory(err);
    if (ok) {
        tracer.outer = vm_observe(vm, &observer);
        ok = vm_apply(vm, callee, args, count, &result);
        vm_observe(vm, tracer.outer);
    }
    if (tracer.has_failed) *err = tracer.failure;
    value_release(result);
    free(tracer.calls);
    return ok && !tracer.has_failed;
}
