// arena.h: memory for things that die together. Start with `Arena arena = {0}`.
#pragma once

#include <stddef.h>

typedef struct {
    struct ArenaBlock *newest;
} Arena;

// These return NULL when memory runs out.
void *arena_alloc(Arena *arena, size_t size);                     // zeroed, aligned for any type
char *arena_copy(Arena *arena, const char *bytes, size_t length); // adds a NUL
char *arena_string(Arena *arena, const char *string);

void arena_free(Arena *arena); // runs no destructors
