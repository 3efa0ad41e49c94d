// matmul.c: the inner loops of matrix products, and the copies that feed them.
//
// Where b comes from memory and is used once, it is read in several streams that lie far apart. The
// hardware prefetches each on its own, which gets a third more bandwidth than a single stream does.
#include <math.h>

#include "kernels/simd/finish.h"

enum {
    STREAMS = 4,
    AHEAD = 256,        // how far along a panel to prefetch, in floats
    STREAMING_ROWS = 2, // a tile of more rows has work to do while it waits for a prefetch
    DOT_ROWS = 3,       // makes 12 sums, which leaves registers for the operands
    COMBINE_STREAMS = 8,
};

typedef Vec Tile[TILE_ROWS][TILE_VECTORS];

// Adds a row of the panel times element `at` of each row of a.
INLINE void multiply_step(size_t rows, Tile tile, const float *const *a, size_t at,
                          const float *b) {
    Vec row[TILE_VECTORS];
    UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) row[j] = vec_load(b + j * LANES);
    UNROLL for (size_t i = 0; i < rows; i++) {
        Vec factor = vec_splat(a[i][at]);
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            tile[i][j] = vec_fma(factor, row[j], tile[i][j]);
        }
    }
}

// One tile of sums, held in registers all along k. `rows` is a constant, and so is `fetches`, which
// says to use `ahead` and `ahead_step` as a Strip does.
INLINE void sum_tile(size_t rows, Tile tile, size_t k, const float *first, ptrdiff_t a_row,
                     const float *b, bool fetches, const float *ahead, size_t ahead_step) {
    const float *a[TILE_ROWS];
    UNROLL for (size_t i = 0; i < rows; i++) {
        a[i] = first + strided(i, a_row);
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) tile[i][j] = vec_splat(0);
    }
    size_t at = 0;
    if (rows <= STREAMING_ROWS) { // perhaps the only rows, with the panel coming from memory
        size_t part = k / STREAMS;
        for (; at < part; at++) {
            UNROLL for (size_t i = 0; i < STREAMS; i++) {
                size_t step = i * part + at;
                multiply_step(rows, tile, a, step, b + step * PANEL_WIDTH);
            }
        }
        at *= STREAMS;
        b += at * PANEL_WIDTH;
    }
    _Pragma("GCC unroll 4") for (; at < k; at++, b += PANEL_WIDTH, ahead += ahead_step) {
        UNROLL for (int j = 0; j < PANEL_WIDTH; j += LINE_FLOATS) prefetch(b, AHEAD + j);
        if (fetches) __builtin_prefetch(ahead, 0, 2);
        multiply_step(rows, tile, a, at, b);
    }
}

INLINE void multiply_tile(size_t rows, const Block *block, size_t first) {
    Tile tile;
    sum_tile(rows, tile, block->k, block->a.data + strided(first, block->a.row), block->a.row,
             block->b.data, false, block->b.data, 0);
    size_t sums_row = block->sums_row;
    float *sums = block->sums + first * sums_row;
    bool accumulate = block->accumulate;
    UNROLL for (size_t i = 0; i < rows; i++, sums += sums_row) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            float *sum = sums + j * LANES;
            vec_store(sum, accumulate ? vec_load(sum) + tile[i][j] : tile[i][j]);
        }
    }
}

static void multiply(const Block *block) {
    size_t i = 0;
    for (; i + TILE_ROWS <= block->m; i += TILE_ROWS) multiply_tile(TILE_ROWS, block, i);
    switch (block->m - i) {
    case 1: multiply_tile(1, block, i); break;
    case 2: multiply_tile(2, block, i); break;
    case 3: multiply_tile(3, block, i); break;
    case 4: multiply_tile(4, block, i); break;
    case 5: multiply_tile(5, block, i); break;
    default: break;
    }
}

// Adds rows of x that are `x_row` apart to a tile.
INLINE void add_to_tile(size_t rows, Tile tile, const float *x, ptrdiff_t x_row) {
    UNROLL for (size_t i = 0; i < rows; i++, x += x_row) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) tile[i][j] += vec_load(x + j * LANES);
    }
}

// A tile that overhangs the result leaves the registers, to keep the code for it small.
static void finish_overhang(const Strip *strip, size_t column, Tile tile) {
    for (size_t i = 0; i < strip->m; i++)
        for (size_t j = 0, at = column; at < strip->n; j++, at += LANES)
            finish_vector(&strip->finish, strip->y, strided(i, strip->y_row) + (ptrdiff_t)at, at,
                          strip->n - at, tile[i][j]);
}

INLINE void finish_tile(size_t rows, const Strip *strip, size_t column, Tile tile) {
    const Finish *finish = &strip->finish;
    if (strip->earlier) add_to_tile(rows, tile, strip->earlier + column, strip->earlier_row);
    if (column + PANEL_WIDTH > strip->n) {
        Tile spilled;
        UNROLL for (size_t i = 0; i < rows; i++) {
            UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) spilled[i][j] = tile[i][j];
        }
        finish_overhang(strip, column, spilled);
        return;
    }
    ptrdiff_t y_row = strip->y_row;
    if (finish->bias) add_to_tile(rows, tile, finish->bias + column, 0);
    if (finish->addend) add_to_tile(rows, tile, finish->addend + column, y_row);
    if (finish->low != -INFINITY || finish->high != INFINITY) {
        Vec low = vec_splat(finish->low), high = vec_splat(finish->high);
        UNROLL for (size_t i = 0; i < rows; i++) {
            UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
                tile[i][j] = vec_min(high, vec_max(low, tile[i][j]));
            }
        }
    }
    float *y = strip->y + column;
    UNROLL for (size_t i = 0; i < rows; i++, y += y_row) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) vec_store(y + j * LANES, tile[i][j]);
    }
}

// The rows of a tile are too short for the hardware to foresee.
INLINE void prefetch_tile(size_t rows, const float *x, ptrdiff_t x_row) {
    UNROLL for (size_t i = 0; i < rows; i++, x += x_row) {
        UNROLL for (int j = 0; j < PANEL_WIDTH; j += LINE_FLOATS) prefetch(x, j);
    }
}

INLINE void multiply_rows(size_t rows, const Strip *strip) {
    for (size_t column = 0, at = 0; column < strip->n; column += PANEL_WIDTH) {
        prefetch_tile(rows, strip->y + column, strip->y_row);
        if (strip->finish.addend) prefetch_tile(rows, strip->finish.addend + column, strip->y_row);
        Tile tile;
        sum_tile(rows, tile, strip->k, strip->a, strip->a_row, strip->panels + at, true,
                 strip->ahead + at, strip->ahead_step);
        finish_tile(rows, strip, column, tile);
        at += strip->panel_stride;
    }
}

static void multiply_strip(const Strip *strip) {
    switch (strip->m) {
    case 1: multiply_rows(1, strip); break;
    case 2: multiply_rows(2, strip); break;
    case 3: multiply_rows(3, strip); break;
    case 4: multiply_rows(4, strip); break;
    case 5: multiply_rows(5, strip); break;
    default: multiply_rows(TILE_ROWS, strip);
    }
}

INLINE void dot_step(size_t rows, Vec sums[DOT_ROWS][STREAMS], const float *const *a,
                     const float *const *b, size_t at, size_t n) {
    UNROLL for (size_t j = 0; j < STREAMS; j++) {
        Vec column = vec_load_upto(b[j] + at, n);
        UNROLL for (size_t i = 0; i < rows; i++) {
            sums[i][j] = vec_fma(vec_load_upto(a[i] + at, n), column, sums[i][j]);
        }
    }
}

// `rows` rows of a against columns of b that are `part` apart. Any past the end repeat the first.
INLINE void dot_tile(size_t rows, const Block *block, size_t row, size_t column, size_t part) {
    Vec sums[DOT_ROWS][STREAMS];
    const float *a[DOT_ROWS], *b[STREAMS];
    size_t k = block->k, at = 0, left = block->n - column;
    UNROLL for (size_t i = 0; i < rows; i++) a[i] = block->a.data + strided(row + i, block->a.row);
    UNROLL for (size_t j = 0; j < STREAMS; j++) {
        b[j] = block->b.data + strided(column + (j * part < left ? j * part : 0), block->b.column);
        UNROLL for (size_t i = 0; i < rows; i++) sums[i][j] = vec_splat(0);
    }
    for (; at + LANES <= k; at += LANES) dot_step(rows, sums, a, b, at, LANES);
    if (at < k) dot_step(rows, sums, a, b, at, k - at);
    UNROLL for (size_t i = 0; i < rows; i++) {
        float *y = block->sums + (row + i) * block->sums_row + column;
        UNROLL for (size_t j = 0; j < STREAMS; j++) {
            if (j * part < left) y[j * part] = vec_sum(sums[i][j]);
        }
    }
}

static void dot(size_t count, const Block *blocks) {
    size_t m = blocks->m, part = divide_up(blocks->n, STREAMS);
    for (size_t j = 0; j < part; j++) {
        for (const Block *block = blocks; block != blocks + count; block++) {
            size_t i = 0;
            for (; i + DOT_ROWS <= m; i += DOT_ROWS) dot_tile(DOT_ROWS, block, i, j, part);
            if (m - i == 2) dot_tile(2, block, i, j, part);
            if (m - i == 1) dot_tile(1, block, i, j, part);
        }
    }
}

// Adds up to a vector from each of `count` rows of b, times their factors, to the sums.
INLINE void combine_step(size_t count, float *sums, const Vec *factors, const float *b,
                         ptrdiff_t apart, size_t n) {
    Vec sum = vec_splat(0);
    UNROLL for (size_t p = 0; p < count; p++) {
        sum = vec_fma(factors[p], vec_load_upto(b + strided(p, apart), n), sum);
    }
    vec_store(sums, vec_load(sums) + sum);
}

// Adds `count` rows of b, `part` apart from `first` on, to the sums. `count` is a constant.
INLINE void combine_rows(size_t count, const Block *block, size_t first, size_t part) {
    const float *b = block->b.data + strided(first, block->b.row);
    ptrdiff_t apart = strided(part, block->b.row);
    for (size_t i = 0; i < block->m; i++) {
        const float *a = block->a.data + strided(i, block->a.row) + first;
        float *sums = block->sums + i * block->sums_row;
        Vec factors[COMBINE_STREAMS];
        UNROLL for (size_t p = 0; p < count; p++) factors[p] = vec_splat(a[p * part]);
        size_t j = 0, n = block->n;
        for (; j + LANES <= n; j += LANES)
            combine_step(count, sums + j, factors, b + j, apart, LANES);
        if (j < n) combine_step(count, sums + j, factors, b + j, apart, n - j);
    }
}

static void combine(size_t count, const Block *blocks) {
    size_t part = blocks->k / COMBINE_STREAMS, bytes = round_up(blocks->n, LANES) * sizeof(float);
    for (const Block *block = blocks; block != blocks + count; block++)
        for (size_t i = 0; i < block->m; i++) memset(block->sums + i * block->sums_row, 0, bytes);
    for (size_t p = 0; p < part; p++)
        for (size_t i = 0; i < count; i++) combine_rows(COMBINE_STREAMS, &blocks[i], p, part);
    for (size_t p = part * COMBINE_STREAMS; p < blocks->k; p++)
        for (size_t i = 0; i < count; i++) combine_rows(1, &blocks[i], p, 0);
}

INLINE void gather_rows(size_t rows, size_t columns, float *to, ptrdiff_t to_row, Matrix from,
                        ptrdiff_t step) {
    for (size_t i = 0; i < rows; i++) {
        const float *x = from.data + strided(i, from.row);
        float *y = to + strided(i, to_row);
        size_t j = 0;
        if (step == 1 && columns == PANEL_WIDTH)
            prefetch_tile(1, x + PANEL_WIDTH, 0); // the next panel
        for (; j + LANES <= columns; j += LANES)
            vec_store(y + j, vec_load_strided(x + strided(j, step), step, LANES));
        if (step == 1 && j < columns)
            vec_store_part(y + j, columns - j, vec_load_part(x + j, columns - j));
        else
            for (; j < columns; j++) memcpy(y + j, x + strided(j, step), sizeof *y);
    }
}

// The last square along each side steps back to fit, and so copies some elements again. The
// source may be in memory or in another core's cache, so the next columns are asked for early.
static void transpose(size_t rows, size_t columns, float *to, ptrdiff_t to_row, Matrix from) {
    for (size_t j = 0; j < columns; j += SQUARE) {
        size_t column = smaller(j, columns - SQUARE);
        for (size_t i = 0; i < rows; i += SQUARE) {
            size_t row = smaller(i, rows - SQUARE);
            if (i % LINE_FLOATS == 0) {
                UNROLL for (size_t next = SQUARE; next < (size_t)2 * SQUARE; next++) {
                    prefetch(from.data, strided(column + next, from.column) + (ptrdiff_t)row);
                }
            }
            transpose_square(to + strided(row, to_row) + column, to_row,
                             from.data + strided(column, from.column) + row, from.column);
        }
    }
}

static void gather(size_t rows, size_t columns, float *to, ptrdiff_t to_row, const Matrix *from) {
    if (from->column == 1)
        gather_rows(rows, columns, to, to_row, *from, 1);
    else if (from->row == 1 && rows >= SQUARE && columns >= SQUARE)
        transpose(rows, columns, to, to_row, *from);
    else if (from->column == 2)
        gather_rows(rows, columns, to, to_row, *from, 2);
    else if (from->column == 0)
        gather_rows(rows, columns, to, to_row, *from, 0);
    else
        for (size_t i = 0; i < rows; i++)
            for (size_t j = 0; j < columns; j++)
                memcpy(to + strided(i, to_row) + j,
                       from->data + strided(i, from->row) + strided(j, from->column), sizeof *to);
}

const MatmulLeaves EXPORTED(matmul) = {
    .panel_width = PANEL_WIDTH,
    .cache_floats = CACHE_FLOATS,
    .multiply = multiply,
    .multiply_strip = multiply_strip,
    .multiply_indexed = EXPORTED(multiply_indexed),
    .dot = dot,
    .combine = combine,
    .gather = gather,
};
