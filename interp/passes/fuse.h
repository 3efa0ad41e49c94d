// fuse.h: groups the nodes of a walk into steps, and puts the steps in order.
//
// A step is one node; or a product and the elementwise ops that become its Tail; or a series of
// convolutions with theirs; or a chain of pointwise ops. Its last node gets elements, and so does
// any other in a chain that is needed later. What fuses depends on the walk's key alone.
#pragma once

#include "interp/ops/op.h"
#include "interp/passes/walk.h"

typedef struct {
    uint32_t slot;
    bool ends_step;
} Member;

enum { MAX_STEP = 24 }; // members

// Writes a member for each node of the walk that has an op, and gives their number. With `fuse`
// false, each is a step of its own. Steps come in the order in which their results were written
// in the script. False if memory runs out.
bool fuse_steps(const Walk *walk, bool fuse, Member *members, size_t *count);

// Adds `next`, which uses `last`, to the tail of a product whose result so far is `last`.
// Returns false, with the tail as it was, if the kernels cannot do that.
bool tail_extend(Tail *tail, const Node *product, const Node *last, const Node *next);
