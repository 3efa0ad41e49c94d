// repl.c: `nnl repl`.
#include "interp/cli/cli.h"

static bool run(Invocation *invocation) {
    return fail(invocation->err, "nnl repl is not built yet");
}

const Command repl_command = {.name = "repl",
                              .usage = "",
                              .summary = "Not built yet.",
                              .options = (const Option *const[]){NULL},
                              .run = run};
