// manifest.h: one checkpoint of a model as plain rows, which the store saves and loads.
//
// Start with `Manifest manifest = {0}` and push rows in tree order. A string lives in the arena or
// outlives the manifest. The manifest owns one reference to each origin in its rows.
#pragma once

#include "lang/base/arena.h"
#include "lang/base/array.h"
#include "lang/base/table.h"
#include "lang/graph/origin.h"

typedef struct {
    int64_t id;        // from 1; a save fills it in
    int64_t parent;    // the checkpoint that this one was made from, or 0
    const char *label; // or NULL
    bool has_step;
    int64_t step;
    const char *created; // "2025-01-31T12:00:00Z"; a save ignores it and takes the present time
} CheckpointRow;

typedef struct {
    const char *name;
    const char *text; // after a load, followed by a NUL
    size_t length;
    bool is_entry; // true for exactly one source: the script that sets `model`
} SourceRow;

typedef struct {
    const char *name;
    const char *kind; // how to read the data: "json", "npy", "tokenizer"
    Origin *data;     // u8, of rank 1
} AssetRow;

// A module's position is its index. The root, whose path is "", comes first.
typedef struct {
    const char *path;
    const char *parent; // the path of an earlier row; NULL for the root
    const char *kind;
    int64_t n_params;
} ModuleRow;

typedef enum { SETTING_NULL, SETTING_INTEGER, SETTING_REAL, SETTING_TEXT } SettingKind;

// A hyperparameter's value. `type` is the type of this very value, not a declared one: "none";
// "bool" or "int" (integer); "float" (real, NaN too); "str" or "path" (text); "list" or "map" (text
// that should be JSON). Any other type is kept as it is. An UPDATE in SQL sets the type to match.
typedef struct {
    const char *type;
    SettingKind kind;
    int64_t integer;
    double real;
    const char *text;
} Setting;

// The rows of one module stand together.
typedef struct {
    const char *path; // the module's
    const char *name;
    Setting value; // the one in force
    bool pinned;
    Setting unpinned; // only if pinned: what the source gives, and `SET pinned = 0` brings back
} HyperparamRow;

typedef enum { TENSOR_PARAM, TENSOR_BUFFER } TensorRole;

typedef struct {
    const char *path, *module, *name;
    TensorRole role;
    bool frozen;
    const char *tied_to; // the path of a row that is not tied itself, or NULL
    DType dtype;         // as the source declares it

    // Gives the shape and the encoding: its origin_stored() bytes are saved and come back as they
    // are. A tied row needs none for a save, and shares its target's after a load.
    Origin *origin;
} TensorRow;

typedef struct {
    const char *name;
    Origin *origin;
} StateRow;

// What a training run needs to go on, besides the model. Only its writer gives it a meaning.
typedef struct {
    const char *json; // NULL if there is no state
    ARRAY(StateRow) tensors;
} TrainingState;

// Adds a tensor, and takes over the reference to its origin even when it fails. Fails on NULL.
bool state_add(TrainingState *state, const char *name, Origin *origin, Error *err);
bool state_copy(TrainingState *to, const TrainingState *from, Error *err); // borrows the strings
void state_free(TrainingState *state);

typedef struct {
    Arena arena;
    CheckpointRow checkpoint;
    ARRAY(SourceRow) sources;
    ARRAY(AssetRow) assets;
    ARRAY(ModuleRow) modules;
    ARRAY(HyperparamRow) hyperparams;
    ARRAY(TensorRow) tensors;
    TrainingState state;
    struct {
        Table sources, assets, modules, hyperparams, tensors;
    } index;
} Manifest;

// Checks that the rows agree with each other, and builds the index. A save and a load both do so.
bool manifest_index(Manifest *manifest, Error *err);

// These need an index made since the last row was pushed. They return NULL for what is absent.
const SourceRow *manifest_entry(const Manifest *manifest);
const SourceRow *manifest_source(const Manifest *manifest, const char *name);
const AssetRow *manifest_asset(const Manifest *manifest, const char *name);
const ModuleRow *manifest_module(const Manifest *manifest, const char *path);
const HyperparamRow *manifest_hyperparam(const Manifest *manifest, const char *path,
                                         const char *name);
const TensorRow *manifest_tensor(const Manifest *manifest, const char *path);

void manifest_share_ties(Manifest *manifest); // gives each tied row its target's origin

void manifest_free(Manifest *manifest); // leaves it empty
