// import.c: renames a checkpoint's tensors, lets the script convert them, matches them by path and
// saves. A tensor that nothing changes is never in memory: its origin streams into the new file.
#include "interp/model/import.h"

#include <string.h>

#include "interp/builtins/files.h"
#include "interp/builtins/pattern.h"
#include "interp/formats/tensor_file.h"
#include "interp/model/import_onnx.h"
#include "lang/base/output.h"

static bool rename_all(TensorSet *set, const char *rule, Error *err) {
    const char *separator = strrchr(rule, '='); // the pattern may hold others, as in (?=x)
    if (!separator) {
        fail(err, "--rename takes REGEX=TO, got '%s'", rule);
        return error_mark(err, ERROR_USAGE);
    }
    Pattern *pattern = pattern_new(rule, (size_t)(separator - rule), err);
    bool ok = pattern != NULL;
    for (size_t i = 0; ok && i < set->count; i++) {
        Text name = {0};
        char *renamed = NULL;
        ok = pattern_replace(pattern, set->items[i].name, separator + 1, &name, err) &&
             ((renamed = text_take(&name)) || fail_memory(err));
        text_free(&name);
        if (!ok) break;
        free(set->items[i].name);
        set->items[i].name = renamed;
    }
    pattern_free(pattern);
    if (ok) return true;
    error_prefix(err, "--rename '%s'", rule);
    return error_mark(err, ERROR_USAGE);
}

static bool check_distinct(const TensorSet *set, Error *err) {
    Table names = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < set->count; i++) {
        const char *name = set->items[i].name;
        if (table_index(&names, name) >= 0)
            ok = fail(err, "the renames give two tensors the name '%s'", name);
        else
            ok = table_set(&names, name, NULL) || fail_memory(err);
    }
    table_free(&names);
    return ok;
}

bool tensor_set_rename(TensorSet *set, const char *const *rules, size_t count, Error *err) {
    for (size_t i = 0; i < count; i++)
        if (!rename_all(set, rules[i], err)) return false;
    return check_distinct(set, err);
}

static bool convert(Model *model, Value *tensors) {
    Value function = vm_find(model->vm, "convert"), converted = value_none();
    if (function.type != VALUE_FUNCTION) return true;
    bool ok = vm_call(model->vm, function, tensors, 1, &converted);
    value_replace(tensors, converted);
    return ok &&
           (converted.type == VALUE_MAP ||
            fail(model->err, "convert must return a map, got %s", value_described(converted)));
}

// ---- The marks that PyTorch's wrappers leave on names

// Where the name has `part`, which ends in a dot, as its first part or, if `anywhere`, as any.
static char *find_part(char *name, const char *part, bool anywhere) {
    char *found = strstr(name, part);
    while (found && found != name && found[-1] != '.') found = strstr(found + 1, part);
    return anywhere || found == name ? found : NULL;
}

static size_t count_with_part(const TensorSet *set, const char *part, bool anywhere) {
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        count += find_part(set->items[i].name, part, anywhere) != NULL;
    return count;
}

static bool tree_has_part(const Tree *tree, const char *part) {
    for (size_t i = 0; i < tree->entries.count; i++)
        if (find_part((char *)tree->entries.items[i].path, part, true)) return true;
    return false;
}

// torch.compile may wrap any module, and DataParallel the whole. A model's own names are kept.
static void unwrap(TensorSet *set, const Tree *tree, Text *notes) {
    static const char *const parts[] = {"_orig_mod.", "module."};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        bool anywhere = i == 0;
        size_t count = count_with_part(set, parts[i], anywhere), length = strlen(parts[i]);
        if (count == 0 || (!anywhere && count < set->count) || tree_has_part(tree, parts[i]))
            continue;
        for (size_t j = 0; j < set->count; j++)
            for (char *at; (at = find_part(set->items[j].name, parts[i], anywhere));)
                memmove(at, at + length, strlen(at + length) + 1);
        if (notes) text_format(notes, "dropped '%s' from the tensors' names\n", parts[i]);
    }
}

// ---- Importing

// Lets the source find the tensors as it finds a model file's, so that no initialiser is run.
static bool offer_tensors(Manifest *stored, const TensorSet *set, Error *err) {
    if (!array_reserve(&stored->tensors, set->count)) return fail_memory(err);
    for (size_t i = 0; i < set->count; i++) {
        TensorRow *row = &stored->tensors.items[stored->tensors.count++];
        *row =
            (TensorRow){.path = set->items[i].name, .origin = origin_retain(set->items[i].origin)};
        if (!table_set(&stored->index.tensors, row->path, row)) return fail_memory(err);
    }
    return true;
}

// The source is made from the tensors' names, so they fit it.
static bool fill_bare(Model *model, const TensorSet *set) {
    Text source = {0};
    bool ok = bare_source(model->vm, set, &source) &&
              offer_tensors(&model->stored, set, model->err) &&
              model_load_text(model, "model.nnl", source.bytes);
    manifest_free(&model->stored);
    text_free(&source);
    return ok;
}

static bool fill(Model *model, TensorSet *set, const Import *import, Text *problems) {
    bool is_bare = !model->sources.entry;
    Tree tree = {0};
    bool ok = is_bare || model_tree(model, false, &tree);
    if (ok) unwrap(set, &tree, import->notes);
    tree_free(&tree);
    if (!ok || !tensor_set_rename(set, import->renames, import->rename_count, model->err))
        return false;
    if (is_bare) return fill_bare(model, set);

    Value tensors = value_none();
    ok = map_of_tensors(vm_graph(model->vm), set, &tensors, model->err) &&
         convert(model, &tensors) && match_tensors(model, tensors.map, import->partial, problems);
    value_release(tensors);
    return ok;
}

static bool fill_and_save(Model *model, TensorSet *set, const Import *import, Text *problems) {
    bool is_bare = !model->sources.entry;
    bool ok = fill(model, set, import, problems) && model_save(model, import->output, "import");
    if (ok && is_bare && import->notes)
        text_add(import->notes, "made a tree from the tensors' names, to look into; for a model "
                                "that runs, give its script with --model\n");
    return ok;
}

bool import_bare_open(Model *model, const char *path) {
    TensorSet set = {0};
    Text unshown = {0}, problems = {0};
    bool ok = tensor_file_weights(path, &set, &unshown, model->err) &&
              (fill(model, &set, &(Import){0}, &problems) || error_prefix(model->err, "%s", path));
    tensor_set_free(&set);
    text_free(&unshown);
    text_free(&problems);
    return ok;
}

// Leaves the model without a source if nothing tells its architecture. A config.json that lies
// beside a single file may be for something else, so the file imports even if that is of no use.
static bool load_architecture(Model *model, const Import *import) {
    Repository *repository = model->repository;
    Text source = {0};
    char *config = NULL;
    bool ok = repository_file(repository, "config.json", &config, model->err);
    if (config) {
        ok = architecture_source(repository, import->source, &model->options, &source, model->err);
        if (ok)
            ok = model_load_text(model, "model.nnl", source.bytes);
        else if (repository_is_file(repository))
            ok = model_warn(model, "%s", model->err->text);
    }
    free(config);
    text_free(&source);
    return ok;
}

bool import_repository(const Import *import, Repository *repository, const ModelOptions *options,
                       Text *problems, Error *err) {
    TensorSet set = {0};
    Model *model = model_new(options, err);
    if (!model) return false;
    model->repository = repository;
    bool ok =
        access_allow(&model->access, import->source, err) &&
        (import->script ? model_load(model, import->script) : load_architecture(model, import)) &&
        repository_tensors(repository, &set, err);
    if (ok && import->notes) text_add(import->notes, repository_notes(repository));
    ok = ok && fill_and_save(model, &set, import, problems);
    model_free(model);
    tensor_set_free(&set);
    return ok;
}

// With a script, the file gives only its tensors. Without, it gives all but its `models.*` sources.
static bool import_model_file(const Import *import, const ModelOptions *options, Text *problems,
                              Error *err) {
    Model *model = model_new(options, err);
    Manifest old = {0};
    Store *store = NULL;
    TensorSet set = {0};
    bool ok = model != NULL;
    if (ok && import->script) {
        ok = (store = model_file_open(import->source, &old, err)) &&
             model_load(model, import->script);
        for (size_t i = 0; ok && i < old.tensors.count; i++)
            ok = tensor_set_add(&set, old.tensors.items[i].path,
                                origin_retain(old.tensors.items[i].origin), err);
        ok = ok && fill_and_save(model, &set, import, problems);
    } else if (ok && import->rename_count) {
        fail(err, "to rename the tensors of a model file, give the script that they are for with "
                  "--model");
        ok = error_mark(err, ERROR_USAGE);
    } else if (ok) {
        ok = model_load_renewed(model, import->source) &&
             model_save(model, import->output, "import");
    }
    model_free(model);
    tensor_set_free(&set);
    manifest_free(&old);
    store_close(store);
    return ok;
}

Repository *import_open(const char *source, const Console *console, Error *err) {
    return repository_open(source,
                           &(HubObserver){console->progress, console->warn, console->context}, err);
}

bool import_model(const Import *import, const ModelOptions *options, Text *problems, Error *err) {
    if (!output_check(import->output, options->force, err)) return false;
    if (is_model_file(import->source)) return import_model_file(import, options, problems, err);
    if (is_onnx_file(import->source)) return import_onnx(import, options, err);
    Repository *repository = import_open(import->source, &options->console, err);
    bool ok = repository && import_repository(import, repository, options, problems, err);
    repository_close(repository);
    return ok;
}
