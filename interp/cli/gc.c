// gc.c: `nnl gc`.
#include "interp/cli/cli.h"

static bool run(Invocation *invocation) { return fail(invocation->err, "nnl gc is not built yet"); }

const Command gc_command = {.name = "gc",
                            .usage = "",
                            .summary = "Not built yet.",
                            .options = (const Option *const[]){NULL},
                            .run = run};
