// attention_few.c: attention for a few queries, as in decoding.
//
// They would leave most of a panel empty, and their time goes into reading the keys and values. So
// threads take chunks of keys, read them in place, and the partial results are merged.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/attention_head.h"
#include "kernels/memory.h"

enum {
    CHUNK_KEYS = 128, // a multiple of every panel width
    TEAM_HEADS = 16,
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

bool attend_few(const Cpu *cpu, const Attention *a) {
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
