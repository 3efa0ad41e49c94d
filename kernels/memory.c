// memory.c: aligned buffers. Large ones ask for huge pages, which spare the TLB as weights stream.
#include "kernels/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "kernels/sizes.h"

enum { HUGE_PAGE = 2 << 20 };

void *lines_alloc(size_t count, size_t size) {
    size_t bytes = larger(capped_product(count, size), 1);
    void *memory;
    if (bytes > PTRDIFF_MAX) return NULL;
    if (posix_memalign(&memory, bytes < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, bytes)) return NULL;
#ifdef MADV_HUGEPAGE
    if (bytes >= HUGE_PAGE) (void)madvise(memory, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return memory;
}
