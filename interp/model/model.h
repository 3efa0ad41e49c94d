// model.h: an open model: its source, the tree that the source builds, and the file that holds its
// weights, bound together.
//
//     Model *model = model_new(&options, err);
//     if (model && model_load(model, "whisper.db")) ... vm_root(model->vm) ...
//     model_free(model);
//
// Every call fails into the Error that model_new was given.
//
// In a cluster, all ranks load a model together. Rank 0 alone opens its files, and has a `store`.
// The others get the sources and a replica of the checkpoint from it.
#pragma once

#include "interp/cluster/cluster.h"
#include "interp/exec/exec.h"
#include "interp/formats/access.h"
#include "interp/formats/repository.h"
#include "interp/model/sources.h"
#include "interp/store/store.h"
#include "lang/eval/vm.h"

// How a model reaches the user. The first three functions are needed, and the others may be NULL.
typedef struct {
    void *context;
    bool (*write)(void *context, Stream stream, const char *bytes, size_t length, Error *err);
    void (*warn)(void *context, const char *message);
    void (*progress)(void *context, const char *what, uint64_t done, uint64_t total); // in bytes

    // Shows a line on standard error until the next output, or with "" clears it. Returns whether
    // it could, which takes a terminal.
    bool (*status)(void *context, const char *line);

    // Adds a line of standard input, with its newline if it has one, or nothing at the end.
    bool (*read_line)(void *context, const char *prompt, Text *line, Error *err);

    int (*width)(void *context); // of standard output; 0 if it has none
    bool colour;                 // standard output takes it
} Console;

enum { MAX_THREADS = 1024 };

typedef enum {
    MODE_RUN,
    MODE_QUIET,   // the script prints and saves nothing
    MODE_CHECK,   // and no weight is made or read
    MODE_DECLARE, // as vm_declare
} ModelMode;

typedef struct {
    Console console;
    const Builtin *const *families; // more builtins, whose host is the Model; ends with NULL
    ExecutorOptions executor;
    Interrupt *interrupt; // or NULL
    Cluster *cluster;     // or NULL
    uint64_t seed;
    ModelMode mode;
    const char *weights;   // a model file for a script to bind to, or NULL
    bool makes_weights;    // that file is made if there is none
    bool force;            // files may be replaced
    const Access *granted; // paths that its source may use besides its own; borrowed, or NULL
} ModelOptions;

// What has been changed at the prompt, and stands in front of what is stored.
typedef struct {
    ARRAY(HyperparamRow) pins; // the last of a name counts
    const Map *values;         // while the tree is built again: its tensors and assets, by path
} Edits;

typedef struct {
    ModelOptions options;
    Error *err;
    Vm *vm;
    Executor *executor;
    Access access; // allow paths before loading, or before a call that needs them
    Sources sources;

    Store *store;           // or NULL
    Manifest stored;        // the checkpoint that the tree is bound to; empty without a store
    int64_t replicated;     // the id of the checkpoint that all ranks have, or 0
    bool made_file;         // the load made the file of `options.weights`
    Repository *repository; // what is being imported, borrowed; or NULL
    Edits edits;
    ARRAY(const SourceFile *) entered; // the used model files that are running, outermost first

    Host host;
    Library libraries[5];
} Model;

Model *model_new(const ModelOptions *options, Error *err);
void model_free(Model *model); // accepts NULL

// Frees a model whose work has failed, and removes a file that it made and never added to.
void model_abandon(Model *model); // accepts NULL

// Runs the top level of a script, a model file, FILE@N for its checkpoint N, or "hf:org/name".
// Each of the loads is for a new model.
bool model_load(Model *model, const char *name);

// Loads it once more into the same Vm. After a failure the model is as it was.
bool model_reload(Model *model, const char *name);

// Loads a model file with today's `models.*` sources in place of those that it holds.
bool model_load_renewed(Model *model, const char *name);

// Loads a script that is in no file.
bool model_load_text(Model *model, const char *name, const char *text);

// Whether `name` is a model file, or FILE@N of one.
bool is_model_file(const char *name);

// Opens such a file and fills an empty manifest with its checkpoint, without running its source.
Store *model_file_open(const char *name, Manifest *manifest, Error *err);

// For all ranks to call: gives the others rank 0's checkpoint, if that holds a newer training
// state.
bool model_share_state(Model *model);

// The whole tree, with or without the assets settled. Fails if the script sets no `model`.
bool model_tree(Model *model, bool with_assets, Tree *tree);

// Fails, with a path, unless the tree and the model's file have the same tensors.
bool model_check_fits(Model *model);
bool model_warn_of_misfits(Model *model); // only warns of that

// The row that says whether a hyperparameter is pinned, and to what; or NULL.
const HyperparamRow *model_hyperparam(const Model *model, const char *path, const char *name);

// Writes a new model file that holds the model as it is now.
bool model_save(Model *model, const char *path, const char *label);

bool model_warn(Model *model, const char *format, ...) PRINTF_LIKE(2, 3); // false if out of memory
