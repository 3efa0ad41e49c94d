// builtins.c: the builtins for modules and the open model.
#include "interp/model/builtins.h"

#include <string.h>

#include "interp/builtins/files.h"
#include "interp/builtins/tokens.h"
#include "interp/formats/kind.h"
#include "interp/model/collectives.h"
#include "interp/model/model.h"
#include "interp/model/training.h"
#include "lang/base/utf8.h"

static bool is_buffer(const TreeEntry *entry) {
    return entry_is_tensor(entry) && entry->value.weight->role == ROLE_BUFFER;
}

static bool is_trained(const TreeEntry *entry) {
    return entry_is_tensor(entry) && !is_buffer(entry) && !entry->value.weight->is_frozen;
}

// A map by path of some of the modules or tensors at and under a module.
static bool map_tree(Vm *vm, Value module, bool (*is_wanted)(const TreeEntry *), Value *out) {
    Error *err = vm_error(vm);
    Tree tree = {0};
    bool ok = tree_collect(vm, module, false, &tree) && map_new(out, err);
    for (size_t i = 0; ok && i < tree.entries.count; i++) {
        const TreeEntry *entry = &tree.entries.items[i];
        if (entry->first != i || !is_wanted(entry)) continue;
        Value value = entry_is_tensor(entry) ? entry->value.weight->value : entry->value;
        ok = map_set_text(out->map, entry->path, value_retain(value), err);
    }
    tree_free(&tree);
    return ok;
}

static bool modules(Call *call) {
    return map_tree(call->vm, call->args[0], entry_is_module, &call->result);
}
static bool tensors(Call *call) {
    return map_tree(call->vm, call->args[0], entry_is_tensor, &call->result);
}
static bool buffers(Call *call) {
    return map_tree(call->vm, call->args[0], is_buffer, &call->result);
}
static bool trained(Call *call) {
    return map_tree(call->vm, call->args[0], is_trained, &call->result);
}
static bool copy(Call *call) { return vm_copy(call->vm, call->args[0], &call->result); }

static bool kind(Call *call) {
    return str_new(entry_kind(&(TreeEntry){.value = call->args[0]}), &call->result, call->err);
}

// `call->data` is NULL to unfreeze.
static bool freeze(Call *call) {
    Value x = call->args[0];
    if (x.type != VALUE_TENSOR)
        module_freeze(x, call->data != NULL);
    else if (x.node->weight)
        x.node->weight->is_frozen = call->data != NULL;
    else
        return fail(call->err, "%s takes a module or one of its params, got another tensor",
                    call->name);
    call->result = value_retain(x);
    return true;
}

static bool training(Call *call) {
    call->result = value_bool(vm_is_training(call->vm));
    return true;
}

static bool with_training(Call *call) {
    Training before = vm_training(call->vm);
    vm_set_training(call->vm, call->args[0].boolean ? TRAINING_FORCED_ON : TRAINING_FORCED_OFF);
    bool ok = vm_call(call->vm, call->args[1], NULL, 0, &call->result);
    vm_set_training(call->vm, before);
    return ok;
}

static bool save_tensors(Call *call, Value module, const char *path) {
    Value map = value_none();
    bool ok = map_tree(call->vm, module, entry_is_tensor, &map) && value_save(call->vm, map, path);
    value_release(map);
    return ok;
}

static bool save(Call *call) {
    Model *model = call->host;
    Value value = call->args[0], root = vm_root(call->vm);
    const char *path = call->args[1].string->bytes;
    if (model->options.mode != MODE_RUN) return true;
    if (!access_check_write(&model->access, path, call->err)) return false;
    if (!is_module(value)) return value_save(call->vm, value, path);
    if (has_extension(path, ".safetensors") || has_extension(path, ".npz"))
        return save_tensors(call, value, path);
    if (!has_extension(path, ".db") && !has_extension(path, ".sqlite"))
        return fail(call->err,
                    "cannot save a module as %s; end the name with .db, .safetensors or .npz",
                    path);
    if (root.type == VALUE_UNSET || root.object != value.object)
        return fail(call->err,
                    "a model file holds the top-level 'model', once the top level has run; "
                    "save any other module as .safetensors");
    return !cluster_leads(model->options.cluster) || model_save(model, path, "save");
}

static bool load_pretrained(Call *call, Repository *repository, const char *name) {
    if (strcmp(name, "tokenizer.json") == 0)
        return pretrained_tokenizer(repository, &call->result, call->err);
    char *path = NULL;
    bool ok =
        repository_file(repository, name, &path, call->err) &&
        (!path || value_load(call->graph, path, DEFAULT_SAMPLE_RATE, &call->result, call->err));
    free(path);
    return ok;
}

static bool pretrained(Call *call) {
    Model *model = call->host;
    if (!model->repository) return true;
    repository_restrict(model->repository, &model->access);
    bool ok = load_pretrained(call, model->repository, call->args[0].string->bytes);
    repository_restrict(model->repository, NULL);
    return ok;
}

static bool read_line(Call *call) {
    const ModelOptions *options = &((Model *)call->host)->options;
    const Console *console = &options->console;
    Text line = {0};
    bool ok = options->mode != MODE_RUN || !console->read_line ||
              console->read_line(console->context, call->args[0].string->bytes, &line, call->err);
    if (ok && utf8_valid_length(text_string(&line), line.length) < line.length)
        ok = fail(call->err, "standard input is not UTF-8");
    if (ok && (line.length || line.failed)) {
        if (ends_with(text_string(&line), "\n")) text_truncate(&line, line.length - 1);
        ok = string_from_text(VALUE_STR, &line, &call->result, call->err);
    }
    text_free(&line);
    return ok;
}

static bool manual_seed(Call *call) {
    call->graph->random = (Random){.key = hash_mix((uint64_t)call->args[0].integer)};
    return true;
}

static const Builtin builtins[] = {
    {"modules(m: module) -> map", "The module and all under it, by their paths within it.", modules,
     NULL},
    {"tensors(m: module) -> map",
     "The params and buffers under a module, by their paths within it. A tie is listed once.",
     tensors, NULL},
    {"_buffers(m: module) -> map", "Its buffers alone.", buffers, NULL},
    {"_trained(m: module) -> map", "Its params that are not frozen.", trained, NULL},
    {"kind(m: module) -> str", "The name of a module's constructor, or \"List\" or \"Map\".", kind,
     NULL},
    {"copy(x)", "A deep copy. A copied module has the same weights and ties, but no path.", copy,
     NULL},
    {"freeze(x: module | tensor)",
     "Keeps a module's params, or one param, out of gradients, and returns it. Inside a frozen "
     "module `training()` is false.",
     freeze, "freeze"},
    {"unfreeze(x: module | tensor)", "Undoes `freeze`, for all of a module or a part of it.",
     freeze, NULL},
    {"training() -> bool",
     "Whether a module's gradient is being taken, and the code that asks is in no frozen module.",
     training, NULL},
    {"with_training(flag: bool, f: function)",
     "Returns `f()`, during which `training()` is `flag` everywhere.", with_training, NULL},
    {"save(x, file: path)",
     "Writes a new file, by extension: the model to .db, a module or a map of tensors to "
     ".safetensors or .npz, a tensor to .npy, a value to .json, or a str to a file of any other "
     "name.",
     save, NULL},
    {"pretrained(name: str)",
     "During an import, what `load` gives for a file that came with the checkpoint, such as "
     "\"tokenizer.json\". At any other time, or without such a file, none.",
     pretrained, NULL},
    {"read_line(prompt: str = \"\") -> str | none",
     "The next line of standard input, or none at its end. The prompt shows only on a terminal.",
     read_line, NULL},
    {"manual_seed(seed: int)",
     "Starts the random functions again as `--seed` does. Initialisers are not affected.",
     manual_seed, NULL},
    {0},
};

const Builtin *const model_families[] = {builtins, training_builtins, collective_builtins, NULL};
