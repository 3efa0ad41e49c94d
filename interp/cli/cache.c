// cache.c: `nnl cache`.
#include "interp/model/cache.h"

#include <unistd.h>

#include "interp/cli/cli.h"

static const Option option_clear = {"clear", 0, NULL,
                                    "remove them; the hub's own cache of downloads stays"};

static bool cache(Invocation *invocation) {
    CachedModels models = {0};
    Text text = {0};
    bool ok = cache_list(&models, invocation->err);
    for (size_t i = 0; ok && i < models.count; i++) {
        const CachedModel *model = &models.items[i];
        if (option_value(invocation, &option_clear)) {
            ok = unlink(model->path) == 0 ||
                 fail_errno(invocation->err, "cannot remove %s", model->path);
            continue;
        }
        text_format(&text, "%s\t", model->name);
        text_add_size(&text, (double)model->bytes);
        text_format(&text, "\t%s\n", model->path);
    }
    ok = ok && print_output(invocation, &text);
    text_free(&text);
    cache_list_free(&models);
    return ok;
}

const Command cache_command = {
    .name = "cache",
    .usage = "[--clear]",
    .summary = "Lists the hub models that have been imported by using their names.",
    .options = (const Option *const[]){&option_clear, NULL},
    .run = cache,
};
