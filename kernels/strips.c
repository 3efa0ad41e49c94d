// strips.c: the blocking of a product of integers.
//
// Threads claim blocks of the output. A block's panels, at their full depth, stay in the L2 cache
// while strips of a pass over them, and each strip's sums go straight through the epilogue. As k is
// never cut, an element's bits do not depend on the blocks.
#include "kernels/strips.h"

enum {
    STRIP_ROWS = 24, // a multiple of every set's tile
    BLOCK_ROWS = 144,
    BLOCK_COLUMNS = 256,
    STREAM_COLUMNS = 512, // for a single tile, which reuses no panel
    BLOCKS_PER_THREAD = 4,
    PRODUCTS_PER_COST = 16, // multiply-adds in the time that it takes to move a float
};

typedef struct {
    const Cpu *cpu;
    const Matmul *matmul;
    PartTask *task;
    const void *context;
    size_t rows, columns; // of a whole block
    size_t column_blocks, part_columns;
    size_t sums_row; // longer than `columns`, so that the rows fall on different sets of the cache
} Plan;

const float *contiguous_row(const Cpu *cpu, const Matmul *matmul, size_t row, int thread) {
    Matrix a = matrix_from(matmul->a, row / matmul->m, row % matmul->m, 0);
    if (a.column == 1) return a.data;
    float *copy = pool_scratch(cpu->pool, thread);
    cpu->kernels->matmul->gather(1, matmul->k, copy, 0, &a);
    return copy;
}

static ptrdiff_t output_offset(const Matmul *matmul, size_t row, size_t column) {
    return strided(row / matmul->m, matmul->y_batch) + strided(row % matmul->m, matmul->y_row) +
           (ptrdiff_t)column;
}

// The rows of a block are too short for the hardware to foresee.
static void prefetch_output(const Matmul *matmul, const Part *part, size_t columns) {
    for (size_t i = 0; i < part->rows; i++) {
        ptrdiff_t offset = output_offset(matmul, part->row + i, part->column);
        for (size_t j = 0; j < columns; j += LINE_FLOATS) {
            __builtin_prefetch(matmul->y + offset + j);
            if (matmul->epilogue.residual)
                __builtin_prefetch(matmul->epilogue.residual + offset + j);
        }
    }
}

static void run_strip(const Plan *plan, size_t row, size_t rows, size_t column, float *sums) {
    const Matmul *matmul = plan->matmul;
    size_t n = smaller(plan->columns, matmul->n - column);
    for (size_t j = 0; j < n; j += plan->part_columns) {
        size_t columns = smaller(plan->part_columns, n - j);
        Part part = {row,        rows,
                     column + j, divide_up(columns, matmul->packed->panel_width),
                     sums + j,   plan->sums_row};
        prefetch_output(matmul, &part, columns);
        plan->task(plan->context, &part);
    }
    for (size_t i = 0; i < rows; i++) {
        Sums run = {.n = n,
                    .sums = sums + i * plan->sums_row,
                    .y = matmul->y,
                    .offset = output_offset(matmul, row + i, column),
                    .bias_index = column};
        epilogue_apply(plan->cpu->kernels->elementwise, &matmul->epilogue, &run);
    }
}

static void run_blocks(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    size_t m = plan->matmul->batch * plan->matmul->m;
    for (size_t block = begin; block < end; block++) {
        size_t first = block / plan->column_blocks * plan->rows;
        size_t last = smaller(first + plan->rows, m);
        for (size_t row = first; row < last; row += STRIP_ROWS)
            run_strip(plan, row, smaller(STRIP_ROWS, last - row),
                      block % plan->column_blocks * plan->columns,
                      pool_scratch(plan->cpu->pool, thread));
    }
}

// Starts from the blocks that suit the caches. If threads would go short, it cuts across the
// columns first, so that each reads its own part of the weight.
static void choose_blocks(Plan *plan) {
    const Matmul *matmul = plan->matmul;
    size_t m = matmul->batch * matmul->m, width = matmul->packed->panel_width;
    size_t wanted = (size_t)pool_threads(plan->cpu->pool) * BLOCKS_PER_THREAD;
    size_t share = divide_up(matmul->n, divide_up(wanted, divide_up(m, BLOCK_ROWS)));
    size_t tile_rows = plan->cpu->kernels->integer->tile_rows;
    if (m <= tile_rows) {
        plan->columns = even_block(share, STREAM_COLUMNS, tile_rows / m * width);
        plan->part_columns = plan->columns;
    } else {
        size_t column_floats = matmul->packed->floats / round_up(matmul->n, width);
        size_t cached = plan->cpu->kernels->matmul->cache_floats / column_floats;
        size_t most = smaller(smaller(cached, BLOCK_COLUMNS), round_up(share, width));
        plan->columns = even_block(matmul->n, larger(most - most % width, width), width);
        plan->part_columns = MAX_PANEL_WIDTH;
    }
    plan->column_blocks = divide_up(matmul->n, plan->columns);
    size_t rows = divide_up(m, divide_up(wanted, plan->column_blocks));
    plan->rows = even_block(m, smaller(rows, BLOCK_ROWS), tile_rows);
}

bool strips_run(const Cpu *cpu, const Matmul *matmul, PartTask *task, const void *context) {
    Plan plan = {.cpu = cpu, .matmul = matmul, .task = task, .context = context};
    choose_blocks(&plan);
    plan.sums_row = plan.columns + MAX_PANEL_WIDTH;
    if (!pool_reserve(cpu->pool, STRIP_ROWS * plan.sums_row * sizeof(float))) return false;
    size_t cost = plan.columns * (plan.rows + matmul->k * divide_up(plan.rows, PRODUCTS_PER_COST));
    pool_for(cpu->pool, divide_up(matmul->batch * matmul->m, plan.rows) * plan.column_blocks, cost,
             run_blocks, &plan);
    return true;
}
