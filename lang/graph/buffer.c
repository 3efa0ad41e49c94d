// buffer.c: buffers, and a heap with one stack of spare buffers for each class of sizes.
#include "lang/graph/buffer.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    CACHE_LINE = 64,
    HUGE_PAGE = 2 << 20,
    CLASS_BITS = 3, // eight classes to each doubling, so at most an eighth is wasted
    CLASS_COUNT = 64 << CLASS_BITS,
    SPARE_ALLOWANCE = 16 << 20,
};

typedef struct {
    Buffer *spare;
    uint64_t last_wanted;
} Bin;

struct Heap {
    size_t holders; // its maker, and each buffer or charge in use
    size_t used, spare, peak;
    size_t charged; // the part of `used` that is in no buffer
    uint64_t clock;
    Bin bins[CLASS_COUNT];
};

// Large buffers have pages of their own. In malloc's heap they would leave holes that it seldom
// gives back, and a long run would grow. A sanitizer sees only what comes from malloc.
#ifdef __SANITIZE_ADDRESS__
static const size_t least_mapped = SIZE_MAX;
#else
static const size_t least_mapped = 512 << 10; // from here on, a class is whole pages of 64 KB
#endif

static char *map_bytes(size_t size) {
    size_t slack = size < HUGE_PAGE ? 0 : HUGE_PAGE;
    char *start =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (!slack) return start;
    size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (before) (void)munmap(start, before);
    (void)munmap(start + before + size, slack - before);
#ifdef MADV_HUGEPAGE
    // Only advice: it saves page faults and TLB misses where the system follows it.
    (void)madvise(start + before, size - size % HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return start + before;
}

static char *allocate_bytes(size_t size) {
    return size >= least_mapped ? map_bytes(size) : aligned_alloc(CACHE_LINE, size);
}

static void free_bytes(char *bytes, size_t size) {
    if (size >= least_mapped)
        (void)munmap(bytes, size);
    else
        free(bytes);
}

Heap *heap_new(void) {
    Heap *heap = calloc(1, sizeof *heap);
    if (heap) heap->holders = 1;
    return heap;
}

static void free_spare(Heap *heap, Bin *bin) {
    Buffer *buffer = bin->spare;
    bin->spare = buffer->next_spare;
    heap->spare -= buffer->size;
    free_bytes(buffer->bytes, buffer->size);
    free(buffer);
}

// Frees spare buffers, of the sizes that have gone unwanted the longest, down to `limit` bytes.
static void trim(Heap *heap, size_t limit) {
    while (heap->spare > limit) {
        Bin *stalest = NULL;
        for (Bin *bin = heap->bins; bin < heap->bins + CLASS_COUNT; bin++)
            if (bin->spare && (!stalest || bin->last_wanted < stalest->last_wanted)) stalest = bin;
        while (stalest && stalest->spare && heap->spare > limit) free_spare(heap, stalest);
    }
}

void heap_close(Heap *heap) {
    if (!heap || --heap->holders > 0) return;
    trim(heap, 0);
    free(heap);
}

static void start_using(Heap *heap, size_t size) {
    heap->holders++;
    heap->used += size;
    if (heap->used > heap->peak) heap->peak = heap->used;
}

static void stop_using(Heap *heap, size_t size) {
    heap->used -= size;
    heap_close(heap);
}

void heap_charge(Heap *heap, size_t size) {
    heap->charged += size;
    start_using(heap, size);
}

void heap_refund(Heap *heap, size_t size) {
    heap->charged -= size;
    stop_using(heap, size);
}

size_t heap_peak(const Heap *heap) { return heap->peak; }

// Rounds the size up to that of its class.
static int classify(size_t *size) {
    size_t lines = *size ? (*size - 1) / CACHE_LINE : 0;
    int shift = lines >> CLASS_BITS ? 63 - __builtin_clzll(lines) - CLASS_BITS : 0;
    *size = (((lines >> shift) + 1) << shift) * CACHE_LINE;
    return (shift << CLASS_BITS) + (int)(lines >> shift);
}

// The heap grows to a little over what was ever in use at once, as sizes seldom match exactly.
// Packed weights never come back to it, so they earn no such margin.
static size_t most_spare(const Heap *heap, size_t size) {
    size_t used = heap->used + size;
    size_t peak = used > heap->peak ? used : heap->peak;
    return peak - used + (peak - heap->charged) / 4 + SPARE_ALLOWANCE;
}

// A heap that can grow no more lends a buffer of up to twice the size. Otherwise a model with very
// many sizes would free each just before it is wanted again.
static Bin *find_bin(Heap *heap, int size_class, size_t size) {
    Bin *own = &heap->bins[size_class];
    if (own->spare || heap->spare <= most_spare(heap, size)) return own;
    for (int i = size_class + 1; i <= size_class + (1 << CLASS_BITS) && i < CLASS_COUNT; i++)
        if (heap->bins[i].spare) return &heap->bins[i];
    return own;
}

static Buffer *grow(Heap *heap, size_t size) {
    trim(heap, most_spare(heap, size));
    Buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) return NULL;
    buffer->bytes = allocate_bytes(size);
    if (!buffer->bytes) {
        trim(heap, 0);
        buffer->bytes = allocate_bytes(size);
    }
    if (buffer->bytes) return buffer;
    free(buffer);
    return NULL;
}

static Buffer *buffer_alone(size_t size) {
    Buffer *buffer = malloc(sizeof *buffer + size);
    if (buffer) *buffer = (Buffer){.refs = 1, .bytes = (char *)(buffer + 1), .size = size};
    return buffer;
}

Buffer *buffer_new(Heap *heap, size_t size) {
    if (!heap) return buffer_alone(size);
    int size_class = classify(&size);
    Bin *bin = find_bin(heap, size_class, size);
    bin->last_wanted = ++heap->clock;
    Buffer *buffer = bin->spare;
    if (buffer) {
        bin->spare = buffer->next_spare;
        size = buffer->size;
        size_class = buffer->size_class;
        heap->spare -= size;
    } else {
        buffer = grow(heap, size);
        if (!buffer) return NULL;
    }
    *buffer = (Buffer){
        .refs = 1, .size_class = size_class, .bytes = buffer->bytes, .size = size, .heap = heap};
    start_using(heap, size);
    return buffer;
}

void buffer_release(Buffer *buffer) {
    if (!buffer || --buffer->refs > 0) return;
    Heap *heap = buffer->heap;
    if (!heap) {
        free(buffer);
        return;
    }
    Bin *bin = &heap->bins[buffer->size_class];
    buffer->next_spare = bin->spare;
    bin->spare = buffer;
    heap->spare += buffer->size;
    stop_using(heap, buffer->size);
}
