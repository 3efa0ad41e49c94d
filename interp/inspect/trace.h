// trace.h: watches a call, and names each tensor that a module's `forward` returns.
//
// A tensor's key is its module's path, with `#2` for that module's second call and `:1` for its
// second result. Lists and maps in a result count as their items, in order. Nothing is computed
// here: a listener that wants values asks for them.
#pragma once

#include "lang/eval/vm.h"

typedef struct {
    const char *key;
    const TreeEntry *module;
    Node *node;
} TracedOutput;

// `begin` and `end` may be NULL. All fail into vm_error(vm), and then the listener hears no more.
typedef struct {
    void *context;
    bool (*begin)(void *context);                              // a module is called
    bool (*output)(void *context, const TracedOutput *output); // all is borrowed
    bool (*end)(void *context);                                // and its outputs have been told
} TraceListener;

// Calls `callee`, and tells the listener of the modules in the tree. One that stands at several
// paths goes by the first.
bool trace_call(Vm *vm, const Tree *tree, const TraceListener *listener, Value callee,
                const Argument *args, size_t count);
