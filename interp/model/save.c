// save.c: describes an open model as the rows of a checkpoint, and writes them.
#include <string.h>

#include "interp/builtins/asset.h"
#include "interp/builtins/files.h"
#include "interp/model/model.h"
#include "interp/model/setting.h"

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
        const HyperparamRow *stored = manifest_hyperparam(&model->stored, path, row.name);
        if (stored && stored->pinned) {
            row.pinned = true;
            row.unpinned = stored->unpinned;
        }
        if (!setting_of_value(model->vm, module->slots[i], &manifest->arena, &row.value))
            return false;
        if (!array_push(&manifest->hyperparams, row)) return fail_memory(model->err);
    }
    return true;
}

static bool add_module(Model *model, Manifest *manifest, const Tree *tree, size_t index) {
    const TreeEntry *entry = &tree->entries.items[index];
    const Module *module = entry->value.type == VALUE_MODULE ? entry->value.module : NULL;

    // A list can be changed at any time, but the stored source would not build it so again.
    if (module && entry->first == index &&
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

static bool describe(Model *model, const Tree *tree, Manifest *manifest) {
    bool ok = add_sources(model, manifest);
    size_t at = 0;
    for (const MapEntry *asset; ok && (asset = map_next(vm_assets(model->vm), &at));)
        ok = add_asset(model, manifest, asset->key.string->bytes, asset->value);
    for (size_t i = 0; ok && i < tree->entries.count; i++) {
        const TreeEntry *entry = &tree->entries.items[i];
        ok = entry_is_module(entry) ? add_module(model, manifest, tree, i)
             : entry_is_tensor(entry)
                 ? add_tensor(model, manifest, tree, i)
                 : add_asset(model, manifest, entry->path, entry->value.weight->value);
    }
    return ok;
}

static void report(void *context, uint64_t done, uint64_t total) {
    const Console *console = context;
    console->progress(console->context, "saving", done, total);
}

bool model_save(Model *model, const char *path, const char *label) {
    Tree tree = {0};
    Manifest manifest = {.checkpoint.label = label};
    StoreProgress progress = {report, &model->options.console};
    bool ok = model_tree(model, true, &tree) && describe(model, &tree, &manifest) &&
              store_create(path, model->options.force, &manifest, &progress, model->err);
    manifest_free(&manifest);
    tree_free(&tree);
    return ok;
}
