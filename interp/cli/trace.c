// trace.c: `nnl trace`.
#include "interp/cli/cli.h"

static bool run(Invocation *invocation) {
    return fail(invocation->err, "nnl trace is not built yet");
}

const Command trace_command = {.name = "trace",
                               .usage = "",
                               .summary = "Not built yet.",
                               .options = (const Option *const[]){NULL},
                               .run = run};
