// export_record.c: listens to a walk, and compares and merges walks.
#include "interp/onnx/export_record.h"

#include <string.h>

#include "interp/ops/args.h"
#include "interp/ops/ops.h"

typedef struct {
    Listener listener;
    Recording *recording;
    Value indices; // a map from the address of a node to its place among the tensors
    Error *err;
} Recorder;

static bool refuse_walk(Recorder *r, const char *why) {
    r->recording->is_refused = true;
    return fail(r->err, "%s", why);
}

static bool add_item(Recorder *r, Item item) {
    item.extent = 1;
    return array_push(&r->recording->items, item) || fail_memory(r->err);
}

static const Value *find_tensor(const Recorder *r, const Node *node) {
    return map_find(r->indices.map, value_int((intptr_t)node));
}

static bool add_tensor(Recorder *r, Node *node, bool is_made) {
    Recording *recording = r->recording;
    Value index = value_int((int64_t)recording->tensors.count);
    if (!array_push(&recording->tensors, (Traced){.node = node, .is_made = is_made}))
        return fail_memory(r->err);
    node_retain(node);
    return map_set(r->indices.map, value_int((intptr_t)node), index, r->err);
}

// Gives the tensors from `first` on their sizes, which must not come among the items of a value.
static bool add_sizes(Recorder *r, size_t first) {
    for (size_t i = first; i < r->recording->tensors.count; i++) {
        Traced *tensor = &r->recording->tensors.items[i];
        tensor->sizes = r->recording->items.count;
        for (int axis = 0; axis < tensor->node->shape.rank; axis++)
            if (!add_item(r, (Item){VALUE_INT, .integer = tensor->node->shape.size[axis]}))
                return false;
    }
    return true;
}

static bool add_value(Recorder *r, Value value, int depth);

static bool add_holder(Recorder *r, ValueType type, const Value *parts, size_t count, int depth) {
    size_t at = r->recording->items.count;
    bool ok = add_item(r, (Item){.type = type, .count = (uint32_t)count});
    for (size_t i = 0; ok && i < count; i++) ok = add_value(r, parts[i], depth + 1);
    if (ok) r->recording->items.items[at].extent = (uint32_t)(r->recording->items.count - at);
    return ok;
}

static bool add_map(Recorder *r, const Map *map, int depth) {
    Value *parts = calloc(2 * map->count + 1, sizeof *parts);
    if (!parts) return fail_memory(r->err);
    size_t at = 0, count = 0;
    for (MapEntry *entry; (entry = map_next(map, &at));) {
        parts[count++] = entry->key;
        parts[count++] = entry->value;
    }
    bool ok = add_holder(r, VALUE_MAP, parts, count, depth);
    free(parts);
    return ok;
}

static bool add_range(Recorder *r, const Range *range, int depth) {
    Value parts[] = {value_int(range->start), value_int(range->start + range->count * range->step),
                     value_int(range->step)};
    return add_holder(r, VALUE_RANGE, parts, 3, depth);
}

static bool add_value(Recorder *r, Value value, int depth) {
    if (depth > MAX_VALUE_DEPTH) return refuse_walk(r, "a value is nested too deep to be exported");
    Item item = {.type = value.type};
    switch (value.type) {
    case VALUE_BOOL:
    case VALUE_INT: item.integer = value_integer(value); break;
    case VALUE_FLOAT: item.real = value.real; break;
    case VALUE_DTYPE: item.integer = value.dtype; break;
    case VALUE_STR:
        item.text = arena_string(&r->recording->arena, value.string->bytes);
        if (!item.text) return fail_memory(r->err);
        break;
    case VALUE_TENSOR:
        if (!find_tensor(r, value.node)) {
            if (value.node->is_unknown)
                return refuse_walk(r, "this tensor is left from an earlier call, and ONNX keeps no "
                                      "state between calls");
            if (!add_tensor(r, value.node, false)) return false;
        }
        item.integer = find_tensor(r, value.node)->integer;
        break;
    case VALUE_LIST: return add_holder(r, VALUE_LIST, value.list->items, value.list->count, depth);
    case VALUE_MAP: return add_map(r, value.map, depth);
    case VALUE_RANGE: return add_range(r, value.range, depth);
    case VALUE_SLICE:
        return add_holder(r, VALUE_SLICE,
                          (Value[]){value.slice->start, value.slice->stop, value.slice->step}, 3,
                          depth);
    default: break;
    }
    return add_item(r, item);
}

// A function that has nothing to do at some size, such as x[:n] for the whole of x, gives back its
// argument. The result then needs a node of its own, to be told from the argument later.
static bool add_result(Recorder *r, Graph *graph, Value *result) {
    if (result->type != VALUE_TENSOR) return true;
    if (find_tensor(r, result->node)) {
        Builder b = {.graph = graph, .err = r->err};
        Node *alias = build_finish(&b, build_constant(&b, result->node));
        if (!alias) return false;
        value_replace(result, value_tensor(alias));
    }
    return add_tensor(r, result->node, true);
}

static bool hear(Listener *listener, Call *call) {
    Recorder *r = (Recorder *)listener;
    Recording *recording = r->recording;
    if (call->graph->trace) return refuse_walk(r, "a gradient cannot be exported to ONNX");
    size_t known = recording->tensors.count;
    Step step = {
        .name = call->name, .site = call->graph->site, .arguments = recording->items.count};
    bool ok = add_holder(r, VALUE_LIST, call->args, call->count, 0);
    step.first = recording->tensors.count;
    ok = ok && add_result(r, call->graph, &call->result);
    for (size_t i = 0; ok && call->result.type == VALUE_LIST && i < call->result.list->count; i++)
        ok = add_result(r, call->graph, &call->result.list->items[i]);
    step.result_count = recording->tensors.count - step.first;
    return ok && add_sizes(r, known) &&
           (array_push(&recording->steps, step) || fail_memory(r->err));
}

bool record_walk(const Pass *pass, const List *inputs, Recording *recording) {
    Graph *graph = vm_graph(pass->vm);
    Recorder r = {.listener = {hear}, .recording = recording, .err = vm_error(pass->vm)};
    Value result = value_none();
    bool ok = map_new(&r.indices, r.err);
    for (size_t i = 0; ok && i < inputs->count; i++)
        ok = add_tensor(&r, inputs->items[i].node, false);
    recording->input_count = inputs->count;
    recording->walks = 1;

    graph->listener = &r.listener;
    ok = ok && add_sizes(&r, 0) &&
         vm_call(pass->vm, pass->callee, inputs->items, inputs->count, &result);
    graph->listener = NULL;

    size_t known = recording->tensors.count;
    recording->result = recording->items.count;
    ok = ok && add_value(&r, result, 0) && add_sizes(&r, known);
    value_release(result);
    value_release(r.indices);
    return ok;
}

// ---- Several walks

static bool are_items_alike(const Item *a, const Item *b) {
    if (a->type != b->type || a->count != b->count) return false;
    if (a->type == VALUE_STR) return strcmp(a->text, b->text) == 0;
    return a->type == VALUE_INT || a->type == VALUE_FLOAT || a->integer == b->integer;
}

static bool are_values_alike(const Recording *a, size_t in_a, const Recording *b, size_t in_b) {
    const Item *x = a->items.items + in_a, *y = b->items.items + in_b;
    for (const Item *end = item_next(x); x < end; x++, y++) {
        if (!are_items_alike(x, y)) return false;
        if (x->type != VALUE_TENSOR || (size_t)x->integer < a->input_count) continue;
        const Traced *s = &a->tensors.items[x->integer], *t = &b->tensors.items[y->integer];
        if (s->is_made != t->is_made || (!s->is_made && s->node != t->node)) return false;
    }
    return true;
}

static bool are_steps_alike(const Recording *a, const Recording *b, size_t index) {
    const Step *s = &a->steps.items[index], *t = &b->steps.items[index];
    if (s->name != t->name || s->result_count != t->result_count ||
        !are_values_alike(a, s->arguments, b, t->arguments))
        return false;
    for (size_t i = s->first; i < s->first + s->result_count; i++) {
        const Node *x = a->tensors.items[i].node, *y = b->tensors.items[i].node;
        if (x->dtype != y->dtype || x->shape.rank != y->shape.rank) return false;
    }
    return true;
}

bool recordings_part(const Recording *a, const Recording *b, Site *site) {
    size_t i = 0;
    while (i < a->steps.count && i < b->steps.count && are_steps_alike(a, b, i)) i++;
    const Recording *longer = a->steps.count >= b->steps.count ? a : b;
    size_t count = longer->steps.count;
    if (count) *site = longer->steps.items[i < count ? i : count - 1].site;
    return i < count || !are_values_alike(a, a->result, b, b->result);
}

bool recording_merge(Recording *into, const Recording *walk, Error *err) {
    for (size_t i = 0; i < into->items.count; i++) {
        Item *item = &into->items.items[i];
        const Item *other = &walk->items.items[i];
        if (item->type != VALUE_INT && item->type != VALUE_FLOAT) continue;
        if (!item->series && item->integer != other->integer) {
            if (!(item->series = malloc(MAX_WALKS * sizeof(double)))) return fail_memory(err);
            for (size_t w = 0; w < into->walks; w++) item->series[w] = item_real(item);
        }
        if (item->series) item->series[into->walks] = item_real(other);
    }
    into->walks++;
    return true;
}

void recording_free(Recording *recording) {
    for (size_t i = 0; i < recording->items.count; i++) free(recording->items.items[i].series);
    for (size_t i = recording->tensors.count; i-- > 0;)
        node_release(recording->tensors.items[i].node);
    array_free(&recording->items);
    array_free(&recording->tensors);
    array_free(&recording->steps);
    arena_free(&recording->arena);
    *recording = (Recording){0};
}

const Item *item_at(const Item *holder, size_t index) {
    const Item *item = holder + 1;
    while (index--) item = item_next(item);
    return item;
}
