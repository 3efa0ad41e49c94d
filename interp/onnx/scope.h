// scope.h: the tree of modules that an import makes.
#pragma once

#include "interp/onnx/graph.h"

// A constructor's argument, as it is written.
typedef struct {
    const char *name, *text;
    const char *otherwise; // its default, or NULL if it is given by position
} OnnxArgument;
typedef ARRAY(OnnxArgument) OnnxArguments;

typedef struct {
    const char *name; // "weight"
    OnnxValue *value; // a constant
    Shape shape;      // in the layer
    bool is_transposed;
} OnnxWeight;

// A module of the stdlib.
struct OnnxLayer {
    const char *kind; // "Conv2d"
    OnnxArguments arguments;
    ARRAY(OnnxWeight) weights;
    bool is_named; // its weights tell its path
};

struct OnnxScope {
    const char *name;  // in its parent
    const char *path;  // from the root
    const char *kind;  // PyTorch's class, or NULL
    OnnxScope *parent; // NULL for the root
    int depth;
    ARRAY(OnnxScope *) children; // in the order of first use; a list's by index, with NULL in gaps
    OnnxValues tensors;          // the constants that it holds
    OnnxLayer *layer;            // if it is one
    bool is_list;
    OnnxNames methods; // the text of each, after its name

    // The rest is for one pass.
    OnnxScope *alias;
    size_t nodes;
    bool is_kept, is_attached, has_kept_child, is_disputed;
    struct OnnxGroup *group;
    struct OnnxInstance *instance;
};

typedef struct {
    OnnxModel *model;
    OnnxScope *root;
    Table by_path; // of every scope that was ever made, each after its parent
    Table taken;   // the paths of scopes and tensors
} OnnxTree;

bool onnx_tree_start(OnnxTree *tree, OnnxModel *model);
void onnx_tree_free(OnnxTree *tree);

// These find or make a scope, and give NULL when memory runs out. Odd names become identifiers.
OnnxScope *scope_child(OnnxTree *tree, OnnxScope *parent, const char *name);
OnnxScope *scope_at(OnnxTree *tree, OnnxScope *from, const char *path, size_t length);

// A name like `name` that nothing in the scope has yet, or NULL.
const char *scope_new_name(OnnxTree *tree, const OnnxScope *scope, const char *name,
                           const char *otherwise);

OnnxScope *scope_common(OnnxScope *a, OnnxScope *b);                // the deepest that holds both
OnnxScope *scope_towards(const OnnxScope *outer, OnnxScope *inner); // the child that holds `inner`
bool scope_contains(const OnnxScope *outer, const OnnxScope *inner);

// Adds the expression by which a method of `from` reaches a module within it: "self.blocks[0].up".
void scope_spell(Text *out, const char *start, const OnnxScope *from, const OnnxScope *to);

// Whether a tensor's name is a path that a person chose, such as "blocks.0.up.weight".
bool is_chosen_path(const char *name);
