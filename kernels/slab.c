// slab.c: one slab is open at a time, and is dealt out from its start.
#include "kernels/slab.h"

#include <pthread.h>
#include <stdlib.h>

#include "kernels/memory.h"
#include "kernels/sizes.h"

enum {
    SLAB_BYTES = 32 << 20, // of which only the pages in use take memory
    LEAST_BYTES = 64 << 10,
};

// A larger piece has huge pages of its own. A sanitizer sees only what comes from malloc.
#ifdef __SANITIZE_ADDRESS__
static const size_t most_bytes = 0;
#else
static const size_t most_bytes = (2 << 20) - 1;
#endif

struct Slab {
    char *bytes;
    size_t used, pieces;
};

// Global, as a weight may outlive the pool that packed it.
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Slab *open_slab;

static Slab *slab_new(void) {
    Slab *slab = calloc(1, sizeof *slab);
    if (slab) slab->bytes = lines_alloc(1, SLAB_BYTES);
    if (slab && slab->bytes) return slab;
    free(slab);
    return NULL;
}

void *slab_alloc(size_t count, size_t size, Slab **slab) {
    size_t bytes = capped_product(count, size);
    *slab = NULL;
    if (bytes < LEAST_BYTES || bytes > most_bytes) return lines_alloc(count, size);
    char *memory = NULL;
    pthread_mutex_lock(&mutex);
    if (!open_slab || open_slab->used + bytes > SLAB_BYTES) open_slab = slab_new();
    if (open_slab) {
        *slab = open_slab;
        memory = open_slab->bytes + open_slab->used;
        open_slab->used += round_up(bytes, CACHE_LINE);
        open_slab->pieces++;
    }
    pthread_mutex_unlock(&mutex);
    return memory ? memory : lines_alloc(count, size);
}

void slab_free(void *memory, Slab *slab) {
    if (!slab) {
        free(memory);
        return;
    }
    pthread_mutex_lock(&mutex);
    if (--slab->pieces == 0) {
        if (slab == open_slab) open_slab = NULL;
        free(slab->bytes);
        free(slab);
    }
    pthread_mutex_unlock(&mutex);
}
