// narrow.c: turns narrow panels, whose layout is in leaves.h, into floats, and multiplies by those
// of f16 and bf16.
//
// Levels become floats by shifts and masks within their lanes. `narrow` is a constant in every
// INLINE function.
#include "kernels/simd/set.h"

enum { AHEAD = 256, DECODE_AHEAD = 512 }; // how far along a panel to prefetch, in floats

INLINE size_t level_bits(Narrow narrow) {
    return narrow == NARROW_Q8 ? 8 : narrow == NARROW_Q4 ? 4 : 16;
}

// A group is read as lines of one word for each column, and each line holds this many rows.
INLINE size_t line_depth(Narrow narrow) { return 32 / level_bits(narrow); }

// Which of a group's rows is at a place in a line. q4 has rows i and i + 16 in one byte.
INLINE size_t row_at(Narrow narrow, size_t line, size_t place) {
    if (narrow == NARROW_Q4) return line * 4 + place / 2 + place % 2 * (GROUP_DEPTH / 2);
    return line * line_depth(narrow) + place;
}

INLINE const char *line_at(Narrow narrow, const char *group, size_t line) {
    return group + (has_scales(narrow) * sizeof(uint16_t) + line * sizeof(uint32_t)) * PANEL_WIDTH;
}

INLINE Vec load_f16(const char *halves, size_t vector) {
    Halves x;
    memcpy(&x, halves + vector * sizeof x, sizeof x);
    return vec_from_f16(x);
}

// One vector of the row at a place in a line. A level stays at the top of its word, where it has
// its sign, and load_scale makes up for that.
INLINE Vec load_levels(Narrow narrow, const char *line, size_t place, size_t vector) {
    if (narrow == NARROW_F16) return load_f16(line, place * TILE_VECTORS + vector);
    size_t bits = level_bits(narrow), rest = 32 - bits;
    Words words;
    memcpy(&words, line + vector * sizeof words, sizeof words);
    if (has_scales(narrow)) words ^= narrow == NARROW_Q8 ? 0x80808080 : 0x88888888; // adds signs
    words <<= rest - place * bits;
    if (place > 0) words &= UINT32_MAX << rest;
    return narrow == NARROW_BF16 ? (Vec)words : __builtin_convertvector((Bits)words, Vec);
}

INLINE Vec load_scale(Narrow narrow, const char *group, size_t vector) {
    if (!has_scales(narrow)) return vec_splat(1);
    return load_f16(group, vector) * (narrow == NARROW_Q8 ? 0x1p-24F : 0x1p-28F);
}

// Calls an INLINE function with its first argument as a constant.
#define SPECIALIZED(function, narrow, ...)                                                         \
    switch (narrow) {                                                                              \
    case NARROW_F16: function(NARROW_F16, __VA_ARGS__); break;                                     \
    case NARROW_BF16: function(NARROW_BF16, __VA_ARGS__); break;                                   \
    case NARROW_Q8: function(NARROW_Q8, __VA_ARGS__); break;                                       \
    default: function(NARROW_Q4, __VA_ARGS__); break;                                              \
    }

// ---- Decoding

// One vector's columns of a group, into rows that are `row` apart.
INLINE void decode_vector(Narrow narrow, float *y, size_t row, const char *group, size_t vector) {
    Vec scale = load_scale(narrow, group, vector);
    for (size_t line = 0; line < GROUP_DEPTH / line_depth(narrow); line++) {
        UNROLL for (size_t place = 0; place < line_depth(narrow); place++) {
            Vec levels = load_levels(narrow, line_at(narrow, group, line), place, vector);
            vec_store(y + row_at(narrow, line, place) * row,
                      has_scales(narrow) ? levels * scale : levels);
        }
    }
}

static void decode(Narrow narrow, size_t groups, float *panel, const char *group) {
    for (size_t i = 0; i < groups; i++, group += group_bytes(narrow) * PANEL_WIDTH) {
        for (size_t at = 0; at < group_bytes(narrow) * PANEL_WIDTH; at += CACHE_LINE)
            prefetch(group + at, DECODE_AHEAD);
        for (size_t j = 0; j < TILE_VECTORS; j++) {
            float *y = panel + i * GROUP_DEPTH * PANEL_WIDTH + j * LANES;
            SPECIALIZED(decode_vector, narrow, y, PANEL_WIDTH, group, j)
        }
    }
}

static void decode_column(Narrow narrow, size_t k, float *y, const char *group, size_t column) {
    float rows[GROUP_DEPTH * LANES];
    for (size_t at = 0; at < k; at += GROUP_DEPTH, group += group_bytes(narrow) * PANEL_WIDTH) {
        SPECIALIZED(decode_vector, narrow, rows, LANES, group, column / LANES)
        for (size_t i = 0; i < smaller(GROUP_DEPTH, k - at); i++)
            y[at + i] = rows[i * LANES + column % LANES];
    }
}

// ---- Multiplying

// `rows` rows of a against `streams` panels, which are `apart` panels from each other.
typedef struct {
    size_t rows, streams; // constants, whose product is at most TILE_ROWS
    size_t first, apart;
} Tile;

INLINE void multiply_line(Narrow narrow, size_t rows, Vec sums[][TILE_VECTORS], const float *a,
                          size_t a_row, const char *line) {
    UNROLL for (int j = 0; j < PANEL_WIDTH; j += LINE_FLOATS) prefetch(line, AHEAD + j);
    UNROLL for (size_t place = 0; place < line_depth(narrow); place++) {
        Vec levels[TILE_VECTORS];
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            levels[j] = load_levels(narrow, line, place, j);
        }
        UNROLL for (size_t i = 0; i < rows; i++) {
            Vec factor = vec_splat(a[i * a_row + place]);
            UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
                sums[i][j] = vec_fma(factor, levels[j], sums[i][j]);
            }
        }
    }
}

INLINE void add_group(size_t rows, float *y, size_t y_row, Vec sums[][TILE_VECTORS]) {
    UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
        UNROLL for (size_t i = 0; i < rows; i++) {
            float *total = y + i * y_row + j * LANES;
            vec_store(total, vec_load(total) + sums[i][j]);
        }
    }
}

INLINE void multiply_tile(Narrow narrow, const NarrowBlock *block, Tile tile) {
    size_t k = block->k, sums_row = block->sums_row, step = group_bytes(narrow) * PANEL_WIDTH;
    size_t panel_bytes = k / GROUP_DEPTH * step, apart = tile.apart * panel_bytes;
    const char *group = block->b + tile.first * panel_bytes;
    float *y = block->sums + tile.first * PANEL_WIDTH;
    for (const float *a = block->a, *end = a + k; a < end; a += GROUP_DEPTH, group += step) {
        Vec sums[TILE_ROWS][TILE_VECTORS];
        UNROLL for (size_t i = 0; i < tile.rows * tile.streams; i++) {
            UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) sums[i][j] = vec_splat(0);
        }
        for (size_t line = 0; line < GROUP_DEPTH / line_depth(narrow); line++) {
            UNROLL for (size_t s = 0; s < tile.streams; s++) {
                multiply_line(narrow, tile.rows, sums + s * tile.rows, a + row_at(narrow, line, 0),
                              k, line_at(narrow, group + s * apart, line));
            }
        }
        UNROLL for (size_t s = 0; s < tile.streams; s++) {
            add_group(tile.rows, y + s * tile.apart * PANEL_WIDTH, sums_row, sums + s * tile.rows);
        }
    }
}

// Fewer rows leave registers for more panels, which memory then serves as separate streams.
INLINE void multiply_rows(Narrow narrow, const NarrowBlock *block, size_t rows, size_t streams) {
    size_t apart = block->panels / streams;
    for (size_t j = 0; j < apart; j++)
        multiply_tile(narrow, block, (Tile){rows, streams, j, apart});
    for (size_t j = apart * streams; streams > 1 && j < block->panels; j++)
        multiply_tile(narrow, block, (Tile){rows, 1, j, 0});
}

INLINE void multiply_block(Narrow narrow, const NarrowBlock *block) {
    switch (block->m) {
    case 1: multiply_rows(narrow, block, 1, NARROW_STREAMS); break;
    case 2: multiply_rows(narrow, block, 2, 2); break;
    case 3: multiply_rows(narrow, block, 3, 1); break;
    case 4: multiply_rows(narrow, block, 4, 1); break;
    case 5: multiply_rows(narrow, block, 5, 1); break;
    default: multiply_rows(narrow, block, TILE_ROWS, 1); break;
    }
}

static void multiply(const NarrowBlock *block) {
    if (block->narrow == NARROW_F16)
        multiply_block(NARROW_F16, block);
    else
        multiply_block(NARROW_BF16, block);
}

const NarrowLeaves EXPORTED(narrow) = {
    .multiply = multiply,
    .decode = decode,
    .decode_column = decode_column,
};
