// attention.c: attention over a block of keys at a time, with a running softmax.
//
// Everything is transposed, so that a query is a column of a panel:
//
//     scores: [keys, queries]  = k @ q^T
//     out:    [depth, queries] += v^T @ weights
//
// Keys and values are then left operands, which need no packing; the scores come out as the very
// panel that the second product reads; and the softmax runs down the lanes of vectors, with no
// horizontal step.
#include <math.h>
#include <string.h>

#include "kernels/attention_head.h"

enum {
    BLOCK_KEYS = 192, // a multiple of TILE_ROWS
    BLOCK_QUERIES = 512,
    BLOCKS_PER_THREAD = 4,
};

typedef struct {
    const Cpu *cpu;
    const Attention *attention;
    size_t queries, blocks; // in a block, and blocks in a head
} Blocks;

// A block of one head's queries.
typedef struct {
    Head head;
    size_t first, end;
} Task;

// A thread's work on one block of queries.
typedef struct {
    const Kernels *kernels;
    const Attention *attention;
    Head head;
    size_t width;                         // of a panel
    float *scores, *mask, *keys, *values; // for one block of keys
    float *panels;                        // a Queries for each `width` of the block's queries
} Workspace;

typedef struct {
    size_t first, count;
    float *q, *out, *state; // panels of depth, value_depth and 2 rows
} Queries;

static Queries queries_at(const Workspace *work, const Task *task, size_t panel) {
    const Attention *a = work->attention;
    size_t first = task->first + panel * work->width;
    float *q = work->panels + panel * work->width * floats_per_query(a);
    float *out = q + a->depth * work->width;
    return (Queries){first, smaller(work->width, a->queries - first), q, out,
                     out + a->value_depth * work->width};
}

static void start_queries(const Workspace *work, Queries queries) {
    const Attention *a = work->attention;
    panel_fill(work->kernels->matmul, a->depth, queries.count, queries.q,
               transposed(matrix_from(work->head.q, 0, queries.first, 0)));
    work->kernels->elementwise->binary[BINARY_MUL][VECTOR_SCALAR](a->depth * work->width, queries.q,
                                                                  queries.q, &a->scale);
    memset(queries.out, 0, a->value_depth * work->width * sizeof(float));
    for (size_t i = 0; i < work->width; i++) {
        queries.state[i] = -INFINITY;
        queries.state[work->width + i] = 0;
    }
}

static void mask_scores(const Workspace *work, Queries queries, size_t key, size_t keys) {
    const Attention *a = work->attention;
    if (a->mask) {
        panel_fill(work->kernels->matmul, keys, queries.count, work->mask,
                   transposed(matrix_from(work->head.mask, 0, queries.first, key)));
        work->kernels->elementwise->binary[BINARY_ADD][VECTOR_VECTOR](
            keys * work->width, work->scores, work->scores, work->mask);
    }
    if (visible_keys(a, queries.first, key, keys) < keys) {
        ptrdiff_t visible =
            (ptrdiff_t)(queries.first + 1 + a->keys) - (ptrdiff_t)(a->queries + key);
        work->kernels->attention->hide_future(keys, work->scores, visible);
    }
}

// Lets a panel of queries attend to the block of keys that starts at `key`.
static void attend(const Workspace *work, Queries queries, size_t key) {
    const Attention *a = work->attention;
    size_t keys = visible_keys(a, queries.first + queries.count - 1, key, BLOCK_KEYS);
    if (keys == 0) return;
    work->kernels->matmul->multiply(&(Block){.m = keys,
                                             .k = a->depth,
                                             .a = {work->keys, (ptrdiff_t)a->depth, 1, 0},
                                             .b.data = queries.q,
                                             .sums = work->scores,
                                             .sums_row = work->width});
    mask_scores(work, queries, key, keys);
    work->kernels->attention->weigh(keys, work->scores, queries.state, a->value_depth, queries.out);
    work->kernels->matmul->multiply(&(Block){.m = a->value_depth,
                                             .k = keys,
                                             .a = {work->values, BLOCK_KEYS, 1, 0},
                                             .b.data = work->scores,
                                             .sums = queries.out,
                                             .sums_row = work->width,
                                             .accumulate = true});
}

static void finish_queries(const Workspace *work, Queries queries) {
    const Attention *a = work->attention;
    work->kernels->attention->normalize(queries.state, a->value_depth, queries.out);
    Matrix out = {.data = queries.out, .row = 1, .column = (ptrdiff_t)work->width};
    work->kernels->matmul->gather(queries.count, a->value_depth,
                                  work->head.y + strided(queries.first, a->y_strides.row),
                                  a->y_strides.row, &out);
}

// Rows of a head lie far apart and would fight over a few sets of the cache, so they are copied.
static void copy_keys(const Workspace *work, size_t key, size_t keys) {
    const Attention *a = work->attention;
    Matrix k = matrix_from(work->head.k, 0, key, 0);
    Matrix v = transposed(matrix_from(work->head.v, 0, key, 0));
    work->kernels->matmul->gather(keys, a->depth, work->keys, (ptrdiff_t)a->depth, &k);
    work->kernels->matmul->gather(a->value_depth, keys, work->values, BLOCK_KEYS, &v);
}

// Asks for one of several even parts of some rows, to be brought into the L2 cache.
static void prefetch_part(Matrix from, size_t rows, size_t columns, size_t part, size_t parts) {
    for (size_t i = rows * part / parts; i < rows * (part + 1) / parts; i++)
        for (size_t j = 0; j < columns; j += LINE_FLOATS)
            __builtin_prefetch(from.data + strided(i, from.row) + j, 0, 2);
}

static void prefetch_keys(const Attention *a, const Task *task, size_t key, size_t part,
                          size_t parts) {
    size_t keys = visible_keys(a, task->end - 1, key, BLOCK_KEYS);
    prefetch_part(matrix_from(task->head.k, 0, key, 0), keys, a->depth, part, parts);
    prefetch_part(matrix_from(task->head.v, 0, key, 0), keys, a->value_depth, part, parts);
}

// The hardware cannot foresee such short rows. So each panel's turn with a block of keys fetches a
// part of what follows that block: the next one, or else the output and the start of the next task.
static void look_ahead(const Attention *a, const Task *task, const Task *next, size_t next_key,
                       size_t part, size_t parts) {
    if (visible_keys(a, task->end - 1, next_key, BLOCK_KEYS) > 0) {
        prefetch_keys(a, task, next_key, part, parts);
        return;
    }
    Matrix y = {.data = task->head.y, .row = a->y_strides.row};
    prefetch_part(matrix_from(y, 0, task->first, 0), task->end - task->first, a->value_depth, part,
                  parts);
    prefetch_part(matrix_from(next->head.q, 0, next->first, 0), next->end - next->first, a->depth,
                  part, parts);
    prefetch_keys(a, next, 0, part, parts);
}

static void run_task(Workspace *work, const Task *task, const Task *next) {
    const Attention *a = work->attention;
    size_t panels = divide_up(task->end - task->first, work->width);
    work->head = task->head;
    for (size_t i = 0; i < panels; i++) start_queries(work, queries_at(work, task, i));
    for (size_t key = 0, keys; (keys = visible_keys(a, task->end - 1, key, BLOCK_KEYS));
         key += keys) {
        copy_keys(work, key, keys);
        for (size_t i = 0; i < panels; i++) {
            look_ahead(a, task, next, key + keys, i, panels);
            attend(work, queries_at(work, task, i), key);
        }
    }
    for (size_t i = 0; i < panels; i++) finish_queries(work, queries_at(work, task, i));
}

// Under a causal mask the last queries take longest, so they go first.
static Task task_at(const Blocks *blocks, size_t index) {
    const Attention *a = blocks->attention;
    size_t head = index / blocks->blocks % (a->batch * a->heads);
    size_t first = (blocks->blocks - 1 - index % blocks->blocks) * blocks->queries;
    return (Task){find_head(a, head / a->heads, head % a->heads), first,
                  smaller(first + blocks->queries, a->queries)};
}

static void run_blocks(void *context, size_t begin, size_t end, int thread) {
    const Blocks *blocks = context;
    const Attention *a = blocks->attention;
    Workspace work = {.kernels = blocks->cpu->kernels,
                      .attention = a,
                      .width = blocks->cpu->kernels->matmul->panel_width,
                      .scores = pool_scratch(blocks->cpu->pool, thread)};
    work.mask = work.scores + BLOCK_KEYS * work.width;
    work.keys = work.mask + BLOCK_KEYS * work.width;
    work.values = work.keys + BLOCK_KEYS * a->depth;
    work.panels = work.values + BLOCK_KEYS * a->value_depth;
    for (size_t i = begin; i < end; i++) {
        Task task = task_at(blocks, i), next = task_at(blocks, i + 1);
        run_task(&work, &task, &next);
    }
}

static bool attend_many(const Cpu *cpu, const Attention *a) {
    size_t width = cpu->kernels->matmul->panel_width, heads = a->batch * a->heads;
    size_t wanted = divide_up((size_t)pool_threads(cpu->pool) * BLOCKS_PER_THREAD, heads);
    size_t limit = smaller(BLOCK_QUERIES, divide_up(a->queries, wanted));
    Blocks blocks = {.cpu = cpu, .attention = a, .queries = even_block(a->queries, limit, width)};
    blocks.blocks = divide_up(a->queries, blocks.queries);
    size_t floats = capped_sum(capped_product(BLOCK_KEYS + blocks.queries, floats_per_query(a)),
                               width * 2 * BLOCK_KEYS);
    if (!pool_reserve(cpu->pool, capped_product(floats, sizeof(float)))) return false;
    size_t cost = blocks.queries * (a->keys / 8 + 1) * floats_per_query(a);
    pool_for(cpu->pool, heads * blocks.blocks, cost, run_blocks, &blocks);
    return true;
}

bool cpu_attention(const Cpu *cpu, const Attention *attention) {
    if (!attention->batch || !attention->heads || !attention->queries || !attention->value_depth)
        return true;
    return attention->queries <= FEW_QUERIES ? attend_few(cpu, attention)
                                             : attend_many(cpu, attention);
}
