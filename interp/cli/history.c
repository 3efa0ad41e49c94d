// history.c: `nnl history`.
#include <unistd.h>

#include "interp/cli/sql.h"

static bool history(Invocation *invocation) {
    const char *name = invocation->words.items[0];
    if (!is_hub_name(name) && !is_model_file(name) && access(name, F_OK) == 0)
        return fail(invocation->err, "%s is not a model file", name);
    return print_sql(invocation, "SELECT id, parent, label, step, created FROM checkpoints");
}

const Command history_command = {
    .name = "history",
    .usage = "FILE",
    .summary = "Lists the checkpoints of a model file, the oldest first.",
    .least_words = 1,
    .most_words = 1,
    .options = (const Option *const[]){&option_csv, &option_json, &option_header, NULL},
    .run = history,
};
