// tree.c: `nnl tree`.
#include <unistd.h>

#include "interp/cli/cli.h"
#include "interp/inspect/tree_view.h"

static const Option option_plain = {"plain", 0, NULL,
                                    "print nested braces, with no counts and no folding"};
static const Option option_depth = {"depth", 0, "N", "show only N levels"};

static bool print_tree(const Invocation *invocation, const TreeView *view) {
    Text text = {0};
    bool ok = (option_value(invocation, &option_plain)  ? tree_view_plain(view, &text)
               : option_value(invocation, &option_json) ? tree_view_json(view, &text)
                                                        : tree_view_table(view, &text)) &&
              print_output(invocation, &text);
    text_free(&text);
    return ok;
}

static bool show_model(const Invocation *invocation, Model *model, const Shapes *shapes,
                       int depth) {
    Tree tree = {0};
    Survey survey = {0};
    TreeView view = {.vm = model->vm,
                     .tree = &tree,
                     .depth = depth,
                     .survey = shapes->count ? &survey : NULL,
                     .width = terminal_width(STDOUT_FILENO),
                     .colour = uses_colour(STDOUT_FILENO)};
    bool ok = model_tree(model, false, &tree) && find_top(invocation, &tree, &view.top);
    if (ok && shapes->count &&
        !survey_forward(model->vm, &tree, view.top, shapes->items, shapes->count, &survey)) {
        ok = model->err->kind == ERROR_NEEDS_VALUE && survey.inputs;
        if (ok) error_prefix(model->err, "outputs are known no further");
        if (ok) report(invocation->terminal, model->err, "note", NULL);
    }
    ok = ok && print_tree(invocation, &view);
    survey_free(&survey);
    tree_free(&tree);
    return ok;
}

static bool tree(Invocation *invocation) {
    if (option_value(invocation, &option_plain) &&
        (option_value(invocation, &option_json) || option_value(invocation, &option_input)))
        return fail_usage(invocation->err, "--plain goes with neither --json nor --input");
    int64_t depth = INT32_MAX;
    Shapes shapes = {0};
    Model *model = NULL;
    bool ok = option_integer(invocation, &option_depth, 0, INT32_MAX, &depth) &&
              input_shapes(invocation, &shapes) && (model = open_model(invocation, MODE_QUIET)) &&
              show_model(invocation, model, &shapes, (int)depth);
    model_free(model);
    array_free(&shapes);
    return ok;
}

const Command tree_command = {
    .name = "tree",
    .usage = "MODEL [PATH]",
    .summary = "Prints the module tree, or the part of it at PATH.\nWith --input it adds each "
               "module's output shape and FLOPs.",
    .least_words = 1,
    .most_words = 2,
    .options = (const Option *const[]){&option_plain, &option_json, &option_depth, &option_input,
                                       &option_db, &option_allow, NULL},
    .run = tree,
};
