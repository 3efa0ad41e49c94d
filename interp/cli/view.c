// view.c: `nnl view`.
#include "interp/cli/cli.h"

static bool run(Invocation *invocation) {
    return fail(invocation->err, "nnl view is not built yet");
}

const Command view_command = {.name = "view",
                              .usage = "",
                              .summary = "Not built yet.",
                              .options = (const Option *const[]){NULL},
                              .run = run};
