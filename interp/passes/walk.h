// walk.h: gathers the nodes that a run needs, and describes them for the cache of plans.
#pragma once

#include "lang/base/array.h"
#include "lang/graph/node.h"

typedef struct {
    Node *node;    // borrowed
    uint32_t uses; // as an input of the others
} Slot;

// Starts as all zeros, and keeps its memory from one walk to the next.
typedef struct {
    ARRAY(Slot) slots; // the roots, then their inputs, and so on; Node.slot is the index

    // The ops, edges, dtypes, ranks, axes of size 1, and which results are wanted. Sizes and
    // parameters are left out, so walks with equal keys can share a plan.
    ARRAY(uint64_t) key;
} Walk;

// Clear it, add the roots, and finish it. These return false when memory runs out.
void walk_clear(Walk *walk);
bool walk_add(Walk *walk, Node *node);
bool walk_finish(Walk *walk);
void walk_free(Walk *walk);

// Whether anything outside the walk holds the node, which must then get its elements.
static inline bool slot_is_wanted(const Slot *slot) {
    return (uint32_t)slot->node->refs > slot->uses;
}
