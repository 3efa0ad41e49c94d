// cache.h: the model files that hub models are imported into when they are used by name.
//
// They lie in $NNL_CACHE, or else in nnl/ under $XDG_CACHE_HOME or ~/.cache. A file's name holds
// the model's, its commit and a hash of the stdlib, so a change in either leads to a new import.
#pragma once

#include "interp/model/model.h"

// The path of the model file for "hf:org/name[@revision]", for the caller to free(); or NULL.
char *cache_import(const char *name, const ModelOptions *options, Error *err);

typedef struct {
    char *path;
    char *name; // "hf:org/name@commit"
    uint64_t bytes;
} CachedModel;

typedef ARRAY(CachedModel) CachedModels;

// Adds them in order of name. The caller frees the list even after a failure.
bool cache_list(CachedModels *models, Error *err);
void cache_list_free(CachedModels *models);
