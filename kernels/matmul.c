// matmul.c: packed operands, products of a few rows, and the choice between those and product.c.
#include "kernels/matmul.h"

#include <stdlib.h>

#include "kernels/memory.h"
#include "kernels/product.h"
#include "kernels/slab.h"

enum {
    DOT_COLUMNS = 256,      // outputs made at a time from contiguous columns of b
    COMBINE_COLUMNS = 1024, // and from contiguous rows, where a page of each keeps memory streaming
};

typedef struct {
    const MatmulLeaves *leaves;
    Packed *packed;
    Matrix b;
} Packing;

static void pack_panels(void *context, size_t begin, size_t end, int thread) {
    const Packing *packing = context;
    const Packed *packed = packing->packed;
    size_t width = packed->panel_width;
    (void)thread;
    for (size_t j = begin * width; j < end * width; j += width)
        panel_fill(packing->leaves, packed->k, smaller(width, packed->n - j),
                   packed->panels + j * packed->k, matrix_from(packing->b, 0, 0, j));
}

static Packed *allocate(size_t floats, bool lasts) {
    Packed *packed = malloc(sizeof *packed);
    if (!packed) return NULL;
    *packed = (Packed){.floats = floats};
    packed->panels = lasts ? slab_alloc(floats, sizeof(float), &packed->slab)
                           : lines_alloc(floats, sizeof(float));
    if (packed->panels) return packed;
    free(packed);
    return NULL;
}

Packed *packed_allocate(size_t floats) { return allocate(floats, false); }
Packed *packed_allocate_lasting(size_t floats) { return allocate(floats, true); }

Packed *packed_create(const Cpu *cpu, size_t k, size_t n, Matrix b) {
    size_t width = cpu->kernels->matmul->panel_width, panels = divide_up(n, width);
    Packed *packed = packed_allocate_lasting(capped_product(capped_product(panels, k), width));
    if (!packed) return NULL;
    packed->k = k;
    packed->n = n;
    packed->panel_width = width;
    Packing packing = {cpu->kernels->matmul, packed, b};
    if (k > 0) pool_for(cpu->pool, panels, k * width, pack_panels, &packing);
    return packed;
}

void packed_free(Packed *packed) {
    if (packed) slab_free(packed->panels, packed->slab);
    free(packed);
}

size_t packed_bytes(const Packed *packed) { return packed->floats * sizeof(float); }

void packed_column(const Packed *packed, size_t column, float *y) {
    if (packed->narrow) {
        narrow_column(packed, column, y);
        return;
    }
    size_t width = packed->panel_width, lane = column % width;
    const float *panel = packed->panels + (column - lane) * packed->k;
    for (size_t i = 0; i < packed->k; i++) y[i] = panel[i * width + lane];
}

void finish_rows(const Cpu *cpu, const Matmul *matmul, size_t batch, size_t column, size_t n,
                 float *sums, size_t sums_row) {
    for (size_t i = 0; i < matmul->m; i++) {
        ptrdiff_t row = strided(batch, matmul->y_batch) + strided(i, matmul->y_row);
        Sums run = {
            .n = n, .y = matmul->y, .offset = row + (ptrdiff_t)column, .bias_index = column};
        run.sums = sums + i * sums_row;
        epilogue_apply(cpu->kernels->elementwise, &matmul->epilogue, &run);
    }
}

// A product of so few rows that its time goes into reading b, which packing would only add to.
typedef struct {
    const Cpu *cpu;
    const Matmul *matmul;
    void (*leaf)(size_t count, const Block *blocks);
    size_t columns, blocks; // a block is all the rows of that many columns
} FewRows;

static void run_few_rows(void *context, size_t begin, size_t end, int thread) {
    const FewRows *few = context;
    const Matmul *matmul = few->matmul;
    const Kernels *kernels = few->cpu->kernels;
    float *sums = pool_scratch(few->cpu->pool, thread), *rows = sums + matmul->m * few->columns;
    Block block = {.m = matmul->m, .k = matmul->k, .sums = sums, .sums_row = few->columns};
    for (size_t item = begin; item < end; item++) {
        size_t batch = item / few->blocks, column = item % few->blocks * few->columns;
        if (item == begin || column == 0) block.a = matrix_from(matmul->a, batch, 0, 0);
        if (block.a.column != 1) {
            kernels->matmul->gather(block.m, block.k, rows, (ptrdiff_t)block.k, &block.a);
            block.a = (Matrix){.data = rows, .row = (ptrdiff_t)block.k, .column = 1};
        }
        block.b = matrix_from(matmul->b, batch, 0, column);
        block.n = smaller(few->columns, matmul->n - column);
        few->leaf(1, &block);
        finish_rows(few->cpu, matmul, batch, column, block.n, sums, few->columns);
    }
}

static bool multiply_few_rows(const Cpu *cpu, const Matmul *matmul) {
    const MatmulLeaves *leaves = cpu->kernels->matmul;
    size_t share = divide_up(matmul->n, divide_up((size_t)pool_threads(cpu->pool), matmul->batch));
    FewRows few = {.cpu = cpu, .matmul = matmul};
    if (matmul->b.row == 1) {
        few.leaf = leaves->dot;
        few.columns = smaller(DOT_COLUMNS, round_up(divide_up(share, 4), LINE_FLOATS));
    } else {
        few.leaf = leaves->combine;
        few.columns = even_block(share, COMBINE_COLUMNS, leaves->panel_width);
    }
    few.blocks = divide_up(matmul->n, few.columns);
    size_t row_floats = capped_sum(few.columns, matmul->a.column == 1 ? 0 : matmul->k);
    if (!pool_reserve(cpu->pool, capped_product(row_floats, matmul->m * sizeof(float))))
        return false;
    pool_for(cpu->pool, matmul->batch * few.blocks, few.columns * matmul->k, run_few_rows, &few);
    return true;
}

// A batch that shares b is one taller product, if its rows are evenly spaced.
static void merge_batch(Matmul *matmul) {
    if (matmul->batch == 1 || (!matmul->packed && matmul->b.batch != 0)) return;
    if (matmul->m == 1) {
        matmul->a.row = matmul->a.batch;
        matmul->y_row = matmul->y_batch;
    }
    if (matmul->a.batch != strided(matmul->m, matmul->a.row) ||
        matmul->y_batch != strided(matmul->m, matmul->y_row))
        return;
    matmul->m *= matmul->batch;
    matmul->batch = 1;
}

// A matrix times a column is that column, as a row, times the matrix's transpose.
static void turn_column_to_row(Matmul *matmul) {
    if (matmul->n != 1 || matmul->y_row != 1 || matmul->packed || matmul->epilogue.bias) return;
    Matrix a = matmul->a;
    matmul->a = transposed(matmul->b);
    matmul->b = transposed(a);
    matmul->n = matmul->m;
    matmul->m = 1;
}

bool cpu_matmul(const Cpu *cpu, const Matmul *matmul) {
    if (matmul->batch == 0 || matmul->m == 0 || matmul->n == 0) return true;
    Matmul simple = *matmul;
    merge_batch(&simple);
    turn_column_to_row(&simple);
    if (simple.packed && has_scales(simple.packed->narrow)) return scaled_multiply(cpu, &simple);
    if (simple.packed && simple.packed->narrow && simple.m <= TILE_ROWS)
        return narrow_multiply(cpu, &simple);
    bool in_place = !simple.packed && (simple.b.row == 1 || simple.b.column == 1);
    if (in_place && simple.m <= MATMUL_FEW_ROWS && simple.k > 0)
        return multiply_few_rows(cpu, &simple);
    return product_run(cpu, &simple);
}
