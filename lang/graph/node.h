// node.h: the dataflow graph. A tensor in a script is a counted reference to a node.
//
// A node knows its dtype and shape from birth, and never changes its meaning. It gets its elements
// only when somebody runs it, and then lets go of its inputs. Whoever holds a node must count: one
// that only other nodes hold may be fused away or overwritten. Functions that return a node return
// a new reference, or NULL.
#pragma once

#include "lang/base/interrupt.h"
#include "lang/graph/origin.h"
#include "lang/graph/tensor.h"

typedef struct Node Node;
typedef struct Op Op; // what a node computes; the host defines it

// Random ops are counter-based: each takes its place in the stream when it is made.
typedef struct {
    uint64_t key, counter;
} Random;

typedef struct {
    Node *oldest, *newest;
} NodeList;

// What the nodes of one model share. Starts as all zeros, and must not move while they live.
typedef struct {
    Site site;                 // where new nodes are being made; the evaluator keeps it current
    Random random;             // the evaluator swaps in a stream of its own for each initialiser
    size_t pending;            // live nodes made since the last flush that wait to be computed
    double flops;              // grows by the arithmetic of each node that is made
    bool shapes_only;          // refuses to read an origin or to compute a large result
    Interrupt *interrupt;      // or NULL
    struct Watch *watch;       // the host's, while it looks at each node as it is made; or NULL
    struct Listener *listener; // the host's, while it notes each tensor function that is called

    uint32_t trace;       // the number of the trace that is open, or 0: see graph_begin_trace()
    uint64_t trace_start; // the serial of the last node made before the innermost trace began
    bool is_training;     // a module's gradient has been taken, so denormals count as zero

    NodeList waiting;    // the pending nodes
    NodeList remembered; // computed nodes that keep their history
    uint32_t traces_made;
    Node *spare; // released nodes, to be used again
    size_t spare_count;
    uint64_t nodes_made;
} Graph;

// Something worked out from a node's elements, such as a packed copy, that dies with the node.
// To make a kind of it, start a struct with this one.
typedef struct Derived {
    struct Derived *next;
    void (*destroy)(struct Derived *derived); // frees it; also tells its kind
} Derived;

enum { NODE_FEW_INPUTS = 4, NODE_PARAMS_SIZE = 136 };

// The fields that every walk reads come first, so that they share a cache line.
struct Node {
    int refs;
    uint32_t input_count;
    const Op *op; // NULL in a leaf, which is what a node becomes when it has been computed
    Node **inputs;
    Origin *origin;   // where a leaf's elements can be read, again if need be; or NULL
    Derived *derived; // a list
    Graph *graph;
    uint32_t slot;    // its place in the latest walk that met it
    uint32_t pattern; // its dtype, its rank, and which of its axes have size 1
    bool is_pending;  // counted in Graph.pending
    bool is_unknown;  // a placeholder, or made from one
    bool is_literal;  // a script's number or list, which takes its dtype from the other operand
    bool read_plain;  // a weight that some op needs unpacked
    bool multiplied;  // a weight that has been through a large product
    bool is_folded;   // made of weights alone, and kept as long as they are
    uint8_t depth;    // the longest chain of ops that it waits for, as of the last flush
    uint32_t trace;   // the latest trace that it was in
    uint32_t entry;   // its place in the latest backward pass that met it

    // What `op` and `input_count` were, in a traced node that has been computed.
    uint32_t past_input_count;
    const Op *past_op;

    Node *few_inputs[NODE_FEW_INPUTS];
    Node *older, *newer; // among the pending or the remembered
    Node *next;          // in a list of nodes being built, being freed or spare
    uint64_t serial;     // greater than that of any node made before it

    union {
        Tensor value; // has a buffer once the node is computed or loaded
        struct {
            DType dtype;
            Shape shape;
        };
    };
    struct Weight *weight; // the module's tensor whose value this is; the evaluator's to set
    Site site;
    _Alignas(int64_t) char params[NODE_PARAMS_SIZE]; // the op's own
};

static inline Node *node_retain(Node *node) {
    node->refs++;
    return node;
}
void node_release(Node *node); // accepts NULL

// A leaf with a copy of these row-major elements.
Node *node_of_data(Graph *graph, DType dtype, const Shape *shape, const void *data, Error *err);

// A leaf with room for row-major elements, which the caller writes at `value.data`.
Node *node_blank(Graph *graph, DType dtype, const Shape *shape, Error *err);

// A leaf that reads its elements on first use. Retains the origin.
Node *node_of_origin(Graph *graph, Origin *origin, Error *err);

// The origin that holds exactly this node's elements, borrowed, or NULL.
Origin *node_origin(const Node *node);

// A leaf with no elements, for a walk that only checks shapes.
Node *node_placeholder(Graph *graph, DType dtype, const Shape *shape, Error *err);

// A pending node. Retains the inputs, and leaves `params` for the caller to fill.
Node *node_of_op(Graph *graph, const Op *op, DType dtype, const Shape *shape, Node *const *inputs,
                 size_t input_count, Error *err);

// Turns a node whose value has just been computed into a leaf.
void node_settle(Node *node);

// Stops counting a node as pending. It can still be run.
void node_set_aside(Node *node);

// A trace keeps what a gradient needs. While one is open, each float node that is made from a
// traced node is traced too, and when it is computed it keeps its op and its inputs, as its
// history. Traces nest, and history lasts until the outermost ends.
typedef struct {
    bool is_outermost;
    uint64_t outer_start;
} TraceMark;
TraceMark graph_begin_trace(Graph *graph);
void graph_end_trace(Graph *graph, TraceMark mark);

static inline void node_trace(Node *node) { node->trace = node->graph->trace; }
static inline bool node_is_traced(const Node *node) {
    return node->trace != 0 && node->trace == node->graph->trace;
}

// The node's derived data of the kind that `destroy` frees, or NULL; and a way to be rid of it.
Derived *node_derived(const Node *node, void (*destroy)(Derived *));
void node_forget(Node *node, void (*destroy)(Derived *));

void graph_free(Graph *graph); // after all its nodes are released
