// conv_winograd.c: 3 by 3 convolution with a quarter of the multiplications, by Winograd's method.
//
// The output is cut into tiles of 4 by 4 pixels, each of which reads 6 by 6 inputs. Transformed to
// 36 points, inputs and filters convolve by plain multiplication. So for each point there is one
// matrix product, [tiles, in] @ [in, out], and the 36 results transform back into a tile.
//
// A task takes a block of tiles through all three steps, so that the points stay in its cache.
//
// For the gradient of the weight, dy is transformed too. Each point's product is then
// [in, tiles] @ [tiles, out], and it is their sums over all tiles that transform back.
#include <string.h>

#include "kernels/conv_method.h"

enum {
    POINTS = WINOGRAD_SIDE * WINOGRAD_SIDE,
    TAPS = WINOGRAD_KERNEL * WINOGRAD_KERNEL,
    LEAST_CHANNELS = 24, // with fewer, the transforms cost more than they save
    LEAST_TILES = 12,    // with fewer, so does reading a weight that is four times as large
    MOST_CHANNELS = 1024,
    BLOCK_TILES = 24,
    BLOCK_COLUMNS = 64,
    GATHER_TILES = 48, // the depth of a product for the gradient of the weight
    GATHER_CHANNELS = 96,
    BLOCKS_PER_THREAD = 4,
    MOST_SHARERS = 2, // threads for each block of tiles
};

typedef struct {
    const Pass *pass;
    const Kernels *kernels;
    size_t in, out;
    size_t width;         // of a panel
    size_t across, down;  // tiles in a plane
    size_t tiles;         // in all
    const float *zeros;   // a pixel of padding
    size_t rows, columns; // of a block: tiles or input channels, and output channels
    size_t row_blocks, column_blocks;
    bool by_steps;
    const ptrdiff_t *input_rows, *sum_rows; // the tables of a point's product
    size_t *held; // for each thread, the first of the tiles whose inputs are in its scratch
    size_t chunks;
    const float *source;
    float *target;
} Plan;

// Where a tile's outputs start.
typedef struct {
    size_t image, plane, row, column;
} Tile;

static size_t tiles_along(const Window *window) { return divide_up(window->out, WINOGRAD_OUT); }

bool winograd_pays(const Conv *conv) {
    const Window *axes = conv->axes, *depth = &axes[DEPTH];
    for (int i = HEIGHT; i <= WIDTH; i++)
        if (axes[i].kernel != WINOGRAD_KERNEL || axes[i].stride != 1 || axes[i].dilation != 1)
            return false;
    size_t tiles = tiles_along(&axes[HEIGHT]) * tiles_along(&axes[WIDTH]);
    return conv->groups == 1 && depth->kernel == 1 && depth->stride == 1 && depth->pad_begin == 0 &&
           depth->out <= depth->in &&
           smaller(conv->in_channels, conv->out_channels) >= LEAST_CHANNELS &&
           larger(conv->in_channels, conv->out_channels) <= MOST_CHANNELS &&
           conv->batch * depth->out * tiles >= LEAST_TILES &&
           2 * tiles * POINTS <= axes[HEIGHT].out * axes[WIDTH].out * TAPS;
}

static Plan start_plan(const Pass *pass) {
    static const float zeros[MOST_CHANNELS];
    const Conv *conv = &pass->conv;
    Plan plan = {.pass = pass,
                 .kernels = pass->cpu->kernels,
                 .in = conv->in_channels,
                 .out = conv->out_channels,
                 .width = pass->cpu->kernels->matmul->panel_width,
                 .across = tiles_along(&conv->axes[WIDTH]),
                 .down = tiles_along(&conv->axes[HEIGHT]),
                 .zeros = zeros};
    plan.tiles = conv->batch * conv->axes[DEPTH].out * plan.down * plan.across;
    return plan;
}

// The distance between the matrices of two points. The odd line keeps them in different cache sets.
static size_t point_floats(size_t rows, size_t columns) {
    return round_up(rows * columns, (size_t)2 * LINE_FLOATS) + LINE_FLOATS;
}

static Tile find_tile(const Plan *plan, size_t index) {
    size_t row = index / plan->across, plane = row / plan->down;
    size_t planes = plan->pass->conv.axes[DEPTH].out;
    return (Tile){plane / planes, plane % planes, row % plan->down * WINOGRAD_OUT,
                  index % plan->across * WINOGRAD_OUT};
}

static ptrdiff_t tile_offset(Tile tile, const ImageStrides *strides) {
    return strided(tile.image, strides->image) + strided(tile.plane, strides->axis[DEPTH]) +
           strided(tile.row, strides->axis[HEIGHT]) + strided(tile.column, strides->axis[WIDTH]);
}

// Points at a square of a plane of these sizes, which may overhang on any side.
static void find_square(const Plan *plan, const float *data, const ImageStrides *strides, Tile tile,
                        const size_t sizes[2], size_t side, const float **pixels) {
    data += strided(tile.image, strides->image) + strided(tile.plane, strides->axis[DEPTH]);
    for (size_t i = 0, row = tile.row; i < side; i++, row++)
        for (size_t j = 0, column = tile.column; j < side; j++, column++)
            *pixels++ = row < sizes[0] && column < sizes[1]
                            ? data + strided(row, strides->axis[HEIGHT]) +
                                  strided(column, strides->axis[WIDTH])
                            : plan->zeros;
}

// Transforms some channels of the inputs of `count` tiles into rows of `row` floats.
static void transform_inputs(const Plan *plan, size_t first, size_t count, size_t channel,
                             size_t channels, Points points, size_t row) {
    const Pass *pass = plan->pass;
    const Window *axes = pass->conv.axes;
    for (size_t i = 0; i < count; i++, points.data += row) {
        const float *pixels[POINTS];
        Tile tile = find_tile(plan, first + i);
        tile.row -= axes[HEIGHT].pad_begin; // wraps around, to far outside
        tile.column -= axes[WIDTH].pad_begin;
        find_square(plan, pass->x + channel, &pass->x_strides, tile,
                    (size_t[]){axes[HEIGHT].in, axes[WIDTH].in}, WINOGRAD_SIDE, pixels);
        plan->kernels->winograd->from_inputs(channels, pixels, &points);
    }
}

// Rows of x and y that are fetched into the L2 cache a little at a time, while products keep the
// core busy. Otherwise the transforms would do little but wait for them.
typedef struct {
    const float *data[2];
    size_t floats[2];
} Upcoming;

// Roughly the rows of `count` tiles, from first[0] on in x and from first[1] on in y. Leaves out
// what would crowd the cache.
static Upcoming find_upcoming(const Plan *plan, const size_t first[2], size_t count) {
    const Pass *pass = plan->pass;
    Upcoming upcoming = {.data = {pass->x, pass->y}};
    for (size_t i = 0; i < 2; i++) {
        if (first[i] >= plan->tiles) continue;
        const ImageStrides *strides = i == 0 ? &pass->x_strides : &pass->y_strides;
        size_t rows = i == 0 ? pass->conv.axes[HEIGHT].in : pass->conv.axes[HEIGHT].out;
        Tile top = find_tile(plan, first[i]);
        Tile bottom = find_tile(plan, smaller(first[i] + count, plan->tiles) - 1);
        top.row = smaller(top.row, rows);
        bottom.row = smaller(bottom.row + WINOGRAD_OUT + 1, rows);
        top.column = bottom.column = 0;
        size_t floats = (size_t)(tile_offset(bottom, strides) - tile_offset(top, strides));
        upcoming.data[i] += tile_offset(top, strides);
        if (floats <= plan->kernels->matmul->cache_floats) upcoming.floats[i] = floats;
    }
    return upcoming;
}

static void fetch_part(const Upcoming *upcoming, size_t part, size_t parts) {
    for (size_t i = 0; i < 2; i++) {
        size_t length = round_up(upcoming->floats[i] / parts, LINE_FLOATS);
        size_t end = smaller((part + 1) * length, upcoming->floats[i]);
        for (size_t at = part * length; at < end; at += LINE_FLOATS)
            __builtin_prefetch(upcoming->data[i] + at, 0, 2);
    }
}

// ---- The weight, as [panels, points, in, panel width] ----

static size_t panel_floats(const Plan *plan) {
    return POINTS * point_floats(plan->in, plan->width);
}

static size_t packed_floats(const Pass *pass) {
    Plan plan = start_plan(pass);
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
    Plan plan = start_plan(pass);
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
                   .n = smaller(round_up(columns, LINE_FLOATS), plan->columns),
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
    Plan plan = start_plan(pass);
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

// ---- The gradient of the weight, with sums as [points, in, out rounded up] ----

static size_t sum_row(const Plan *plan) { return round_up(plan->out, LINE_FLOATS); }

static size_t sum_floats(const Pass *pass) {
    Plan plan = start_plan(pass);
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

    size_t first = chunk_start(plan->tiles, plan->chunks, chunk);
    size_t end = chunk_start(plan->tiles, plan->chunks, chunk + 1);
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

static bool gather(const Pass *pass, size_t chunks, float *sums, float *room) {
    Plan plan = start_plan(pass);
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

static void unpack(const Pass *pass, float *weight, const float *sums) {
    Plan plan = start_plan(pass);
    plan.source = sums;
    plan.target = weight;
    pool_for(pass->cpu->pool, plan.in, POINTS * plan.out, unpack_channels, &plan);
}

const ConvMethod conv_winograd = {packed_floats, pack,   room_floats, run,
                                  sum_floats,    gather, unpack};
