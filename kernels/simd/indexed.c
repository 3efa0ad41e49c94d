// indexed.c: the inner loops of a matrix product that finds its left operand through tables.
#include <math.h>

#include "kernels/simd/finish.h"

enum {
    AHEAD = 256, // how far along a panel to prefetch, in floats
    NEEDS_PREFETCH =
        (int)PANEL_WIDTH > (int)LINE_FLOATS, // the hardware keeps up with a line a turn
    LEAST_ROWS = 4,                          // a tile of fewer would only wait on its own sums
};

typedef Vec Tile[TILE_ROWS][TILE_VECTORS];

// Some rows of a, and their share in fetching the upcoming panels: a weight that comes from memory
// would otherwise stall the first strip, and leave the memory idle during the others.
typedef struct {
    size_t row, count;
    const float *a[TILE_ROWS];
    ptrdiff_t fetch; // from a panel to the share of its successor
    ptrdiff_t pace;  // floats of that for each row of the panel
} Rows;

// `rows`, `vectors` and `has_table` are constants, here and below.
INLINE void add_rows(size_t rows, size_t vectors, bool has_table, Tile tile, const Rows *strip,
                     const Indexed *p, const float *b) {
    const ptrdiff_t *columns = p->a_columns;
    const float *first = b;
    ptrdiff_t k = (ptrdiff_t)p->k, fetch = strip->fetch;
    UNROLL_UP_TO(2) for (ptrdiff_t at = 0; at < k; at++, b += PANEL_WIDTH, fetch += strip->pace) {
        Vec row[TILE_VECTORS];
        prefetch(first, fetch);
        UNROLL for (size_t j = 0; j < vectors; j++) {
            if (NEEDS_PREFETCH && j * LANES % LINE_FLOATS == 0) prefetch(b + j * LANES, AHEAD);
            row[j] = vec_load(b + j * LANES);
        }
        UNROLL for (size_t i = 0; i < rows; i++) {
            Vec factor = vec_splat(strip->a[i][has_table ? columns[at] : at]);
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
    if (finish.scale || finish.bias) {
        UNROLL for (size_t j = 0; j < vectors; j++) {
            Vec scale = finish_scale(&finish, column + j * LANES, LANES);
            Vec bias = finish_bias(&finish, column + j * LANES, LANES);
            UNROLL for (size_t i = 0; i < rows; i++) tile[i][j] = vec_fma(tile[i][j], scale, bias);
        }
    }
    if (finish.addend) {
        UNROLL for (size_t i = 0; i < rows; i++) {
            const float *addend = finish.addend + y_rows[i] + column;
            UNROLL for (size_t j = 0; j < vectors; j++) tile[i][j] += vec_load(addend + j * LANES);
        }
    }
    if (finish.low > -INFINITY || finish.high < INFINITY) {
        Vec low = vec_splat(finish.low), high = vec_splat(finish.high);
        UNROLL for (size_t i = 0; i < rows; i++) {
            UNROLL for (size_t j = 0; j < vectors; j++) {
                tile[i][j] = vec_min(high, vec_max(low, tile[i][j]));
            }
        }
    }
    UNROLL for (size_t i = 0; i < rows; i++) {
        float *to = y + y_rows[i];
        UNROLL for (size_t j = 0; j < vectors; j++) vec_store(to + j * LANES, tile[i][j]);
    }
}

INLINE void multiply_tile(size_t rows, size_t vectors, const Indexed *p, const Rows *strip,
                          size_t column) {
    Tile tile;
    const float *panel = p->panels + column / PANEL_WIDTH * p->panel_stride;
    UNROLL for (size_t i = 0; i < rows; i++) {
        UNROLL for (size_t j = 0; j < vectors; j++) tile[i][j] = vec_splat(0);
    }
    if (p->a_columns)
        add_rows(rows, vectors, true, tile, strip, p, panel);
    else
        add_rows(rows, vectors, false, tile, strip, p, panel);
    if (strip->count == rows && column + vectors * LANES <= p->n) {
        finish_tile(rows, vectors, p, strip->row, column, tile);
        return;
    }
    Tile spilled;
    UNROLL for (size_t i = 0; i < rows; i++) {
        UNROLL for (size_t j = 0; j < vectors; j++) spilled[i][j] = tile[i][j];
    }
    finish_ragged(p, strip->row, strip->count, column, spilled);
}

// Runs a strip across all the panels. If it has fewer than `rows` rows, the last is repeated.
INLINE void multiply_rows(size_t rows, const Indexed *p, Rows strip) {
    UNROLL for (size_t i = 0; i < rows; i++) {
        strip.a[i] = p->a + p->a_rows[strip.row + smaller(i, strip.count - 1)];
    }
    size_t column = 0;
    for (; column + PANEL_WIDTH - LANES < p->n; column += PANEL_WIDTH)
        multiply_tile(rows, TILE_VECTORS, p, &strip, column);
    UNROLL for (size_t vectors = 1; vectors < TILE_VECTORS; vectors++) {
        if (column < p->n && divide_up(p->n - column, LANES) == vectors)
            multiply_tile(rows, vectors, p, &strip, column);
    }
}

OUTLINE void multiply_full(const Indexed *p, const Rows *strip) {
    multiply_rows(TILE_ROWS, p, *strip);
}
OUTLINE void multiply_short(const Indexed *p, const Rows *strip) {
    multiply_rows(TILE_ROWS - 1, p, *strip);
}
OUTLINE void multiply_least(const Indexed *p, const Rows *strip) {
    multiply_rows(LEAST_ROWS, p, *strip);
}

// The strips are of nearly equal height, so that no thin one is left at the end.
void EXPORTED(multiply_indexed)(const Indexed *p) {
    if (p->m == 0) return;
    size_t strips = divide_up(p->m, TILE_ROWS), height = p->m / strips, taller = p->m % strips;
    Rows strip = {.fetch = p->upcoming,
                  .pace = p->upcoming ? (ptrdiff_t)divide_up(PANEL_WIDTH, strips) : 0};
    for (size_t i = 0; i < strips; i++, strip.row += strip.count) {
        strip.count = height + (i < taller);
        if (strip.count == TILE_ROWS)
            multiply_full(p, &strip);
        else if (strip.count == TILE_ROWS - 1)
            multiply_short(p, &strip);
        else
            multiply_least(p, &strip);
        strip.fetch += strided(p->k, strip.pace);
        if (strided(i + 1, strip.pace) >= PANEL_WIDTH) strip.fetch = strip.pace = 0;
    }
}
