// vm.h: the evaluator, as its host sees it.
//
// The language knows no operation, kernel or file. The host hands it one table of those, then runs
// the stdlib and a script:
//
//     Vm *vm = vm_new(&host, seed, err);
//     vm_add_prelude(vm, stdlib_source);  ...
//     vm_run(vm, script);
//     vm_find(vm, "main", &main);  vm_call(vm, main, NULL, 0, &result);
//
// Every call fails into the Error given to vm_new. Release all values before vm_free.
#pragma once

#include "lang/eval/tree.h"

typedef struct {
    const Builtin *const *families; // ends with NULL, and each family with an empty builtin
    void *context;                  // becomes Call.host
} Library;

typedef struct {
    void *context; // the first argument of each function below
    const Library *libraries;
    size_t library_count;
    const char *const *foreign_types; // their names, ending with NULL

    // The source that a `use` in `from` names. One file is always the same Source.
    bool (*find_source)(void *context, const Ast *use, const Source *from, const Source **source);

    bool (*write)(void *context, Stream stream, const char *bytes, size_t length);
    bool (*elements)(void *context, Node *node, const void **elements); // as vm_elements
    bool (*flush)(void *context); // computes the nodes that wait

    // What the model file holds at a path. Each leaves its result alone when there is nothing.
    bool (*pinned)(void *context, const char *path, const char *name, Value *value);
    bool (*stored_tensor)(void *context, const char *path, Value *value);
    bool (*stored_asset)(void *context, const char *path, Value *value);

    // Between these two, the entry of a used model file runs, and those three answer for that file.
    // It has no weights when it is only a part of another file's source.
    bool (*enter_model)(void *context, const Source *entry, bool *has_weights);
    void (*leave_model)(void *context);

    // If set, this is kept true while source out of a model file runs, with what that calls.
    bool *is_confined;

    // Records what is assigned to a hyperparameter at the prompt. It may be NULL if there is none.
    bool (*pin)(void *context, const Module *module, int parameter, Value value);
} Host;

// Is told of each call of a module or one of its methods. `result` is NULL after a failure.
typedef struct {
    void *context;
    void (*enter)(void *context, Value module);
    void (*leave)(void *context, Value module, bool is_forward, const Value *result);
} Observer;

Vm *vm_new(const Host *host, uint64_t seed, Error *err); // the host must outlive it
void vm_free(Vm *vm);                                    // accepts NULL

Graph *vm_graph(Vm *vm);

// NULL stops it. Returns the one that it replaces.
const Observer *vm_observe(Vm *vm, const Observer *observer);

// Adds a file whose public names every other file sees without a `use`. It runs when one of them is
// first needed, so it should do nothing but define them, each at the start of a line.
bool vm_add_prelude(Vm *vm, const Source *source);

// Runs the script's top level, and then fixes the tree under its `model`. A later call starts
// afresh but for the prompt's variables; if that fails, the earlier script and tree stay in force.
bool vm_run(Vm *vm, const Source *script);

// In place of vm_run: runs nothing but the script's `use`, `fn` and `module` statements, and tells
// whether its `main`, or without one the `main` of any module, has a parameter of this name.
bool vm_declare(Vm *vm, const Source *script);
bool vm_main_takes(Vm *vm, const char *name);

// Fails on the first name in the user's files that is defined nowhere, whether or not it has run.
bool vm_check_names(Vm *vm);

// These borrow their results, and give an unset value when there is none.
Value vm_root(Vm *vm);
Value vm_find(Vm *vm, const char *name); // a top-level name of the script or of a file that it uses

// The assets declared at the top level: a map by name, which the host may add to.
Map *vm_assets(Vm *vm);

bool vm_apply(Vm *vm, Value callee, const Argument *args, size_t count, Value *result);

// The method `name` of a module, or an unset value. A list's `forward` is its first module's.
bool vm_find_method(Vm *vm, Value module, const char *name, Value *method);

// Gives a list with a placeholder tensor for each argument that `function` needs. The first have
// the `given` shapes, and the others their signature's, with sample values for the free sizes.
bool vm_sample_arguments(Vm *vm, Function *function, const Shape *given, size_t count,
                         Value *samples);

bool vm_tensor(Vm *vm, Value data, Value *tensor); // `tensor(data)`

// A deep copy. A copied module has the same weights, ties included, but no path.
bool vm_copy(Vm *vm, Value value, Value *copy);
