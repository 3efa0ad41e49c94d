// buffer.h: the counted memory that tensors lie in, and a heap that recycles it.
//
// A model asks for the same sizes on every run. A heap keeps the buffers that are released and
// hands them out again, so a warm run makes no system call and touches no fresh page.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Heap Heap;

// How concat laid a buffer out: as [outer, capacity, inner], with the first `used` of the middle
// axis written. No tensor sees the rest. All zero in any other buffer.
typedef struct {
    int64_t outer, inner, used, capacity;
} Room;

typedef struct Buffer {
    int refs;
    int size_class;
    char *bytes;
    size_t size;
    Heap *heap;
    struct Buffer *next_spare;
    Room room;
} Buffer;

// At least `size` bytes, not cleared, or NULL. With no heap, it comes from malloc and goes back.
Buffer *buffer_new(Heap *heap, size_t size);
void buffer_release(Buffer *buffer); // accepts NULL

static inline Buffer *buffer_retain(Buffer *buffer) {
    buffer->refs++;
    return buffer;
}

// A heap lives until its maker and all its buffers have let go of it.
Heap *heap_new(void);
void heap_close(Heap *heap); // for its maker; accepts NULL

// Counts memory that was allocated elsewhere among the bytes in use, and takes it off again.
void heap_charge(Heap *heap, size_t size);
void heap_refund(Heap *heap, size_t size);

size_t heap_peak(const Heap *heap); // the most bytes that were in use at once
