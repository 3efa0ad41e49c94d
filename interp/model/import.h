// import.h: makes a model file from a checkpoint that was saved elsewhere.
#pragma once

#include "interp/model/model.h"

typedef struct {
    const char *source; // "hf:org/name[@revision]", a folder, a file of tensors or a model file
    const char *output;
    const char *script;         // the model to fill; NULL goes by config.json, or by the names
    const char *const *renames; // each "REGEX=TO", applied in order to every tensor's name
    size_t rename_count;
    bool partial; // tensors may be missing or unused
    Text *notes;  // gets a line for each thing that was decided on the way; or NULL
} Import;

// When the tensors do not fit the model, `problems` gets a line for each that does not.
bool import_model(const Import *import, const ModelOptions *options, Text *problems, Error *err);

// The same, from a repository that is open.
bool import_repository(const Import *import, Repository *repository, const ModelOptions *options,
                       Text *problems, Error *err);

// Loads a file of tensors into a new model, as the tree that its names make. Nothing is written.
bool import_bare_open(Model *model, const char *path);

Repository *import_open(const char *source, const Console *console, Error *err);

// Applies each "REGEX=TO" in turn to every name. Fails if two tensors end up with one name.
bool tensor_set_rename(TensorSet *set, const char *const *rules, size_t count, Error *err);

// architecture.c: the source of the stdlib's model for the repository's config.json.
bool architecture_source(Repository *repository, const char *name, const ModelOptions *options,
                         Text *source, Error *err);

// bare.c: the source of a tree that holds these tensors and nothing else.
bool bare_source(Vm *vm, const TensorSet *set, Text *source);

// match.c: gives each tensor of the model the one of its path in a map.
bool match_tensors(Model *model, const Map *tensors, bool partial, Text *problems);
