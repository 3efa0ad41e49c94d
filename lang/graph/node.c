// node.c: the birth and death of nodes.
#include "lang/graph/node.h"

#include <stdlib.h>
#include <string.h>

// A sanitizer can only see a node used after its release if it really is freed.
#ifdef __SANITIZE_ADDRESS__
static const size_t max_spare_nodes = 0;
#else
static const size_t max_spare_nodes = 4096;
#endif

static uint32_t pattern_of(DType dtype, const Shape *shape) {
    uint32_t pattern = (uint32_t)dtype << 16 | (uint32_t)shape->rank << 8;
    for (int axis = 0; axis < shape->rank; axis++)
        pattern |= (uint32_t)(shape->size[axis] == 1) << axis;
    return pattern;
}

static Node *node_new(Graph *graph, DType dtype, const Shape *shape, Error *err) {
    if (!shape_check(shape, err)) return NULL;
    Node *node = graph->spare;
    if (node) {
        graph->spare = node->next;
        graph->spare_count--;
    } else {
        node = malloc(sizeof *node);
        if (!node) {
            fail_memory(err);
            return NULL;
        }
    }
    memset(node, 0, offsetof(Node, few_inputs));
    node->refs = 1;
    node->inputs = node->few_inputs;
    node->graph = graph;
    node->pattern = pattern_of(dtype, shape);
    node->serial = ++graph->nodes_made;
    node->dtype = dtype;
    node->shape = *shape;
    node->value.data = NULL;
    node->value.buffer = NULL;
    node->weight = NULL;
    node->site = graph->site;
    return node;
}

Node *node_blank(Graph *graph, DType dtype, const Shape *shape, Error *err) {
    Node *node = node_new(graph, dtype, shape, err);
    if (!node || tensor_allocate(&node->value, NULL, err)) return node;
    node_release(node);
    return NULL;
}

Node *node_of_data(Graph *graph, DType dtype, const Shape *shape, const void *data, Error *err) {
    Node *node = node_blank(graph, dtype, shape, err);
    if (node && shape_elements(shape) > 0)
        memcpy(node->value.data, data, tensor_bytes(&node->value));
    return node;
}

Node *node_of_origin(Graph *graph, Origin *origin, Error *err) {
    Node *node = node_new(graph, origin->dtype, &origin->shape, err);
    if (node) node->origin = origin_retain(origin);
    return node;
}

Origin *node_origin(const Node *node) { return node->origin; }

Node *node_placeholder(Graph *graph, DType dtype, const Shape *shape, Error *err) {
    Node *node = node_new(graph, dtype, shape, err);
    if (node) node->is_unknown = true;
    return node;
}

static void list_append(NodeList *list, Node *node) {
    node->older = list->newest;
    node->newer = NULL;
    *(list->newest ? &list->newest->newer : &list->oldest) = node;
    list->newest = node;
}

static void list_remove(NodeList *list, const Node *node) {
    *(node->older ? &node->older->newer : &list->oldest) = node->newer;
    *(node->newer ? &node->newer->older : &list->newest) = node->older;
}

static void add_pending(Graph *graph, Node *node) {
    list_append(&graph->waiting, node);
    node->is_pending = true;
    graph->pending++;
}

void node_set_aside(Node *node) {
    if (!node->is_pending) return;
    list_remove(&node->graph->waiting, node);
    node->is_pending = false;
    node->graph->pending--;
}

Node *node_of_op(Graph *graph, const Op *op, DType dtype, const Shape *shape, Node *const *inputs,
                 size_t input_count, Error *err) {
    Node *node = node_new(graph, dtype, shape, err);
    if (!node) return NULL;
    if (input_count > NODE_FEW_INPUTS) {
        Node **many =
            input_count <= UINT32_MAX ? (Node **)calloc(input_count, sizeof(Node *)) : NULL;
        if (!many) {
            node_release(node);
            fail_memory(err);
            return NULL;
        }
        node->inputs = many;
    }
    node->op = op;
    node->input_count = (uint32_t)input_count;
    for (size_t i = 0; i < input_count; i++) {
        node->inputs[i] = node_retain(inputs[i]);
        node->is_unknown |= inputs[i]->is_unknown;
        if (node_is_traced(inputs[i]) && dtype_is_float(dtype)) node_trace(node);
    }
    add_pending(graph, node);
    return node;
}

// Makes a leaf of the node. Inputs that this leaves unheld go on the front of the list `dead`.
static Node *detach(Node *node, Node *dead) {
    node_set_aside(node);
    if (node->past_op) {
        list_remove(&node->graph->remembered, node);
        node->input_count = node->past_input_count;
        node->past_input_count = 0;
        node->past_op = NULL;
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        Node *input = node->inputs[i];
        if (--input->refs > 0) continue;
        input->next = dead;
        dead = input;
    }
    if (node->input_count > NODE_FEW_INPUTS) free((void *)node->inputs);
    node->input_count = 0;
    node->op = NULL;
    return dead;
}

static void recycle(Node *node) {
    while (node->derived) node_forget(node, node->derived->destroy);
    buffer_release(node->value.buffer);
    if (node->origin) origin_release(node->origin);
    Graph *graph = node->graph;
    if (graph->spare_count == max_spare_nodes) {
        free(node);
        return;
    }
    node->next = graph->spare;
    graph->spare = node;
    graph->spare_count++;
}

// Frees a list of nodes and all that only they hold, in a loop, as a chain may be of any length.
static void bury(Node *dead) {
    while (dead) {
        Node *node = dead;
        dead = detach(node, node->next);
        recycle(node);
    }
}

void node_release(Node *node) {
    if (!node || --node->refs > 0) return;
    node->next = NULL;
    bury(node);
}

void node_settle(Node *node) {
    if (!node_is_traced(node)) {
        bury(detach(node, NULL));
        return;
    }
    node_set_aside(node);
    list_append(&node->graph->remembered, node);
    node->past_op = node->op;
    node->past_input_count = node->input_count;
    node->op = NULL;
    node->input_count = 0;
}

TraceMark graph_begin_trace(Graph *graph) {
    TraceMark mark = {graph->trace == 0, graph->trace_start};
    while (graph->trace == 0) graph->trace = ++graph->traces_made;
    graph->trace_start = graph->nodes_made;
    return mark;
}

void graph_end_trace(Graph *graph, TraceMark mark) {
    graph->trace_start = mark.outer_start;
    if (!mark.is_outermost) return;
    graph->trace = 0;
    while (graph->remembered.oldest) bury(detach(graph->remembered.oldest, NULL));
}

Derived *node_derived(const Node *node, void (*destroy)(Derived *)) {
    Derived *derived = node->derived;
    while (derived && derived->destroy != destroy) derived = derived->next;
    return derived;
}

void node_forget(Node *node, void (*destroy)(Derived *)) {
    Derived **link = &node->derived;
    while (*link && (*link)->destroy != destroy) link = &(*link)->next;
    Derived *derived = *link;
    if (!derived) return;
    *link = derived->next;
    destroy(derived);
}

void graph_free(Graph *graph) {
    while (graph->spare) {
        Node *node = graph->spare;
        graph->spare = node->next;
        free(node);
    }
    graph->spare_count = 0;
}
