// replay.c: `replay TARGET FILE...` gives each file to a fuzz target, and prints what it made of
// it. With no target, it lists them.
#include <stdio.h>

#include "tests/fuzz/target.h"

int main(int count, char **words) {
    Text *inputs = calloc((size_t)count, sizeof *inputs);
    require(inputs);
    for (int i = 2; i < count; i++) get_file(words[i], &inputs[i]);
    const Target *target = target_start(count > 1 ? words[1] : "");
    for (int i = 2; i < count; i++) {
        printf("%s: ", words[i]);
        fflush(stdout);
        const Error *err = target_run(target, inputs[i].bytes, inputs[i].length);
        puts(err ? err->text : "ok");
        text_free(&inputs[i]);
    }
    free(inputs);
    return 0;
}
