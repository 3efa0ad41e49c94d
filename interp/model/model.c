// model.c: opens a model, and is the evaluator's host.
#include "interp/model/model.h"

#include <string.h>
#include <unistd.h>

#include "interp/builtins/files.h"
#include "interp/builtins/plain.h"
#include "interp/cluster/replica.h"
#include "interp/formats/tensor_file.h"
#include "interp/model/builtins.h"
#include "interp/model/cache.h"
#include "interp/model/import.h"
#include "interp/model/import_onnx.h"
#include "interp/model/stored.h"
#include "interp/ops/ops.h"
#include "lang/syntax/number.h"

// ---- What the evaluator asks for

static bool find_source(void *context, const Ast *use, const Source *from, const Source **source) {
    Model *model = context;
    *source = sources_find(&model->sources, use->use.name, use->use.is_file, from, model->err);
    return *source != NULL;
}

static bool write_text(void *context, Stream stream, const char *bytes, size_t length) {
    Model *model = context;
    const Console *console = &model->options.console;
    return model->options.mode != MODE_RUN ||
           console->write(console->context, stream, bytes, length, model->err);
}

static bool elements(void *context, Node *node, const void **out) {
    Model *model = context;
    return executor_elements(model->executor, node, out, model->err);
}

static bool flush(void *context) {
    Model *model = context;
    return executor_flush(model->executor, vm_graph(model->vm), model->err);
}

// ---- Opening

Model *model_new(const ModelOptions *options, Error *err) {
    static const char *const foreign_types[] = {"tokenizer", "audio", NULL};
    Model *model = calloc(1, sizeof *model);
    if (!model) {
        fail_memory(err);
        return NULL;
    }
    // Where builtins share a name, the earlier library has the first chance.
    *model = (Model){
        .options = *options,
        .err = err,
        .access = {.force = options->force, .parent = options->granted},
        .sources = {.cluster = options->cluster, .only_declares = options->mode == MODE_DECLARE},
        .libraries = {{model_families, model},
                      {plain_families, NULL},
                      {file_families, &model->access},
                      {tensor_builtins, NULL},
                      {options->families, model}},
        .host = {.context = model,
                 .libraries = model->libraries,
                 .library_count = COUNT_OF(model->libraries),
                 .foreign_types = foreign_types,
                 .find_source = find_source,
                 .write = write_text,
                 .elements = elements,
                 .flush = flush,
                 .pinned = stored_pin,
                 .stored_tensor = stored_tensor,
                 .stored_asset = stored_asset,
                 .enter_model = stored_enter_model,
                 .leave_model = stored_leave_model},
    };
    bool ok = (model->executor = executor_new(options->executor, err)) &&
              (model->vm = vm_new(&model->host, options->seed, err)) &&
              sources_add_prelude(&model->sources, model->vm, err);
    if (!ok) {
        model_free(model);
        return NULL;
    }
    vm_graph(model->vm)->interrupt = options->interrupt;
    vm_graph(model->vm)->shapes_only = options->mode == MODE_CHECK;
    return model;
}

void model_free(Model *model) {
    if (!model) return;
    vm_free(model->vm);
    executor_free(model->executor);
    sources_free(&model->sources);
    manifest_free(&model->stored);
    store_close(model->store);
    access_free(&model->access);
    array_free(&model->entered);
    array_free(&model->edits.pins);
    free(model);
}

void model_abandon(Model *model) {
    bool is_unused = model && model->made_file && model->stored.checkpoint.id <= 1;
    const char *path = is_unused ? model->options.weights : NULL;
    model_free(model);
    if (path) unlink(path);
}

bool model_warn(Model *model, const char *format, ...) {
    Text message = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&message, format, args);
    va_end(args);
    bool ok = !message.failed || fail_memory(model->err);
    if (ok) model->options.console.warn(model->options.console.context, text_string(&message));
    text_free(&message);
    return ok;
}

bool model_tree(Model *model, bool with_assets, Tree *tree) {
    *tree = (Tree){0};
    Value root = vm_root(model->vm), named = vm_find(model->vm, "model");
    if (root.type != VALUE_UNSET) return tree_collect(model->vm, root, with_assets, tree);
    const char *script = model->sources.entry->name;
    if (named.type == VALUE_UNSET) return fail(model->err, "%s has no top-level 'model'", script);
    return fail(model->err, "the 'model' of %s is %s, not a module", script,
                value_described(named));
}

static bool run_entry(Model *model) {
    const Source *entry = model->sources.entry;
    if (model->options.mode == MODE_DECLARE) return vm_declare(model->vm, entry);
    return vm_run(model->vm, entry) && (!model->store || model_warn_of_misfits(model));
}

// Splits FILE@N, unless there is a file of that very name. Gives the length of FILE.
static size_t split_checkpoint(const char *name, int64_t *checkpoint) {
    const char *at = strrchr(name, '@');
    *checkpoint = STORE_NEWEST;
    if (!at || access(name, F_OK) == 0 || at[1] < '1' || at[1] > '9' ||
        read_integer(at + 1, strlen(at + 1), 10, checkpoint) != NUMBER_OK) {
        *checkpoint = STORE_NEWEST;
        return strlen(name);
    }
    return (size_t)(at - name);
}

bool is_model_file(const char *name) {
    int64_t checkpoint = 0;
    char *path = strndup(name, split_checkpoint(name, &checkpoint));
    bool is_database = path && store_recognizes(path);
    free(path);
    return is_database;
}

// `advice` tells how to get a file that can be written.
static bool seal(Store *store, const char *name, const char *advice, Error *err) {
    char *reason = format_string("%s is read-only: %s", name, advice);
    bool ok = reason ? store_seal(store, reason, err) : fail_memory(err);
    free(reason);
    return ok;
}

Store *model_file_open(const char *name, Manifest *manifest, Error *err) {
    int64_t checkpoint = 0;
    char *path = strndup(name, split_checkpoint(name, &checkpoint));
    if (!path) fail_memory(err);
    Store *store = path ? store_open(path, err) : NULL;
    free(path);
    const char *advice = "`nnl restore` makes a checkpoint the newest";
    bool ok = store && (checkpoint == STORE_NEWEST || seal(store, name, advice, err));
    if (ok && store_load(store, checkpoint, manifest, err)) return store;
    store_close(store);
    return NULL;
}

static bool open_store(Model *model, const char *name) {
    if (!sources_open_store(&model->sources, name, &model->store, &model->stored, model->err))
        return false;
    model->replicated = model->stored.checkpoint.id;
    return true;
}

bool model_share_state(Model *model) {
    Cluster *cluster = model->options.cluster;
    int64_t id = model->stored.state.json ? model->stored.checkpoint.id : 0;
    if (!cluster_tell(cluster, "resume", &id, sizeof id, model->err)) return false;
    if (!cluster_leads(cluster) && id == 0) state_free(&model->stored.state);
    if (id == 0 || id == model->replicated) return true;
    if (!cluster_leads(cluster)) manifest_free(&model->stored);
    model->replicated = id;
    return replicate(cluster, &model->stored, true, model->err);
}

static bool check_no_weights(Model *model, const char *name) {
    if (!model->options.weights) return true;
    fail(model->err, "--db goes with a script, and %s has weights of its own", name);
    return error_mark(model->err, ERROR_USAGE);
}

// `shown` is what errors call the file.
static bool load_file(Model *model, const char *name, const char *shown) {
    if (!check_no_weights(model, shown)) return false;
    model->access.restricted = true;
    return open_store(model, name) &&
           sources_open_stored(&model->sources, &model->stored, shown, model->err) &&
           run_entry(model);
}

static bool load_from_hub(Model *model, const char *name) {
    if (!cluster_leads(model->options.cluster)) return load_file(model, name, name);
    char *path = cache_import(name, &model->options, model->err);
    bool ok = path && load_file(model, path, name) &&
              seal(model->store, name, "`nnl import` makes a copy of your own", model->err);
    free(path);
    return ok;
}

static bool make_file(Model *model, const char *path) {
    if (!cluster_leads(model->options.cluster)) return true;
    model->made_file = model_save(model, path, "init");
    return model->made_file && (model->store = model_file_open(path, &model->stored, model->err));
}

static bool load_script(Model *model, const char *path) {
    const char *weights = model->options.weights;
    bool is_new = weights && model->options.makes_weights && access(weights, F_OK) != 0 &&
                  !is_model_file(weights);
    const char *step = weights ? "opening --db" : "opening a script with no --db";
    if (!cluster_tell(model->options.cluster, step, &is_new, sizeof is_new, model->err) ||
        !sources_open_script(&model->sources, path, model->err))
        return false;
    if (!weights) return run_entry(model);
    return (is_new || open_store(model, weights)) && run_entry(model) &&
           (!is_new || model->options.mode != MODE_RUN || make_file(model, weights));
}

bool model_load(Model *model, const char *name) {
    if (is_hub_name(name)) return load_from_hub(model, name);
    bool is_stored = is_model_file(name);
    if (!cluster_tell(model->options.cluster, "opening the model", &is_stored, sizeof is_stored,
                      model->err))
        return false;
    if (is_stored) return load_file(model, name, name);
    if (is_onnx_file(name)) return check_no_weights(model, name) && model_load_onnx(model, name);
    if (is_tensor_file(name)) return check_no_weights(model, name) && import_bare_open(model, name);
    return load_script(model, name);
}

bool model_reload(Model *model, const char *name) {
    Model old = *model;
    Table files = {0};
    model->store = NULL;
    model->stored = (Manifest){0};
    model->edits.pins.count = 0;
    bool ok = sources_forget(&model->sources, &files, model->err) && model_load(model, name);
    manifest_free(ok ? &old.stored : &model->stored);
    store_close(ok ? old.store : model->store);
    table_free(ok ? &files : &model->sources.files);
    if (ok) return true;
    model->store = old.store;
    model->stored = old.stored;
    model->edits = old.edits;
    model->sources.files = files;
    model->sources.entry = old.sources.entry;
    model->sources.stored = old.sources.stored;
    return false;
}

bool model_load_renewed(Model *model, const char *name) {
    model->sources.renews_stdlib = true;
    return load_file(model, name, name);
}

bool model_load_text(Model *model, const char *name, const char *text) {
    return sources_open_text(&model->sources, name, text, model->err) && run_entry(model);
}
