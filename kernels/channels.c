// channels.c: sums and blends for each channel, in chunks of rows that follow from the shape.
#include "kernels/channels.h"

#include "kernels/leaves.h"
#include "kernels/sizes.h"

enum { CHUNK_ROWS = 128 }; // few enough to add up in float

typedef struct {
    const RowLeaves *leaves;
    const Channels *from;
    const ChannelFactors *factors;
    float *to;
} Plan;

static Channels some_rows(Channels all, size_t first, size_t count) {
    all.n = smaller(count, all.n - first);
    all.x += first * all.channels;
    if (all.dy) all.dy += first * all.channels;
    return all;
}

static void sum_chunks(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    (void)thread;
    for (size_t i = begin; i < end; i++) {
        Channels chunk = some_rows(*plan->from, i * CHUNK_ROWS, CHUNK_ROWS);
        plan->leaves->channel_sums(&chunk, plan->to + i * 2 * chunk.channels);
    }
}

bool cpu_channel_sums(const Cpu *cpu, const Channels *from, float *sums) {
    size_t chunks = divide_up(from->n, CHUNK_ROWS), floats = 2 * from->channels;
    Plan plan = {.leaves = cpu->kernels->rows,
                 .from = from,
                 .to = pool_workspace(cpu->pool, chunks * floats * sizeof(float))};
    if (!plan.to) return false;
    pool_for(cpu->pool, chunks, CHUNK_ROWS * floats, sum_chunks, &plan);
    return cpu_reduce(cpu, REDUCE_SUM, 1, chunks, floats, sums, plan.to);
}

static void blend_rows(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    Channels rows = some_rows(*plan->from, begin, end - begin);
    (void)thread;
    plan->leaves->channel_blend(&rows, plan->factors, plan->to + begin * rows.channels);
}

void cpu_channel_blend(const Cpu *cpu, const Channels *from, const ChannelFactors *factors,
                       float *y) {
    pool_for(cpu->pool, from->n, 2 * from->channels, blend_rows,
             &(Plan){cpu->kernels->rows, from, factors, y});
}
