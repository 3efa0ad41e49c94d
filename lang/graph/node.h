// node.h: the dataflow graph. A tensor in a script is a counted reference to a node.
//
// A node knows its dtype and shape from birth, and never changes its meaning. It gets its elements
// only when somebody runs it. Functions that return a node return a new reference, or NULL.
#pragma once

#include "lang/graph/origin.h"

// Random ops are counter-based: each takes its place in the stream when it is made.
typedef struct {
    uint64_t key, counter;
} Random;

// What the nodes of one model share. Starts as all zeros.
typedef struct {
    Site site;        // where new nodes are being made; the evaluator keeps it current
    Random random;    // the evaluator swaps in a stream of its own for each initialiser
    size_t pending;   // live nodes made since the last flush that wait to be computed
    double flops;     // grows by the arithmetic of each node that is made
    bool shapes_only; // refuses to read an origin or to compute a large result
} Graph;

typedef struct Node {
    int refs;
    DType dtype;
    Shape shape;
    struct Weight *weight; // the module's tensor whose value this is; the evaluator's to set
} Node;

static inline Node *node_retain(Node *node) {
    node->refs++;
    return node;
}
void node_release(Node *node); // accepts NULL

// A leaf with a copy of these row-major elements.
Node *node_of_data(Graph *graph, DType dtype, const Shape *shape, const void *data, Error *err);

// A leaf that reads its elements on first use. Retains the origin.
Node *node_of_origin(Graph *graph, Origin *origin, Error *err);

// The origin that holds exactly this node's elements, borrowed, or NULL. It sees through aliases.
Origin *node_origin(const Node *node);

// A leaf with no elements, for a walk that only checks shapes.
Node *node_placeholder(Graph *graph, DType dtype, const Shape *shape, Error *err);

void graph_free(Graph *graph); // after all its nodes are released
