// sql.c: `nnl sql`.
#include "interp/cli/cli.h"

static bool run(Invocation *invocation) {
    return fail(invocation->err, "nnl sql is not built yet");
}

const Command sql_command = {.name = "sql",
                             .usage = "",
                             .summary = "Not built yet.",
                             .options = (const Option *const[]){NULL},
                             .run = run};
