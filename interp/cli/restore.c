// restore.c: `nnl restore`.
#include <inttypes.h>
#include <string.h>

#include "interp/cli/cli.h"
#include "interp/store/history.h"
#include "lang/syntax/number.h"

static bool restore(Invocation *invocation) {
    const char *word = invocation->words.items[1];
    int64_t id = 0, added = 0;
    if (read_integer(word, strlen(word), 10, &id) != NUMBER_OK || id < 1)
        return fail_usage(invocation->err,
                          "N is the id of a checkpoint, as `nnl history` lists them, got '%s'",
                          word);
    Store *store = open_to_write(invocation);
    bool ok = store && store_restore(store, id, &added, invocation->err);
    store_close(store);
    if (!ok) return false;
    Text text = {0};
    text_format(&text, "added checkpoint %" PRId64 ", equal to %" PRId64 "\n", added, id);
    return print_output(invocation, &text);
}

const Command restore_command = {
    .name = "restore",
    .usage = "FILE N",
    .summary = "Adds a checkpoint that equals checkpoint N.\nThose in between stay in the history.",
    .least_words = 2,
    .most_words = 2,
    .options = (const Option *const[]){NULL},
    .run = restore,
};
