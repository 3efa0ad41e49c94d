// conv_direct.c: any convolution, as a matrix product whose left operand is never built.
//
// That operand has a row for each output pixel and a column for each tap and input channel. Once
// x has its padding, an element lies at the offset of its row plus the offset of its column, so two
// small tables let the product read it in place. The right operand is the packed weight. As in
// product.c, a block of its panels stays in the L2 cache while strips of pixels pass over it.
//
// The gradient of the weight is the same product with the two tables exchanged, and panels of dy.
#include <string.h>

#include "kernels/conv_method.h"

enum {
    BLOCK_ROWS = 192,
    FEW_ROWS = 48,      // with fewer, a block is done before the next one's panels have come
    SLICE_DEPTH = 768,  // a strip of x then takes at most 18 KB
    SLICE_PIXELS = 256, // the depth for the gradient of the weight
    BLOCK_COLUMNS = 256,
    BUNDLE_CHANNELS = MAX_PANEL_WIDTH,
    BLOCKS_PER_THREAD = 8,
    PAD_PIXELS = 256, // copied at a time
};

typedef struct {
    const Pass *pass;
    const MatmulLeaves *leaves;
    size_t in, out; // channels in a group
    size_t depth;   // in * taps
    Windows windows;

    size_t rows, columns, slice; // of a whole block
    size_t row_blocks, column_blocks;
    size_t bundle; // groups in a block: narrow ones go together, as they share their cache lines
    bool by_rows;  // threads share out the rows, and each reads all of the right operand
    const float *packed;
    size_t chunks;
    float *target; // of the loop that is running, if that is not y
} Plan;

static Plan start_plan(const Pass *pass) {
    const Conv *conv = &pass->conv;
    size_t in = conv->in_channels / conv->groups;
    return (Plan){.pass = pass,
                  .leaves = pass->cpu->kernels->matmul,
                  .in = in,
                  .out = conv->out_channels / conv->groups,
                  .depth = in * kernel_taps(conv->axes)};
}

// ---- The weight, as [groups, panels, taps, in, panel width] ----

static size_t packed_floats(const Pass *pass) {
    Plan plan = start_plan(pass);
    return pass->conv.groups * round_up(plan.out, plan.leaves->panel_width) * plan.depth;
}

static void pack_panels(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    const Filters *filters = &plan->pass->filters;
    const Window *axes = plan->pass->conv.axes;
    size_t width = plan->leaves->panel_width, panels = divide_up(plan->out, width);
    Matrix all = {filters->data, filters->in, filters->out, filters->group};
    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t column = i % panels * width;
        for (size_t tap = 0; tap < kernel_taps(axes); tap++) {
            Matrix from = matrix_from(all, i / panels, 0, column);
            from.data += tap_offset(axes, filters->axis, tap);
            panel_fill(plan->leaves, plan->in, smaller(width, plan->out - column),
                       plan->target + (i * plan->depth + tap * plan->in) * width, from);
        }
    }
}

static void pack(const Pass *pass, float *packed) {
    Plan plan = start_plan(pass);
    size_t width = plan.leaves->panel_width;
    plan.target = packed;
    if (plan.depth > 0)
        pool_for(pass->cpu->pool, pass->conv.groups * divide_up(plan.out, width),
                 2 * plan.depth * width, pack_panels, &plan);
}

// ---- The left operand ----

static size_t padded_length(const Window *window) { return window_reach(window, window->out); }

// 0 if every window lies within x as it is.
static size_t padded_floats(const Plan *plan) {
    const Conv *conv = &plan->pass->conv;
    size_t floats = capped_product(conv->batch, conv->in_channels);
    bool pads = false;
    for (const Window *w = conv->axes; plan->depth > 0 && w != conv->axes + WINDOW_AXES; w++) {
        pads |= w->pad_begin > 0 || padded_length(w) > w->in;
        floats = capped_product(floats, padded_length(w));
    }
    return pads ? floats : 0;
}

static size_t table_floats(const Plan *plan) {
    return round_up(plan->depth * sizeof(ptrdiff_t) / sizeof(float), LINE_FLOATS);
}

static size_t room_floats(const Pass *pass) {
    Plan plan = start_plan(pass);
    return capped_sum(table_floats(&plan), padded_floats(&plan));
}

// Planes are padded as if each were an image of one channel.
static size_t pixel_floats(const Conv *conv) { return conv->is_planar ? 1 : conv->in_channels; }

// Where in x a row of the padded copy comes from, or NULL if it is all padding.
static const float *source_row(const Pass *pass, size_t row) {
    ptrdiff_t offset = 0;
    for (int i = HEIGHT; i >= DEPTH; i--) {
        const Window *window = &pass->conv.axes[i];
        size_t at = row % padded_length(window) - window->pad_begin; // wraps around if before
        if (at >= window->in) return NULL;
        offset += strided(at, pass->x_strides.axis[i]);
        row /= padded_length(window);
    }
    return pass->x + offset + strided(row, pass->x_strides.image);
}

static void pad_rows(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    const Window *width = &plan->pass->conv.axes[WIDTH];
    size_t channels = pixel_floats(&plan->pass->conv), pixel_bytes = channels * sizeof(float);
    size_t length = padded_length(width), pieces = divide_up(length, PAD_PIXELS);
    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const float *from = source_row(plan->pass, i / pieces);
        float *to = plan->target + i / pieces * length * channels;
        size_t first = i % pieces * PAD_PIXELS, last = smaller(first + PAD_PIXELS, length);
        size_t low = smaller(larger(first, width->pad_begin), last);
        size_t high = from ? larger(smaller(last, width->pad_begin + width->in), low) : low;
        memset(to + first * channels, 0, (low - first) * pixel_bytes);
        if (high > low)
            memcpy(to + low * channels, from + (low - width->pad_begin) * channels,
                   (high - low) * pixel_bytes);
        memset(to + high * channels, 0, (last - high) * pixel_bytes);
    }
}

static void pad_input(Plan *plan, float *padded) {
    const Conv *conv = &plan->pass->conv;
    size_t sizes[WINDOW_AXES], images = conv->batch * (conv->in_channels / pixel_floats(conv));
    for (int i = 0; i < WINDOW_AXES; i++) sizes[i] = padded_length(&conv->axes[i]);
    plan->target = padded;
    pool_for(plan->pass->cpu->pool,
             images * sizes[DEPTH] * sizes[HEIGHT] * divide_up(sizes[WIDTH], PAD_PIXELS),
             smaller(sizes[WIDTH], PAD_PIXELS) * pixel_floats(conv), pad_rows, plan);
    plan->windows.x = padded;
    plan->windows.strides = image_strides(sizes, pixel_floats(conv));
}

Windows find_windows(const Pass *pass, float *room) {
    const Window *axes = pass->conv.axes;
    ptrdiff_t *taps = (ptrdiff_t *)room, steps[WINDOW_AXES];
    Plan plan = start_plan(pass);
    plan.windows = (Windows){plan.leaves, pass->x, pass->x_strides, taps, plan.depth, true};
    if (padded_floats(&plan) > 0) pad_input(&plan, room + table_floats(&plan));
    ImageStrides *strides = &plan.windows.strides;
    ptrdiff_t channel_step = pass->conv.is_planar ? strides->image : 1;
    if (pass->conv.is_planar) strides->image *= (ptrdiff_t)plan.in;
    for (int i = 0; i < WINDOW_AXES; i++) {
        steps[i] = step_of(axes[i].kernel, axes[i].dilation, strides->axis[i]);
        strides->axis[i] = step_of(axes[i].out, axes[i].stride, strides->axis[i]);
    }
    for (size_t tap = 0; tap < kernel_taps(axes); tap++) {
        ptrdiff_t offset = tap_offset(axes, steps, tap);
        for (size_t channel = 0; channel < plan.in; channel++, offset += channel_step) {
            plan.windows.in_a_row &= offset == taps - plan.windows.taps;
            *taps++ = offset;
        }
    }
    if (plan.depth == 0) *strides = (ImageStrides){0};
    return plan.windows;
}

// The offsets of `count` output pixels from `first` on, counted through the batch.
static void find_pixels(const Window *axes, const ImageStrides *strides, size_t first, size_t count,
                        ptrdiff_t *offsets) {
    size_t width = axes[WIDTH].out, row = first / width, column = first % width;
    size_t height = row % axes[HEIGHT].out, plane = row / axes[HEIGHT].out;
    for (const ptrdiff_t *end = offsets + count; offsets != end; plane++, height = 0) {
        ptrdiff_t start = strided(plane / axes[DEPTH].out, strides->image) +
                          strided(plane % axes[DEPTH].out, strides->axis[DEPTH]);
        for (; height < axes[HEIGHT].out && offsets != end; height++, column = 0)
            for (; column < width && offsets != end; column++)
                *offsets++ = start + strided(height, strides->axis[HEIGHT]) +
                             strided(column, strides->axis[WIDTH]);
    }
}

static size_t columns_for(const MatmulLeaves *leaves, size_t slice) {
    size_t columns = smaller(leaves->cache_floats / slice, BLOCK_COLUMNS);
    return larger(columns - columns % leaves->panel_width, leaves->panel_width);
}

// Starts from the blocks that suit the caches, and halves them while threads would go short.
static size_t choose_blocks(Plan *plan, size_t products, size_t m, size_t most_rows) {
    size_t width = plan->leaves->panel_width, threads = (size_t)pool_threads(plan->pass->cpu->pool);
    size_t wanted = threads > 1 ? threads * BLOCKS_PER_THREAD : 1, rows = most_rows;
    size_t columns = columns_for(plan->leaves, plan->slice);
    for (;;) {
        plan->rows = even_block(m, rows, TILE_ROWS);
        plan->columns = even_block(plan->out, columns, width);
        plan->row_blocks = divide_up(m, plan->rows);
        plan->column_blocks = divide_up(plan->out, plan->columns);
        size_t blocks = products * plan->row_blocks * plan->column_blocks;
        bool can_shorten = plan->rows > (size_t)4 * TILE_ROWS;
        if (blocks >= wanted || (plan->columns == width && !can_shorten)) return blocks;
        // Threads had better share the smaller operand, and each read their own part of the other.
        if (can_shorten &&
            (plan->columns == width ||
             (plan->by_rows && (plan->rows > FEW_ROWS || plan->row_blocks < threads))))
            rows = round_up(plan->rows / 2, TILE_ROWS);
        else
            columns = round_up(plan->columns / 2, width);
    }
}

// ---- The convolution ----

static size_t slice_depth(size_t depth) { return even_block(larger(depth, 1), SLICE_DEPTH, 1); }

size_t block_columns(const Windows *windows) {
    return columns_for(windows->leaves, 3 * slice_depth(windows->depth));
}

void multiply_windows(const Windows *windows, const float *packed, size_t column, size_t next,
                      Indexed product) {
    size_t width = windows->leaves->panel_width, depth = windows->depth;
    size_t slice = slice_depth(depth), done = 0;
    Finish whole = product.finish;
    product.panel_stride = depth * width;
    do {
        product.k = smaller(slice, depth - done);
        product.a_columns = windows->in_a_row ? NULL : windows->taps + done;
        product.panels = packed + column * depth + done * width;
        size_t then =
            done + product.k < depth ? column * depth + (done + product.k) * width : next * depth;
        product.upcoming = (ptrdiff_t)then - (product.panels - packed);
        // The first slice adds the residual, and the last one the bias.
        product.finish = done + product.k == depth ? whole : finish_adding(whole.addend);
        product.finish.scale = whole.scale;
        if (done > 0) product.finish.addend = product.y;
        done += product.k;
        windows->leaves->multiply_indexed(&product);
        if (windows->in_a_row) product.a += product.k;
    } while (done < depth);
}

// Rows that follow each other go as one.
void finish_rest(const Cpu *cpu, const Epilogue *epilogue, float *y, const Indexed *product) {
    const ptrdiff_t *rows = product->y_rows;
    for (size_t i = 0, next; i < product->m && epilogue_has_rest(epilogue); i = next) {
        for (next = i + 1; next < product->m; next++)
            if (rows[next] != rows[next - 1] + (ptrdiff_t)product->n) break;
        epilogue_rest(cpu->kernels->elementwise, epilogue, (next - i) * product->n, y,
                      product->y - y + rows[i]);
    }
}

// Some rows, in the same columns of each group of a bundle.
static void convolve_block(const Plan *plan, size_t row, size_t across, size_t next) {
    const Pass *pass = plan->pass;
    const Conv *conv = &pass->conv;
    size_t first = across / plan->column_blocks * plan->bundle;
    size_t column = across % plan->column_blocks * plan->columns;
    size_t group_columns = round_up(plan->out, plan->leaves->panel_width);
    size_t end = smaller(first + plan->bundle, conv->groups);
    size_t then = next / plan->column_blocks * plan->bundle * group_columns +
                  next % plan->column_blocks * plan->columns;
    ptrdiff_t x_rows[BLOCK_ROWS], y_rows[BLOCK_ROWS];
    Finish finish = epilogue_start(&conv->epilogue);
    Indexed block = {.m = smaller(plan->rows, conv->batch * pixels_out(conv->axes) - row),
                     .n = smaller(plan->columns, plan->out - column),
                     .a_rows = x_rows,
                     .y_rows = y_rows};
    find_pixels(conv->axes, &plan->windows.strides, row, block.m, x_rows);
    find_pixels(conv->axes, &pass->y_strides, row, block.m, y_rows);
    for (size_t group = first; group < end; group++) {
        size_t channel = group * plan->out + column, own = group * group_columns + column;
        block.a = plan->windows.x + (plan->depth > 0 ? group * plan->in : 0);
        block.y = pass->y + channel;
        block.finish = finish_at(finish, channel, (ptrdiff_t)channel);
        multiply_windows(&plan->windows, plan->packed, own,
                         group + 1 < end ? own + group_columns : then, block);
    }
    block.y = pass->y + first * plan->out + column;
    block.n += (end - 1 - first) * plan->out;
    finish_rest(pass->cpu, &conv->epilogue, pass->y, &block);
}

static void convolve_blocks(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    size_t across = divide_up(plan->pass->conv.groups, plan->bundle) * plan->column_blocks;
    size_t row_step = plan->by_rows ? across : 1, step = plan->by_rows ? 1 : plan->row_blocks;
    (void)thread;
    for (size_t i = begin; i < end; i++)
        convolve_block(plan, i / row_step % plan->row_blocks * plan->rows, i / step % across,
                       (i + 1) / step % across);
}

static bool run(const Pass *pass, const float *packed, float *room) {
    const Conv *conv = &pass->conv;
    Plan plan = start_plan(pass);
    plan.windows = find_windows(pass, room);
    plan.packed = packed;
    plan.slice = slice_depth(plan.depth);
    size_t pixels = conv->batch * pixels_out(conv->axes);
    plan.by_rows = plan.depth * plan.out <= 2 * pixels * (plan.in + plan.out);
    plan.bundle = 1;
    if (plan.out <= plan.leaves->panel_width)
        plan.bundle = smaller(BUNDLE_CHANNELS / plan.out, conv->groups);
    size_t blocks = choose_blocks(&plan, divide_up(conv->groups, plan.bundle), pixels, BLOCK_ROWS);
    pool_for(pass->cpu->pool, blocks, plan.rows * plan.columns * plan.bundle * (1 + plan.depth / 8),
             convolve_blocks, &plan);
    return true;
}

// ---- The gradient of the weight ----

static void gather_block(const Plan *plan, size_t product, size_t row, size_t column,
                         float *panels) {
    const Conv *conv = &plan->pass->conv;
    size_t width = plan->leaves->panel_width, pixels = conv->batch * pixels_out(conv->axes);
    size_t chunk = product / conv->groups, group = product % conv->groups;
    size_t first = part_start(pixels, plan->chunks, chunk);
    size_t end = part_start(pixels, plan->chunks, chunk + 1);
    Matrix dy = {plan->pass->y + group * plan->out + column, (ptrdiff_t)conv->out_channels, 1, 0};
    ptrdiff_t windows[SLICE_PIXELS], sum_rows[2 * BLOCK_ROWS];
    Indexed block = {.m = smaller(plan->rows, plan->depth - row),
                     .n = smaller(plan->columns, plan->out - column),
                     .a = plan->windows.x + group * plan->in,
                     .a_rows = plan->windows.taps + row,
                     .a_columns = windows,
                     .panels = panels,
                     .panel_stride = SLICE_PIXELS * width,
                     .y = plan->target + (product * plan->depth + row) * plan->out + column,
                     .y_rows = sum_rows};
    fill_offsets(sum_rows, block.m, (ptrdiff_t)plan->out);
    if (block.n % LINE_FLOATS) // the product reads whole vectors
        memset(panels, 0, round_up(block.n, width) * SLICE_PIXELS * sizeof *panels);
    for (size_t pixel = first; pixel < end; pixel += block.k) {
        block.k = smaller(SLICE_PIXELS, end - pixel);
        block.finish = finish_adding(pixel == first ? NULL : block.y);
        find_pixels(conv->axes, &plan->windows.strides, pixel, block.k, windows);
        for (size_t j = 0; j < block.n; j += width) {
            Matrix from = matrix_from(dy, 0, pixel, j);
            plan->leaves->gather(block.k, smaller(width, block.n - j), panels + j * SLICE_PIXELS,
                                 (ptrdiff_t)width, &from);
        }
        plan->leaves->multiply_indexed(&block);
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
    const Conv *conv = &pass->conv;
    Plan plan = start_plan(pass);
    if (plan.depth == 0) return true;
    plan.windows = find_windows(pass, room);
    plan.chunks = chunks;
    plan.target = sums;
    plan.slice = SLICE_PIXELS;
    plan.by_rows = plan.depth > plan.out;
    size_t blocks = choose_blocks(&plan, chunks * conv->groups, plan.depth, (size_t)2 * BLOCK_ROWS);
    size_t pixels = conv->batch * pixels_out(conv->axes) / chunks;
    if (!pool_reserve(pass->cpu->pool, plan.columns * SLICE_PIXELS * sizeof(float))) return false;
    pool_for(pass->cpu->pool, blocks, plan.rows * plan.columns * (1 + pixels / 8), gather_blocks,
             &plan);
    return true;
}

const ConvMethod conv_direct = {packed_floats, pack,   room_floats,   run,
                                weight_floats, gather, unpack_by_taps};
