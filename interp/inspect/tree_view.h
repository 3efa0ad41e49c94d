// tree_view.h: the module tree as text, in three layouts. These fail into vm_error(vm).
#pragma once

#include "interp/inspect/survey.h"

typedef struct {
    Vm *vm;
    const Tree *tree;
    size_t top;           // the entry of a module
    int depth;            // how many levels to show below it
    const Survey *survey; // adds outputs and FLOPs; or NULL
    int width;            // of the terminal, which long settings are cut to fit; or 0
    bool colour;
} TreeView;

bool tree_view_table(const TreeView *view, Text *out); // columns, with like blocks folded
bool tree_view_plain(const TreeView *view, Text *out); // nested braces, as Burn prints
bool tree_view_json(const TreeView *view, Text *out);

// What the layouts share.

static inline const TreeEntry *view_entry(const TreeView *view, size_t index) {
    return &view->tree->entries.items[index];
}

// Whether an entry has child modules, and the view is deep enough to show them.
bool view_opens(const TreeView *view, size_t index);

bool module_hyperparams(Vm *vm, Value module, Value *map); // makes a map of them

// Adds "name: value" for each thing that a module shows, with `between` between them.
bool view_settings(const TreeView *view, size_t index, const char *between, Text *out);
