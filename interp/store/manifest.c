// manifest.c: the rules that a manifest's rows keep among themselves, and finding a row by name.
#include "interp/store/manifest.h"

#include <string.h>

static bool add_unique(Table *table, const char *what, const char *key, void *row, Error *err) {
    if (table_get(table, key)) return fail(err, "there are two of %s '%s'", what, key);
    return table_set(table, key, row) || fail_memory(err);
}

static bool index_sources(Manifest *manifest, Error *err) {
    size_t entries = 0;
    for (size_t i = 0; i < manifest->sources.count; i++) {
        SourceRow *row = &manifest->sources.items[i];
        if (!add_unique(&manifest->index.sources, "source", row->name, row, err)) return false;
        entries += row->is_entry;
    }
    return entries == 1 || fail(err, "a model needs one entry script, but has %zu", entries);
}

static bool index_assets(Manifest *manifest, Error *err) {
    for (size_t i = 0; i < manifest->assets.count; i++) {
        AssetRow *row = &manifest->assets.items[i];
        if (!row->data || row->data->dtype != DTYPE_U8 || row->data->shape.rank != 1)
            return fail(err, "asset '%s' is not a string of bytes", row->name);
        if (!add_unique(&manifest->index.assets, "asset", row->name, row, err)) return false;
    }
    return true;
}

static bool index_modules(Manifest *manifest, Error *err) {
    for (size_t i = 0; i < manifest->modules.count; i++) {
        ModuleRow *row = &manifest->modules.items[i];
        if (i == 0 && (row->parent || *row->path))
            return fail(err, "the first module, '%s', is not the root", row->path);
        if (i > 0 && !(row->parent && manifest_module(manifest, row->parent)))
            return fail(err, "module '%s' has no parent before it", row->path);
        if (row->n_params < 0) return fail(err, "module '%s' has a negative size", row->path);
        if (!add_unique(&manifest->index.modules, "module", row->path, row, err)) return false;
    }
    return true;
}

static bool fits_its_type(const Setting *setting) {
    static const struct {
        const char *type;
        SettingKind kind;
    } known[] = {
        {"none", SETTING_NULL},  {"bool", SETTING_INTEGER}, {"int", SETTING_INTEGER},
        {"float", SETTING_REAL}, {"str", SETTING_TEXT},     {"path", SETTING_TEXT},
        {"list", SETTING_TEXT},  {"map", SETTING_TEXT},
    };
    if (!setting->type) return false;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(setting->type, known[i].type) == 0) return setting->kind == known[i].kind;
    return true;
}

// The index leads from a module's path to the first of its rows.
static bool index_hyperparams(Manifest *manifest, Error *err) {
    for (size_t i = 0; i < manifest->hyperparams.count; i++) {
        HyperparamRow *row = &manifest->hyperparams.items[i];
        if (!manifest_module(manifest, row->path))
            return fail(err, "hyperparameter '%s' belongs to '%s', which is no module", row->name,
                        row->path);
        if (!fits_its_type(&row->value) || (row->pinned && !fits_its_type(&row->unpinned)))
            return fail(err, "hyperparameter '%s' of '%s' has a value that is not of its type",
                        row->name, row->path);
        if (i > 0 && strcmp(row[-1].path, row->path) == 0) continue;
        if (!add_unique(&manifest->index.hyperparams, "the hyperparameter lists of", row->path, row,
                        err))
            return false;
    }
    return true;
}

static bool index_tensors(Manifest *manifest, Error *err) {
    for (size_t i = 0; i < manifest->tensors.count; i++) {
        TensorRow *row = &manifest->tensors.items[i];
        if (!manifest_module(manifest, row->module))
            return fail(err, "tensor '%s' belongs to '%s', which is no module", row->path,
                        row->module);
        if (!row->origin && !row->tied_to) return fail(err, "tensor '%s' has no data", row->path);
        if (!add_unique(&manifest->index.tensors, "tensor", row->path, row, err)) return false;
    }
    return true;
}

static bool check_ties(const Manifest *manifest, Error *err) {
    for (size_t i = 0; i < manifest->tensors.count; i++) {
        const TensorRow *row = &manifest->tensors.items[i];
        if (!row->tied_to) continue;
        const TensorRow *target = manifest_tensor(manifest, row->tied_to);
        if (!target || target->tied_to)
            return fail(err, "tensor '%s' is tied to '%s', which holds no data", row->path,
                        row->tied_to);
    }
    return true;
}

static void free_index(Manifest *manifest) {
    table_free(&manifest->index.sources);
    table_free(&manifest->index.assets);
    table_free(&manifest->index.modules);
    table_free(&manifest->index.hyperparams);
    table_free(&manifest->index.tensors);
}

bool manifest_index(Manifest *manifest, Error *err) {
    free_index(manifest);
    return index_sources(manifest, err) && index_assets(manifest, err) &&
           index_modules(manifest, err) && index_hyperparams(manifest, err) &&
           index_tensors(manifest, err) && check_ties(manifest, err);
}

const SourceRow *manifest_entry(const Manifest *manifest) {
    for (size_t i = 0; i < manifest->sources.count; i++)
        if (manifest->sources.items[i].is_entry) return &manifest->sources.items[i];
    return NULL;
}

const SourceRow *manifest_source(const Manifest *manifest, const char *name) {
    return table_get(&manifest->index.sources, name);
}

const AssetRow *manifest_asset(const Manifest *manifest, const char *name) {
    return table_get(&manifest->index.assets, name);
}

const ModuleRow *manifest_module(const Manifest *manifest, const char *path) {
    return table_get(&manifest->index.modules, path);
}

const HyperparamRow *manifest_hyperparam(const Manifest *manifest, const char *path,
                                         const char *name) {
    const HyperparamRow *row = table_get(&manifest->index.hyperparams, path);
    if (!row) return NULL;
    const HyperparamRow *end = manifest->hyperparams.items + manifest->hyperparams.count;
    for (; row < end && strcmp(row->path, path) == 0; row++)
        if (strcmp(row->name, name) == 0) return row;
    return NULL;
}

const TensorRow *manifest_tensor(const Manifest *manifest, const char *path) {
    return table_get(&manifest->index.tensors, path);
}

void manifest_share_ties(Manifest *manifest) {
    for (size_t i = 0; i < manifest->tensors.count; i++) {
        TensorRow *row = &manifest->tensors.items[i];
        if (!row->tied_to) continue;
        origin_release(row->origin);
        row->origin = origin_retain(manifest_tensor(manifest, row->tied_to)->origin);
    }
}

bool state_add(TrainingState *state, const char *name, Origin *origin, Error *err) {
    if (!origin) return false;
    if (array_push(&state->tensors, (StateRow){name, origin})) return true;
    origin_release(origin);
    return fail_memory(err);
}

bool state_copy(TrainingState *to, const TrainingState *from, Error *err) {
    to->json = from->json;
    for (size_t i = 0; i < from->tensors.count; i++) {
        const StateRow *row = &from->tensors.items[i];
        if (!state_add(to, row->name, origin_retain(row->origin), err)) return false;
    }
    return true;
}

void state_free(TrainingState *state) {
    for (size_t i = 0; i < state->tensors.count; i++)
        origin_release(state->tensors.items[i].origin);
    array_free(&state->tensors);
    state->json = NULL;
}

void manifest_free(Manifest *manifest) {
    state_free(&manifest->state);
    for (size_t i = 0; i < manifest->assets.count; i++)
        origin_release(manifest->assets.items[i].data);
    for (size_t i = 0; i < manifest->tensors.count; i++)
        origin_release(manifest->tensors.items[i].origin);
    free_index(manifest);
    array_free(&manifest->sources);
    array_free(&manifest->assets);
    array_free(&manifest->modules);
    array_free(&manifest->hyperparams);
    array_free(&manifest->tensors);
    arena_free(&manifest->arena);
    *manifest = (Manifest){0};
}
