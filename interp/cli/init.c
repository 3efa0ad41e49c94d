// init.c: `nnl init`.
#include "interp/cli/cli.h"
#include "lang/base/output.h"

static bool init(Invocation *invocation) {
    const char *script = invocation->words.items[0],
               *output = option_value(invocation, &option_output);
    if (!output)
        return fail_usage(invocation->err, "nnl init needs -o FILE, the model file to make");
    if (is_hub_name(script) || is_model_file(script))
        return fail(invocation->err, "%s has weights already, and nnl init takes a script", script);
    if (!output_check(output, option_value(invocation, &option_force) != NULL, invocation->err))
        return false;
    Model *model = open_model(invocation, MODE_RUN);
    bool ok = model && model_save(model, output, "init");
    model_free(model);
    return ok;
}

const Command init_command = {
    .name = "init",
    .usage = "SCRIPT -o FILE",
    .summary = "Makes a model file with fresh weights.",
    .least_words = 1,
    .most_words = 1,
    .options = (const Option *const[]){&option_output, &option_allow, &option_force, NULL},
    .run = init,
};
