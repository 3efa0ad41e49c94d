// diff.c: `nnl diff`.
#include "interp/inspect/diff.h"
#include "interp/cli/cli.h"
#include "interp/formats/tensor_file.h"
#include "interp/model/cache.h"
#include "interp/model/save.h"

// One of the two models. A model file gives its rows without running its source.
typedef struct {
    Store *store;
    Model *model;
    Manifest manifest;
} Side;

static bool open_file(const char *name, Side *side, Error *err) {
    return (side->store = model_file_open(name, &side->manifest, err)) != NULL;
}

static bool open_from_hub(const Invocation *invocation, const char *name, Side *side) {
    ModelOptions options;
    char *path = model_options(invocation, MODE_QUIET, &options)
                     ? cache_import(name, &options, invocation->err)
                     : NULL;
    bool ok = path && open_file(path, side, invocation->err);
    free(path);
    return ok;
}

static bool open_source(const Invocation *invocation, const char *name, Side *side) {
    Tree tree = {0};
    bool ok = (side->model = start_model(invocation, MODE_QUIET)) &&
              load_model(side->model, name) && model_tree(side->model, true, &tree) &&
              model_describe(side->model, true, &side->manifest);
    tree_free(&tree);
    return ok;
}

static bool side_open(const Invocation *invocation, const char *name, Side *side) {
    if (is_hub_name(name)) return open_from_hub(invocation, name, side);
    return is_model_file(name) ? open_file(name, side, invocation->err)
                               : open_source(invocation, name, side);
}

static void side_close(Side *side) {
    manifest_free(&side->manifest);
    model_free(side->model);
    store_close(side->store);
}

static bool run(Invocation *invocation) {
    const char *const *names = invocation->words.items;
    Error *err = invocation->err;
    Side before = {0}, after = {0};
    Diff diff = {0};
    Text text = {0};
    ModelOptions given;
    if (!model_options(invocation, MODE_QUIET, &given)) return false;
    DiffOptions options = {.tensors_only = is_tensor_file(names[0]) || is_tensor_file(names[1]),
                           .threads = given.executor.threads,
                           .interrupt = given.interrupt};
    bool ok =
        side_open(invocation, names[0], &before) && side_open(invocation, names[1], &after) &&
        diff_models(&before.manifest, &after.manifest, options, &diff, err) &&
        (option_value(invocation, &option_json) ? diff_print_json(&diff, &text, err)
                                                : diff_print(&diff, output_style(), &text, err)) &&
        print_output(invocation, &text);
    invocation->found_difference = diff_found_any(&diff);
    text_free(&text);
    diff_free(&diff);
    side_close(&before);
    side_close(&after);
    return ok;
}

const Command diff_command = {
    .name = "diff",
    .usage = "A B",
    .summary = "Shows what differs between two models: structure, hyperparameters, values.\n"
               "Each is a MODEL or a bare file of tensors. The exit status is 1 if they differ.",
    .least_words = 2,
    .most_words = 2,
    .options = (const Option *const[]){&option_json, &option_allow, NULL},
    .run = run,
};
