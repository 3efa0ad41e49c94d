// open.c: from the command line to an open model, and the files and paths that it names.
#include <string.h>

#include "interp/cli/cli.h"
#include "interp/inspect/families.h"
#include "lang/base/output.h"
#include "lang/syntax/number.h"

bool model_options(const Invocation *invocation, ModelMode mode, ModelOptions *options) {
    const Ranks *ranks = invocation->command->uses_ranks ? invocation->ranks : &(Ranks){0};
    int64_t threads = ranks->threads, seed = 0;
    if (!option_integer(invocation, &option_threads, 1, MAX_THREADS, &threads) ||
        !option_integer(invocation, &option_seed, 0, INT64_MAX, &seed))
        return false;
    *options = (ModelOptions){
        .console = terminal_console(invocation->terminal),
        .families = inspecting_families,
        .executor = {(int)threads, getenv("NNL_ISA"), !option_value(invocation, &option_no_fuse)},
        .interrupt = &user_interrupt,
        .cluster = ranks->cluster,
        .seed = (uint64_t)seed,
        .mode = mode,
        .weights = option_value(invocation, &option_db),
        .makes_weights = invocation->command == &run_command,
        .force = option_value(invocation, &option_force) != NULL,
    };
    return true;
}

bool allow_paths(const Invocation *invocation, Access *access) {
    size_t at = 0;
    for (const char *path; (path = option_next(invocation, &option_allow, &at));)
        if (!access_allow(access, path, invocation->err)) return false;
    return true;
}

Model *start_model(const Invocation *invocation, ModelMode mode) {
    ModelOptions options;
    Model *model =
        model_options(invocation, mode, &options) ? model_new(&options, invocation->err) : NULL;
    if (!model || allow_paths(invocation, &model->access)) return model;
    model_free(model);
    return NULL;
}

bool load_model(Model *model, const char *name) {
    if (model_load(model, name)) return true;
    const HyperparamRow *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < model->stored.hyperparams.count; i++)
        if (model->stored.hyperparams.items[i].pinned && count++ == 0)
            first = &model->stored.hyperparams.items[i];
    if (!first || model->err->kind != ERROR_FAILURE) return false;
    return error_append(
        model->err, " (the file pins '%s%s%s'%s; `UPDATE hyperparams SET pinned = 0` undoes that)",
        first->path, *first->path ? "." : "", first->name, count > 1 ? " and more" : "");
}

Model *open_model(const Invocation *invocation, ModelMode mode) {
    Model *model = start_model(invocation, mode);
    if (!model || load_model(model, invocation->words.items[0])) return model;
    model_free(model);
    return NULL;
}

Store *open_to_write(const Invocation *invocation) {
    const char *name = invocation->words.items[0];
    if (is_hub_name(name) || (is_model_file(name) && !store_recognizes(name))) {
        fail(invocation->err, "%s is read-only, and nnl %s takes a whole model file", name,
             invocation->command->name);
        return NULL;
    }
    return store_open(name, invocation->err);
}

bool check_result_file(const Invocation *invocation, const char *path) {
    if (store_recognizes(path) && !option_value(invocation, &option_force))
        return fail(invocation->err, "%s is a database; --force replaces it", path);
    return output_check(path, true, invocation->err);
}

const char *typed_path(const char *word) { return strcmp(word, ".") == 0 ? "" : word; }

bool find_top(const Invocation *invocation, const Tree *tree, size_t *top) {
    const char *path = invocation->words.count > 1 ? typed_path(invocation->words.items[1]) : "";
    return tree_find(tree, path, top, invocation->err) &&
           (entry_is_module(&tree->entries.items[*top]) ||
            fail(invocation->err, "'%s' is not a module", path));
}

static bool parse_shape(const char *text, Shape *shape, Error *err) {
    for (const char *at = text;; at++) {
        size_t length = strcspn(at, "x,");
        int64_t size = 0;
        if (read_integer(at, length, 10, &size) != NUMBER_OK)
            return fail_usage(
                err, "--input takes sizes with x between them, such as 1x80x3000, got '%s'", text);
        if (!shape_append(shape, size, err))
            return error_prefix(err, "--input") || error_mark(err, ERROR_USAGE);
        at += length;
        if (!*at) return true;
    }
}

bool input_shapes(const Invocation *invocation, Shapes *shapes) {
    size_t at = 0;
    for (const char *text; (text = option_next(invocation, &option_input, &at));) {
        Shape shape = {0};
        if (!parse_shape(text, &shape, invocation->err)) return false;
        if (!array_push(shapes, shape)) return fail_memory(invocation->err);
    }
    return true;
}
