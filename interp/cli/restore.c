// restore.c: `nnl restore`.
#include "interp/cli/cli.h"

static bool run(Invocation *invocation) {
    return fail(invocation->err, "nnl restore is not built yet");
}

const Command restore_command = {.name = "restore",
                                 .usage = "",
                                 .summary = "Not built yet.",
                                 .options = (const Option *const[]){NULL},
                                 .run = run};
