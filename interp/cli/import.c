// import.c: `nnl import`.
#include "interp/model/import.h"

#include "interp/cli/cli.h"

static const Option option_model = {"model", 0, "SCRIPT",
                                    "the model to fill (default: by config.json, or the names)"};
static const Option option_rename = {"rename", 0, "REGEX=TO",
                                     "rename tensors before matching; \\1 is a group"};
static const Option option_partial = {"partial", 0, NULL,
                                      "initialise missing tensors and ignore unused ones"};

static bool import(Invocation *invocation) {
    Words renames = {0};
    Text notes = {0};
    Import job = {.source = invocation->words.items[0],
                  .output = option_value(invocation, &option_output),
                  .script = option_value(invocation, &option_model),
                  .partial = option_value(invocation, &option_partial),
                  .notes = &notes};
    if (!job.output)
        return fail_usage(invocation->err, "nnl import needs -o FILE, the model file to make");

    ModelOptions options;
    Access granted = {0};
    bool ok = model_options(invocation, MODE_RUN, &options) && allow_paths(invocation, &granted) &&
              option_values(invocation, &option_rename, &renames);
    options.granted = &granted;
    job.renames = renames.items;
    job.rename_count = renames.count;
    ok = ok && import_model(&job, &options, &invocation->details, invocation->err);
    report_notes(invocation->terminal, &notes);
    text_free(&notes);
    if (ok && invocation->details.length) {
        Error warning;
        fail(&warning, "the missing tensors were initialised, and the unused ones left out");
        report(invocation->terminal, &warning, "warning", invocation->details.bytes);
    }
    array_free(&renames);
    access_free(&granted);
    return ok;
}

const Command import_command = {
    .name = "import",
    .usage = "SOURCE -o FILE",
    .summary =
        "Makes a model file from a checkpoint.\nSOURCE is hf:org/name[@revision], a folder, "
        "or a .safetensors, PyTorch, .npz or ONNX file.\nFrom a model file, it makes one with "
        "today's `models.*` sources.",
    .least_words = 1,
    .most_words = 1,
    .options = (const Option *const[]){&option_output, &option_model, &option_rename,
                                       &option_partial, &option_allow, &option_force, NULL},
    .run = import,
};
