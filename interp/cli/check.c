// check.c: `nnl check`.
#include "interp/cli/cli.h"
#include "interp/inspect/survey.h"

// Where shapes are not enough to go on, that is no fault of the model's.
static bool stop(const Invocation *invocation, Error *err, const char *advice, Text *verdict) {
    error_prefix(err, "shapes are checked no further");
    report(invocation->terminal, err, "note", advice);
    text_add(verdict, ", as far as shapes alone can tell");
    return true;
}

static bool check_forward(Invocation *invocation, Model *model, const Shapes *shapes,
                          Text *verdict) {
    Value forward = value_none();
    bool ok = vm_find_method(model->vm, vm_root(model->vm), "forward", &forward);
    bool has_forward = forward.type == VALUE_FUNCTION;
    value_release(forward);
    if (!ok || (!has_forward && shapes->count == 0)) return ok;

    Tree tree = {0};
    Survey survey = {0};
    ok = model_tree(model, false, &tree) &&
         (shapes->count ? survey_forward(model->vm, &tree, 0, shapes->items, shapes->count, &survey)
                        : survey_samples(model->vm, &tree, 0, &survey));
    if (ok) {
        text_format(verdict, ": %s -> %s", survey.inputs,
                    survey.work[0].output ? survey.work[0].output : "none");
    } else if (has_forward && model->err->kind == ERROR_NEEDS_VALUE) {
        ok =
            stop(invocation, model->err,
                 survey.inputs ? NULL : "give it with --input, as in --input 1x3x224x224", verdict);
    } else if (survey.inputs && shapes->count == 0) {
        text_format(&invocation->details, "with the sample input %s; --input gives another\n",
                    survey.inputs);
    }
    survey_free(&survey);
    tree_free(&tree);
    return ok;
}

static bool check_model(Invocation *invocation, Model *model, const Shapes *shapes, Text *verdict) {
    if (load_model(model, invocation->words.items[0]))
        return vm_check_names(model->vm) && check_forward(invocation, model, shapes, verdict);
    Error stopped = *model->err;
    return stopped.kind == ERROR_NEEDS_VALUE && vm_check_names(model->vm) &&
           stop(invocation, &stopped, NULL, verdict);
}

static bool check(Invocation *invocation) {
    Shapes shapes = {0};
    Text verdict = {0};
    Model *model = NULL;
    text_add(&verdict, "ok");
    bool ok = input_shapes(invocation, &shapes) && (model = start_model(invocation, MODE_CHECK)) &&
              check_model(invocation, model, &shapes, &verdict);
    text_add(&verdict, "\n");
    ok = ok && print_output(invocation, &verdict);
    text_free(&verdict);
    model_free(model);
    array_free(&shapes);
    return ok;
}

const Command check_command = {
    .name = "check",
    .usage = "MODEL [--input SHAPE]...",
    .summary = "Checks syntax, names, and shapes through `forward`, with no weights.\nFree sizes "
               "get sample values.",
    .least_words = 1,
    .most_words = 1,
    .options = (const Option *const[]){&option_input, &option_db, &option_allow, NULL},
    .run = check,
};
