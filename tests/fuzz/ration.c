// ration.c: the functions that the linker's --wrap puts in place of the allocator.
#include "tests/fuzz/ration.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

static Ration *in_force;

void ration_memory(Ration *ration) { in_force = ration; }

static bool may_have(size_t size) {
    if (!in_force || in_force(size)) return true;
    errno = ENOMEM;
    return false;
}

// Declares real_NAME and our_NAME, and opens the definition of ours.
#define WRAP(Result, name, ...)                                                                    \
    Result real_##name(__VA_ARGS__) __asm__("__real_" #name);                                      \
    Result our_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                       \
    Result our_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size) { return may_have(size) ? real_malloc(size) : NULL; }

WRAP(void *, calloc, size_t count, size_t size) {
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total)) total = SIZE_MAX;
    return may_have(total) ? real_calloc(count, size) : NULL;
}

WRAP(void *, realloc, void *old, size_t size) {
    return may_have(size) ? real_realloc(old, size) : NULL;
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
    return may_have(size) ? real_aligned_alloc(alignment, size) : NULL;
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t size) {
    return may_have(size) ? real_posix_memalign(memory, alignment, size) : ENOMEM;
}

WRAP(void *, mmap, void *at, size_t size, int rights, int flags, int file, off_t offset) {
    return may_have(size) ? real_mmap(at, size, rights, flags, file, offset) : MAP_FAILED;
}

WRAP(char *, strdup, const char *text) { return may_have(strlen(text)) ? real_strdup(text) : NULL; }

WRAP(char *, strndup, const char *text, size_t most) {
    return may_have(strnlen(text, most)) ? real_strndup(text, most) : NULL;
}

static sqlite3_mem_methods sqlite_own;

static void *sqlite_malloc(int size) {
    return may_have((size_t)size) ? sqlite_own.xMalloc(size) : NULL;
}

static void *sqlite_realloc(void *old, int size) {
    return may_have((size_t)size) ? sqlite_own.xRealloc(old, size) : NULL;
}

void ration_sqlite(void) {
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_own);
    sqlite3_mem_methods ours = sqlite_own;
    ours.xMalloc = sqlite_malloc;
    ours.xRealloc = sqlite_realloc;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &ours);
}
