// libfuzzer.c: what libFuzzer calls. $FUZZ_TARGET names the target, and paths must be absolute.
#include <string.h>

#include "tests/fuzz/target.h"

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's
int LLVMFuzzerInitialize(const int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
// NOLINTEND(readability-identifier-naming)

// When libsndfile refuses the header of a Vorbis stream it loses a block, and gives us no handle.
const char *known_leaks(void) __asm__("__lsan_default_suppressions");
__attribute__((visibility("default"))) const char *known_leaks(void) {
    return "leak:vorbis_info_init";
}

static const Target *target;

int LLVMFuzzerInitialize(const int *count, char ***words) {
    (void)count, (void)words;
    const char *name = getenv("FUZZ_TARGET");
    target = target_start(name ? name : "");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    target_run(target, bytes, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    Dice dice = {seed};
    if (!target->mutate || (!target->keeps_form && roll(&dice, 3) == 0))
        return LLVMFuzzerMutate(bytes, size, room);
    Text old = {0}, changed = {0};
    text_add_bytes(&old, bytes, size);
    target->mutate(&dice, &old, &changed);
    if (changed.length <= room) {
        size = changed.length;
        memcpy(bytes, text_string(&changed), size);
    }
    text_free(&old);
    text_free(&changed);
    return size;
}
