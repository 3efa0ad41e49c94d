// tidy.c: puts a graph in order after a pass has changed it.
//
// One walk from the outputs finds the nodes that are needed. A second, in the old order, moves a
// node only if it came after one that reads it. Both keep a stack of their own.
#include "interp/onnx/graph.h"

typedef struct {
    OnnxNode *node;
    size_t next; // of its inputs, and then of its captures
} Visit;

typedef struct {
    OnnxModel *model;
    OnnxGraph *graph;
    OnnxValues *captures;        // of the node that the graph belongs to
    size_t needed, open, placed; // marks
    ARRAY(Visit) stack;
} Tidier;

static bool tidy_graph(OnnxModel *model, OnnxGraph *graph, OnnxValues *captures);

static bool push(Tidier *tidier, OnnxNode *node, size_t mark) {
    node->mark = mark;
    return array_push(&tidier->stack, (Visit){node, 0}) || fail_memory(tidier->model->err);
}

static bool need(Tidier *tidier, OnnxValue **place) {
    OnnxValue *value = *place = onnx_replaced(*place);
    if (!value) return true;
    if (value->graph != tidier->graph && tidier->captures)
        return onnx_push(tidier->model, tidier->captures, value);
    return !value->producer || value->producer->mark == tidier->needed ||
           push(tidier, value->producer, tidier->needed);
}

static bool need_all(Tidier *tidier, OnnxValues *values) {
    for (size_t i = 0; i < values->count; i++)
        if (!need(tidier, &values->items[i])) return false;
    return true;
}

static bool mark_needed(Tidier *tidier) {
    bool ok = need_all(tidier, &tidier->graph->outputs);
    while (ok && tidier->stack.count) {
        OnnxNode *node = tidier->stack.items[--tidier->stack.count].node;
        node->captures.count = 0;
        for (size_t i = 0; ok && i < node->attributes.count; i++) {
            OnnxGraph *inner = node->attributes.items[i].graph;
            ok = !inner || tidy_graph(tidier->model, inner, &node->captures);
        }
        ok = ok && need_all(tidier, &node->inputs) && need_all(tidier, &node->captures);
    }
    return ok;
}

static bool place(Tidier *tidier, OnnxNode *first, OnnxGraph *sorted) {
    bool ok = first->mark != tidier->needed || push(tidier, first, tidier->open);
    while (ok && tidier->stack.count) {
        Visit *visit = &tidier->stack.items[tidier->stack.count - 1];
        OnnxNode *node = visit->node;
        size_t at = visit->next++, inputs = node->inputs.count;
        if (at == inputs + node->captures.count) {
            node->mark = tidier->placed;
            tidier->stack.count--;
            ok = onnx_push(tidier->model, &sorted->nodes, node);
            continue;
        }
        OnnxValue *value = at < inputs ? node->inputs.items[at] : node->captures.items[at - inputs];
        if (!value || !value->producer) continue;
        if (value->producer->mark == tidier->open)
            return fail(tidier->model->err,
                        "the graph has a cycle: '%s' depends on itself, by way "
                        "of the %s",
                        value->name, onnx_label(node).text);
        if (value->producer->mark == tidier->needed)
            ok = push(tidier, value->producer, tidier->open);
    }
    return ok;
}

static bool tidy_graph(OnnxModel *model, OnnxGraph *graph, OnnxValues *captures) {
    Tidier tidier = {model,
                     graph,
                     captures,
                     .needed = model->marks + 1,
                     .open = model->marks + 2,
                     .placed = model->marks + 3};
    model->marks += 3;
    OnnxGraph sorted = {0};
    bool ok = mark_needed(&tidier);
    for (size_t i = 0; ok && i < graph->nodes.count; i++)
        ok = place(&tidier, graph->nodes.items[i], &sorted);
    for (size_t i = 0; ok && i < graph->outputs.count; i++)
        ok = !graph->outputs.items[i]->producer ||
             place(&tidier, graph->outputs.items[i]->producer, &sorted);
    graph->nodes = sorted.nodes;
    array_free(&tidier.stack);
    return ok;
}

static void count(const OnnxValues *values, bool adds) {
    for (size_t i = 0; i < values->count; i++)
        if (values->items[i]) values->items[i]->uses = adds ? values->items[i]->uses + 1 : 0;
}

static void count_uses(const OnnxGraph *graph, bool adds) {
    count(&graph->outputs, adds);
    if (!adds) count(&graph->inputs, false);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = graph->nodes.items[i];
        count(&node->inputs, adds);
        if (!adds) count(&node->outputs, false);
        for (size_t j = 0; j < node->attributes.count; j++)
            if (node->attributes.items[j].graph) count_uses(node->attributes.items[j].graph, adds);
    }
}

bool onnx_tidy(OnnxModel *model) {
    if (!tidy_graph(model, model->graph, NULL)) return false;
    count_uses(model->graph, false);
    count_uses(model->graph, true);
    return true;
}
