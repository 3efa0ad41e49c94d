// attention_few.c: attention for a few queries, as in decoding.
//
// They would leave most of a panel empty, and their time goes into reading the keys and values. So
// threads take chunks of keys, read them in place, and the partial results are merged.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/attention_head.h"

enum {
    CHUNK_KEYS = 128, // a multiple of every panel width
    TEAM_HEADS = 16,
    SHARED_CHUNK_KEYS = 192,
    SHARING_QUERIES = 5, // with fewer, memory is the limit and not arithmetic
};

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

static float *parts_of(const Chunks *chunks, size_t batch, size_t chunk, size_t head) {
    const Attention *a = chunks->attention;
    size_t row = ((batch * chunks->chunks + chunk) * a->heads + head) * a->queries;
    return chunks->parts + row * chunks->part_floats;
}

// A thread's scratch memory.
typedef struct {
    Head heads[TEAM_HEADS];
    Block blocks[TEAM_HEADS];
    _Alignas(CACHE_LINE) float scores[]; // [heads, queries, CHUNK_KEYS]
} Team;

// Takes the heads from `first` on through one chunk of keys.
static void run_chunk(const Chunks *chunks, size_t batch, size_t chunk, size_t first, Team *team) {
    const Attention *a = chunks->attention;
    size_t count = smaller(chunks->team, a->heads - first), row = chunks->part_floats;
    size_t key = chunk * CHUNK_KEYS, keys = smaller(CHUNK_KEYS, a->keys - key);
    float *parts = parts_of(chunks, batch, chunk, first), *scores = team->scores;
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

static bool shares_keys(const Attention *a) {
    return a->queries >= SHARING_QUERIES && !a->mask && !a->causal &&
           a->k_strides.row == (ptrdiff_t)a->depth && a->v_strides.row == (ptrdiff_t)a->value_depth;
}

// A team is one head here, and its chunks follow each other, as each prefetches the next.
static void run_shared_chunks(void *context, size_t begin, size_t end, int thread) {
    const Chunks *chunks = context;
    const Attention *a = chunks->attention;
    for (size_t i = begin; i < end; i++) {
        size_t chunk = i % chunks->chunks, key = chunk * SHARED_CHUNK_KEYS;
        size_t batch = i / chunks->chunks / a->heads, index = i / chunks->chunks % a->heads;
        Head head = find_head(a, batch, index);
        chunks->cpu->kernels->attention->attend_shared(
            &(SharedKeys){.queries = a->queries,
                          .keys = smaller(SHARED_CHUNK_KEYS, a->keys - key),
                          .depth = a->depth,
                          .value_depth = a->value_depth,
                          .q = head.q.data,
                          .k = matrix_from(head.k, 0, key, 0).data,
                          .v = matrix_from(head.v, 0, key, 0).data,
                          .q_row = head.q.row,
                          .scale = a->scale,
                          .scores = pool_scratch(chunks->cpu->pool, thread),
                          .parts = parts_of(chunks, batch, chunk, index),
                          .part_floats = chunks->part_floats});
    }
}

// Heads that lie side by side in memory are best read together, if that leaves every thread work.
// Otherwise a team is the heads that share their keys.
static size_t team_size(const Cpu *cpu, const Attention *a, size_t chunks) {
    bool interleaved = labs(a->k_strides.head) < labs(a->k_strides.row);
    size_t most = interleaved ? a->heads : a->heads / a->kv_heads;
    size_t fair = a->batch * a->heads * chunks / (2 * (size_t)pool_threads(cpu->pool));
    return even_block(most, larger(smaller(fair, TEAM_HEADS), 1), 1);
}

// y: [value_depth] from one query's parts, which are `stride` apart. `factors` has room for one
// for each chunk, and `sums` for a part.
static void merge_parts(const Chunks *chunks, float *y, const float *parts, size_t stride,
                        float *factors, float *sums) {
    size_t depth = chunks->attention->value_depth, state = chunks->part_floats - 2;
    float max = -INFINITY, sum = 0;
    for (size_t i = 0; i < chunks->chunks; i++)
        if (parts[i * stride + state] > max) max = parts[i * stride + state];
    for (size_t i = 0; i < chunks->chunks; i++) {
        const float *part = parts + i * stride;
        factors[i] = part[state + 1] == 0 ? 0 : expf(part[state] - max);
        sum += factors[i] * part[state + 1];
    }
    if (sum == 0) {
        memset(y, 0, depth * sizeof *y);
        return;
    }
    const Kernels *kernels = chunks->cpu->kernels;
    kernels->matmul->combine(1, &(Block){.m = 1,
                                         .k = chunks->chunks,
                                         .n = depth,
                                         .a = {factors, 0, 1, 0},
                                         .b = {parts, (ptrdiff_t)stride, 1, 0},
                                         .sums = sums});
    kernels->elementwise->binary[BINARY_DIV][VECTOR_SCALAR](depth, y, sums, &sum);
}

static void merge_chunks(void *context, size_t begin, size_t end, int thread) {
    const Chunks *chunks = context;
    const Attention *a = chunks->attention;
    size_t rows = a->heads * a->queries, stride = rows * chunks->part_floats;
    float *sums = pool_scratch(chunks->cpu->pool, thread), *factors = sums + chunks->part_floats;
    for (size_t i = begin; i < end; i++) {
        size_t batch = i / rows, row = i % rows;
        float *y = find_head(a, batch, row / a->queries).y;
        float *parts = chunks->parts + batch * chunks->chunks * stride + row * chunks->part_floats;
        merge_parts(chunks, y + strided(row % a->queries, a->y_strides.row), parts, stride, factors,
                    sums);
    }
}

static HeadStrides heads_as_rows(HeadStrides strides, size_t group) {
    return (HeadStrides){strides.batch, strided(group, strides.head), strides.head};
}

// With one query each, the heads that share their keys are as the queries of one head.
static Attention fold_groups(Attention a) {
    size_t group = a.heads / a.kv_heads;
    if (a.queries > 1) return a;
    a.heads = a.kv_heads;
    a.queries = group;
    a.causal = false;
    a.q_strides = heads_as_rows(a.q_strides, group);
    a.mask_strides = heads_as_rows(a.mask_strides, group);
    a.y_strides = heads_as_rows(a.y_strides, group);
    return a;
}

bool attend_few(const Cpu *cpu, const Attention *attention) {
    const Attention folded = fold_groups(*attention), *a = &folded;
    size_t heads = a->batch * a->heads, width = cpu->kernels->matmul->panel_width;
    bool shares = shares_keys(a);
    Chunks chunks = {.cpu = cpu,
                     .attention = a,
                     .chunks = divide_up(a->keys, shares ? SHARED_CHUNK_KEYS : CHUNK_KEYS),
                     .part_floats = round_up(a->value_depth, width) + LINE_FLOATS};
    chunks.team = shares ? 1 : team_size(cpu, a, chunks.chunks);
    chunks.teams = divide_up(a->heads, chunks.team);
    size_t scores = capped_product(chunks.team * a->queries, CHUNK_KEYS * sizeof(float));
    size_t merging = (chunks.part_floats + chunks.chunks) * sizeof(float);
    if (!pool_reserve(cpu->pool, larger(capped_sum(sizeof(Team), scores), merging))) return false;
    size_t parts = capped_product(heads * a->queries, chunks.chunks);
    chunks.parts =
        pool_workspace(cpu->pool, capped_product(parts, chunks.part_floats * sizeof(float)));
    if (!chunks.parts) return false;
    size_t cost = chunks.team * divide_up(a->queries, SHARING_QUERIES) *
                  smaller(a->keys, CHUNK_KEYS) * floats_per_query(a);
    pool_for(cpu->pool, a->batch * chunks.chunks * chunks.teams, cost,
             shares ? run_shared_chunks : run_chunks, &chunks);
    pool_for(cpu->pool, heads * a->queries, chunks.chunks * a->value_depth, merge_chunks, &chunks);
    return true;
}
