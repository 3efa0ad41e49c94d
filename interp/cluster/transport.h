// transport.h: how bytes travel among the processes of one job, which are called its ranks.
//
// Every rank makes the same calls in the same order; cluster.h sees to that. If the network fails
// or a rank dies, the transport ends the whole job, so no call reports a failure.
#pragma once

#include "lang/graph/dtype.h"

typedef enum { COMBINE_SUM, COMBINE_MIN, COMBINE_MAX } Combination;

typedef struct {
    int rank, size;

    // Gives every rank the `size` bytes of each, in order. It sleeps if the wait is long. After
    // `patience` seconds it returns false, and then only `abort` may follow.
    bool (*meet)(const void *own, void *all, size_t size, double patience);

    // The same for parts of any size, each of which starts in its place in its own rank's `all`.
    void (*gather)(void *all, const int *offsets, const int *sizes);

    void (*broadcast)(void *bytes, size_t size, int root);

    // In place, for f32, f64, i64 and u64. Every rank gets the same bits.
    void (*reduce)(void *elements, size_t count, DType dtype, Combination how);

    void (*close)(void);       // waits for all the ranks
    void (*abort)(int status); // ends all the ranks, this one too
} Transport;
