// gc.c: `nnl gc`.
#include <string.h>
#include <sys/stat.h>

#include "interp/cli/cli.h"
#include "interp/store/history.h"

static const Option option_keep = {"keep", 0, "N",
                                   "keep N: the newest, the best, then the newest others"};

static double size_of(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 ? (double)info.st_size : 0;
}

// Whether `fit` has marked it as the best of its run so far.
static bool is_best(const CheckpointRow *row) {
    return row->label && strcmp(row->label, "best") == 0;
}

// The position of the last of those, or else of the newest checkpoint.
static size_t find_best(const History *history) {
    for (size_t i = history->checkpoints.count; i-- > 0;)
        if (is_best(&history->checkpoints.items[i])) return i;
    return history->checkpoints.count - 1;
}

// A `keep` of 0 is for the newest and the best alone.
static bool drop_old(Store *store, size_t keep, size_t *dropped, Error *err) {
    History history = {0};
    ARRAY(int64_t) ids = {0};
    bool ok = store_claim(store, err) && store_history(store, &history, err);
    size_t count = history.checkpoints.count, best = find_best(&history);
    for (size_t i = 0; ok && i + 1 < count && count - ids.count > keep; i++)
        if (i != best || keep == 1)
            ok = array_push(&ids, history.checkpoints.items[i].id) || fail_memory(err);
    ok = ok && store_drop(store, ids.items, ids.count, err);
    *dropped = ids.count;
    array_free(&ids);
    history_free(&history);
    return ok;
}

static bool gc(Invocation *invocation) {
    const char *path = invocation->words.items[0];
    int64_t keep = 0;
    if (!option_integer(invocation, &option_keep, 1, INT32_MAX, &keep)) return false;
    double before = size_of(path);
    size_t dropped = 0;
    Store *store = open_to_write(invocation);
    bool ok = store && drop_old(store, (size_t)keep, &dropped, invocation->err) &&
              store_shrink(store, invocation->err);
    store_close(store);
    if (!ok) return false;
    Text text = {0};
    text_format(&text, "dropped %zu checkpoint%s; the file went from ", dropped,
                dropped == 1 ? "" : "s");
    text_add_size(&text, before);
    text_add(&text, " to ");
    text_add_size(&text, size_of(path));
    text_add(&text, "\n");
    return print_output(invocation, &text);
}

const Command gc_command = {
    .name = "gc",
    .usage = "FILE",
    .summary = "Drops old checkpoints and gives their space back.\nThe newest, the best of the "
               "last training run and the metrics stay.",
    .least_words = 1,
    .most_words = 1,
    .options = (const Option *const[]){&option_keep, NULL},
    .run = gc,
};
