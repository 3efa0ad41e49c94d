// export.c: `nnl export`.
#include "interp/cli/cli.h"

static bool run(Invocation *invocation) {
    return fail(invocation->err, "nnl export is not built yet");
}

const Command export_command = {.name = "export",
                                .usage = "",
                                .summary = "Not built yet.",
                                .options = (const Option *const[]){NULL},
                                .run = run};
