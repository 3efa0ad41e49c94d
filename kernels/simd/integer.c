// integer.c: the inner loops of products of 8-bit integers. leaves.h has the layouts.
//
// A tile keeps its sums as integers in registers. Each step loads lines of weights, which have a
// column in each lane, and spreads one word from each row of a across the lanes. That takes weights
// faster than the L2 cache gives them, so a stack of tiles shares each piece in the L1 cache.
#include "kernels/simd/set.h"
#include "kernels/simd/vec_dot.h"
#include "kernels/simd/vec_math.h"

enum {
    AHEAD = 256, // how far along a panel to prefetch, in floats
    OUTLIER = 3, // a group with this many times its row's usual scale is rounded twice
    WORD = sizeof(uint32_t),
    LINE_BYTES = WORD * PANEL_WIDTH,
    HALF_GROUP = GROUP_DEPTH / 2,
};

INLINE Words load_words(const void *line, size_t vector) {
    Words words;
    memcpy(&words, (const char *)line + vector * sizeof words, sizeof words);
    return words;
}

INLINE Words spread_word(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word + (Words){0};
}

INLINE void prefetch_line(const char *line) {
    UNROLL for (int j = 0; j < PANEL_WIDTH; j += LINE_FLOATS) prefetch(line, AHEAD + j);
}

// ---- Rounding

#define LEAST_SCALE 0x1p-100F // which no weight's scale can turn into a denormal

INLINE uint32_t bits_of(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

INLINE float float_of(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

// The largest sum of the positive, or of the negative, among four values that share 16 bits in
// vec_dot_bytes. Floats without a sign compare as their bits do, and then a NaN wins.
INLINE float largest_sum(const float *x) {
    float sums[HALF_GROUP], sizes[HALF_GROUP];
    for (size_t i = 0; i < HALF_GROUP; i++) {
        sums[i] = x[i] + x[HALF_GROUP + i];
        sizes[i] = fabsf(x[i]) + fabsf(x[HALF_GROUP + i]);
    }
    uint32_t most = 0;
    for (size_t i = 0; i < HALF_GROUP; i += 2) {
        uint32_t twice = bits_of(sizes[i] + sizes[i + 1] + fabsf(sums[i] + sums[i + 1]));
        most = twice > most ? twice : most;
    }
    return float_of(most) / 2;
}

// Four levels may gain a half each by rounding, and 128 * 255 still fits in 16 bits.
INLINE void round_group(Rounded *restrict group, const float *restrict x, int32_t zero) {
    float scale = largest_sum(x) * (1.0F / 126);
    group->scale = scale < LEAST_SCALE ? LEAST_SCALE : scale;
    float inverse = 1 / group->scale;
    int16_t sum = 0;
    for (size_t i = 0; i < GROUP_DEPTH; i++) {
        group->levels[i] = (int8_t)bits_of(x[i] * inverse + ROUNDER);
        sum = (int16_t)(sum + group->levels[i]);
    }
    group->start = -zero * sum;
}

// A group of x, or its padded copy.
INLINE const float *whole_group(size_t k, const float *x, size_t group, float *padded) {
    size_t at = group * GROUP_DEPTH;
    if (at + GROUP_DEPTH <= k) return x + at;
    memset(padded, 0, GROUP_DEPTH * sizeof *padded);
    return memcpy(padded, x + at, (k - at) * sizeof *x);
}

// About the geometric mean of the scales, as a float's bits are about its logarithm.
INLINE float usual_scale(size_t count, const Rounded *groups) {
    uint64_t sum = 0, used = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_used = groups[i].scale > LEAST_SCALE;
        sum += is_used ? bits_of(groups[i].scale) : 0;
        used += is_used;
    }
    return used ? float_of((uint32_t)(sum / used)) : LEAST_SCALE;
}

static void round_row(Narrow narrow, size_t k, Rounded *groups, const float *x) {
    int32_t zero = narrow == NARROW_Q8 ? 128 : 8;
    size_t count = divide_up(k, GROUP_DEPTH);
    float padded[GROUP_DEPTH], rest[GROUP_DEPTH];
    for (size_t i = 0; i < count; i++) round_group(groups + i, whole_group(k, x, i, padded), zero);
    float limit = OUTLIER * usual_scale(count, groups);
    for (size_t i = 0; i < count; i++) {
        groups[i].has_rest = groups[i].scale > limit;
        if (!groups[i].has_rest) continue;
        const float *values = whole_group(k, x, i, padded);
        for (size_t j = 0; j < GROUP_DEPTH; j++)
            rest[j] = values[j] - (float)groups[i].levels[j] * groups[i].scale;
        round_group(groups + count + i, rest, zero);
    }
}

INLINE uint32_t round_all(size_t level_bytes, size_t k, char *restrict y, const float *restrict x,
                          float scale, int32_t zero) {
    float padded[GROUP_DEPTH];
    uint32_t sum = 0, base = bits_of(ROUNDER) - (uint32_t)(zero - 128);
    for (size_t group = 0; group * GROUP_DEPTH < k; group++, y += GROUP_DEPTH * level_bytes) {
        const float *values = whole_group(k, x, group, padded);
        for (size_t i = 0; i < GROUP_DEPTH; i++) {
            int32_t level = (int32_t)(bits_of(values[i] / scale + ROUNDER) - base);
            level = level < INT8_MIN ? INT8_MIN : level;
            level = level > INT8_MAX ? INT8_MAX : level;
            sum += (uint32_t)level;
            if (level_bytes == 1)
                ((int8_t *)y)[i] = (int8_t)level;
            else
                ((int16_t *)y)[i] = (int16_t)level;
        }
    }
    return sum;
}

static uint32_t round_levels(size_t level_bytes, size_t k, char *restrict y,
                             const float *restrict x, float scale, int32_t zero) {
    return level_bytes == 1 ? round_all(1, k, y, x, scale, zero)
                            : round_all(2, k, y, x, scale, zero);
}

// ---- Weights in q8 and q4

// `rows` rows of a from `row` on, against `streams` panels that are `apart` panels from each other.
typedef struct {
    size_t rows, streams; // constants, whose product is at most DOT_ROWS
    bool is_alone;        // a constant: the stack is 1, and the weights may come from memory
    size_t row, stack;    // that many such tiles lie one below the other
    size_t first, apart;
} Tile;

// Adds the products of four rows of a group from `at` on, and of the four half a group later.
INLINE void scaled_step(Narrow narrow, Tile tile, Words sums[][TILE_VECTORS],
                        const Rounded *const *a, const char *group, size_t at) {
    const char *line = group + (sizeof(uint16_t) + at) * PANEL_WIDTH;
    const char *later = line + (size_t)HALF_GROUP * PANEL_WIDTH;
    Words weights[TILE_VECTORS][2];
    if (tile.is_alone) prefetch_line(line);
    if (tile.is_alone && narrow == NARROW_Q8) prefetch_line(later);
    UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
        Words words = load_words(line, j);
        weights[j][0] = narrow == NARROW_Q8 ? words : words & 0x0f0f0f0f;
        weights[j][1] = narrow == NARROW_Q8 ? load_words(later, j) : words >> 4 & 0x0f0f0f0f;
    }
    UNROLL for (size_t i = 0; i < tile.rows; i++) {
        const int8_t *levels = a[i]->levels + at;
        Words factors[2] = {spread_word(levels), spread_word(levels + HALF_GROUP)};
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            sums[i][j] = vec_dot_bytes(sums[i][j], 2, weights[j], factors);
        }
    }
}

INLINE void add_scaled(size_t rows, float *y, size_t y_row, Words sums[][TILE_VECTORS],
                       const Rounded *const *a, const char *group) {
    Vec scales[TILE_VECTORS];
    UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
        Halves halves;
        memcpy(&halves, group + j * sizeof halves, sizeof halves);
        scales[j] = vec_from_f16(halves);
    }
    UNROLL for (size_t i = 0; i < rows; i++) {
        Vec scale = vec_splat(a[i]->scale);
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            float *total = y + i * y_row + j * LANES;
            Vec sum = __builtin_convertvector((Bits)sums[i][j], Vec);
            vec_store(total, vec_fma(sum, scales[j] * scale, vec_load(total)));
        }
    }
}

// Adds one group of each row, times that group of each panel.
INLINE void scaled_group(Narrow narrow, Tile tile, float *y, size_t y_row, const Rounded *const *a,
                         const char *group, size_t apart) {
    Words sums[DOT_ROWS][TILE_VECTORS];
    UNROLL for (size_t i = 0; i < tile.rows * tile.streams; i++) {
        Words start = spread_word(&a[i % tile.rows]->start);
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) sums[i][j] = start;
    }
    for (size_t at = 0; at < HALF_GROUP; at += WORD) {
        UNROLL for (size_t s = 0; s < tile.streams; s++) {
            scaled_step(narrow, tile, sums + s * tile.rows, a, group + s * apart, at);
        }
    }
    UNROLL for (size_t s = 0; s < tile.streams; s++) {
        add_scaled(tile.rows, y + s * tile.apart * PANEL_WIDTH, y_row, sums + s * tile.rows, a,
                   group + s * apart);
    }
}

// The same for the rows of a from `top` down, and then for each rest that they have.
INLINE void scaled_rows(Narrow narrow, const ScaledStrip *strip, Tile tile, float *y,
                        const Rounded *top, const char *group) {
    size_t groups = strip->groups, apart = tile.apart * groups * group_bytes(narrow) * PANEL_WIDTH;
    const Rounded *a[DOT_ROWS];
    unsigned rests = 0;
    UNROLL for (size_t i = 0; i < tile.rows; i++) {
        a[i] = top + i * 2 * groups;
        rests |= (unsigned)a[i]->has_rest << i;
    }
    scaled_group(narrow, tile, y, strip->sums_row, a, group, apart);
    for (tile.rows = 1; rests; rests &= rests - 1) {
        size_t i = (size_t)__builtin_ctz(rests);
        a[0] = top + (2 * i + 1) * groups;
        scaled_group(narrow, tile, y + i * strip->sums_row, 0, a, group, apart);
    }
}

INLINE void scaled_tile(Narrow narrow, const ScaledStrip *given, Tile tile) {
    const ScaledStrip copy = *given, *strip = &copy; // which no store can change
    size_t groups = strip->groups, step = group_bytes(narrow) * PANEL_WIDTH;
    size_t y_row = strip->sums_row;
    size_t share = divide_up(step / sizeof(float), tile.stack); // of the next group, to prefetch
    const char *group = strip->b + tile.first * groups * step;
    float *y = strip->sums + tile.row * y_row + tile.first * PANEL_WIDTH;
    UNROLL for (size_t s = 0; s < tile.streams; s++) {
        float *row = y + s * tile.apart * PANEL_WIDTH;
        for (size_t i = 0; i < tile.stack * tile.rows; i++, row += y_row) {
            UNROLL for (size_t j = 0; j < TILE_VECTORS; j++)
                vec_store(row + j * LANES, vec_splat(0));
        }
    }
    const Rounded *top = strip->a + tile.row * 2 * groups;
    for (const Rounded *end = top + groups; top < end; top++, group += step) {
        for (size_t i = 0; i < tile.stack; i++) {
            for (size_t at = 0; !tile.is_alone && at < share; at += LINE_FLOATS)
                prefetch(group + step, (ptrdiff_t)(i * share + at));
            scaled_rows(narrow, strip, tile, y + i * tile.rows * y_row,
                        top + i * tile.rows * 2 * groups, group);
        }
    }
}

// ---- Weights with one scale for a column

INLINE void level_step(size_t level_bytes, size_t rows, Words sums[][TILE_VECTORS], const char *a,
                       size_t a_row, const char *line) {
    Words weights[TILE_VECTORS];
    prefetch_line(line);
    UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) weights[j] = load_words(line, j);
    UNROLL for (size_t i = 0; i < rows; i++) {
        Words factor = spread_word(a + i * a_row);
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            sums[i][j] = level_bytes == 1 ? vec_dot_bytes(sums[i][j], 1, weights + j, &factor)
                                          : vec_dot_shorts(sums[i][j], weights[j], factor);
        }
    }
}

INLINE void level_tile(size_t level_bytes, const LevelStrip *strip, Tile tile) {
    size_t row_bytes = strip->row_bytes, apart = tile.apart * PANEL_WIDTH;
    const char *line = strip->b + tile.first * PANEL_WIDTH * row_bytes;
    Words sums[DOT_ROWS][TILE_VECTORS];
    UNROLL for (size_t i = 0; i < tile.rows * tile.streams; i++) {
        size_t column = tile.first * PANEL_WIDTH + i / tile.rows * apart;
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            sums[i][j] =
                load_words(strip->starts + column, j) +
                load_words(strip->shifts + column, j) * strip->row_sums[tile.row + i % tile.rows];
        }
    }
    const char *a = strip->a + tile.row * row_bytes;
    for (const char *end = a + row_bytes; a < end; a += WORD, line += LINE_BYTES) {
        UNROLL for (size_t s = 0; s < tile.streams; s++) {
            level_step(level_bytes, tile.rows, sums + s * tile.rows, a, row_bytes,
                       line + s * apart * row_bytes);
        }
    }
    UNROLL for (size_t i = 0; i < tile.rows * tile.streams; i++) {
        size_t column = tile.first * PANEL_WIDTH + i / tile.rows * apart;
        float *y = strip->sums + (tile.row + i % tile.rows) * strip->sums_row;
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++, column += LANES) {
            Vec sum = __builtin_convertvector((Bits)sums[i][j], Vec);
            vec_store(y + column, sum * vec_load(strip->scales + column));
        }
    }
}

// ---- Cutting a strip into tiles

typedef struct {
    size_t level_bytes; // a constant: of a LevelStrip, or else 0
    Narrow narrow;      // a constant: of a ScaledStrip
    const void *strip;
} Work;

INLINE void run_tile(Work work, Tile tile) {
    if (!work.level_bytes) {
        scaled_tile(work.narrow, work.strip, tile);
        return;
    }
    for (size_t i = 0; i < tile.stack; i++, tile.row += tile.rows)
        level_tile(work.level_bytes, work.strip, tile);
}

// Fewer rows leave registers for more panels, which memory then serves as separate streams.
INLINE void run_alone(Work work, size_t rows, size_t row, size_t panels) {
    size_t streams = DOT_ROWS / rows, apart = panels / streams;
    for (size_t j = 0; j < apart; j++)
        run_tile(work, (Tile){rows, streams, true, row, 1, j, apart});
    for (size_t j = apart * streams; streams > 1 && j < panels; j++)
        run_tile(work, (Tile){rows, 1, true, row, 1, j, 0});
}

INLINE void run_strip(Work work, size_t rows, size_t panels) {
    size_t stack = rows > DOT_ROWS ? rows / DOT_ROWS : 0, row = stack * DOT_ROWS;
    for (size_t j = 0; stack > 0 && j < panels; j++)
        run_tile(work, (Tile){DOT_ROWS, 1, false, 0, stack, j, 0});
    switch (rows - row) {
    case 0: break;
    case 1: run_alone(work, 1, row, panels); break;
    case 2: run_alone(work, 2, row, panels); break;
    case DOT_ROWS: run_alone(work, DOT_ROWS, row, panels); break;
    default: run_alone(work, 3, row, panels); break;
    }
}

static void multiply_scaled(const ScaledStrip *strip) {
    if (strip->narrow == NARROW_Q8)
        run_strip((Work){.narrow = NARROW_Q8, .strip = strip}, strip->m, strip->panels);
    else
        run_strip((Work){.narrow = NARROW_Q4, .strip = strip}, strip->m, strip->panels);
}

static void multiply_levels(const LevelStrip *strip) {
    if (DOT_IS_WIDE || strip->level_bytes == 1)
        run_strip((Work){.level_bytes = 1, .strip = strip}, strip->m, strip->panels);
    else
        run_strip((Work){.level_bytes = 2, .strip = strip}, strip->m, strip->panels);
}

const IntegerLeaves VARIANT(integer) = {
    .tile_rows = DOT_ROWS,
    .has_wide_sums = DOT_IS_WIDE,
    .round_row = round_row,
    .multiply_scaled = multiply_scaled,
    .round_levels = round_levels,
    .multiply_levels = multiply_levels,
};
