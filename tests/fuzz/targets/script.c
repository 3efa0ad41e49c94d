// script.c: the evaluator. It runs a script, its `main` and its model; one in eight is checked too.
#include "interp/inspect/survey.h"
#include "tests/fuzz/target.h"

static bool run_main(Model *model) {
    Value function = vm_find(model->vm, "main"), result = value_none();
    bool ok = function.type != VALUE_FUNCTION || vm_call(model->vm, function, NULL, 0, &result);
    value_release(result);
    return ok;
}

static bool check_forward(Model *model) {
    Tree tree = {0};
    Survey survey = {0};
    bool ok = model_tree(model, false, &tree) && survey_samples(model->vm, &tree, 0, &survey);
    survey_free(&survey);
    tree_free(&tree);
    return ok;
}

static bool has_model(Model *model) { return vm_root(model->vm).type != VALUE_UNSET; }

static bool check(const char *script, Error *err) {
    Model *model = confined_model(MODE_CHECK, err);
    bool ok = model && model_load_text(model, "input", script) && vm_check_names(model->vm) &&
              (!has_model(model) || check_forward(model));
    model_free(model);
    return ok;
}

static bool run(const char *script, size_t size, Error *err) {
    Model *model = shared_model();
    return model_load_text(model, "input", script) && run_main(model) &&
           (!has_model(model) || (show_tree(model) && run_forward(model))) &&
           (size % 8 || check(script, err));
}

const Target script_target = {.name = "script", .run = run, .mutate = mutate_words};
