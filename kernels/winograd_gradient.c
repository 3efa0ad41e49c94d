// winograd_gradient.c: the gradient of a weight, by the method of winograd.h.
//
// Both x and dy are transformed. Each point's product is then [in, tiles] @ [tiles, out], and it is
// their sums over all tiles that transform back. Those are [points, in, out rounded up].
#include <string.h>

#include "kernels/winograd.h"

enum {
    GATHER_TILES = 48, // the depth of a product
    GATHER_CHANNELS = 96,
};

static size_t sum_row(const Plan *plan) { return round_up(plan->out, LINE_FLOATS); }

size_t winograd_sum_floats(const Pass *pass) {
    Plan plan = winograd_plan(pass);
    return POINTS * point_floats(plan.in, sum_row(&plan));
}

// Transforms some channels of dy for `count` tiles into the rows of panels.
static void transform_gradients(const Plan *plan, size_t first, size_t count, size_t channel,
                                size_t channels, Points points) {
    const Pass *pass = plan->pass;
    const Window *axes = pass->conv.axes;
    for (size_t i = 0; i < count; i++, points.data += plan->width) {
        const float *pixels[WINOGRAD_OUT * WINOGRAD_OUT];
        find_square(plan, pass->y + channel, &pass->y_strides, find_tile(plan, first + i),
                    (size_t[]){axes[HEIGHT].out, axes[WIDTH].out}, WINOGRAD_OUT, pixels);
        plan->kernels->winograd->from_outputs(channels, pixels, &points);
    }
}

static void gather_block(const Plan *plan, size_t chunk, size_t row, size_t column,
                         float *scratch) {
    Points inputs = {scratch, point_floats(GATHER_TILES, plan->rows), plan->width};
    Points gradients = {scratch + POINTS * inputs.point, point_floats(GATHER_TILES, plan->columns),
                        GATHER_TILES * plan->width};
    size_t apart = point_floats(plan->in, sum_row(plan));
    float *sums = plan->target + chunk * POINTS * apart + row * sum_row(plan) + column;
    ptrdiff_t channels[GATHER_CHANNELS], sum_rows[GATHER_CHANNELS], tiles[GATHER_TILES];
    Indexed block = {.m = smaller(plan->rows, plan->in - row),
                     .n = smaller(plan->columns, plan->out - column),
                     .a_rows = channels,
                     .a_columns = tiles,
                     .panel_stride = gradients.panel,
                     .y_rows = sum_rows};
    fill_offsets(channels, block.m, 1);
    fill_offsets(sum_rows, block.m, (ptrdiff_t)sum_row(plan));
    fill_offsets(tiles, GATHER_TILES, (ptrdiff_t)plan->rows);
    if (block.n < plan->columns) memset(gradients.data, 0, POINTS * gradients.point * sizeof *sums);

    size_t first = part_start(plan->tiles, plan->chunks, chunk);
    size_t end = part_start(plan->tiles, plan->chunks, chunk + 1);
    size_t depth = even_block(end - first, GATHER_TILES, 1);
    for (size_t tile = first; tile < end; tile += block.k) {
        block.k = smaller(depth, end - tile);
        transform_inputs(plan, tile, block.k, row, block.m, inputs, plan->rows);
        transform_gradients(plan, tile, block.k, column, block.n, gradients);
        Upcoming upcoming = find_upcoming(plan, (size_t[]){tile + block.k, tile + block.k}, depth);
        for (size_t point = 0; point < POINTS; point++) {
            fetch_part(&upcoming, point, POINTS);
            block.a = inputs.data + point * inputs.point;
            block.panels = gradients.data + point * gradients.point;
            block.y = sums + point * apart;
            block.finish = finish_adding(tile == first ? NULL : block.y);
            plan->kernels->matmul->multiply_indexed(&block);
        }
    }
}

static void gather_blocks(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    for (size_t i = begin; i < end; i++)
        gather_block(plan, i / plan->row_blocks / plan->column_blocks,
                     i % plan->row_blocks * plan->rows,
                     i / plan->row_blocks % plan->column_blocks * plan->columns,
                     pool_scratch(plan->pass->cpu->pool, thread));
}

bool winograd_gather(const Pass *pass, size_t chunks, float *sums, float *room) {
    Plan plan = winograd_plan(pass);
    (void)room;
    plan.chunks = chunks;
    plan.target = sums;
    plan.rows = even_block(plan.in, GATHER_CHANNELS, LINE_FLOATS);
    plan.columns = even_block(plan.out, BLOCK_COLUMNS, plan.width);
    plan.row_blocks = divide_up(plan.in, plan.rows);
    plan.column_blocks = divide_up(plan.out, plan.columns);
    size_t floats =
        point_floats(GATHER_TILES, plan.rows) + point_floats(GATHER_TILES, plan.columns);
    if (!pool_reserve(pass->cpu->pool, POINTS * floats * sizeof(float))) return false;
    pool_for(pass->cpu->pool, chunks * plan.row_blocks * plan.column_blocks, POINTS * floats,
             gather_blocks, &plan);
    return true;
}

static void unpack_channels(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    float taps[TAPS * BLOCK_COLUMNS];
    Square square = {.y = taps,
                     .rows = WINOGRAD_KERNEL,
                     .columns = WINOGRAD_KERNEL,
                     .row = (ptrdiff_t)WINOGRAD_KERNEL * BLOCK_COLUMNS,
                     .column = BLOCK_COLUMNS,
                     .finish = finish_adding(NULL)};
    (void)thread;
    for (size_t channel = begin; channel < end; channel++) {
        for (size_t out = 0; out < plan->out; out += BLOCK_COLUMNS) {
            size_t count = smaller(BLOCK_COLUMNS, plan->out - out);
            Points sums = {(float *)plan->source + channel * sum_row(plan) + out,
                           point_floats(plan->in, sum_row(plan)), plan->width};
            plan->kernels->winograd->to_taps(count, &square, &sums);
            plan->kernels->matmul->gather(
                count, TAPS, plan->target + (out * plan->in + channel) * TAPS,
                plan->pass->filters.out, &(Matrix){taps, 1, BLOCK_COLUMNS, 0});
        }
    }
}

void winograd_unpack(const Pass *pass, float *weight, const float *sums) {
    Plan plan = winograd_plan(pass);
    plan.source = sums;
    plan.target = weight;
    pool_for(pass->cpu->pool, plan.in, POINTS * plan.out, unpack_channels, &plan);
}
