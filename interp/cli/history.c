// history.c: `nnl history`.
#include "interp/cli/cli.h"

static bool run(Invocation *invocation) {
    return fail(invocation->err, "nnl history is not built yet");
}

const Command history_command = {.name = "history",
                                 .usage = "",
                                 .summary = "Not built yet.",
                                 .options = (const Option *const[]){NULL},
                                 .run = run};
