// flow.h: what a module's `forward` does to inputs that have only shapes: the nodes that lead from
// those to the results, and the calls of modules that made them.
//
// Nodes are numbered as they are made, so a node's serial tells which call made it.
#pragma once

#include "interp/inspect/picture.h"

typedef struct {
    size_t entry;
    size_t parent;        // a call; the first call is its own
    uint64_t first, last; // the serials of the nodes that it made
    bool is_closed;       // so calls from within it are not listed
} ModuleCall;

// Starts as all zeros.
typedef struct {
    Value forward;
    Value inputs, results;   // lists; the results are all tensors
    ARRAY(ModuleCall) calls; // in the order that they began, from that of the subject's top on
    ARRAY(Node *) nodes;     // the ops that depend on an input, the oldest first, without views
} ForwardFlow;

// Call flow_free() even after a failure.
bool flow_follow(const Subject *subject, ForwardFlow *flow);
void flow_free(ForwardFlow *flow);

size_t flow_call_of(const ForwardFlow *flow, const Node *node); // the innermost that made it
bool flow_is_hidden(const ForwardFlow *flow, const Node *node); // an op within a closed call

// Looks through views that are not hidden, and through what is worked out from one weight alone.
const Node *flow_source_of(const ForwardFlow *flow, const Node *node);
