// reduce.c: sums, extremes and their indices along the middle axis of [outer, n, inner].
//
// A long axis is cut into chunks of a fixed length, which threads reduce apart, and their results
// are reduced in turn.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/leaves.h"
#include "kernels/memory.h"
#include "kernels/sizes.h"

enum { ROW_CHUNK = 16384, COLUMN_CHUNK = 512 };

typedef struct {
    const Kernels *kernels;
    Reduction reduction;
    size_t n, inner;
    size_t chunk, chunks, strips; // a strip is REDUCE_MAX_WIDTH of the inner axis
    const float *x;
    float *y;         // [outer, chunks, inner]
    int64_t *indices; // [outer, inner]
} Reducing;

static float reduce_row(const Reducing *r, size_t n, const float *x) {
    if (r->reduction == REDUCE_MAX) return r->kernels->rows->max(n, x);
    if (r->reduction == REDUCE_MIN) return r->kernels->rows->min(n, x);
    return (float)r->kernels->rows->sum(n, x);
}

static void reduce_columns(const Reducing *r, size_t n, size_t width, float *y, const float *x) {
    if (r->reduction == REDUCE_SUM || r->reduction == REDUCE_MEAN) {
        r->kernels->rows->sum_columns(n, width, y, x, r->inner);
        return;
    }
    Binary pick = r->reduction == REDUCE_MAX ? BINARY_MAX : BINARY_MIN;
    memcpy(y, x, width * sizeof *y);
    for (size_t i = 1; i < n; i++)
        r->kernels->elementwise->binary[pick][VECTOR_VECTOR](width, y, y, x + i * r->inner);
}

static void reduce_chunks(void *context, size_t begin, size_t end, int thread) {
    const Reducing *r = context;
    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t row = i / r->strips, column = i % r->strips * REDUCE_MAX_WIDTH;
        size_t first = row % r->chunks * r->chunk, n = smaller(r->chunk, r->n - first);
        const float *x = r->x + (row / r->chunks * r->n + first) * r->inner + column;
        float *y = r->y + row * r->inner + column;
        if (r->inner == 1)
            *y = reduce_row(r, n, x);
        else
            reduce_columns(r, n, smaller(REDUCE_MAX_WIDTH, r->inner - column), y, x);
    }
}

// Reduces r.x to y, in as many rounds as it takes to be left with one chunk.
static bool reduce_rounds(Pool *pool, Reducing r, size_t outer, float *y) {
    float *previous = NULL;
    for (;;) {
        r.chunks = divide_up(r.n, r.chunk);
        r.y = r.chunks == 1 ? y : lines_alloc(outer * r.chunks * r.inner, sizeof *y);
        size_t cost = smaller(r.n, r.chunk) * smaller(r.inner, REDUCE_MAX_WIDTH);
        if (r.y) pool_for(pool, outer * r.chunks * r.strips, cost, reduce_chunks, &r);
        free(previous);
        if (!r.y || r.y == y) return r.y == y;
        r.x = previous = r.y;
        r.n = r.chunks;
    }
}

static Reducing plan_reduction(const Cpu *cpu, Reduction reduction, size_t n, size_t inner,
                               const float *x) {
    return (Reducing){.kernels = cpu->kernels,
                      .reduction = reduction,
                      .n = n,
                      .inner = inner,
                      .chunk = inner == 1 ? ROW_CHUNK : COLUMN_CHUNK,
                      .strips = divide_up(inner, REDUCE_MAX_WIDTH),
                      .x = x};
}

bool cpu_reduce(const Cpu *cpu, Reduction reduction, size_t outer, size_t n, size_t inner, float *y,
                const float *x) {
    static const float of_nothing[] = {
        [REDUCE_SUM] = 0, [REDUCE_MEAN] = NAN, [REDUCE_MAX] = -INFINITY, [REDUCE_MIN] = INFINITY};
    size_t count = outer * inner;
    if (n == 0 || count == 0) {
        for (size_t i = 0; i < count; i++) y[i] = of_nothing[reduction];
        return true;
    }
    if (!reduce_rounds(cpu->pool, plan_reduction(cpu, reduction, n, inner, x), outer, y))
        return false;
    if (reduction == REDUCE_MEAN)
        cpu->kernels->elementwise->binary[BINARY_DIV][VECTOR_SCALAR](count, y, y,
                                                                     &(float){(float)n});
    return true;
}

static void locate_in_columns(const Reducing *r, size_t width, int64_t *y, const float *x) {
    float best[REDUCE_MAX_WIDTH];
    reduce_columns(r, r->n, width, best, x);
    for (size_t i = r->n; i-- > 0;) // backwards, so that the first match is the one that stays
        for (size_t j = 0; j < width; j++)
            if (x[i * r->inner + j] == best[j] || isnan(x[i * r->inner + j])) y[j] = (int64_t)i;
}

static void locate_extremes(void *context, size_t begin, size_t end, int thread) {
    const Reducing *r = context;
    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t row = i / r->strips, column = i % r->strips * REDUCE_MAX_WIDTH;
        const float *x = r->x + row * r->n * r->inner + column;
        int64_t *y = r->indices + row * r->inner + column;
        if (r->inner == 1)
            *y = (int64_t)r->kernels->rows->find(r->n, x, reduce_row(r, r->n, x));
        else
            locate_in_columns(r, smaller(REDUCE_MAX_WIDTH, r->inner - column), y, x);
    }
}

void cpu_arg_reduce(const Cpu *cpu, Reduction reduction, size_t outer, size_t n, size_t inner,
                    int64_t *y, const float *x) {
    Reducing r = plan_reduction(cpu, reduction, n, inner, x);
    r.indices = y;
    pool_for(cpu->pool, outer * r.strips, n * smaller(inner, REDUCE_MAX_WIDTH), locate_extremes,
             &r);
}
