// flow.c: an observer notes the calls as `forward` runs, and then the nodes are gathered from its
// results.
#include "interp/inspect/flow.h"

#include "interp/ops/op.h"
#include "interp/passes/walk.h"

typedef struct {
    const Subject *subject;
    ForwardFlow *flow;
    size_t current;      // a call
    ARRAY(bool) entered; // for each module at work, whether it is among the calls
    bool out_of_memory;
} Follower;

// ---- The calls

// The stdlib's layers are closed: a Linear says more than a matmul does.
static bool is_layer(const Subject *subject, size_t index) {
    const TreeEntry *entry = subject_entry(subject, index);
    if (entry->value.type != VALUE_MODULE) return false;
    for (size_t i = index + 1; i < entry->end; i++)
        if (entry_is_module(subject_entry(subject, i))) return false;
    return module_code(entry->value.module)->span.source->is_stdlib;
}

static void enter(void *context, Value module) {
    Follower *follower = context;
    const Subject *subject = follower->subject;
    const TreeEntry *top = subject_entry(subject, subject->top);
    if (follower->out_of_memory) return;
    const ModuleCall *current = &follower->flow->calls.items[follower->current];
    size_t entry = 0;
    bool is_new = !current->is_closed && tree_locate(subject->tree, module, &entry) &&
                  entry != current->entry;
    follower->out_of_memory =
        !array_push(&follower->entered, is_new) ||
        !array_reserve(&follower->flow->calls, follower->flow->calls.count + 1);
    if (!is_new || follower->out_of_memory) return;
    follower->flow->calls.items[follower->flow->calls.count] = (ModuleCall){
        entry, follower->current, vm_graph(follower->subject->model->vm)->nodes_made + 1,
        .is_closed = is_layer(subject, entry) ||
                     subject_entry(subject, entry)->depth - top->depth >= subject->depth};
    follower->current = follower->flow->calls.count++;
}

static void leave(void *context, Value module, bool is_forward, const Value *result) {
    (void)module, (void)is_forward, (void)result;
    Follower *follower = context;
    if (follower->out_of_memory || !follower->entered.items[--follower->entered.count]) return;
    ModuleCall *call = &follower->flow->calls.items[follower->current];
    call->last = vm_graph(follower->subject->model->vm)->nodes_made;
    follower->current = call->parent;
}

// Adds the tensors in a value, and in its lists and maps, to a list.
static bool gather_tensors(Value value, int depth, List *list, Error *err) {
    if (value.type == VALUE_TENSOR) return list_push(list, value_retain(value), err);
    bool ok = true;
    size_t at = 0;
    if (value.type == VALUE_LIST && depth < MAX_VALUE_DEPTH)
        while (ok && at < value.list->count)
            ok = gather_tensors(value.list->items[at++], depth + 1, list, err);
    if (value.type == VALUE_MAP && depth < MAX_VALUE_DEPTH)
        for (const MapEntry *item; ok && (item = map_next(value.map, &at));)
            ok = gather_tensors(item->value, depth + 1, list, err);
    return ok;
}

static bool walk_forward(Follower *follower) {
    const Subject *subject = follower->subject;
    const TreeEntry *top = subject_entry(subject, subject->top);
    ForwardFlow *flow = follower->flow;
    Value *forward = &flow->forward;
    Vm *vm = subject->model->vm;
    Error *err = vm_error(vm);
    if (!vm_find_method(vm, top->value, "forward", forward)) return false;
    if (forward->type == VALUE_UNSET)
        return fail(err, "%s has no 'forward' to draw; give the PATH of a module that has",
                    entry_kind(top));
    if (!vm_sample_arguments(vm, forward->function, subject->inputs, subject->input_count,
                             &flow->inputs))
        return false;
    ModuleCall whole = {subject->top, .last = UINT64_MAX,
                        .is_closed = is_layer(subject, subject->top)};
    if (!array_push(&flow->calls, whole)) return fail_memory(err);

    Value result = value_none();
    const List *inputs = flow->inputs.list;
    Observer observer = {follower, enter, leave};
    const Observer *outer = vm_observe(vm, &observer);
    bool ok = vm_call(vm, top->value, inputs->items, inputs->count, &result) &&
              (!follower->out_of_memory || fail_memory(err)) && list_new(1, &flow->results, err) &&
              gather_tensors(result, 0, flow->results.list, err);
    vm_observe(vm, outer);
    value_release(result);
    return ok;
}

// ---- The nodes

size_t flow_call_of(const ForwardFlow *flow, const Node *node) {
    size_t low = 0, high = flow->calls.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(flow->calls.items[middle].first <= node->serial ? &low : &high) = middle;
    }
    while (flow->calls.items[low].last < node->serial) low = flow->calls.items[low].parent;
    return low;
}

bool flow_is_hidden(const ForwardFlow *flow, const Node *node) {
    return node->op && node->is_unknown && flow->calls.items[flow_call_of(flow, node)].is_closed;
}

const Node *flow_source_of(const ForwardFlow *flow, const Node *node) {
    while (!node->weight && node->op && !flow_is_hidden(flow, node) &&
           (node->op->kind == OP_VIEW || (!node->is_unknown && node->input_count == 1)))
        node = node->inputs[0];
    return node;
}

static int by_age(const void *a, const void *b) {
    uint64_t first = (*(Node *const *)a)->serial, second = (*(Node *const *)b)->serial;
    return (first > second) - (first < second);
}

static bool collect_nodes(ForwardFlow *flow, Error *err) {
    const List *results = flow->results.list;
    Walk walk = {0};
    bool ok = true;
    walk_clear(&walk);
    for (size_t i = 0; ok && i < results->count; i++) ok = walk_add(&walk, results->items[i].node);
    ok = ok && walk_finish(&walk);
    for (size_t i = 0; ok && i < walk.slots.count; i++) {
        Node *node = walk.slots.items[i].node;
        if (node->op && node->is_unknown && flow_source_of(flow, node) == node)
            ok = array_push(&flow->nodes, node);
    }
    walk_free(&walk);
    if (ok && flow->nodes.count)
        qsort((void *)flow->nodes.items, flow->nodes.count, sizeof(Node *), by_age);
    return ok || fail_memory(err);
}

bool flow_follow(const Subject *subject, ForwardFlow *flow) {
    Follower follower = {.subject = subject, .flow = flow};
    Error *err = subject->model->err;
    bool ok = walk_forward(&follower) && collect_nodes(flow, err);
    if (!ok && subject->input_count == 0 && flow->forward.type == VALUE_FUNCTION)
        error_append(err, "; --input gives an input's shape, as in --input 1x3x224x224");
    array_free(&follower.entered);
    return ok;
}

void flow_free(ForwardFlow *flow) {
    value_release(flow->forward);
    value_release(flow->inputs);
    value_release(flow->results);
    array_free(&flow->calls);
    array_free(&flow->nodes);
}
