// stored.c: finds what lies at a path: among the prompt's edits, in the model's own file, or in a
// model file that the script uses.
//
// A used file's pins are part of what its source means, so they must outlast it. They become a
// top-level asset, a list of [path, name, value], under the key of its entry.
#include "interp/model/stored.h"

#include <string.h>

#include "interp/builtins/asset.h"
#include "interp/model/model.h"
#include "interp/model/setting.h"

// ---- Tensors and assets

// The checkpoint that has the weights for the source that is running.
static const Manifest *supplier(const Model *model) {
    for (size_t i = model->entered.count; i-- > 0;)
        if (model->entered.items[i]->base) return &model->entered.items[i]->base->stored;
    return &model->stored;
}

static const Value *edited_value(const Model *model, const char *path) {
    bool applies = model->edits.values && supplier(model) == &model->stored;
    return applies ? map_find_text(model->edits.values, path) : NULL;
}

bool stored_tensor(void *context, const char *path, Value *value) {
    Model *model = context;
    const Manifest *stored = supplier(model);
    if (model->edits.values && stored == &model->stored) {
        const Value *edited = edited_value(model, path);
        if (edited) *value = value_retain(*edited);
        return true;
    }
    const TensorRow *row = manifest_tensor(stored, path);
    Node *node = row ? node_of_origin(vm_graph(model->vm), row->origin, model->err) : NULL;
    if (node) *value = value_tensor(node);
    return !row || node;
}

static bool read_asset(Model *model, const Manifest *stored, const char *name, Value *value) {
    const AssetRow *row = manifest_asset(stored, name);
    if (!row) return true;
    size_t size = origin_bytes(row->data);
    char *bytes = malloc(size + 1);
    Value decoded = value_none();
    bool ok = (bytes || fail_memory(model->err)) &&
              row->data->read(row->data, 0, size, bytes, model->err) &&
              (asset_decode(vm_graph(model->vm), row->kind, bytes, size, &decoded, model->err) ||
               error_prefix(model->err, "the asset '%s'", name));
    if (ok) *value = decoded;
    free(bytes);
    return ok;
}

bool stored_asset(void *context, const char *path, Value *value) {
    Model *model = context;
    const Value *edited = edited_value(model, path);
    if (edited) *value = value_retain(*edited);
    return edited || read_asset(model, supplier(model), path, value);
}

// ---- Pins

const HyperparamRow *model_hyperparam(const Model *model, const char *path, const char *name) {
    for (size_t i = model->edits.pins.count; i-- > 0;) {
        const HyperparamRow *row = &model->edits.pins.items[i];
        if (strcmp(row->path, path) == 0 && strcmp(row->name, name) == 0) return row;
    }
    return manifest_hyperparam(&model->stored, path, name);
}

static bool is_text(Value value, const char *text) {
    return value.type == VALUE_STR && strcmp(value.string->bytes, text) == 0;
}

static const Value *used_pin(Model *model, const SourceFile *entry, const char *path,
                             const char *name) {
    const Value *pins = map_find_text(vm_assets(model->vm), entry->key);
    for (size_t i = 0; pins && pins->type == VALUE_LIST && i < pins->list->count; i++) {
        Value pin = pins->list->items[i];
        if (pin.type == VALUE_LIST && pin.list->count == 3 && is_text(pin.list->items[0], path) &&
            is_text(pin.list->items[1], name))
            return &pin.list->items[2];
    }
    return NULL;
}

static bool pinned_value(const HyperparamRow *row, Value *value, Error *err) {
    return setting_to_value(&row->value, value, err) ||
           error_prefix(err, "the pinned hyperparameter '%s'", row->name);
}

bool stored_pin(void *context, const char *path, const char *name, Value *value) {
    Model *model = context;
    const HyperparamRow *row = model_hyperparam(model, path, name);
    if (row && row->pinned) return pinned_value(row, value, model->err);
    const Value *used = NULL;
    for (size_t i = 0; !used && i < model->entered.count; i++)
        used = used_pin(model, model->entered.items[i], path, name);
    if (used) *value = value_retain(*used);
    return true;
}

// ---- Used model files

static bool add_pin(List *pins, const HyperparamRow *row, Error *err) {
    Value pin = value_none(), path = value_none(), name = value_none(), value = value_none();
    return list_new(3, &pin, err) && list_push(pins, pin, err) && str_new(row->path, &path, err) &&
           list_push(pin.list, path, err) && str_new(row->name, &name, err) &&
           list_push(pin.list, name, err) && pinned_value(row, &value, err) &&
           list_push(pin.list, value, err);
}

static bool list_pins(const Manifest *stored, Value *pins, Error *err) {
    for (size_t i = 0; i < stored->hyperparams.count; i++) {
        const HyperparamRow *row = &stored->hyperparams.items[i];
        if (!row->pinned) continue;
        if (pins->type == VALUE_NONE && !list_new(0, pins, err)) return false;
        if (!add_pin(pins->list, row, err)) return false;
    }
    return true;
}

bool stored_enter_model(void *context, const Source *entry, bool *has_weights) {
    Model *model = context;
    const SourceFile *file = source_file(entry);
    Value pins = value_none();
    bool ok = file->base ? list_pins(&file->base->stored, &pins, model->err)
                         : !file->home || read_asset(model, file->home, file->home_key, &pins);
    if (ok && pins.type != VALUE_NONE)
        ok = map_set_text(vm_assets(model->vm), file->key, value_retain(pins), model->err);
    value_release(pins);

    // The script may touch any file, and what it takes from this one may not.
    if (!model->access.restricted) model->host.is_confined = &model->access.restricted;
    *has_weights = file->base != NULL;
    return ok && (array_push(&model->entered, file) || fail_memory(model->err));
}

void stored_leave_model(void *context) { ((Model *)context)->entered.count--; }
