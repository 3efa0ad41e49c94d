// verify.c: `nnl verify`.
#include "interp/store/verify.h"

#include "interp/cli/cli.h"

static bool verify(Invocation *invocation) {
    const char *path = invocation->words.items[0];
    Verdict verdict = {0};
    Store *store = store_open(path, invocation->err);
    bool ok = store && store_verify(store, &verdict, invocation->err);
    store_close(store);
    invocation->details = verdict.problems;
    if (!ok) return false;
    if (verdict.problem_count) return fail(invocation->err, "%s is damaged", path);

    Text text = {0};
    text_format(&text, "ok: %zu checkpoint%s, ", verdict.checkpoints,
                verdict.checkpoints == 1 ? "" : "s");
    text_add_size(&text, verdict.bytes);
    text_add(&text, "\n");
    return print_output(invocation, &text);
}

const Command verify_command = {
    .name = "verify",
    .usage = "FILE",
    .summary = "Checks a model file: the database, and every chunk of every checkpoint.",
    .least_words = 1,
    .most_words = 1,
    .options = (const Option *const[]){NULL},
    .run = verify,
};
