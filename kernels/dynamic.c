// dynamic.c: packs a weight of 8-bit integers, and multiplies by it.
//
// The leaves multiply signed levels s of a by unsigned levels u of the weight, which count from the
// lowest in their column. Each true factor is its level plus a shift, so
//
//     sum((s + a_shift) * (u + shift)) = sum(s * u) + sum(s) * shift + a_shift * sum(u + shift)
//
// Without VNNI, two products of bytes share 16 bits, which is enough if no u is above 128. Any
// other weight, and a with it, is then held in 16-bit levels.
#include "kernels/dynamic.h"

#include <string.h>

#include "kernels/strips.h"

typedef struct {
    int32_t lowest;
    uint32_t sum; // of its u
} Column;

static int32_t level_at(const Levels *levels, size_t row, size_t column) {
    const uint8_t *data = levels->data;
    uint8_t byte = data[strided(row, levels->row) + strided(column, levels->column)];
    return levels->is_signed ? (byte ^ 128) - 128 : byte;
}

static size_t padded_depth(const Packed *packed) { return round_up(packed->k, GROUP_DEPTH); }
static size_t row_bytes(const Packed *packed) { return padded_depth(packed) * packed->level_bytes; }

// A Column for each comes after the last panel.
static char *panel_at(const Packed *packed, size_t column) {
    return (char *)packed->panels + column * row_bytes(packed);
}
static Column *columns_of(const Packed *packed) {
    return (Column *)panel_at(packed, round_up(packed->n, packed->panel_width));
}

// ---- Packing

typedef struct {
    size_t k, n, width;
    Levels b;
    struct Range {
        int32_t low, high;
    } * ranges; // of each column
    const Packed *packed;
} Packing;

static void find_ranges(void *context, size_t begin, size_t end, int thread) {
    const Packing *packing = context;
    Levels b = packing->b;
    size_t first = begin * packing->width, last = smaller(end * packing->width, packing->n);
    (void)thread;
    for (size_t j = first; j < last; j++) packing->ranges[j] = (struct Range){UINT8_MAX, INT8_MIN};
    for (size_t i = 0; i < packing->k; i++) {
        for (size_t j = first; j < last; j++) {
            struct Range range = packing->ranges[j];
            int32_t level = level_at(&b, i, j);
            packing->ranges[j] = (struct Range){level < range.low ? level : range.low,
                                                level > range.high ? level : range.high};
        }
    }
}

static void fill_column(const Packing *packing, size_t column) {
    const Packed *packed = packing->packed;
    Levels b = packing->b;
    size_t k = packing->k, width = packing->width, bits = 8 * packed->level_bytes;
    uint32_t *word = (uint32_t *)panel_at(packed, column - column % width) + column % width;
    Column found = {.lowest = packing->ranges[column].low};
    for (size_t i = 0; i < k; word += width) {
        uint32_t levels = 0;
        for (size_t shift = 0; shift < 32 && i < k; shift += bits, i++) {
            uint32_t level = (uint32_t)(level_at(&b, i, column) - found.lowest);
            levels |= level << shift;
            found.sum += level;
        }
        *word = levels;
    }
    columns_of(packed)[column] = found;
}

static void fill_panels(void *context, size_t begin, size_t end, int thread) {
    const Packing *packing = context;
    size_t width = packing->width;
    (void)thread;
    for (size_t j = begin * width; j < end * width; j += width) {
        memset(panel_at(packing->packed, j), 0, width * row_bytes(packing->packed));
        for (size_t i = j; i < smaller(j + width, packing->n); i++) fill_column(packing, i);
    }
}

Packed *levels_pack(const Cpu *cpu, size_t k, size_t n, Levels b) {
    size_t width = cpu->kernels->matmul->panel_width, panels = divide_up(n, width), level_bytes = 1;
    Packing packing = {k, n, width, b,
                       .ranges =
                           pool_workspace(cpu->pool, capped_product(n, sizeof(struct Range)))};
    if (!packing.ranges) return NULL;
    pool_for(cpu->pool, panels, k * width, find_ranges, &packing);
    for (size_t j = 0; j < n && !cpu->kernels->integer->has_wide_sums; j++)
        if (packing.ranges[j].high - packing.ranges[j].low > 128) level_bytes = 2;

    size_t column_bytes = round_up(k, GROUP_DEPTH) * level_bytes + sizeof(Column);
    Packed *packed = packed_allocate(capped_product(panels * width, column_bytes / sizeof(float)));
    if (!packed) return NULL;
    packed->k = k;
    packed->n = n;
    packed->panel_width = width;
    packed->level_bytes = level_bytes;
    packing.packed = packed;
    pool_for(cpu->pool, panels, k * width, fill_panels, &packing);
    return packed;
}

// ---- Multiplying

typedef struct {
    const Cpu *cpu;
    const Matmul *matmul;
    size_t rows, columns; // through the batch; in whole panels
    float scale;          // of a
    int32_t zero;
    // These lie in the workspace.
    char *levels;
    float *lows, *highs;       // of each row
    uint32_t *row_sums;        // sum(s)
    uint32_t *shifts, *starts; // of each column
    float *scales;
} Dynamic;

static bool reserve(Dynamic *work) {
    size_t level_floats = row_bytes(work->matmul->packed) / sizeof(float);
    size_t floats = capped_sum(capped_product(work->rows, level_floats + 3), 3 * work->columns);
    work->scales = pool_workspace(work->cpu->pool, capped_product(floats, sizeof(float)));
    if (!work->scales) return false;
    work->shifts = (uint32_t *)(work->scales + work->columns);
    work->starts = work->shifts + work->columns;
    work->row_sums = work->starts + work->columns;
    work->lows = (float *)(work->row_sums + work->rows);
    work->highs = work->lows + work->rows;
    work->levels = (char *)(work->highs + work->rows);
    return pool_reserve(work->cpu->pool, work->matmul->k * sizeof(float));
}

static void measure_rows(void *context, size_t begin, size_t end, int thread) {
    const Dynamic *work = context;
    const RowLeaves *leaves = work->cpu->kernels->rows;
    for (size_t i = begin; i < end; i++) {
        const float *row = contiguous_row(work->cpu, work->matmul, i, thread);
        work->lows[i] = leaves->min(work->matmul->k, row);
        work->highs[i] = leaves->max(work->matmul->k, row);
    }
}

// The levels just cover a and 0. If a is not finite, nor is the scale, or any result.
static void choose_levels(Dynamic *work) {
    const RowLeaves *leaves = work->cpu->kernels->rows;
    float low = leaves->min(work->rows, work->lows), high = leaves->max(work->rows, work->highs);
    if (low > 0) low = 0;
    if (high < 0) high = 0;
    work->scale = (high - low) / UINT8_MAX;
    if (work->scale == 0) work->scale = 1;
    work->zero = (int32_t)rintf(fminf(-low / work->scale, UINT8_MAX));
}

static void round_rows(void *context, size_t begin, size_t end, int thread) {
    const Dynamic *work = context;
    const Packed *packed = work->matmul->packed;
    for (size_t i = begin; i < end; i++)
        work->row_sums[i] = work->cpu->kernels->integer->round_levels(
            packed->level_bytes, packed->k, work->levels + i * row_bytes(packed),
            contiguous_row(work->cpu, work->matmul, i, thread), work->scale, work->zero);
}

// The padding of a stands for zeros, so it may count as part of every sum.
static void shift_columns(const Dynamic *work, const Matrix *scales, const Levels *zeros) {
    const Packed *packed = work->matmul->packed;
    const Column *columns = columns_of(packed);
    uint32_t a_shift = (uint32_t)(128 - work->zero), depth = (uint32_t)padded_depth(packed);
    for (size_t j = 0; j < packed->n; j++) {
        work->shifts[j] = (uint32_t)(columns[j].lowest - level_at(zeros, 0, j));
        work->starts[j] = a_shift * (columns[j].sum + depth * work->shifts[j]);
        work->scales[j] = work->scale * scales->data[strided(j, scales->column)];
    }
    for (size_t j = packed->n; j < work->columns; j++) {
        work->shifts[j] = work->starts[j] = 0;
        work->scales[j] = 0;
    }
}

static void multiply_part(const void *context, const Part *part) {
    const Dynamic *work = context;
    const Packed *packed = work->matmul->packed;
    work->cpu->kernels->integer->multiply_levels(
        &(LevelStrip){.level_bytes = packed->level_bytes,
                      .m = part->rows,
                      .row_bytes = row_bytes(packed),
                      .panels = part->panels,
                      .a = work->levels + part->row * row_bytes(packed),
                      .b = panel_at(packed, part->column),
                      .row_sums = work->row_sums + part->row,
                      .shifts = work->shifts + part->column,
                      .starts = work->starts + part->column,
                      .scales = work->scales + part->column,
                      .sums = part->sums,
                      .sums_row = part->sums_row});
}

bool cpu_dynamic_matmul(const Cpu *cpu, const Matmul *matmul, Matrix scales, Levels zeros) {
    Dynamic work = {cpu, matmul, matmul->batch * matmul->m,
                    .columns = round_up(matmul->n, matmul->packed->panel_width)};
    if (work.rows == 0 || work.columns == 0) return true;
    if (!reserve(&work)) return false;
    pool_for(cpu->pool, work.rows, 2 * matmul->k, measure_rows, &work);
    choose_levels(&work);
    pool_for(cpu->pool, work.rows, 2 * matmul->k, round_rows, &work);
    shift_columns(&work, &scales, &zeros);
    return strips_run(cpu, matmul, multiply_part, &work);
}
