// diff.c: `nnl diff`.
#include "interp/cli/cli.h"

static bool run(Invocation *invocation) {
    return fail(invocation->err, "nnl diff is not built yet");
}

const Command diff_command = {.name = "diff",
                              .usage = "",
                              .summary = "Not built yet.",
                              .options = (const Option *const[]){NULL},
                              .run = run};
