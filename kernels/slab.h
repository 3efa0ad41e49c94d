// slab.h: memory for weights that last, laid side by side. For the files of kernels/ alone.
//
// Most weights are smaller than a huge page. Together they fill some, which saves a fault for every
// 4 KB as they load, and TLB misses as they stream. A slab goes back with the last of its weights.
#ifndef KERNELS_SLAB_H
#define KERNELS_SLAB_H

#include <stddef.h>

typedef struct Slab Slab;

// As lines_alloc, from any thread. Sets `*slab`, to NULL if the memory is in none.
void *slab_alloc(size_t count, size_t size, Slab **slab);
void slab_free(void *memory, Slab *slab);

#endif
