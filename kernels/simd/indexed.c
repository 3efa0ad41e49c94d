// indexed.c: the inner loops of a matrix product that finds its left operand through tables.
#include "kernels/simd/finish.h"

enum {
    AHEAD = 256,    // how far along a panel to prefetch, in floats
    LEAST_ROWS = 4, // a tile of fewer would only wait on its own sums
};

typedef Vec Tile[TILE_ROWS][TILE_VECTORS];

// `rows` and `vectors` are constants, here and below.
INLINE void sum_tile(size_t rows, size_t vectors, Tile tile, const float *const *a,
                     const ptrdiff_t *columns, size_t k, const float *b) {
    UNROLL for (size_t i = 0; i < rows; i++) {
        UNROLL for (size_t j = 0; j < vectors; j++) tile[i][j] = vec_splat(0);
    }
    const ptrdiff_t *end = columns + k;
    _Pragma("GCC unroll 2") for (; columns != end; columns++, b += PANEL_WIDTH) {
        Vec row[TILE_VECTORS];
        UNROLL for (size_t j = 0; j < vectors; j++) {
            if (j * LANES % LINE_FLOATS == 0) prefetch(b + j * LANES, AHEAD);
            row[j] = vec_load(b + j * LANES);
        }
        UNROLL for (size_t i = 0; i < rows; i++) {
            Vec factor = vec_splat(a[i][*columns]);
            UNROLL for (size_t j = 0; j < vectors; j++) {
                tile[i][j] = vec_fma(factor, row[j], tile[i][j]);
            }
        }
    }
}

// A tile that overhangs the result leaves the registers, to keep the code for it small.
static void finish_ragged(const Indexed *p, size_t row, size_t count, size_t column, Tile tile) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0, at = column; j < TILE_VECTORS && at < p->n; j++, at += LANES)
            finish_vector(&p->finish, p->y, p->y_rows[row + i] + (ptrdiff_t)at, at, p->n - at,
                          tile[i][j]);
}

// As finish_vector(), with each choice made once for the whole tile.
INLINE void finish_tile(size_t rows, size_t vectors, const Indexed *p, size_t row, size_t column,
                        Tile tile) {
    Finish finish = p->finish;
    const ptrdiff_t *y_rows = p->y_rows + row;
    float *y = p->y + column;
    if (finish.scale) {
        UNROLL for (size_t j = 0; j < vectors; j++) {
            Vec scale = vec_load(finish.scale + column + j * LANES);
            UNROLL for (size_t i = 0; i < rows; i++) tile[i][j] *= scale;
        }
    }
    if (finish.bias) {
        UNROLL for (size_t j = 0; j < vectors; j++) {
            Vec bias = vec_load(finish.bias + column + j * LANES);
            UNROLL for (size_t i = 0; i < rows; i++) tile[i][j] += bias;
        }
    }
    if (finish.addend) {
        UNROLL for (size_t i = 0; i < rows; i++) {
            const float *addend = finish.addend + y_rows[i] + column;
            UNROLL for (size_t j = 0; j < vectors; j++) tile[i][j] += vec_load(addend + j * LANES);
        }
    }
    Vec low = vec_splat(finish.low), high = vec_splat(finish.high);
    UNROLL for (size_t i = 0; i < rows; i++) {
        float *to = y + y_rows[i];
        UNROLL for (size_t j = 0; j < vectors; j++) {
            vec_store(to + j * LANES, vec_min(high, vec_max(low, tile[i][j])));
        }
    }
}

INLINE void multiply_tile(size_t rows, size_t vectors, const Indexed *p, const float *const *a,
                          size_t row, size_t count, size_t column) {
    Tile tile;
    sum_tile(rows, vectors, tile, a, p->a_columns, p->k,
             p->panels + column / PANEL_WIDTH * p->panel_stride);
    if (count == rows && column + vectors * LANES <= p->n) {
        finish_tile(rows, vectors, p, row, column, tile);
        return;
    }
    Tile spilled;
    UNROLL for (size_t i = 0; i < rows; i++) {
        UNROLL for (size_t j = 0; j < vectors; j++) spilled[i][j] = tile[i][j];
    }
    finish_ragged(p, row, count, column, spilled);
}

// Runs `count` rows across all the panels. If they are fewer than `rows`, the last is repeated.
INLINE void multiply_strip(size_t rows, const Indexed *p, size_t row, size_t count) {
    const float *a[TILE_ROWS];
    UNROLL for (size_t i = 0; i < rows; i++) a[i] = p->a + p->a_rows[row + smaller(i, count - 1)];
    size_t column = 0;
    for (; column + PANEL_WIDTH / 2 < p->n; column += PANEL_WIDTH)
        multiply_tile(rows, TILE_VECTORS, p, a, row, count, column);
    if (column < p->n) multiply_tile(rows, TILE_VECTORS / 2, p, a, row, count, column);
}

// The strips are of nearly equal height, so that no thin one is left at the end.
void EXPORTED(multiply_indexed)(const Indexed *p) {
    if (p->m == 0) return;
    size_t strips = divide_up(p->m, TILE_ROWS), height = p->m / strips, taller = p->m % strips;
    for (size_t strip = 0, row = 0; strip < strips; strip++) {
        size_t count = height + (strip < taller);
        if (count == TILE_ROWS)
            multiply_strip(TILE_ROWS, p, row, TILE_ROWS);
        else if (count == TILE_ROWS - 1)
            multiply_strip(TILE_ROWS - 1, p, row, TILE_ROWS - 1);
        else
            multiply_strip(LEAST_ROWS, p, row, count);
        row += count;
    }
}
