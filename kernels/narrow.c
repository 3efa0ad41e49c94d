// narrow.c: packs narrow weights, and multiplies by them. leaves.h has their layout.
#include "kernels/narrow.h"

#include <stdatomic.h>
#include <string.h>

#include "kernels/strips.h"

enum {
    STREAM_COLUMNS = 512, // outputs made at a time
    TASKS_PER_THREAD = 2,
    EXACT_RUN = GROUP_DEPTH * MAX_PANEL_WIDTH,
};

static size_t panel_bytes(const Packed *packed) {
    return divide_up(packed->k, GROUP_DEPTH) * group_bytes(packed->narrow) * packed->panel_width;
}

static char *group_at(const Packed *packed, size_t row, size_t column) {
    size_t width = packed->panel_width;
    return (char *)packed->panels + column / width * panel_bytes(packed) +
           row / GROUP_DEPTH * group_bytes(packed->narrow) * width;
}

// ---- Packing

Packed *narrow_create(const Cpu *cpu, Narrow narrow, size_t k, size_t n) {
    size_t width = cpu->kernels->matmul->panel_width;
    size_t column = capped_product(divide_up(k, GROUP_DEPTH), group_bytes(narrow));
    Packed *packed =
        packed_allocate_lasting(capped_product(column, round_up(n, width) / sizeof(float)));
    if (!packed) return NULL;
    packed->k = k;
    packed->n = n;
    packed->panel_width = width;
    packed->narrow = narrow;
    packed->leaves = cpu->kernels->narrow;
    return packed;
}

bool packed_is_narrow(const Packed *packed) { return packed->narrow != NARROW_NONE; }

// Deals `size` bytes into one lane of rows that have `width` lanes of `unit` bytes.
static inline void deal(char *lane, size_t width, size_t unit, const char *from, size_t size) {
    size_t at = 0;
    for (; at + unit <= size; at += unit) memcpy(lane + at * width, from + at, unit);
    if (at < size) memcpy(lane + at * width, from + at, sizeof(uint16_t));
}

static size_t stored_row_bytes(const Packed *packed) {
    if (!has_scales(packed->narrow)) return packed->k * sizeof(uint16_t);
    return divide_up(packed->k, GROUP_DEPTH) * group_bytes(packed->narrow);
}

static void fill_column(const Packed *packed, size_t column, const char *row) {
    size_t width = packed->panel_width, lane = column % width, size = stored_row_bytes(packed);
    size_t step = group_bytes(packed->narrow), half = sizeof(uint16_t), word = sizeof(uint32_t);
    char *group = group_at(packed, 0, column);
    if (packed->narrow == NARROW_F16) {
        deal(group + lane * half, width, half, row, size);
    } else if (packed->narrow == NARROW_BF16) {
        deal(group + lane * word, width, word, row, size);
    } else {
        uint32_t signs = packed->narrow == NARROW_Q8 ? 0x80808080 : 0;
        for (const char *block = row; block < row + size; block += step, group += step * width) {
            memcpy(group + lane * half, block, half);
            for (size_t at = half; at < step; at += word) {
                uint32_t levels;
                memcpy(&levels, block + at, word);
                levels ^= signs;
                memcpy(group + at * width + lane * word, &levels, word);
            }
        }
    }
}

typedef struct {
    const Packed *packed;
    size_t first, count;
    const char *rows;
} Filling;

static void fill_panels(void *context, size_t begin, size_t end, int thread) {
    const Filling *filling = context;
    const Packed *packed = filling->packed;
    size_t width = packed->panel_width, row_bytes = stored_row_bytes(packed);
    (void)thread;
    for (size_t j = begin * width; j < end * width; j += width) {
        size_t columns = smaller(width, filling->count - j);
        if (columns < width || packed->k % GROUP_DEPTH)
            memset(group_at(packed, 0, filling->first + j), 0, panel_bytes(packed));
        for (size_t i = j; i < j + columns; i++)
            fill_column(packed, filling->first + i, filling->rows + i * row_bytes);
    }
}

void narrow_fill(const Cpu *cpu, Packed *packed, size_t first, size_t count, const void *rows) {
    size_t width = packed->panel_width;
    pool_for(cpu->pool, divide_up(count, width), packed->k * width, fill_panels,
             &(Filling){packed, first, count, rows});
}

// Rounds x: [n] into y, and returns whether that lost nothing. n is at most EXACT_RUN.
static bool round_exactly(const Cpu *cpu, Narrow narrow, size_t n, uint16_t *y, const float *x) {
    const Elementwise *kernels = cpu->kernels->elementwise;
    float again[EXACT_RUN];
    (narrow == NARROW_F16 ? kernels->to_f16 : kernels->to_bf16)(n, y, x);
    (narrow == NARROW_F16 ? kernels->from_f16 : kernels->from_bf16)(n, again, y);
    return memcmp(again, x, n * sizeof *x) == 0;
}

bool narrow_may_hold(const Cpu *cpu, Narrow narrow, size_t n, const float *x) {
    uint16_t halves[EXACT_RUN];
    return round_exactly(cpu, narrow, smaller(n, EXACT_RUN), halves, x);
}

typedef struct {
    const Cpu *cpu;
    const Packed *packed;
    size_t first, count;
    const float *rows;
    atomic_bool loses;
} Rounding;

// One group of a panel is turned, rounded and checked while it is in the L1 cache.
static bool round_group(const Rounding *rounding, size_t row, size_t column) {
    const Packed *packed = rounding->packed;
    size_t width = packed->panel_width, size = GROUP_DEPTH * width;
    size_t rows = smaller(GROUP_DEPTH, packed->k - row);
    float turned[EXACT_RUN];
    uint16_t halves[EXACT_RUN];
    uint16_t *group = (uint16_t *)group_at(packed, row, rounding->first + column);
    if (rows < GROUP_DEPTH) memset(turned, 0, size * sizeof *turned);
    Matrix from = {rounding->rows + column * packed->k + row, 1, (ptrdiff_t)packed->k, 0};
    panel_fill(rounding->cpu->kernels->matmul, rows, smaller(width, rounding->count - column),
               turned, from);
    if (packed->narrow == NARROW_F16)
        return round_exactly(rounding->cpu, NARROW_F16, size, group, turned);
    if (!round_exactly(rounding->cpu, NARROW_BF16, size, halves, turned)) return false;
    for (size_t i = 0; i < size; i += 2 * width) {
        for (size_t j = 0; j < width; j++) {
            group[i + 2 * j] = halves[i + j];
            group[i + 2 * j + 1] = halves[i + width + j];
        }
    }
    return true;
}

static void round_panels(void *context, size_t begin, size_t end, int thread) {
    Rounding *rounding = context;
    const Packed *packed = rounding->packed;
    (void)thread;
    for (size_t panel = begin; panel < end; panel++)
        for (size_t row = 0; row < packed->k && !rounding->loses; row += GROUP_DEPTH)
            if (!round_group(rounding, row, panel * packed->panel_width)) rounding->loses = true;
}

bool narrow_fill_exactly(const Cpu *cpu, Packed *packed, size_t first, size_t count,
                         const float *rows) {
    size_t width = packed->panel_width;
    Rounding rounding = {cpu, packed, first, count, rows, false};
    pool_for(cpu->pool, divide_up(count, width), packed->k * width, round_panels, &rounding);
    return !rounding.loses;
}

// ---- Reading

void narrow_panel(const Packed *packed, size_t row, size_t rows, size_t column, float *panel) {
    packed->leaves->decode(packed->narrow, divide_up(rows, GROUP_DEPTH), panel,
                           group_at(packed, row, column));
}

void narrow_column(const Packed *packed, size_t column, float *y) {
    packed->leaves->decode_column(packed->narrow, packed->k, y, group_at(packed, 0, column),
                                  column % packed->panel_width);
}

// ---- A product of a few rows with f16 or bf16

typedef struct {
    const Cpu *cpu;
    const Matmul *matmul;
    size_t columns, blocks; // a block is all the rows of that many columns
    size_t depth;           // k, in whole groups
} Stream;

static void pad_rows(const Stream *stream, size_t batch, float *rows) {
    const Matmul *matmul = stream->matmul;
    Matrix a = matrix_from(matmul->a, batch, 0, 0);
    stream->cpu->kernels->matmul->gather(matmul->m, matmul->k, rows, (ptrdiff_t)stream->depth, &a);
    for (size_t i = 0; i < matmul->m; i++)
        for (size_t at = matmul->k; at < stream->depth; at++) rows[i * stream->depth + at] = 0;
}

static void run_blocks(void *context, size_t begin, size_t end, int thread) {
    const Stream *stream = context;
    const Matmul *matmul = stream->matmul;
    const Packed *packed = matmul->packed;
    float *sums = pool_scratch(stream->cpu->pool, thread);
    float *rows = sums + matmul->m * stream->columns;
    for (size_t item = begin; item < end; item++) {
        size_t batch = item / stream->blocks, column = item % stream->blocks * stream->columns;
        size_t n = smaller(stream->columns, matmul->n - column);
        if (item == begin || column == 0) pad_rows(stream, batch, rows);
        memset(sums, 0, matmul->m * stream->columns * sizeof *sums);
        packed->leaves->multiply(&(NarrowBlock){.narrow = packed->narrow,
                                                .m = matmul->m,
                                                .k = stream->depth,
                                                .panels = divide_up(n, packed->panel_width),
                                                .a = rows,
                                                .b = group_at(packed, 0, column),
                                                .sums = sums,
                                                .sums_row = stream->columns});
        finish_rows(stream->cpu, matmul, batch, column, n, sums, stream->columns);
    }
}

bool narrow_multiply(const Cpu *cpu, const Matmul *matmul) {
    size_t tasks = divide_up((size_t)pool_threads(cpu->pool) * TASKS_PER_THREAD, matmul->batch);
    size_t unit = NARROW_STREAMS * matmul->packed->panel_width;
    Stream stream = {.cpu = cpu, .matmul = matmul, .depth = round_up(matmul->k, GROUP_DEPTH)};
    stream.columns = even_block(divide_up(matmul->n, tasks), STREAM_COLUMNS, unit);
    stream.blocks = divide_up(matmul->n, stream.columns);
    if (!pool_reserve(cpu->pool, matmul->m * (stream.columns + stream.depth) * sizeof(float)))
        return false;
    pool_for(cpu->pool, matmul->batch * stream.blocks, stream.columns * matmul->k, run_blocks,
             &stream);
    return true;
}

// ---- A product with q8 or q4

typedef struct {
    const Cpu *cpu;
    const Matmul *matmul;
    size_t groups;
    Rounded *rows; // [batch * m, 2, groups]
} Scaled;

static void round_rows(void *context, size_t begin, size_t end, int thread) {
    const Scaled *scaled = context;
    const Matmul *matmul = scaled->matmul;
    for (size_t i = begin; i < end; i++) {
        const float *row = contiguous_row(scaled->cpu, matmul, i, thread);
        scaled->cpu->kernels->integer->round_row(matmul->packed->narrow, matmul->k,
                                                 scaled->rows + i * 2 * scaled->groups, row);
    }
}

static void multiply_part(const void *context, const Part *part) {
    const Scaled *scaled = context;
    const Packed *packed = scaled->matmul->packed;
    scaled->cpu->kernels->integer->multiply_scaled(
        &(ScaledStrip){.narrow = packed->narrow,
                       .m = part->rows,
                       .groups = scaled->groups,
                       .panels = part->panels,
                       .a = scaled->rows + part->row * 2 * scaled->groups,
                       .b = group_at(packed, 0, part->column),
                       .sums = part->sums,
                       .sums_row = part->sums_row});
}

bool scaled_multiply(const Cpu *cpu, const Matmul *matmul) {
    size_t rows = matmul->batch * matmul->m, groups = divide_up(matmul->k, GROUP_DEPTH);
    Scaled scaled = {cpu, matmul, groups,
                     pool_workspace(cpu->pool, capped_product(rows, 2 * groups * sizeof(Rounded)))};
    if (!scaled.rows || !pool_reserve(cpu->pool, matmul->k * sizeof(float))) return false;
    pool_for(cpu->pool, rows, 2 * matmul->k, round_rows, &scaled);
    return strips_run(cpu, matmul, multiply_part, &scaled);
}
