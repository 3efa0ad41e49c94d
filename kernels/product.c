// product.c: the blocked matrix product.
//
// The output is cut into blocks, which threads claim, and k into slices. For one block and slice,
// the panels of b stay in the L2 cache while strips of TILE_ROWS rows of a, read in place, pass
// over them from the L1 cache. Sums gather in scratch memory, where tiles need no ragged edges, and
// reach the output through the epilogue.
//
// An element's bits depend on where k is cut, which follows from the shape alone, and not on the
// blocks, which shrink until every thread has some.
#include "kernels/product.h"

#include <string.h>

#include "kernels/copy.h"

enum {
    SLICE_DEPTH = 512,   // a strip of a then takes 12 KB
    STREAM_DEPTH = 8192, // with a few rows nothing is reused, and b is best read in order
    BLOCK_ROWS = 192,    // enough to pay for bringing b into the cache
    PACKING_ROWS = 768,  // enough to pay for packing it too
    BLOCK_COLUMNS = 256,
    BLOCKS_PER_THREAD = 4,
    PRODUCTS_PER_COST = 8, // multiply-adds in the time that it takes to move a float
};

typedef struct {
    const Cpu *cpu;
    const Matmul *matmul;
    size_t rows, columns, depth; // of a whole block and slice
    size_t row_blocks, column_blocks;
    size_t sums_floats, panel_floats, a_floats; // the parts of a thread's scratch, in order
} Plan;

// One slice of one block.
typedef struct {
    size_t batch, row, rows, column, columns, k, depth;
    Matrix a;
    const float *panels;
    size_t panel_stride;
} Slice;

void panel_fill(const MatmulLeaves *leaves, size_t rows, size_t columns, float *panel,
                Matrix from) {
    if (columns < leaves->panel_width) memset(panel, 0, rows * leaves->panel_width * sizeof *panel);
    leaves->gather(rows, columns, panel, (ptrdiff_t)leaves->panel_width, &from);
}

static void find_panels(const Plan *plan, Slice *slice, float *scratch) {
    const MatmulLeaves *leaves = plan->cpu->kernels->matmul;
    const Packed *packed = plan->matmul->packed;
    size_t width = leaves->panel_width;
    if (packed && !packed->narrow) {
        slice->panels = packed->panels + slice->column * packed->k + slice->k * width;
        slice->panel_stride = packed->k * width;
        return;
    }
    for (size_t j = 0; j < slice->columns; j += width) {
        float *panel = scratch + j * plan->depth;
        if (packed)
            narrow_panel(packed, slice->k, slice->depth, slice->column + j, panel);
        else
            panel_fill(leaves, slice->depth, smaller(width, slice->columns - j), panel,
                       matrix_from(plan->matmul->b, slice->batch, slice->k, slice->column + j));
    }
    slice->panels = scratch;
    slice->panel_stride = plan->depth * width;
}

// Rows that are not contiguous would take a cache line for each element, so they are copied.
static void find_rows(const Plan *plan, Slice *slice, float *scratch) {
    slice->a = matrix_from(plan->matmul->a, slice->batch, slice->row, slice->k);
    if (!plan->a_floats) return;
    ptrdiff_t row = (ptrdiff_t)slice->depth;
    plan->cpu->kernels->matmul->gather(slice->rows, slice->depth, scratch, row, &slice->a);
    slice->a = (Matrix){.data = scratch, .row = row, .column = 1};
}

static ptrdiff_t output_offset(const Matmul *matmul, const Slice *slice, size_t row) {
    return strided(slice->batch, matmul->y_batch) + strided(slice->row + row, matmul->y_row) +
           (ptrdiff_t)slice->column;
}

// Runs a strip across the panels. Each tile first asks for the lines that its epilogue will touch,
// as the rows of a block are too short for the hardware to foresee.
static void multiply_strip(const Plan *plan, const Slice *slice, size_t row, float *sums) {
    const Matmul *matmul = plan->matmul;
    const MatmulLeaves *leaves = plan->cpu->kernels->matmul;
    size_t width = leaves->panel_width;
    bool last = slice->k + slice->depth == matmul->k;
    Block tile = {.m = smaller(TILE_ROWS, slice->rows - row),
                  .k = slice->depth,
                  .a = matrix_from(slice->a, 0, row, 0),
                  .sums_row = plan->columns,
                  .accumulate = slice->k > 0};
    for (size_t panel = 0, j = 0; j < slice->columns; panel++, j += width) {
        for (size_t at = j; last && at < smaller(j + width, slice->columns); at += LINE_FLOATS) {
            for (size_t i = 0; i < tile.m; i++) {
                ptrdiff_t offset = output_offset(matmul, slice, row + i) + (ptrdiff_t)at;
                __builtin_prefetch(matmul->y + offset);
                if (matmul->epilogue.residual)
                    __builtin_prefetch(matmul->epilogue.residual + offset);
            }
        }
        tile.b.data = slice->panels + panel * slice->panel_stride;
        tile.sums = sums + j;
        leaves->multiply(&tile);
    }
}

static void finish_strip(const Plan *plan, const Slice *slice, size_t row, float *sums) {
    const Matmul *matmul = plan->matmul;
    for (size_t i = row; i < smaller(row + TILE_ROWS, slice->rows); i++) {
        Sums run = {.n = slice->columns,
                    .sums = sums + (i - row) * plan->columns,
                    .y = matmul->y,
                    .offset = output_offset(matmul, slice, i),
                    .bias_index = slice->column};
        epilogue_apply(plan->cpu->kernels->elementwise, &matmul->epilogue, &run);
    }
}

static void run_block(const Plan *plan, Slice slice, float *scratch) {
    size_t k = plan->matmul->k;
    do {
        slice.depth = smaller(plan->depth, k - slice.k);
        if (k > 0) {
            find_panels(plan, &slice, scratch + plan->sums_floats);
            find_rows(plan, &slice, scratch + plan->sums_floats + plan->panel_floats);
        }
        for (size_t row = 0; row < slice.rows; row += TILE_ROWS) {
            // With a single slice, every strip can use the same sums.
            float *sums = k > plan->depth ? scratch + row * plan->columns : scratch;
            if (k > 0)
                multiply_strip(plan, &slice, row, sums);
            else
                memset(sums, 0, plan->sums_floats * sizeof *sums);
            if (slice.k + slice.depth == k) finish_strip(plan, &slice, row, sums);
        }
        slice.k += slice.depth;
    } while (slice.k < k);
}

static void run_blocks(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    const Matmul *matmul = plan->matmul;
    for (size_t i = begin; i < end; i++) {
        Slice slice = {.batch = i / plan->row_blocks / plan->column_blocks,
                       .row = i % plan->row_blocks * plan->rows,
                       .column = i / plan->row_blocks % plan->column_blocks * plan->columns};
        slice.rows = smaller(plan->rows, matmul->m - slice.row);
        slice.columns = smaller(plan->columns, matmul->n - slice.column);
        run_block(plan, slice, pool_scratch(plan->cpu->pool, thread));
    }
}

// Starts from the blocks that suit the caches, and halves them while threads would go short.
static void choose_blocks(Plan *plan) {
    const Matmul *matmul = plan->matmul;
    const MatmulLeaves *leaves = plan->cpu->kernels->matmul;
    size_t width = leaves->panel_width, threads = (size_t)pool_threads(plan->cpu->pool);
    size_t wanted = threads > 1 ? threads * BLOCKS_PER_THREAD : 1;
    size_t rows = matmul->packed ? BLOCK_ROWS : PACKING_ROWS;
    size_t columns = smaller(leaves->cache_floats / plan->depth, BLOCK_COLUMNS);
    columns = larger(columns - columns % width, width);
    for (;;) {
        plan->rows = even_block(matmul->m, rows, TILE_ROWS);
        plan->columns = even_block(matmul->n, columns, width);
        plan->row_blocks = divide_up(matmul->m, plan->rows);
        plan->column_blocks = divide_up(matmul->n, plan->columns);
        if (matmul->batch * plan->row_blocks * plan->column_blocks >= wanted) return;
        // Cutting across the rows repeats the packing of b, so that comes last.
        bool narrow = plan->columns == width || (matmul->packed && plan->rows > plan->columns);
        if (!narrow)
            columns = round_up(plan->columns / 2, width);
        else if (plan->rows > (size_t)4 * TILE_ROWS)
            rows = round_up(plan->rows / 2, TILE_ROWS);
        else
            return;
    }
}

// Every block of columns would copy the same rows of a, so with several they are copied once.
static void straighten_rows(const Cpu *cpu, Matmul *matmul) {
    size_t row = round_up(matmul->k, (size_t)2 * LINE_FLOATS) + LINE_FLOATS;
    float *rows = pool_workspace(cpu->pool, capped_product(matmul->m, row * sizeof(float)));
    if (!rows) return;
    cpu_copy(cpu, &(Copy){.element_size = sizeof(float),
                          .rank = 2,
                          .shape = {matmul->m, matmul->k},
                          .to = rows,
                          .from = matmul->a.data,
                          .to_strides = {(ptrdiff_t)row, 1},
                          .from_strides = {matmul->a.row, matmul->a.column}});
    matmul->a = (Matrix){.data = rows, .row = (ptrdiff_t)row, .column = 1};
}

bool product_run(const Cpu *cpu, const Matmul *matmul) {
    bool streams = matmul->packed && matmul->m <= TILE_ROWS;
    bool decodes = matmul->packed && matmul->packed->narrow;
    Matmul own = *matmul;
    Plan plan = {.cpu = cpu, .matmul = &own};
    plan.depth = even_block(larger(matmul->k, 1), streams ? STREAM_DEPTH : SLICE_DEPTH,
                            decodes ? GROUP_DEPTH : LINE_FLOATS);
    choose_blocks(&plan);
    if (own.a.column != 1 && own.batch == 1 && plan.column_blocks > 2) straighten_rows(cpu, &own);
    plan.sums_floats = (matmul->k > plan.depth ? plan.rows : TILE_ROWS) * plan.columns;
    plan.panel_floats = matmul->packed && !decodes ? 0 : plan.depth * plan.columns;
    plan.a_floats = own.a.column == 1 ? 0 : plan.rows * plan.depth;
    size_t floats = plan.sums_floats + plan.panel_floats + plan.a_floats;
    if (!pool_reserve(cpu->pool, floats * sizeof(float))) return false;
    size_t cost = plan.columns * (plan.rows + matmul->k * divide_up(plan.rows, PRODUCTS_PER_COST));
    pool_for(cpu->pool, matmul->batch * plan.row_blocks * plan.column_blocks, cost, run_blocks,
             &plan);
    return true;
}
