// attention_few.c: several queries against keys and values that are read in place.
//
// Each key is used often enough for arithmetic to be the limit, so both products keep their sums in
// registers, and take a few keys at a time, which stay in the cache. But keys come from memory,
// which should never be idle, so every turn of a loop asks for a little of what is read next.
#include "kernels/simd/set.h"
#include "kernels/simd/vec_math.h"

enum {
    STEP_KEYS = 24,
    SCORE_ROWS = 4, // times SCORE_KEYS makes 12 sums, which leaves registers for the operands
    SCORE_KEYS = 3,
    RESCALE = 32, // the place in a row of `scores` of the factor for the query's sums so far
};

_Static_assert((int)RESCALE < (int)SHARED_KEYS_ROOM, "a row of scores has room for the factor");

// One step: a few of the keys, and what to prefetch meanwhile.
typedef struct {
    const SharedKeys *all;
    const float *k, *v;
    size_t keys;
    const float *coming;
    size_t fetched, pace; // in floats
} Step;

static void plan_fetch(Step *step, const float *from, size_t skip, size_t count, size_t turns) {
    step->coming = from;
    step->fetched = skip;
    step->pace = smaller(divide_up(count, turns + 1), LINE_FLOATS);
}

INLINE void fetch_more(Step *step) {
    prefetch(step->coming, (ptrdiff_t)step->fetched);
    step->fetched += step->pace;
}

// Calls an INLINE function with its first argument, from 1 to 4, as a constant.
#define WITH_ROWS(function, rows, ...)                                                             \
    switch (rows) {                                                                                \
    case 1: function(1, __VA_ARGS__); break;                                                       \
    case 2: function(2, __VA_ARGS__); break;                                                       \
    case 3: function(3, __VA_ARGS__); break;                                                       \
    default: function(4, __VA_ARGS__); break;                                                      \
    }

// ---- Scores

INLINE void score_lanes(size_t rows, Vec sums[SCORE_ROWS][SCORE_KEYS], const float *const *queries,
                        const float *const *keys, size_t at, size_t n) {
    Vec key[SCORE_KEYS];
    UNROLL for (size_t j = 0; j < SCORE_KEYS; j++) key[j] = vec_load_upto(keys[j] + at, n);
    UNROLL for (size_t i = 0; i < rows; i++) {
        Vec query = vec_load_upto(queries[i] + at, n);
        UNROLL for (size_t j = 0; j < SCORE_KEYS; j++) {
            sums[i][j] = vec_fma(query, key[j], sums[i][j]);
        }
    }
}

// Keys past the end repeat the last.
INLINE void score_tile(size_t rows, Step *step, size_t row, size_t key) {
    Vec sums[SCORE_ROWS][SCORE_KEYS];
    const float *queries[SCORE_ROWS], *keys[SCORE_KEYS];
    const SharedKeys *all = step->all;
    size_t depth = all->depth, at = 0;
    UNROLL for (size_t i = 0; i < rows; i++) queries[i] = all->q + strided(row + i, all->q_row);
    UNROLL for (size_t j = 0; j < SCORE_KEYS; j++) {
        keys[j] = step->k + smaller(key + j, step->keys - 1) * depth;
        UNROLL for (size_t i = 0; i < rows; i++) sums[i][j] = vec_splat(0);
    }
    for (; at + LANES <= depth; at += LANES) {
        fetch_more(step);
        score_lanes(rows, sums, queries, keys, at, LANES);
    }
    if (at < depth) score_lanes(rows, sums, queries, keys, at, depth - at);
    float *scores = all->scores + row * SHARED_KEYS_ROOM + key;
    UNROLL for (size_t i = 0; i < rows; i++, scores += SHARED_KEYS_ROOM) {
        UNROLL for (size_t j = 0; j < SCORE_KEYS; j++) scores[j] = vec_sum(sums[i][j]);
    }
}

// Fetches the values, or if the keys serve as those too, half of the next step's.
static void score(Step step) {
    const SharedKeys *all = step.all;
    size_t m = all->queries, rows = even_block(larger(m, 1), SCORE_ROWS, 1);
    size_t size = STEP_KEYS * all->depth;
    size_t turns = divide_up(m, rows) * (STEP_KEYS / SCORE_KEYS) * (all->depth / LANES);
    if (step.k == step.v)
        plan_fetch(&step, step.k, size, size / 2, turns);
    else
        plan_fetch(&step, step.v, 0, STEP_KEYS * all->value_depth, turns);
    for (size_t key = 0; key < step.keys; key += SCORE_KEYS)
        for (size_t i = 0; i < m; i += rows)
            WITH_ROWS(score_tile, smaller(rows, m - i), &step, i, key)
}

// ---- Weights

// Weights below 10^-27 become zero, which keeps slow denormals out of the product with the values.
INLINE Vec weight_of(Vec x) { return vec_select(x < -64, vec_splat(0), vec_exp_negative(x)); }

// Turns a query's scores into weights, and brings its largest score and its sum up to date.
static void weigh(const Step *step, float *scores, float *state) {
    enum { VECTORS = (STEP_KEYS + LANES - 1) / LANES };
    Vec x[VECTORS], max = vec_splat(state[0]), sum = vec_splat(0);
    UNROLL for (size_t j = 0; j < VECTORS; j++) {
        size_t n = step->keys - smaller(step->keys, j * LANES);
        x[j] = vec_first(n, vec_load(scores + j * LANES) * step->all->scale, -INFINITY);
        max = vec_max(x[j], max);
    }
    float largest = max[0];
    UNROLL for (int i = 1; i < LANES; i++) { largest = max[i] > largest ? max[i] : largest; }
    float shift = largest == -INFINITY ? 0 : largest;
    UNROLL for (size_t j = 0; j < VECTORS; j++) {
        Vec weight = weight_of(x[j] - shift);
        vec_store(scores + j * LANES, weight);
        sum += weight;
    }
    scores[RESCALE] = weight_of(vec_splat(state[0] - shift))[0];
    state[0] = largest;
    state[1] = state[1] * scores[RESCALE] + vec_sum(sum);
}

// ---- Values

// For n columns, of which there are at most a panel's.
INLINE void mix_tile(size_t rows, Step *step, size_t row, size_t column, size_t n) {
    Vec sums[TILE_ROWS][TILE_VECTORS], value[TILE_VECTORS];
    const SharedKeys *all = step->all;
    size_t depth = all->value_depth, y_row = all->part_floats;
    const float *weights = all->scores + row * SHARED_KEYS_ROOM, *v = step->v + column;
    float *y = all->parts + row * y_row + column;
    UNROLL for (size_t i = 0; i < rows; i++) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            sums[i][j] =
                vec_load(y + i * y_row + j * LANES) * weights[i * SHARED_KEYS_ROOM + RESCALE];
        }
    }
    for (const float *end = weights + step->keys; weights != end; weights++, v += depth) {
        fetch_more(step);
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            value[j] = j * LANES < n ? vec_load_upto(v + j * LANES, n - j * LANES) : vec_splat(0);
        }
        UNROLL for (size_t i = 0; i < rows; i++) {
            Vec weight = vec_splat(weights[i * SHARED_KEYS_ROOM]);
            UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
                sums[i][j] = vec_fma(weight, value[j], sums[i][j]);
            }
        }
    }
    UNROLL for (size_t i = 0; i < rows; i++) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            vec_store(y + i * y_row + j * LANES, sums[i][j]);
        }
    }
}

INLINE void mix_rows(size_t rows, Step *step, size_t row, size_t column) {
    size_t left = step->all->value_depth - column;
    if (left >= PANEL_WIDTH)
        mix_tile(rows, step, row, column, PANEL_WIDTH);
    else
        mix_tile(rows, step, row, column, left);
}

// Fetches what `score` has left of the next step's keys.
static void mix(Step step) {
    const SharedKeys *all = step.all;
    size_t m = all->queries, rows = even_block(larger(m, 1), TILE_ROWS, 1);
    size_t size = STEP_KEYS * all->depth;
    size_t turns = divide_up(m, rows) * divide_up(all->value_depth, PANEL_WIDTH) * STEP_KEYS;
    size_t done = step.k == step.v ? size / 2 : 0;
    plan_fetch(&step, step.k, size + done, size - done, turns);
    for (size_t column = 0; column < all->value_depth; column += PANEL_WIDTH) {
        for (size_t i = 0; i < m; i += rows) {
            switch (smaller(rows, m - i)) {
            case 6: mix_rows(6, &step, i, column); break;
            case 5: mix_rows(5, &step, i, column); break;
            default: WITH_ROWS(mix_rows, smaller(rows, m - i), &step, i, column)
            }
        }
    }
}

void EXPORTED(attend_shared)(const SharedKeys *all) {
    float *states = all->parts + all->part_floats - 2;
    memset(all->parts, 0, all->queries * all->part_floats * sizeof(float));
    for (size_t i = 0; i < all->queries; i++) states[i * all->part_floats] = -INFINITY;
    for (size_t key = 0; key < all->keys; key += STEP_KEYS) {
        Step step = {all, all->k + key * all->depth, all->v + key * all->value_depth,
                     .keys = smaller(STEP_KEYS, all->keys - key)};
        score(step);
        for (size_t i = 0; i < all->queries; i++)
            weigh(&step, all->scores + i * SHARED_KEYS_ROOM, states + i * all->part_floats);
        mix(step);
    }
}
