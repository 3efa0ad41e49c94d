// attention.c: attention over a block of keys at a time, with a running softmax.
//
// For many queries everything is transposed, so that a query is a column of a panel:
//
//     scores: [keys, queries]  = k @ q^T
//     out:    [depth, queries] += v^T @ weights
//
// Keys and values are then left operands, which need no packing; the scores come out as the very
// panel that the second product reads; and the softmax runs down the lanes of vectors, with no
// horizontal step.
//
// A few queries would leave most of a panel empty, and their time goes into reading the keys and
// values. So threads take chunks of keys, read them in place, and the partial results are merged.
#include "kernels/attention.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/memory.h"
#include "kernels/product.h"

enum {
    BLOCK_KEYS = 192, // a multiple of TILE_ROWS
    BLOCK_QUERIES = 512,
    BLOCKS_PER_THREAD = 8,
    FEW_QUERIES = 8,
    CHUNK_KEYS = 128, // a multiple of every panel width
    TEAM_HEADS = 16,
};

// Where one head's tensors start.
typedef struct {
    Matrix q, k, v, mask;
    float *y;
} Head;

static Matrix head_matrix(const float *data, HeadStrides strides, size_t batch, size_t head) {
    if (data) data += strided(batch, strides.batch) + strided(head, strides.head);
    return (Matrix){.data = data, .row = strides.row, .column = 1};
}

static Head find_head(const Attention *a, size_t batch, size_t head) {
    size_t kv_head = head / (a->heads / a->kv_heads);
    return (Head){head_matrix(a->q, a->q_strides, batch, head),
                  head_matrix(a->k, a->k_strides, batch, kv_head),
                  head_matrix(a->v, a->v_strides, batch, kv_head),
                  head_matrix(a->mask, a->mask_strides, batch, head),
                  a->y + strided(batch, a->y_strides.batch) + strided(head, a->y_strides.head)};
}

// How many of the keys [first, first + count) a query sees.
static size_t visible_keys(const Attention *a, size_t query, size_t first, size_t count) {
    size_t hidden = a->causal ? a->queries - 1 - query : 0;
    return first + hidden < a->keys ? smaller(count, a->keys - hidden - first) : 0;
}

// ---- Many queries ----

typedef struct {
    const Cpu *cpu;
    const Attention *attention;
    size_t queries, blocks; // in a block, and blocks in a head
} Blocks;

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

static size_t floats_per_query(const Attention *a) { return a->depth + a->value_depth + 2; }

static Queries queries_at(const Workspace *work, size_t block_first, size_t first) {
    const Attention *a = work->attention;
    float *q = work->panels + (first - block_first) * floats_per_query(a);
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

static void run_block(const Workspace *work, size_t first, size_t end) {
    for (size_t i = first; i < end; i += work->width)
        start_queries(work, queries_at(work, first, i));
    for (size_t key = 0, keys; (keys = visible_keys(work->attention, end - 1, key, BLOCK_KEYS));
         key += keys) {
        copy_keys(work, key, keys);
        for (size_t i = first; i < end; i += work->width)
            attend(work, queries_at(work, first, i), key);
    }
    for (size_t i = first; i < end; i += work->width)
        finish_queries(work, queries_at(work, first, i));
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
        size_t head = i / blocks->blocks;
        // Under a causal mask the last queries take longest, so they go first.
        size_t first = (blocks->blocks - 1 - i % blocks->blocks) * blocks->queries;
        work.head = find_head(a, head / a->heads, head % a->heads);
        run_block(&work, first, smaller(first + blocks->queries, a->queries));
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

// ---- A few queries ----

typedef struct {
    const Cpu *cpu;
    const Attention *attention;
    size_t chunks;
    size_t team, teams; // heads that go through a chunk together, and how many such teams there are
    // [batch, chunks, heads, queries, part_floats]: the weighted sum of a chunk's values, with room
    // to spare, and in the last two floats its largest score and the sum of its weights.
    float *parts;
    size_t part_floats;
} Chunks;

// Turns one query's scores for a chunk into weights, and records their maximum and sum in `state`.
static void weigh_chunk(const Chunks *chunks, const Head *head, size_t query, size_t key,
                        float *scores, float *state) {
    const Attention *a = chunks->attention;
    const Kernels *kernels = chunks->cpu->kernels;
    size_t keys = visible_keys(a, query, key, CHUNK_KEYS);
    kernels->elementwise->binary[BINARY_MUL][VECTOR_SCALAR](keys, scores, scores, &a->scale);
    if (a->mask)
        kernels->elementwise->binary[BINARY_ADD][VECTOR_VECTOR](
            keys, scores, scores, matrix_from(head->mask, 0, query, key).data);
    state[0] = kernels->rows->max(keys, scores);
    if (state[0] == -INFINITY) keys = 0;
    state[1] = (float)kernels->rows->exp_sum(keys, scores, scores, state[0]);
    memset(scores + keys, 0, (CHUNK_KEYS - keys) * sizeof *scores);
}

// A thread's scratch memory.
typedef struct {
    float scores[TEAM_HEADS * FEW_QUERIES * CHUNK_KEYS];
    Head heads[TEAM_HEADS];
    Block blocks[TEAM_HEADS];
} Team;

// Takes the heads from `first` on through one chunk of keys.
static void run_chunk(const Chunks *chunks, size_t batch, size_t chunk, size_t first, Team *team) {
    const Attention *a = chunks->attention;
    size_t count = smaller(chunks->team, a->heads - first), row = chunks->part_floats;
    size_t key = chunk * CHUNK_KEYS, keys = smaller(CHUNK_KEYS, a->keys - key);
    float *parts =
        chunks->parts + ((batch * chunks->chunks + chunk) * a->heads + first) * a->queries * row;
    float *scores = team->scores;
    Head *heads = team->heads;
    Block *blocks = team->blocks;
    for (size_t i = 0; i < count; i++) {
        heads[i] = find_head(a, batch, first + i);
        blocks[i] = (Block){.m = a->queries,
                            .k = a->depth,
                            .n = keys,
                            .a = heads[i].q,
                            .b = transposed(matrix_from(heads[i].k, 0, key, 0)),
                            .sums = scores + i * a->queries * CHUNK_KEYS,
                            .sums_row = CHUNK_KEYS};
    }
    chunks->cpu->kernels->matmul->dot(count, blocks);
    for (size_t i = 0; i < count * a->queries; i++)
        weigh_chunk(chunks, &heads[i / a->queries], i % a->queries, key, scores + i * CHUNK_KEYS,
                    parts + (i + 1) * row - 2);
    for (size_t i = 0; i < count; i++)
        blocks[i] = (Block){.m = a->queries,
                            .k = keys,
                            .n = a->value_depth,
                            .a = {scores + i * a->queries * CHUNK_KEYS, CHUNK_KEYS, 1, 0},
                            .b = matrix_from(heads[i].v, 0, key, 0),
                            .sums = parts + i * a->queries * row,
                            .sums_row = row};
    chunks->cpu->kernels->matmul->combine(count, blocks);
}

static void run_chunks(void *context, size_t begin, size_t end, int thread) {
    const Chunks *chunks = context;
    for (size_t i = begin; i < end; i++)
        run_chunk(chunks, i / chunks->teams / chunks->chunks, i / chunks->teams % chunks->chunks,
                  i % chunks->teams * chunks->team, pool_scratch(chunks->cpu->pool, thread));
}

// Heads that lie side by side in memory are best read together, if that leaves every thread work.
// Otherwise a team is the heads that share their keys.
static size_t team_size(const Cpu *cpu, const Attention *a, size_t chunks) {
    bool interleaved = labs(a->k_strides.head) < labs(a->k_strides.row);
    size_t most = interleaved ? a->heads : a->heads / a->kv_heads;
    size_t fair = a->batch * a->heads * chunks / (2 * (size_t)pool_threads(cpu->pool));
    return even_block(most, larger(smaller(fair, TEAM_HEADS), 1), 1);
}

// y: [value_depth] from one query's parts, which are `stride` apart.
static void merge_parts(const Chunks *chunks, float *y, float *parts, size_t stride) {
    const Elementwise *kernels = chunks->cpu->kernels->elementwise;
    size_t depth = chunks->attention->value_depth, state = chunks->part_floats - 2;
    float max = -INFINITY, sum = 0;
    for (size_t i = 0; i < chunks->chunks; i++) max = fmaxf(max, parts[i * stride + state]);
    memset(y, 0, depth * sizeof *y);
    for (size_t i = 0; i < chunks->chunks; i++) {
        float *part = parts + i * stride;
        if (part[state + 1] == 0) continue;
        float factor = expf(part[state] - max);
        sum += factor * part[state + 1];
        kernels->binary[BINARY_MUL][VECTOR_SCALAR](depth, part, part, &factor);
        kernels->binary[BINARY_ADD][VECTOR_VECTOR](depth, y, y, part);
    }
    if (sum != 0) kernels->binary[BINARY_DIV][VECTOR_SCALAR](depth, y, y, &sum);
}

static void merge_chunks(void *context, size_t begin, size_t end, int thread) {
    const Chunks *chunks = context;
    const Attention *a = chunks->attention;
    size_t rows = a->heads * a->queries, stride = rows * chunks->part_floats;
    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t batch = i / rows, row = i % rows;
        float *y = find_head(a, batch, row / a->queries).y;
        float *parts = chunks->parts + batch * chunks->chunks * stride + row * chunks->part_floats;
        merge_parts(chunks, y + strided(row % a->queries, a->y_strides.row), parts, stride);
    }
}

static bool attend_few(const Cpu *cpu, const Attention *a) {
    size_t heads = a->batch * a->heads, width = cpu->kernels->matmul->panel_width;
    Chunks chunks = {.cpu = cpu,
                     .attention = a,
                     .chunks = divide_up(a->keys, CHUNK_KEYS),
                     .part_floats = round_up(a->value_depth, width) + LINE_FLOATS};
    chunks.team = team_size(cpu, a, chunks.chunks);
    chunks.teams = divide_up(a->heads, chunks.team);
    if (!pool_reserve(cpu->pool, sizeof(Team))) return false;
    chunks.parts = lines_alloc(capped_product(heads * a->queries, chunks.chunks),
                               chunks.part_floats * sizeof(float));
    if (!chunks.parts) return false;
    size_t cost = chunks.team * smaller(a->keys, CHUNK_KEYS) * floats_per_query(a);
    pool_for(cpu->pool, a->batch * chunks.chunks * chunks.teams, cost, run_chunks, &chunks);
    pool_for(cpu->pool, heads * a->queries, chunks.chunks * a->value_depth, merge_chunks, &chunks);
    free(chunks.parts);
    return true;
}

bool cpu_attention(const Cpu *cpu, const Attention *attention) {
    if (!attention->batch || !attention->heads || !attention->queries || !attention->value_depth)
        return true;
    return attention->queries <= FEW_QUERIES ? attend_few(cpu, attention)
                                             : attend_many(cpu, attention);
}
