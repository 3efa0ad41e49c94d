// scope.h: the tree of modules that an import makes.
#pragma once

#include "interp/onnx/graph.h"

// A constructor's argument, as it is written.
typedef struct {
    const char *name, *text;
    const char *otherwise; // its default, or NULL if it is given by position
} OnnxArgument;

typedef struct {
    const char *name; // "weight"
    OnnxValue *value; // a constant
    bool is_transposed;
} OnnxWeight;

// A module of the stdlib.
struct OnnxLayer {
    const char *kind; // "Conv2d"
    ARRAY(OnnxArgument) arguments;
    ARRAY(OnnxWeight) weights;
};

struct OnnxScope {
    const char *name;  // in its parent
    const char *path;  // from the root
    const char *kind;  // PyTorch's class, or NULL
    OnnxScope *parent; // NULL for the root
    int depth;
    ARRAY(OnnxScope *) children; // in the order of their first use; those of a list, by index
    OnnxValues tensors;          // the constants that it holds
    ARRAY(OnnxGraph *) calls;    // what each call of it does
    OnnxLayer *layer;            // if it is one
    bool is_list;

    // The rest is for one pass at a time.
    size_t nodes, mark;
    bool has_weights;
    OnnxScope *alias;
    struct OnnxInstance *instance;
};

static inline bool scope_contains(const OnnxScope *outer, const OnnxScope *inner) {
    while (inner->depth > outer->depth) inner = inner->parent;
    return inner == outer;
}

// Adds the expression by which a method of `from` reaches a module within it: "self.blocks[0].up".
void scope_spell(Text *out, const OnnxScope *from, const OnnxScope *to);
