// sources.h: the texts that a model is made of, and where a `use` finds them.
//
// Each has a key, under which a model file stores it: "models.whisper" for a file of the stdlib,
// and for any other its path from the entry script's folder. A script on disk uses files on disk.
// A script from a model file uses only what that file holds.
#pragma once

#include "interp/store/manifest.h"
#include "lang/eval/vm.h"

typedef struct {
    Source source;
    const char *key;
    bool is_prelude; // of the stdlib but not of `models`, so never stored
} SourceFile;

// Starts as all zeros.
typedef struct {
    Arena arena;
    Table files; // by key, in the order of their first use
    const Source *entry;
    const char *prefix;     // makes a key into a name that the user can find
    const Manifest *stored; // or NULL
    bool renews_stdlib;     // the stored `models.*` sources give way to today's
} Sources;

bool sources_add_prelude(Sources *sources, Vm *vm, Error *err);

// One of these sets the entry.
bool sources_open_script(Sources *sources, const char *path, Error *err);
bool sources_open_stored(Sources *sources, const Manifest *stored, const char *file, Error *err);
bool sources_open_text(Sources *sources, const char *name, const char *text, Error *err);

// The source for `use NAME`, or for `use "NAME"` if `is_file`, in the source `from`; or NULL.
const Source *sources_find(Sources *sources, const char *name, bool is_file, const Source *from,
                           Error *err);

void sources_free(Sources *sources);

// The key of a file of the stdlib, whose name is like "models/whisper.nnl"; or NULL.
const char *stdlib_key(Arena *arena, const char *name);
