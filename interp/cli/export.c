// export.c: `nnl export`.
#include "interp/model/export.h"

#include "interp/cli/cli.h"
#include "interp/cli/notes.h"

static bool export(Invocation *invocation) {
    const char *output = option_value(invocation, &option_output);
    if (!output) return fail_usage(invocation->err, "nnl export needs -o OUT, the file to write");
    if (!export_check(output, invocation->err)) return false;
    Text notes = {0};
    Model *model = open_model(invocation, MODE_QUIET);
    bool ok = model && export_model(model, output, &notes);
    if (ok) report_notes(invocation->terminal, &notes);
    text_free(&notes);
    model_free(model);
    return ok;
}

const Command export_command = {
    .name = "export",
    .usage = "MODEL -o OUT",
    .summary = "Writes a model's weights or its source for other programs.\nOUT ends in "
               ".safetensors or .npz for the weights, or in .nnl for the source.",
    .least_words = 1,
    .most_words = 1,
    .options = (const Option *const[]){&option_output, &option_db, &option_force, NULL},
    .run = export,
};
