// sources.h: the texts that a model is made of, and where a `use` finds them.
//
// Each has a key, under which a model file stores it: "models.whisper" for a file of the stdlib,
// and for any other its path from the entry script's folder. A script on disk uses files on disk.
// A script from a model file uses only what that file holds. A model file that is used counts as a
// folder of its sources, in which its entry is called `_model.nnl`.
#pragma once

#include "interp/cluster/cluster.h"
#include "interp/store/store.h"
#include "lang/eval/vm.h"

// A model file that a script uses.
typedef struct {
    Store *store; // NULL on all ranks but 0
    Manifest stored;
} Base;

typedef struct {
    Source source;
    const char *key;
    const char *prefix;   // makes a key into a name that the user can find
    const Manifest *home; // the checkpoint that it came out of, or NULL
    const char *home_key; // and its key there
    const Base *base;     // of which it is the entry, or NULL
    bool is_prelude;      // of the stdlib but not of `models` or `onnx`, so never stored
} SourceFile;

// Starts as all zeros. A source lasts until sources_free(), even once it is out of `files`.
typedef struct {
    Arena arena;
    Table files; // by key, in the order of their first use
    const Source *entry;
    const Manifest *stored; // that the entry came out of, or NULL
    bool renews_stdlib;     // the stored `models.*` sources give way to today's
    bool has_no_folder;     // `use` finds no file on the disk
    ARRAY(Base *) bases;
    Cluster *cluster;   // whose rank 0 reads the files for all; or NULL
    bool only_declares; // so no rank will ask for a weight
} Sources;

static inline const SourceFile *source_file(const Source *source) {
    return (const SourceFile *)source;
}

bool sources_add_prelude(Sources *sources, Vm *vm, Error *err);

// As model_file_open on rank 0. The others get the manifest, and no store.
bool sources_open_store(Sources *sources, const char *name, Store **store, Manifest *manifest,
                        Error *err);

// One of these sets the entry.
bool sources_open_script(Sources *sources, const char *path, Error *err);
bool sources_open_stored(Sources *sources, const Manifest *stored, const char *file, Error *err);
bool sources_open_text(Sources *sources, const char *name, const char *text, Error *err);

// The source for `use NAME`, or for `use "NAME"` if `is_file`, in the source `from`; or NULL.
const Source *sources_find(Sources *sources, const char *name, bool is_file, const Source *from,
                           Error *err);

// Text that was typed, which is no part of the model. It uses files in the working folder.
const Source *sources_typed(Sources *sources, const char *name, const char *text, Error *err);

// A copy of the entry with more text at its end; and a way to make either one the entry.
const Source *sources_extended(Sources *sources, const char *more, Error *err);
void sources_set_entry(Sources *sources, const Source *entry);

// Moves all of `files` to `old`, and keeps only the prelude, so that an entry can be opened anew.
bool sources_forget(Sources *sources, Table *old, Error *err);

void sources_free(Sources *sources);

// The key of a file of the stdlib, whose name is like "models/whisper.nnl"; or NULL.
const char *stdlib_key(Arena *arena, const char *name);
