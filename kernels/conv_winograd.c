// conv_winograd.c: a convolution by the method of winograd.h.
//
// A task takes a block of tiles through all three steps, so that the points stay in its cache.
#include "kernels/winograd.h"

enum {
    BLOCK_TILES = 24,
    BLOCKS_PER_THREAD = 4,
    MOST_SHARERS = 2, // threads for each block of tiles
};

// ---- The weight, as [panels, points, in, panel width] ----

static size_t panel_floats(const Plan *plan) {
    return POINTS * point_floats(plan->in, plan->width);
}

static size_t packed_floats(const Pass *pass) {
    Plan plan = winograd_plan(pass);
    return divide_up(plan.out, plan.width) * panel_floats(&plan);
}

static void pack_panels(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    const Filters *filters = &plan->pass->filters;
    size_t width = plan->width;
    float taps[TAPS][MAX_PANEL_WIDTH];
    const float *pixels[TAPS];
    ptrdiff_t offsets[TAPS];
    (void)thread;
    for (size_t tap = 0; tap < TAPS; tap++) {
        pixels[tap] = taps[tap];
        offsets[tap] = tap_offset(plan->pass->conv.axes, filters->axis, tap);
    }
    for (size_t i = begin; i < end; i++) {
        size_t panel = i / plan->in, channel = i % plan->in;
        for (size_t j = 0, out = panel * width; j < width; j++, out++) {
            ptrdiff_t filter = strided(out, filters->out) + strided(channel, filters->in);
            for (size_t tap = 0; tap < TAPS; tap++)
                taps[tap][j] = out < plan->out ? filters->data[filter + offsets[tap]] : 0;
        }
        Points points = {.data = plan->target + panel * panel_floats(plan) + channel * width,
                         .point = point_floats(plan->in, width)};
        plan->kernels->winograd->from_taps(width, pixels, &points);
    }
}

static void pack(const Pass *pass, float *packed) {
    Plan plan = winograd_plan(pass);
    plan.target = packed;
    pool_for(pass->cpu->pool, divide_up(plan.out, plan.width) * plan.in, POINTS * plan.width,
             pack_panels, &plan);
}

// ---- The convolution ----

static void transform_outputs(const Plan *plan, size_t index, size_t channel, size_t channels,
                              const Points *points) {
    const Pass *pass = plan->pass;
    const Epilogue *epilogue = &pass->conv.epilogue;
    const ImageStrides *strides = &pass->y_strides;
    Tile tile = find_tile(plan, index);
    ptrdiff_t offset = tile_offset(tile, strides) + (ptrdiff_t)channel;
    Square square = {.y = pass->y + offset,
                     .rows = smaller(WINOGRAD_OUT, pass->conv.axes[HEIGHT].out - tile.row),
                     .columns = smaller(WINOGRAD_OUT, pass->conv.axes[WIDTH].out - tile.column),
                     .row = strides->axis[HEIGHT],
                     .column = strides->axis[WIDTH],
                     .finish = finish_at(epilogue_start(epilogue), channel, offset)};
    plan->kernels->winograd->to_outputs(channels, &square, points);
    for (size_t i = 0; epilogue_has_rest(epilogue) && i < square.rows; i++)
        for (size_t j = 0; j < square.columns; j++)
            epilogue_rest(plan->kernels->elementwise, epilogue, channels, pass->y,
                          offset + strided(i, square.row) + strided(j, square.column));
}

static size_t input_row(const Plan *plan) { return round_up(plan->in, LINE_FLOATS); }

// The products of one point for some output channels. Meanwhile the next point's filters are
// fetched.
static void multiply_point(const Plan *plan, size_t point, size_t tiles, size_t column,
                           size_t columns, const Points *inputs, const Points *sums) {
    size_t apart = point_floats(plan->in, plan->width), panel = panel_floats(plan);
    size_t next =
        point + 1 < POINTS ? apart : divide_up(columns, plan->width) * panel - point * apart;
    plan->kernels->matmul->multiply_indexed(
        &(Indexed){.m = tiles,
                   .k = plan->in,
                   .n = round_up(columns, smaller(LINE_FLOATS, plan->width)), // whole vectors
                   .a = inputs->data + point * inputs->point,
                   .a_rows = plan->input_rows,
                   .panels = plan->source + column / plan->width * panel + point * apart,
                   .panel_stride = panel,
                   .upcoming = (ptrdiff_t)next,
                   .y = sums->data + point * sums->point,
                   .y_rows = plan->sum_rows,
                   .finish = finish_adding(NULL)});
}

// Makes some output channels of `count` tiles from their transformed inputs.
static void convolve_columns(const Plan *plan, size_t first, size_t count, size_t column,
                             size_t columns, const Points *inputs) {
    Points sums = {inputs->data + POINTS * inputs->point, point_floats(plan->rows, plan->columns),
                   plan->width};
    Upcoming upcoming = {0};
    if (column + columns == plan->out)
        upcoming = find_upcoming(plan, (size_t[]){first + count, first}, count);
    for (size_t point = 0; point < POINTS; point++) {
        fetch_part(&upcoming, point, POINTS);
        multiply_point(plan, point, count, column, columns, inputs, &sums);
    }
    for (size_t i = 0; i < count; i++, sums.data += plan->columns)
        transform_outputs(plan, first + i, column, columns, &sums);
}

static void convolve_blocks(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    Points inputs = {pool_scratch(plan->pass->cpu->pool, thread),
                     point_floats(plan->rows, input_row(plan)), plan->width};
    for (size_t i = begin; i < end; i++) {
        size_t first = i / plan->column_blocks * plan->rows,
               column = i % plan->column_blocks * plan->columns;
        size_t count = smaller(plan->rows, plan->tiles - first);
        if (plan->held[thread] != first)
            transform_inputs(plan, first, count, 0, plan->in, inputs, input_row(plan));
        plan->held[thread] = first;
        convolve_columns(plan, first, count, column, smaller(plan->columns, plan->out - column),
                         &inputs);
    }
}

static bool run_by_blocks(Plan *plan) {
    Pool *pool = plan->pass->cpu->pool;
    size_t floats =
        point_floats(plan->rows, input_row(plan)) + point_floats(plan->rows, plan->columns);
    if (!pool_reserve(pool, POINTS * floats * sizeof(float))) return false;
    for (int i = 0; i < pool_threads(pool); i++) plan->held[i] = SIZE_MAX;
    pool_for(pool, plan->row_blocks * plan->column_blocks, POINTS * floats, convolve_blocks, plan);
    return true;
}

// With too few blocks for the threads, each of the three steps is a loop of its own, and the points
// lie in memory that the threads share.

static Points shared_inputs(const Plan *plan, size_t tile) {
    return (Points){plan->target + tile * input_row(plan),
                    point_floats(plan->tiles, input_row(plan)), plan->width};
}

static Points shared_sums(const Plan *plan, size_t tile, size_t column_block) {
    size_t apart = point_floats(plan->tiles, plan->columns);
    float *data = plan->target + POINTS * (shared_inputs(plan, 0).point + column_block * apart);
    return (Points){data + tile * plan->columns, apart, plan->width};
}

static void share_inputs(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    size_t parts = divide_up(plan->in, BLOCK_COLUMNS);
    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t channel = i % parts * BLOCK_COLUMNS;
        Points inputs = shared_inputs(plan, i / parts);
        inputs.data += channel;
        transform_inputs(plan, i / parts, 1, channel, smaller(BLOCK_COLUMNS, plan->in - channel),
                         inputs, 0);
    }
}

static void share_products(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t first = i % plan->row_blocks * plan->rows, point = i / plan->row_blocks % POINTS;
        size_t block = i / plan->row_blocks / POINTS, column = block * plan->columns;
        Points inputs = shared_inputs(plan, first), sums = shared_sums(plan, first, block);
        multiply_point(plan, point, smaller(plan->rows, plan->tiles - first), column,
                       smaller(plan->columns, plan->out - column), &inputs, &sums);
    }
}

static void share_outputs(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t tile = i % plan->tiles, column = i / plan->tiles * plan->columns;
        Points sums = shared_sums(plan, tile, i / plan->tiles);
        transform_outputs(plan, tile, column, smaller(plan->columns, plan->out - column), &sums);
    }
}

static void run_by_steps(Plan *plan) {
    Pool *pool = plan->pass->cpu->pool;
    size_t cost = (size_t)2 * POINTS * BLOCK_COLUMNS;
    pool_for(pool, plan->tiles * divide_up(plan->in, BLOCK_COLUMNS), cost, share_inputs, plan);
    pool_for(pool, plan->row_blocks * POINTS * plan->column_blocks,
             plan->rows * plan->columns * plan->in / 8, share_products, plan);
    pool_for(pool, plan->tiles * plan->column_blocks, cost, share_outputs, plan);
}

static Plan plan_blocks(const Pass *pass) {
    Plan plan = winograd_plan(pass);
    size_t threads = (size_t)pool_threads(pass->cpu->pool);
    plan.rows = even_block(plan.tiles, BLOCK_TILES, TILE_ROWS);
    plan.row_blocks = divide_up(plan.tiles, plan.rows);
    // Threads that share a block's output channels each transform its inputs.
    plan.by_steps = threads > MOST_SHARERS * plan.row_blocks;
    size_t cuts =
        threads == 1 || plan.by_steps ? 1 : divide_up(threads * BLOCKS_PER_THREAD, plan.row_blocks);
    plan.columns = smaller(round_up(divide_up(plan.out, cuts), plan.width), BLOCK_COLUMNS);
    plan.column_blocks = divide_up(plan.out, plan.columns);
    plan.by_steps |= plan.row_blocks * plan.column_blocks < threads;
    return plan;
}

static size_t room_floats(const Pass *pass) {
    Plan plan = plan_blocks(pass);
    if (!plan.by_steps)
        return (size_t)pool_threads(pass->cpu->pool) * sizeof *plan.held / sizeof(float);
    return POINTS * (point_floats(plan.tiles, input_row(&plan)) +
                     plan.column_blocks * point_floats(plan.tiles, plan.columns));
}

static bool run(const Pass *pass, const float *packed, float *room) {
    Plan plan = plan_blocks(pass);
    ptrdiff_t input_rows[BLOCK_TILES], sum_rows[BLOCK_TILES];
    fill_offsets(input_rows, plan.rows, (ptrdiff_t)input_row(&plan));
    fill_offsets(sum_rows, plan.rows, (ptrdiff_t)plan.columns);
    plan.input_rows = input_rows;
    plan.sum_rows = sum_rows;
    plan.source = packed;
    plan.target = room;
    plan.held = (size_t *)room;
    if (!plan.by_steps) return run_by_blocks(&plan);
    run_by_steps(&plan);
    return true;
}

const ConvMethod conv_winograd = {
    packed_floats, pack, room_floats, run, winograd_sum_floats, winograd_gather, winograd_unpack};
