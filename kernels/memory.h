// memory.h: aligned buffers, for the files of kernels/ alone.
#ifndef KERNELS_MEMORY_H
#define KERNELS_MEMORY_H

#include <stddef.h>

// Room for `count` items of `size` bytes, aligned to a cache line and not zeroed. NULL if the size
// overflows or memory runs out. Release it with free().
void *lines_alloc(size_t count, size_t size);

#endif
