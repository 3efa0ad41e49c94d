// edit.h: keeps track of what statements at the prompt do to an open model, so that it can be
// undone or saved.
//
// A weight simply changes, and `freeze` adds a line to the source.
// A new child or a pin is made real by running the script again, with a line added to its source or
// the pin in force, and with the weights carried over by path. So the model in memory is always the
// one that a saved file would give.
//
// Every call fails into the model's Error.
#pragma once

#include "interp/model/model.h"

// The model at one moment.
typedef struct {
    Tree tree;     // empty if there is no `model`
    Value *values; // for each entry that is a weight, what it held
    bool *frozen;  // for each entry, whether it was
    const Source *entry;
    size_t pin_count;
    bool is_saved;
} Version;

// Starts as all zeros.
typedef struct {
    Model *model;
    ARRAY(Version) versions; // the last is the present
    Table definitions;       // the Ast of each function and module that was typed, by name
    ARRAY(const Ast *) uses; // and of each `use`
} Editor;

bool editor_open(Editor *editor, Model *model); // close it even after a failure
void editor_close(Editor *editor);

// Call this after each statement, even one that failed. If what it did cannot be kept, it fails and
// puts the model back as it was. `statement` is NULL for one that failed or was not nnl.
bool editor_commit(Editor *editor, const Ast *statement);

bool editor_undo(Editor *editor);
bool editor_reload(Editor *editor, const char *name); // drops all changes

// Adds a checkpoint to the model's own file, or with a path writes a new one.
bool editor_save(Editor *editor, const char *path);

// Valid until the next of the calls above.
static inline Version *editor_present(const Editor *editor) {
    return &editor->versions.items[editor->versions.count - 1];
}

// ---- edit_source.c

// Adds the statement that freezes or unfreezes what is at a path.
bool edit_source_freeze(Vm *vm, const char *path, bool is_frozen, Text *out);

// Adds the statements that turn the present tree into `wanted` when they follow the script.
bool edit_source(Editor *editor, const Tree *wanted, Text *out);
