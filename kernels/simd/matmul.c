// matmul.c: the inner loops of matrix products, and the copies that feed them.
#include "kernels/simd/set.h"

enum {
    DOT_ROWS = 3, // with DOT_COLUMNS, 12 sums, which leaves registers for the operands
    DOT_COLUMNS = 4,
    COMBINE_DEPTH = 8, // rows of b that are read side by side
    AHEAD = 512,       // how far ahead to prefetch what streams from memory, in floats
};

// One tile of sums, held in registers while each step along k adds a row of the panel times one
// element from each row of a. `rows` is a constant.
INLINE void multiply_tile(size_t rows, const Block *block, size_t first) {
    Vec tile[TILE_ROWS][TILE_VECTORS];
    const float *a[TILE_ROWS], *b = block->b.data, *end = b + block->k * PANEL_WIDTH;
    UNROLL for (size_t i = 0; i < rows; i++) {
        a[i] = block->a.data + strided(first + i, block->a.row);
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) tile[i][j] = vec_splat(0);
    }
    _Pragma("GCC unroll 4") for (size_t at = 0; b != end; b += PANEL_WIDTH, at++) {
        Vec row[TILE_VECTORS];
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) row[j] = vec_load(b + j * LANES);
        if (rows < TILE_ROWS) {
            UNROLL for (int j = 0; j < PANEL_WIDTH; j += LINE_FLOATS) prefetch(b, AHEAD + j);
        }
        UNROLL for (size_t i = 0; i < rows; i++) {
            Vec factor = vec_splat(a[i][at]);
            UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
                tile[i][j] = vec_fma(factor, row[j], tile[i][j]);
            }
        }
    }
    size_t sums_row = block->sums_row;
    float *sums = block->sums + first * sums_row;
    bool accumulate = block->accumulate;
    UNROLL for (size_t i = 0; i < rows; i++) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            float *sum = sums + i * sums_row + j * LANES;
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

INLINE void dot_step(size_t rows, Vec sums[DOT_ROWS][DOT_COLUMNS], const float *const *a,
                     const float *const *b, size_t at, size_t n) {
    UNROLL for (size_t j = 0; j < DOT_COLUMNS; j++) {
        Vec column = vec_load_upto(b[j] + at, n);
        UNROLL for (size_t i = 0; i < rows; i++) {
            sums[i][j] = vec_fma(vec_load_upto(a[i] + at, n), column, sums[i][j]);
        }
    }
}

// `rows` rows of a against DOT_COLUMNS columns of b. Past the last column, that one is repeated.
INLINE void dot_tile(size_t rows, const Block *block, size_t row, size_t column, ptrdiff_t ahead) {
    Vec sums[DOT_ROWS][DOT_COLUMNS];
    const float *a[DOT_ROWS], *b[DOT_COLUMNS];
    size_t k = block->k, at = 0, columns = block->n - column;
    UNROLL for (size_t i = 0; i < rows; i++) a[i] = block->a.data + strided(row + i, block->a.row);
    UNROLL for (size_t j = 0; j < DOT_COLUMNS; j++) {
        b[j] = block->b.data + strided(column + smaller(j, columns - 1), block->b.column);
        UNROLL for (size_t i = 0; i < rows; i++) sums[i][j] = vec_splat(0);
    }
    for (; at + LINE_FLOATS <= k; at += LINE_FLOATS) {
        UNROLL for (size_t j = 0; j < DOT_COLUMNS; j++) prefetch(b[j] + at, ahead);
        UNROLL for (size_t j = 0; j < LINE_FLOATS; j += LANES) {
            dot_step(rows, sums, a, b, at + j, LANES);
        }
    }
    for (; at < k; at += LANES) dot_step(rows, sums, a, b, at, k - at);
    UNROLL for (size_t i = 0; i < rows; i++) {
        float *y = block->sums + (row + i) * block->sums_row + column;
        UNROLL for (size_t j = 0; j < DOT_COLUMNS; j++) {
            if (j < columns) y[j] = vec_sum(sums[i][j]);
        }
    }
}

static void dot(const Block *block) {
    size_t columns_ahead = round_up(AHEAD / (block->k + 1) + 1, DOT_COLUMNS);
    ptrdiff_t ahead = strided(columns_ahead, block->b.column);
    for (size_t j = 0; j < block->n; j += DOT_COLUMNS) {
        size_t i = 0;
        for (; i + DOT_ROWS <= block->m; i += DOT_ROWS) dot_tile(DOT_ROWS, block, i, j, ahead);
        if (block->m - i == 2) dot_tile(2, block, i, j, ahead);
        if (block->m - i == 1) dot_tile(1, block, i, j, ahead);
    }
}

// Adds `depth` rows of b, from `first` on, to one row of the sums. `depth` is a constant.
INLINE void combine_rows(size_t depth, const Block *block, size_t row, size_t first) {
    Vec factors[COMBINE_DEPTH];
    const float *a = block->a.data + strided(row, block->a.row) + first;
    const float *b = block->b.data + strided(first, block->b.row);
    float *sums = block->sums + row * block->sums_row;
    ptrdiff_t b_row = block->b.row;
    UNROLL for (size_t p = 0; p < depth; p++) factors[p] = vec_splat(a[p]);
    for (size_t j = 0, n = block->n; j < n; j += LANES) {
        Vec sum = vec_splat(0);
        UNROLL for (size_t p = 0; p < depth; p++) {
            const float *from = b + strided(p, b_row) + j;
            prefetch(from, COMBINE_DEPTH * b_row);
            sum = vec_fma(factors[p], vec_load_upto(from, n - j), sum);
        }
        vec_store(sums + j, vec_load(sums + j) + sum);
    }
}

static void combine(const Block *block) {
    for (size_t i = 0; i < block->m; i++)
        memset(block->sums + i * block->sums_row, 0, round_up(block->n, LANES) * sizeof(float));
    size_t p = 0;
    for (; p + COMBINE_DEPTH <= block->k; p += COMBINE_DEPTH)
        for (size_t i = 0; i < block->m; i++) combine_rows(COMBINE_DEPTH, block, i, p);
    for (; p < block->k; p++)
        for (size_t i = 0; i < block->m; i++) combine_rows(1, block, i, p);
}

INLINE void gather_rows(size_t rows, size_t columns, float *to, ptrdiff_t to_row, Matrix from,
                        ptrdiff_t step) {
    for (size_t i = 0; i < rows; i++) {
        const float *x = from.data + strided(i, from.row);
        float *y = to + strided(i, to_row);
        size_t j = 0;
        for (; j + LANES <= columns; j += LANES)
            vec_store(y + j, vec_load_strided(x + strided(j, step), step, LANES));
        if (step == 1 && j < columns)
            vec_store_part(y + j, columns - j, vec_load_part(x + j, columns - j));
        else
            for (; j < columns; j++) memcpy(y + j, x + strided(j, step), sizeof *y);
    }
}

// The last square along each side steps back to fit, and so copies some elements again.
static void transpose(size_t rows, size_t columns, float *to, ptrdiff_t to_row, Matrix from) {
    for (size_t j = 0; j < columns; j += SQUARE) {
        size_t column = smaller(j, columns - SQUARE);
        for (size_t i = 0; i < rows; i += SQUARE) {
            size_t row = smaller(i, rows - SQUARE);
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
    .dot = dot,
    .combine = combine,
    .gather = gather,
};
