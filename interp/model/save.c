// save.c: describes an open model as the rows of a checkpoint, and writes them.
#include "interp/model/save.h"

#include <string.h>

#include "interp/builtins/asset.h"
#include "interp/builtins/files.h"
#include "interp/model/setting.h"
#include "interp/store/content.h"
#include "interp/store/history.h"

static bool add_sources(Model *model, Manifest *manifest) {
    const Table *files = &model->sources.files;
    for (size_t i = 0; i < files->count; i++) {
        const SourceFile *file = files->entries[i].value;
        SourceRow row = {file->key, file->source.text, file->source.length,
                         &file->source == model->sources.entry};
        if (!file->is_prelude && !array_push(&manifest->sources, row))
            return fail_memory(model->err);
    }
    return true;
}

static bool add_asset(Model *model, Manifest *manifest, const char *name, Value value) {
    if (value.type == VALUE_NONE) return true;
    AssetRow row = {.name = name};
    Text bytes = {0};
    bool ok = (asset_encode(model->vm, value, &row.kind, &bytes) ||
               error_prefix(model->err, "the asset '%s'", name)) &&
              ((!bytes.failed && array_reserve(&manifest->assets, manifest->assets.count + 1)) ||
               fail_memory(model->err));
    if (!ok) {
        text_free(&bytes);
        return false;
    }
    row.data =
        origin_of_memory(DTYPE_U8, &(Shape){1, {(int64_t)bytes.length}}, bytes.bytes, model->err);
    return row.data && array_push(&manifest->assets, row);
}

static bool add_hyperparams(Model *model, Manifest *manifest, const char *path,
                            const Module *module) {
    const Code *code = module_code(module);
    for (int i = 0; i < code->parameter_count; i++) {
        if (!is_plain_data(module->slots[i])) continue;
        HyperparamRow row = {.path = path, .name = code->parameters[i].name};
        const HyperparamRow *stored = model_hyperparam(model, path, row.name);
        if (stored && stored->pinned) // in SQL, perhaps, after the module was built
            row = *stored;
        else if (!setting_of_value(model->vm, module->slots[i], &manifest->arena, &row.value))
            return false;
        if (!array_push(&manifest->hyperparams, row)) return fail_memory(model->err);
    }
    return true;
}

static bool add_module(Model *model, Manifest *manifest, const Tree *tree, size_t index) {
    const TreeEntry *entry = &tree->entries.items[index];
    const Module *module = entry->value.type == VALUE_MODULE ? entry->value.module : NULL;

    // A list can be changed at any time, but the stored source would not build it so again.
    if (module && entry->first == index && vm_root(model->vm).type != VALUE_UNSET &&
        (!module->path || strcmp(module->path, entry->path) != 0))
        return fail(model->err,
                    "cannot save '%s', which joined the tree after the top level had run",
                    entry->path);
    ModuleRow row = {entry->path, index ? tree->entries.items[entry->parent].path : NULL,
                     entry_kind(entry), (int64_t)tree_size(tree, index).params};
    if (!array_push(&manifest->modules, row)) return fail_memory(model->err);
    return !module || add_hyperparams(model, manifest, entry->path, module);
}

static bool add_tensor(Model *model, Manifest *manifest, const Tree *tree, size_t index) {
    const TreeEntry *entries = tree->entries.items, *entry = &entries[index];
    const Weight *weight = entry->value.weight;
    TensorRow row = {.path = entry->path,
                     .module = entries[entry->parent].path,
                     .name = entry->name,
                     .role = weight->role == ROLE_PARAM ? TENSOR_PARAM : TENSOR_BUFFER,
                     .frozen = weight->is_frozen && weight->role == ROLE_PARAM,
                     .dtype = weight->dtype};
    if (!array_reserve(&manifest->tensors, manifest->tensors.count + 1))
        return fail_memory(model->err);
    if (entry->first != index)
        row.tied_to = entries[entry->first].path;
    else if (!(row.origin = origin_of_node(model->vm, entry_node(entry))))
        return false;
    return array_push(&manifest->tensors, row);
}

// The rows borrow the entries' paths and names, and outlive the tree.
static bool keep_names(Model *model, Tree *tree, Arena *arena) {
    for (size_t i = 0; i < tree->entries.count; i++) {
        TreeEntry *entry = &tree->entries.items[i];
        if (!(entry->path = arena_string(arena, entry->path)) ||
            !(entry->name = arena_string(arena, entry->name)))
            return fail_memory(model->err);
    }
    return true;
}

bool model_tree_so_far(Model *model, bool with_assets, Tree *tree) {
    Value root = vm_root(model->vm);
    if (root.type == VALUE_UNSET) root = vm_find(model->vm, "model");
    *tree = (Tree){0};
    return !is_module(root) || tree_collect(model->vm, root, with_assets, tree);
}

static bool add_tree(Model *model, bool with_assets, Manifest *manifest) {
    Tree tree = {0};
    bool ok =
        model_tree_so_far(model, with_assets, &tree) && keep_names(model, &tree, &manifest->arena);
    for (size_t i = 0; ok && i < tree.entries.count; i++) {
        const TreeEntry *entry = &tree.entries.items[i];
        if (entry_is_module(entry))
            ok = add_module(model, manifest, &tree, i);
        else if (entry_is_tensor(entry))
            ok = add_tensor(model, manifest, &tree, i);
        else if (with_assets)
            ok = add_asset(model, manifest, entry->path, entry->value.weight->value);
    }
    tree_free(&tree);
    return ok;
}

bool model_describe(Model *model, bool with_assets, Manifest *manifest) {
    bool ok = add_sources(model, manifest);
    size_t at = 0;
    for (const MapEntry *asset; ok && with_assets && (asset = map_next(vm_assets(model->vm), &at));)
        ok = add_asset(model, manifest, asset->key.string->bytes, asset->value);
    return ok && add_tree(model, with_assets, manifest) && manifest_index(manifest, model->err);
}

// ---- Writing

static void report(void *context, uint64_t done, uint64_t total) {
    const Console *console = context;
    console->progress(console->context, "saving", done, total);
}

// Unlike a description, a checkpoint needs a `model`.
static bool describe_whole(Model *model, Manifest *manifest) {
    Tree tree = {0};
    bool has_tree = vm_root(model->vm).type != VALUE_UNSET || model_tree(model, false, &tree);
    tree_free(&tree);
    return has_tree && model_describe(model, true, manifest);
}

// A database under such a name would mislead every other program, or take the place of a script.
static bool check_extension(const char *path, Error *err) {
    static const char *const others[] = {".nnl", ".safetensors", ".npz", ".npy", ".onnx", ".pt"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (ends_with(path, others[i]))
            return fail(err,
                        "a model file cannot be named %s: end the name with .db, or use "
                        "`nnl export` for another format",
                        path);
    return true;
}

bool model_save(Model *model, const char *path, const char *label) {
    Manifest manifest = {.checkpoint.label = label};
    StoreProgress progress = {report, &model->options.console};
    bool ok = check_extension(path, model->err) && describe_whole(model, &manifest) &&
              store_create(path, model->options.force, &manifest, &progress, model->err);
    manifest_free(&manifest);
    return ok;
}

static bool is_stored_pin(const Manifest *stored, const HyperparamRow *row) {
    const HyperparamRow *old = manifest_hyperparam(stored, row->path, row->name);
    const Setting *a = &row->value, *b = old && old->pinned ? &old->value : NULL;
    return b && a->kind == b->kind && a->integer == b->integer && a->real == b->real &&
           (a->kind != SETTING_TEXT || strcmp(a->text, b->text) == 0);
}

static bool is_stored_tensor(const Manifest *stored, const TensorRow *row, Error *err) {
    const TensorRow *old = manifest_tensor(stored, row->path);
    Measures measures;
    return old && old->frozen == row->frozen &&
           (row->tied_to || (content_measures(row->origin, &measures, err) &&
                             strcmp(measures.hash, store_hash(old->origin)) == 0));
}

bool model_is_as_stored(Model *model) {
    const Manifest *stored = &model->stored;
    Manifest now = {0};
    bool is_same = model->store && model_describe(model, false, &now) &&
                   strcmp(manifest_entry(stored)->text, model->sources.entry->text) == 0;
    for (size_t i = 0; is_same && i < now.hyperparams.count; i++)
        is_same =
            !now.hyperparams.items[i].pinned || is_stored_pin(stored, &now.hyperparams.items[i]);
    for (size_t i = 0; is_same && i < now.tensors.count; i++)
        is_same = is_stored_tensor(stored, &now.tensors.items[i], model->err);
    manifest_free(&now);
    return is_same;
}

bool model_check_writable(Model *model) {
    if (!model->store)
        return fail(model->err, "%s has no model file to write to: give it one with --db FILE",
                    model->sources.entry->name);
    return store_check_unsealed(model->store, model->err);
}

static bool check_newest(Model *model) {
    int64_t newest = 0, loaded = model->stored.checkpoint.id;
    return store_newest(model->store, &newest, model->err) &&
           (newest == loaded ||
            fail(model->err,
                 "cannot write %s: it has gained checkpoint %lld since checkpoint %lld was loaded",
                 store_name(model->store), (long long)newest, (long long)loaded));
}

bool model_claim(Model *model) {
    if (!model_check_writable(model)) return false;
    bool was_claimed = store_is_claimed(model->store);
    if (store_claim(model->store, model->err) && check_newest(model)) return true;
    if (!was_claimed) store_unclaim(model->store);
    return false;
}

static bool bind_to_checkpoint(Model *model, int64_t id) {
    Manifest stored = {0};
    if (!store_load(model->store, id, &stored, model->err)) return false;
    manifest_free(&model->stored);
    model->stored = stored;
    return true;
}

bool model_checkpoint_with(Model *model, CheckpointRow head, const TrainingState *state) {
    bool was_claimed = model->store && store_is_claimed(model->store);
    if (!model_claim(model)) return false;
    Manifest manifest = {.checkpoint = head};
    manifest.checkpoint.parent = model->stored.checkpoint.id;
    StoreProgress progress = {report, &model->options.console};
    bool ok = describe_whole(model, &manifest) && state_copy(&manifest.state, state, model->err) &&
              store_save(model->store, &manifest, was_claimed ? NULL : &progress, model->err) &&
              bind_to_checkpoint(model, manifest.checkpoint.id);
    manifest_free(&manifest);
    if (!was_claimed) store_unclaim(model->store);
    return ok;
}

bool model_checkpoint(Model *model, CheckpointRow head) {
    return model_checkpoint_with(model, head, &model->stored.state);
}
