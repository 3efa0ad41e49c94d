// leftover.c: a table of names that a signal handler can read.
#include "lang/base/leftover.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Global, as a handler has no other way to find them. While it runs, no name is freed.
enum { SLOT_COUNT = 256 };
static Leftover slots[SLOT_COUNT];
static atomic_int removers;

Leftover *leftover_add(const char *path) {
    char *copy = strdup(path);
    for (int i = 0; copy && i < SLOT_COUNT; i++) {
        char *vacant = NULL;
        if (atomic_compare_exchange_strong(&slots[i], &vacant, copy)) return &slots[i];
    }
    free(copy);
    return NULL;
}

void leftover_forget(Leftover *leftover) {
    char *name = leftover ? atomic_exchange(leftover, NULL) : NULL;
    if (atomic_load(&removers) == 0) free(name);
}

void leftover_remove_all(void) {
    atomic_fetch_add(&removers, 1);
    for (int i = 0; i < SLOT_COUNT; i++) {
        const char *name = atomic_load(&slots[i]);
        if (name) unlink(name);
    }
    atomic_fetch_sub(&removers, 1);
}
