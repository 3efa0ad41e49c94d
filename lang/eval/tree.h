// tree.h: a module and everything under it, laid flat in the order of the source.
#pragma once

#include "lang/base/arena.h"
#include "lang/base/array.h"
#include "lang/eval/module.h"

typedef struct {
    const char *path; // from the top of this tree, whose own path is ""
    const char *name; // the last part of the path
    Value value;      // a module, a list or map of modules, or a weight
    size_t parent;    // an index; the top's is its own
    size_t end;       // the index after its last descendant
    size_t first;     // the first entry that holds the same value: an earlier one, in a tie
    int depth;
} TreeEntry;

typedef struct {
    ARRAY(TreeEntry) entries;
    Table by_path;    // a set, in which a path's index is its entry's
    Value by_address; // a map from the address of each value to its first entry
    Arena arena;
} Tree;

// Builds every module under `top` and settles every tensor. Assets are listed, but settled only
// if `with_assets`. Call tree_free() even after a failure.
bool tree_collect(Vm *vm, Value top, bool with_assets, Tree *tree);
void tree_free(Tree *tree);

// Fails with a suggestion when there is no such path.
bool tree_find(const Tree *tree, const char *path, size_t *index, Error *err);

// The first entry that holds a module or a weight, if any does.
bool tree_locate(const Tree *tree, Value value, size_t *index);

static inline bool entry_is_module(const TreeEntry *entry) {
    return entry->value.type != VALUE_WEIGHT;
}

static inline bool entry_is_tensor(const TreeEntry *entry) {
    return entry->value.type == VALUE_WEIGHT && entry->value.weight->role != ROLE_ASSET;
}

static inline Node *entry_node(const TreeEntry *entry) { return entry->value.weight->value.node; }

const char *entry_kind(const TreeEntry *entry); // "Linear", "List", "Map", "param" and so on

// The elements of the params at and under an entry, and the bytes of all its tensors. A tie counts
// once.
typedef struct {
    double params, bytes;
} TreeSize;
TreeSize tree_size(const Tree *tree, size_t index);
