// gradient.c: value_and_grad and stop_gradient.
//
// The result is laid out before `f` runs, as lists and maps that hold the tensors of `wrt`. Each of
// those is traced, and afterwards gives its place to its gradient.
#include "interp/ops/args.h"
#include "interp/ops/backward.h"
#include "lang/eval/tree.h"

typedef struct {
    Vm *vm;
    Error *err;
    ARRAY(Node *) sources; // borrowed from the layout, in its order
    bool has_module;
} Request;

static bool add_source(Request *request, Node *node) {
    return array_push(&request->sources, node) || fail_memory(request->err);
}

static bool is_trained(const TreeEntry *entry) {
    if (!entry_is_tensor(entry)) return false;
    const Weight *weight = entry->value.weight;
    return weight->role == ROLE_PARAM && !weight->is_frozen && dtype_is_float(weight->dtype);
}

static bool lay_out_module(Request *request, Value module, Value *out) {
    Tree tree = {0};
    bool ok = tree_collect(request->vm, module, false, &tree) && map_new(out, request->err);
    for (size_t i = 0; ok && i < tree.entries.count; i++) {
        const TreeEntry *entry = &tree.entries.items[i];
        if (entry->first != i || !is_trained(entry)) continue;
        Node *node = entry_node(entry);
        ok = map_set_text(out->map, entry->path, value_tensor(node_retain(node)), request->err) &&
             add_source(request, node);
    }
    tree_free(&tree);
    request->has_module = true;
    return ok;
}

static bool lay_out(Request *request, Value wrt, int depth, Value *out);

static bool lay_out_list(Request *request, const List *list, int depth, Value *out) {
    bool ok = list_new(list->count, out, request->err);
    for (size_t i = 0; ok && i < list->count; i++)
        ok = list_push(out->list, value_none(), request->err) &&
             lay_out(request, list->items[i], depth + 1, &out->list->items[i]);
    return ok;
}

static bool lay_out_map(Request *request, const Map *map, int depth, Value *out) {
    bool ok = map_new(out, request->err);
    size_t at = 0;
    for (MapEntry *entry; ok && (entry = map_next(map, &at));) {
        Value key = entry->key, item = entry->value;
        ok = map_set(out->map, key, value_none(), request->err) &&
             lay_out(request, item, depth + 1, map_find(out->map, key));
    }
    return ok;
}

// `*out` starts as none, and is the caller's to release even after a failure.
static bool lay_out(Request *request, Value wrt, int depth, Value *out) {
    if (depth > MAX_VALUE_DEPTH)
        return fail(request->err, "wrt is nested more than %d deep", MAX_VALUE_DEPTH);
    if (wrt.type == VALUE_NONE) return true;
    if (is_module(wrt)) return lay_out_module(request, wrt, out);
    if (wrt.type == VALUE_LIST) return lay_out_list(request, wrt.list, depth, out);
    if (wrt.type == VALUE_MAP) return lay_out_map(request, wrt.map, depth, out);
    if (wrt.type != VALUE_TENSOR)
        return fail(request->err, "a gradient is taken for a tensor or a module, got %s",
                    value_described(wrt));
    if (!dtype_is_float(wrt.node->dtype))
        return fail(request->err, "only a tensor of floats has a gradient, got one of %s",
                    dtype_name(wrt.node->dtype));
    *out = value_retain(wrt);
    return add_source(request, wrt.node);
}

// Puts the next gradients in the places of the tensors of a layout.
static void fill(Value *place, Node *const **next) {
    if (place->type == VALUE_TENSOR) value_replace(place, value_tensor(node_retain(*(*next)++)));
    for (size_t i = 0; place->type == VALUE_LIST && i < place->list->count; i++)
        fill(&place->list->items[i], next);
    size_t at = 0;
    for (MapEntry *entry; place->type == VALUE_MAP && (entry = map_next(place->map, &at));)
        fill(&entry->value, next);
}

// The tensor to differentiate, of what `f` returned.
static Node *objective(Builder *b, Value value) {
    if (value.type == VALUE_LIST && value.list->count > 0) value = value.list->items[0];
    if (value.type != VALUE_TENSOR)
        return build_fail(b, "value_and_grad needs a function that returns a tensor, got %s",
                          value_described(value));
    Node *node = value.node;
    if (dtype_is_float(node->dtype) && shape_elements(&node->shape) == 1) return node;
    return build_fail(b, "value_and_grad needs a function that returns a single float, got %s%s",
                      dtype_name(node->dtype), shape_show(&node->shape).text);
}

static bool differentiate(Call *call, const Request *request, Value value, Value *layout) {
    size_t count = request->sources.count;
    Node **gradients = (Node **)calloc(count + 1, sizeof(Node *));
    if (!gradients) return fail_memory(call->err);
    Builder b = call_begin(call);
    Node *node = objective(&b, value);
    if (node) {
        build_gradients(&b, node, request->sources.items, count, gradients);
        if (!b.failed) fill(layout, &(Node *const *){gradients});
    }
    free((void *)gradients);
    return call_end(&b);
}

static bool call_traced(Call *call, const Request *request, Value *value, Value *layout) {
    Vm *vm = call->vm;
    Graph *graph = call->graph;
    // What is left of the last step runs now, so that every step of a loop has the same plan.
    if (request->has_module && !graph->trace && !vm_flush(vm)) return false;
    graph->is_training |= request->has_module;

    TraceMark mark = graph_begin_trace(graph);
    for (size_t i = 0; i < request->sources.count; i++) node_trace(request->sources.items[i]);
    Site site = graph->site;
    Training before = vm_training(vm);
    if (request->has_module && before == TRAINING_OFF) vm_set_training(vm, TRAINING_ON);
    bool ok = vm_call(vm, call->args[0], NULL, 0, value);
    vm_set_training(vm, before);
    graph->site = site;
    ok = ok && differentiate(call, request, *value, layout);
    graph_end_trace(graph, mark);
    return ok;
}

static bool value_and_grad(Call *call) {
    Request request = {.vm = call->vm, .err = call->err};
    Value value = value_none(), layout = value_none();
    bool ok = lay_out(&request, call->args[1], 0, &layout) &&
              call_traced(call, &request, &value, &layout) &&
              list_new(2, &call->result, call->err) &&
              list_push(call->result.list, value_retain(value), call->err) &&
              list_push(call->result.list, value_retain(layout), call->err);
    value_release(value);
    value_release(layout);
    array_free(&request.sources);
    return ok;
}

static Node *stop_gradient(Builder *b, Node *x, const Value *args) {
    (void)args;
    return build_constant(b, x);
}

const Builtin gradient_builtins[] = {
    {"value_and_grad(f: function, wrt) -> list",
     "Returns `f()` and its gradient, or that of its first result. For a tensor, the gradient is a "
     "tensor; for a module, a map from the paths of its params that are not frozen; and for any "
     "other list or map, the same structure.",
     value_and_grad, NULL},
    {"stop_gradient(x: " OPERAND ") -> tensor",
     "The same elements, through which no gradient flows.", ON_TENSOR(stop_gradient)},
    {0},
};
