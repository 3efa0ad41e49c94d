// product.c: the blocked matrix product.
//
// The output is cut into blocks, which threads claim, and k into slices. For one block and slice,
// the panels of b stay in the L2 cache while strips of up to TILE_ROWS rows of a, read in place,
// pass over them from the L1 cache. Meanwhile each strip fetches its share of the panels that come
// next, so a packed weight arrives from memory while the arithmetic goes on.
//
// A thread's blocks follow each other along the rows of the output. So where there are rows enough,
// a core keeps the same ones from one operation to the next, and little passes between the cores.
//
// An element's bits depend on where k is cut, which follows from the shape alone, and not on the
// blocks, which shrink until every thread has some.
#include "kernels/product.h"

#include <string.h>

#include "kernels/copy.h"

enum {
    SLICE_DEPTH = 512,     // a strip of a then takes 12 KB
    STREAM_DEPTH = 8192,   // with a few rows nothing is reused, and b is best read in order
    BLOCK_ROWS = 192,      // enough to hide the cost of bringing b into the cache
    PACKING_ROWS = 768,    // and that of packing it
    OWN_ROWS = 48,         // the fewest for which a thread had better read all of b than share rows
    OWN_FILLING_ROWS = 64, // or fill all of its panels
    LEAST_ROWS = 12,       // in a block, however many threads there are
    LEAST_FILLING_ROWS = 24,
    BLOCK_COLUMNS = 256,
    BLOCKS_PER_THREAD = 4,
    PRODUCTS_PER_COST = 8, // multiply-adds in the time that it takes to move a float
};

typedef struct {
    const Cpu *cpu;
    Matmul matmul;
    bool turned;   // `matmul` has the operands exchanged and transposed: see turn()
    bool fills;    // the panels are made in scratch memory, for each block
    bool direct;   // the leaf writes to y, and not to sums that finish_block() takes there
    bool has_rest; // of the epilogue, after `finish`
    Finish finish;
    size_t width; // of a panel
    size_t row_blocks, column_blocks;
    size_t rows, columns, depth;                // of the largest block and slice
    size_t sums_floats, panel_floats, a_floats; // the parts of a thread's scratch, in order
} Plan;

// One slice of one block.
typedef struct {
    size_t batch, row, rows, column, columns, k, depth;
} Slice;

static Slice first_slice(const Plan *plan, size_t block) {
    const Matmul *matmul = &plan->matmul;
    size_t i = block / plan->column_blocks % plan->row_blocks, j = block % plan->column_blocks;
    size_t panels = divide_up(matmul->n, plan->width);
    Slice slice = {.batch = block / plan->column_blocks / plan->row_blocks,
                   .row = part_start(matmul->m, plan->row_blocks, i),
                   .column = part_start(panels, plan->column_blocks, j) * plan->width,
                   .depth = smaller(plan->depth, matmul->k)};
    size_t end = part_start(panels, plan->column_blocks, j + 1) * plan->width;
    slice.rows = part_start(matmul->m, plan->row_blocks, i + 1) - slice.row;
    slice.columns = smaller(end, matmul->n) - slice.column;
    return slice;
}

static bool is_last(const Plan *plan, const Slice *slice) {
    return slice->k + slice->depth == plan->matmul.k;
}

void panel_fill(const MatmulLeaves *leaves, size_t rows, size_t columns, float *panel,
                Matrix from) {
    if (columns < leaves->panel_width) memset(panel, 0, rows * leaves->panel_width * sizeof *panel);
    leaves->gather(rows, columns, panel, (ptrdiff_t)leaves->panel_width, &from);
}

static void fill_panels(const Plan *plan, const Slice *slice, float *panels) {
    const Matmul *matmul = &plan->matmul;
    for (size_t j = 0; j < slice->columns && slice->depth > 0; j += plan->width) {
        float *panel = panels + j * plan->depth;
        if (matmul->packed)
            narrow_panel(matmul->packed, slice->k, slice->depth, slice->column + j, panel);
        else
            panel_fill(plan->cpu->kernels->matmul, slice->depth,
                       smaller(plan->width, slice->columns - j), panel,
                       matrix_from(matmul->b, slice->batch, slice->k, slice->column + j));
    }
}

// Points a strip at the slice's panels, and at those that this thread is likely to need next.
static void find_panels(const Plan *plan, const Slice *slice, float *scratch, Strip *strip) {
    if (plan->fills) {
        fill_panels(plan, slice, scratch);
        strip->ahead = strip->panels = scratch;
        strip->panel_stride = plan->depth * plan->width;
        return;
    }
    const Packed *packed = plan->matmul.packed;
    size_t next = slice->column + slice->columns;
    strip->panels = packed->panels + slice->column * packed->k + slice->k * plan->width;
    strip->panel_stride = packed->k * plan->width;
    strip->ahead = !is_last(plan, slice) ? strip->panels + slice->depth * plan->width
                   : next < packed->n    ? packed->panels + next * packed->k
                                         : packed->panels;
    size_t strips = divide_up(slice->rows, TILE_ROWS);
    if (strips > 1) strip->ahead_step = smaller(divide_up(plan->width, strips), LINE_FLOATS);
}

// Rows that are not contiguous would take a cache line for each element, so they are copied.
static void find_rows(const Plan *plan, const Slice *slice, float *scratch, Strip *strip) {
    strip->a = scratch;
    if (slice->depth == 0) return;
    Matrix a = matrix_from(plan->matmul.a, slice->batch, slice->row, slice->k);
    if (a.column == 1) {
        strip->a = a.data;
        strip->a_row = a.row;
    } else {
        strip->a_row = (ptrdiff_t)slice->depth;
        plan->cpu->kernels->matmul->gather(slice->rows, slice->depth, scratch, strip->a_row, &a);
    }
}

static ptrdiff_t output_offset(const Matmul *matmul, size_t batch, size_t row, size_t column) {
    return strided(batch, matmul->y_batch) + strided(row, matmul->y_row) + (ptrdiff_t)column;
}

// Runs a strip, which is `part` of the output, with its sums so far at `sums`.
static void run_strip(const Plan *plan, const Slice *part, Strip *strip, float *sums) {
    const Matmul *matmul = &plan->matmul;
    const Kernels *kernels = plan->cpu->kernels;
    strip->m = part->rows;
    strip->earlier = part->k > 0 ? sums : NULL;
    if (!plan->direct || !is_last(plan, part)) {
        strip->y = sums;
        kernels->matmul->multiply_strip(strip);
        return;
    }
    ptrdiff_t offset = output_offset(matmul, part->batch, part->row, part->column);
    strip->y = matmul->y + offset;
    strip->y_row = matmul->y_row;
    strip->finish = finish_at(plan->finish, part->column, offset);
    kernels->matmul->multiply_strip(strip);
    for (size_t i = 0; plan->has_rest && i < part->rows; i++, offset += matmul->y_row)
        epilogue_rest(kernels->elementwise, &matmul->epilogue, part->columns, matmul->y, offset);
}

// The strips are of nearly equal height, so that no thin one is left at the end.
static void run_slice(const Plan *plan, const Slice *slice, float *scratch) {
    Strip strip = {.k = slice->depth, .n = slice->columns, .finish = finish_adding(NULL)};
    strip.earlier_row = strip.y_row = (ptrdiff_t)plan->columns;
    find_panels(plan, slice, scratch + plan->sums_floats, &strip);
    find_rows(plan, slice, scratch + plan->sums_floats + plan->panel_floats, &strip);
    size_t strips = divide_up(slice->rows, TILE_ROWS);
    size_t height = slice->rows / strips, taller = slice->rows % strips;
    const float *a = strip.a;
    Slice part = *slice;
    for (size_t i = 0, row = 0; i < strips; i++, row += part.rows) {
        part.row = slice->row + row;
        part.rows = height + (i < taller);
        strip.a = a + strided(row, strip.a_row);
        run_strip(plan, &part, &strip, plan->sums_floats ? scratch + row * plan->columns : NULL);
        strip.ahead += strip.ahead_step * strip.k;
        if (strip.ahead_step * (i + 1) >= plan->width) strip.ahead_step = 0;
    }
}

// Takes the sums of a block through the epilogue to the output. Those of a turned block are first
// transposed into the room that its panels had.
static void finish_block(const Plan *plan, Slice block, float *sums) {
    const Matmul *matmul = &plan->matmul;
    const Kernels *kernels = plan->cpu->kernels;
    size_t sums_row = plan->columns;
    if (plan->turned) {
        Matrix from = {.data = sums, .row = 1, .column = (ptrdiff_t)sums_row};
        block = (Slice){block.batch, block.column, block.columns, block.row, block.rows, 0, 0};
        sums += plan->sums_floats;
        sums_row = block.columns;
        kernels->matmul->gather(block.rows, block.columns, sums, (ptrdiff_t)sums_row, &from);
    }
    for (size_t i = 0; i < block.rows; i++) {
        Sums run = {.n = block.columns,
                    .sums = sums + i * sums_row,
                    .y = matmul->y,
                    .offset = output_offset(matmul, block.batch, block.row + i, block.column),
                    .bias_index = block.column};
        epilogue_apply(kernels->elementwise, &matmul->epilogue, &run);
    }
}

static void run_blocks(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    float *scratch = pool_scratch(plan->cpu->pool, thread);
    for (size_t block = begin; block < end; block++) {
        Slice slice = first_slice(plan, block);
        run_slice(plan, &slice, scratch);
        while (!is_last(plan, &slice)) {
            slice.k += slice.depth;
            slice.depth = smaller(plan->depth, plan->matmul.k - slice.k);
            run_slice(plan, &slice, scratch);
        }
        if (!plan->direct) finish_block(plan, slice, scratch);
    }
}

// Starts from the blocks that suit the caches. Then it gives each thread rows of its own, if there
// are enough; and cuts the columns, and last the rows again, while threads would go short.
static void choose_blocks(Plan *plan) {
    const Matmul *matmul = &plan->matmul;
    size_t all_threads = (size_t)pool_threads(plan->cpu->pool);
    size_t threads = divide_up(all_threads, matmul->batch); // for each product of the batch
    size_t m = matmul->m, panels = divide_up(matmul->n, plan->width);
    size_t down = divide_up(m, matmul->packed ? BLOCK_ROWS : PACKING_ROWS);
    size_t owners = m / (plan->fills ? OWN_FILLING_ROWS : OWN_ROWS);
    down = larger(down, smaller(owners, round_up(down, threads)));

    // Panels that are fetched ahead share the cache with those in use.
    size_t room = plan->cpu->kernels->matmul->cache_floats / (plan->fills ? 1 : 2);
    size_t columns = smaller(room / plan->depth, BLOCK_COLUMNS);
    size_t across = divide_up(panels, larger(columns / plan->width, 1));
    // The rows of a turned product are the weight, which each block across would read again.
    size_t wanted = all_threads == 1 || plan->turned
                        ? threads
                        : divide_up(all_threads * BLOCKS_PER_THREAD, matmul->batch);
    across = round_up(larger(across, divide_up(wanted, down)), divide_up(threads, down));
    plan->column_blocks = smaller(across, panels);
    size_t most = m / (plan->fills ? LEAST_FILLING_ROWS : LEAST_ROWS);
    plan->row_blocks = larger(down, smaller(divide_up(wanted, plan->column_blocks), most));
    plan->rows = divide_up(m, plan->row_blocks);
    plan->columns = divide_up(panels, plan->column_blocks) * plan->width;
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

// A weight that changes with every step of training is not worth packing for a small batch. The
// product is then taken as the transpose of b' @ a', which reads the weight in place and packs the
// batch, unless that would leave much of a panel empty.
static void turn(Plan *plan) {
    Matmul *matmul = &plan->matmul;
    size_t m = matmul->m, empty = round_up(m, plan->width) - m;
    plan->turned = !matmul->packed && matmul->b.row == 1 && empty < plan->width / 2 &&
                   2 * m <= smaller(matmul->n, matmul->k);
    if (!plan->turned) return;
    Matrix a = matmul->a;
    matmul->a = transposed(matmul->b);
    matmul->b = transposed(a);
    matmul->m = matmul->n;
    matmul->n = m;
}

bool product_run(const Cpu *cpu, const Matmul *given) {
    Plan plan = {.cpu = cpu, .matmul = *given, .width = cpu->kernels->matmul->panel_width};
    Matmul *matmul = &plan.matmul;
    turn(&plan);
    bool streams = matmul->packed && matmul->m <= TILE_ROWS;
    bool decodes = matmul->packed && matmul->packed->narrow;
    plan.fills = !matmul->packed || decodes;
    const Epilogue *epilogue = &matmul->epilogue;
    plan.direct =
        !plan.turned && !(epilogue_adds_last(epilogue) && epilogue->residual == matmul->y);
    plan.finish = epilogue_start(epilogue);
    plan.has_rest = epilogue_has_rest(epilogue);
    plan.depth = even_block(larger(matmul->k, 1), streams ? STREAM_DEPTH : SLICE_DEPTH,
                            decodes ? GROUP_DEPTH : LINE_FLOATS);
    choose_blocks(&plan);
    if (matmul->a.column != 1 && matmul->batch == 1 && plan.column_blocks > 2)
        straighten_rows(cpu, matmul);

    plan.sums_floats = matmul->k > plan.depth || !plan.direct ? plan.rows * plan.columns : 0;
    plan.panel_floats = plan.fills ? plan.depth * plan.columns : 0;
    if (plan.turned) plan.panel_floats = larger(plan.panel_floats, plan.sums_floats);
    plan.a_floats = matmul->a.column == 1 ? 0 : plan.rows * plan.depth;
    size_t floats = plan.sums_floats + plan.panel_floats + plan.a_floats;
    if (!pool_reserve(cpu->pool, floats * sizeof(float))) return false;
    size_t cost = plan.columns * (plan.rows + matmul->k * divide_up(plan.rows, PRODUCTS_PER_COST));
    pool_for(cpu->pool, matmul->batch * plan.row_blocks * plan.column_blocks, cost, run_blocks,
             &plan);
    return true;
}
