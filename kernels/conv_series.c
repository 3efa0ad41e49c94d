// conv_series.c: a depthwise convolution, joined to the one before it or the pointwise one after.
//
// Mobile networks widen an image, filter each channel, and narrow it again. The wide images take
// little arithmetic, and far longer to write out and read back. So a task takes one patch of the
// output through all the steps, and the wide images only ever exist as patches in its cache:
//
//     x --before--> a few channels of the patch's inputs --depthwise--> the patch --after--> y
//
// Neighbouring patches both work out the inputs on their border. Where patches must be so small
// that this costs more than it saves, `after` is left out, and then tasks can share out channels.
// Each sum is added up just as it is when the convolutions run apart.
#include "kernels/conv_method.h"

enum {
    CHUNK_CHANNELS = 32, // that `before` makes at a time, unless a panel is wider
    ASPECT = 16,         // a patch is this much wider than tall, since its rows are contiguous
    SPARED_TERMS = 32,   // writing an element and reading it back is worth this many multiply-adds
};

enum { BEFORE, MIDDLE, AFTER };

typedef struct {
    Pass pass;
    const float *packed;
    Windows windows; // unless it is the depthwise one
} Stage;

typedef struct {
    const Cpu *cpu;
    const Conv *before, *middle, *after; // the first or the last may be NULL
    size_t down, across;                 // patches in an image
    size_t chunk;                        // channels
    size_t parts;                        // tasks in a patch, of a chunk each if there are several
    Stage stages[MAX_SERIES];
} Plan;

// Part of an image: along the height and the width, the first output, the first input, and the
// windows between them.
typedef struct {
    size_t image, out[WINDOW_AXES], in[WINDOW_AXES];
    Window axes[WINDOW_AXES];
} Place;

// ---- Planning

static bool is_flat(const Conv *conv) {
    const Window *depth = &conv->axes[DEPTH];
    return conv->batch > 0 && conv->in_channels > 0 && conv->out_channels > 0 &&
           pixels_in(conv->axes) > 0 && pixels_out(conv->axes) > 0 && depth->in == 1 &&
           depth->out == 1 && depth->kernel == 1 && depth->pad_begin == 0;
}

static bool is_dense(const Conv *conv) {
    return is_flat(conv) && conv->groups == 1 && choose_method(conv) == &conv_direct;
}

static bool is_pointwise(const Conv *conv) {
    for (const Window *w = conv->axes; w != conv->axes + WINDOW_AXES; w++)
        if (w->kernel != 1 || w->stride != 1 || w->pad_begin != 0 || w->out != w->in) return false;
    return is_dense(conv);
}

static bool is_depthwise(const Conv *conv) {
    return is_flat(conv) && choose_method(conv) == &conv_depthwise;
}

// The most outputs that a patch has along an axis, and the most inputs.
static size_t outputs_along(const Plan *plan, int axis) {
    return divide_up(plan->middle->axes[axis].out, axis == HEIGHT ? plan->down : plan->across);
}

static size_t inputs_along(const Plan *plan, int axis) {
    const Window *window = &plan->middle->axes[axis];
    return smaller(window_reach(window, outputs_along(plan, axis)), window->in);
}

static size_t patch_outputs(const Plan *plan) {
    return plan->after ? outputs_along(plan, HEIGHT) * outputs_along(plan, WIDTH) : 0;
}

static size_t patch_inputs(const Plan *plan) {
    return plan->before ? inputs_along(plan, HEIGHT) * inputs_along(plan, WIDTH) : 0;
}

static size_t patch_floats(const Plan *plan) {
    return patch_inputs(plan) * plan->chunk + patch_outputs(plan) * plan->middle->groups;
}

static size_t count_tasks(const Plan *plan) {
    return plan->middle->batch * plan->down * plan->across * plan->parts;
}

// Whether patches save more than it costs them each to read the weight of `after`, and to repeat
// the work on their borders.
static bool pays(const Plan *plan) {
    if (plan->after && plan->after->out_channels > 2 * patch_outputs(plan)) return false;
    if (!plan->before) return true;
    const Window *axes = plan->middle->axes;
    double made = 1;
    for (int i = HEIGHT; i <= WIDTH; i++) {
        size_t reach = window_reach(&axes[i], 1),
               cuts = (i == HEIGHT ? plan->down : plan->across) - 1;
        size_t shared = reach - smaller(reach, axes[i].stride);
        made *= 1 + (double)cuts * (double)shared / (double)axes[i].in;
    }
    size_t terms = plan->before->in_channels * kernel_taps(plan->before->axes);
    return (made - 1) * (double)terms <= SPARED_TERMS;
}

// Cuts the image until a patch fits the cache, and the threads have shares that are nearly even.
static bool cut_patches(Plan *plan) {
    const MatmulLeaves *leaves = plan->cpu->kernels->matmul;
    size_t threads = (size_t)pool_threads(plan->cpu->pool);
    plan->chunk = round_up(CHUNK_CHANNELS, leaves->panel_width);
    plan->parts = plan->after ? 1 : divide_up(plan->middle->groups, plan->chunk);
    plan->down = plan->across = 1;
    for (;;) {
        size_t tasks = count_tasks(plan);
        size_t rows = outputs_along(plan, HEIGHT), columns = outputs_along(plan, WIDTH);
        bool is_even = 8 * tasks >= 7 * round_up(tasks, threads);
        if (is_even && patch_floats(plan) <= leaves->cache_floats * 2) return pays(plan);
        if (rows > 1 && columns <= ASPECT * rows)
            plan->down++;
        else if (columns > PATCH_PIXELS)
            plan->across++;
        else
            return false;
    }
}

// Plans to join just these.
static bool start_plan(Plan *plan, const Cpu *cpu, const Conv *convs, size_t count) {
    size_t middle = is_depthwise(&convs[0]) ? 0 : 1;
    if (count < 2 || count > middle + 2) return false;
    *plan = (Plan){.cpu = cpu,
                   .before = middle > 0 ? convs : NULL,
                   .middle = &convs[middle],
                   .after = middle + 1 < count ? &convs[middle + 1] : NULL};
    for (size_t i = 0; i + 1 < count; i++)
        if (convs[i].epilogue.residual) return false;
    return is_depthwise(plan->middle) && (!plan->before || is_dense(plan->before)) &&
           (!plan->after || is_pointwise(plan->after)) && cut_patches(plan);
}

size_t conv_series_length(const Cpu *cpu, const Conv *convs, size_t count) {
    Plan plan;
    while (count > 1 && !start_plan(&plan, cpu, convs, count)) count--;
    return count;
}

// ---- Running

static Place find_place(const Plan *plan, size_t patch) {
    size_t counts[] = {1, plan->down, plan->across};
    Place place = {.axes[DEPTH] = WINDOW_UNIT};
    for (int i = WIDTH; i >= HEIGHT; patch /= counts[i--]) {
        const Window *whole = &plan->middle->axes[i];
        place.out[i] = part_start(whole->out, counts[i], patch % counts[i]);
        size_t end = part_start(whole->out, counts[i], patch % counts[i] + 1);
        place.axes[i] = window_part(whole, place.out[i], end - place.out[i], &place.in[i]);
    }
    place.image = patch;
    return place;
}

static ptrdiff_t offset_of(const ImageStrides *strides, size_t image, const size_t *at) {
    return strided(image, strides->image) + strided(at[HEIGHT], strides->axis[HEIGHT]) +
           strided(at[WIDTH], strides->axis[WIDTH]);
}

static void fill_rectangle(ptrdiff_t *offsets, ptrdiff_t first, const ImageStrides *strides,
                           size_t rows, size_t columns) {
    for (size_t i = 0; i < rows; i++, first += strides->axis[HEIGHT])
        for (size_t j = 0; j < columns; j++) *offsets++ = first + strided(j, strides->axis[WIDTH]);
}

// A thread's memory. The tables serve `before`, and then `after`.
typedef struct {
    float *inputs;  // [pixels, chunk]
    float *outputs; // [pixels, channels]
    ptrdiff_t *a_rows, *y_rows;
} Scratch;

static size_t table_length(const Plan *plan) {
    return larger(patch_inputs(plan), patch_outputs(plan));
}

static size_t scratch_bytes(const Plan *plan) {
    return round_up(patch_floats(plan), LINE_FLOATS) * sizeof(float) +
           2 * table_length(plan) * sizeof(ptrdiff_t);
}

static Scratch find_scratch(const Plan *plan, int thread) {
    float *floats = pool_scratch(plan->cpu->pool, thread);
    ptrdiff_t *tables = (ptrdiff_t *)(floats + round_up(patch_floats(plan), LINE_FLOATS));
    return (Scratch){floats, floats + patch_inputs(plan) * plan->chunk, tables,
                     tables + table_length(plan)};
}

// Runs `before` and the depthwise convolution for `patch->channels` channels, from `first` on.
static void filter_chunks(const Plan *plan, const Place *place, const Scratch *scratch,
                          const Patch *patch, size_t first) {
    const Kernels *kernels = plan->cpu->kernels;
    const Windows *windows = &plan->stages[BEFORE].windows;
    const Epilogue *epilogue = &plan->before->epilogue;
    size_t pixels = patch->height.in * patch->width.in;
    fill_rectangle(scratch->a_rows, offset_of(&windows->strides, place->image, place->in),
                   &windows->strides, patch->height.in, patch->width.in);
    fill_offsets(scratch->y_rows, pixels, (ptrdiff_t)plan->chunk);
    for (size_t done = 0; done < patch->channels; done += plan->chunk) {
        Patch part = *patch;
        part.channels = smaller(plan->chunk, patch->channels - done);
        Indexed product = {.m = pixels,
                           .n = part.channels,
                           .a = windows->x,
                           .a_rows = scratch->a_rows,
                           .y = scratch->inputs,
                           .y_rows = scratch->y_rows,
                           .finish = finish_at(epilogue_start(epilogue), first + done, 0)};
        multiply_windows(windows, plan->stages[BEFORE].packed, first + done,
                         first + done + plan->chunk, product);
        finish_rest(plan->cpu, epilogue, product.y, &product);
        part.x = scratch->inputs;
        part.x_pixel = (ptrdiff_t)plan->chunk;
        part.x_row = strided(patch->width.in, part.x_pixel);
        part.weight += done;
        part.y += done;
        part.finish = finish_at(part.finish, done, (ptrdiff_t)done);
        kernels->window->convolve(&part);
    }
}

static void narrow_patch(const Plan *plan, const Place *place, const Scratch *scratch) {
    const Pass *pass = &plan->stages[AFTER].pass;
    const Windows *windows = &plan->stages[AFTER].windows;
    const Epilogue *epilogue = &plan->after->epilogue;
    size_t pixels = pixels_out(place->axes), all = plan->after->out_channels;
    size_t columns = even_block(all, block_columns(windows), windows->leaves->panel_width);
    fill_offsets(scratch->a_rows, pixels, (ptrdiff_t)plan->middle->groups);
    fill_rectangle(scratch->y_rows, offset_of(&pass->y_strides, place->image, place->out),
                   &pass->y_strides, place->axes[HEIGHT].out, place->axes[WIDTH].out);
    for (size_t done = 0; done < all; done += columns) {
        Indexed product = {.m = pixels,
                           .n = smaller(columns, all - done),
                           .a = scratch->outputs,
                           .a_rows = scratch->a_rows,
                           .y = pass->y + done,
                           .y_rows = scratch->y_rows,
                           .finish = finish_at(epilogue_start(epilogue), done, (ptrdiff_t)done)};
        multiply_windows(windows, plan->stages[AFTER].packed, done,
                         done + product.n < all ? done + columns : done, product);
        finish_rest(plan->cpu, epilogue, pass->y, &product);
    }
}

static void run_patch(const Plan *plan, size_t index, size_t first, size_t channels, int thread) {
    const Pass *pass = &plan->stages[MIDDLE].pass;
    Place place = find_place(plan, index);
    Scratch scratch = find_scratch(plan, thread);
    float *y = plan->after ? scratch.outputs : pass->y;
    ImageStrides y_strides = plan->after ? strides_out(place.axes, channels) : pass->y_strides;
    ptrdiff_t offset =
        plan->after ? 0 : offset_of(&y_strides, place.image, place.out) + (ptrdiff_t)first;
    Patch patch = {.height = place.axes[HEIGHT],
                   .width = place.axes[WIDTH],
                   .planes = 1,
                   .channels = channels,
                   .weight = plan->stages[MIDDLE].packed + first,
                   .weight_tap = plan->middle->groups,
                   .y = y + offset,
                   .y_row = y_strides.axis[HEIGHT],
                   .y_pixel = y_strides.axis[WIDTH],
                   .finish = finish_at(epilogue_start(&plan->middle->epilogue), first, offset)};
    if (plan->before) {
        filter_chunks(plan, &place, &scratch, &patch, first);
    } else {
        patch.x = pass->x + offset_of(&pass->x_strides, place.image, place.in);
        patch.x_row = pass->x_strides.axis[HEIGHT];
        patch.x_pixel = pass->x_strides.axis[WIDTH];
        plan->cpu->kernels->window->convolve(&patch);
    }
    finish_patch(plan->cpu, &plan->middle->epilogue, y, &patch);
    if (plan->after) narrow_patch(plan, &place, &scratch);
}

static void run_tasks(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    size_t channels = plan->middle->groups, parts = plan->parts;
    for (size_t i = begin, count; i < end; i += count) {
        count = smaller(end - i, parts - i % parts);
        size_t first = i % parts * plan->chunk;
        size_t last = i % parts + count == parts ? channels : first + count * plan->chunk;
        run_patch(plan, i / parts, first, last - first, thread);
    }
}

// The room for a weight that is yet to be packed.
static size_t packing_floats(const Pass *pass) {
    return pass->conv.packed ? 0 : packed_lines(pass);
}

static size_t stage_floats(const Stage *stage) {
    const Pass *pass = &stage->pass;
    size_t floats = is_dense(&pass->conv) ? conv_direct.room_floats(pass) : 0;
    floats = capped_sum(floats, packing_floats(pass) + LINE_FLOATS);
    return floats - floats % LINE_FLOATS;
}

static void start_stage(Stage *stage, float *room) {
    const Pass *pass = &stage->pass;
    stage->packed = pass->conv.packed ? pass->conv.packed->panels : room;
    if (!pass->conv.packed) choose_method(&pass->conv)->pack(pass, room);
    if (is_dense(&pass->conv)) stage->windows = find_windows(pass, room + packing_floats(pass));
}

bool cpu_conv_series(const Cpu *cpu, const Conv *convs, size_t count, float *y, const float *x,
                     const float *const *weights) {
    Plan plan;
    if (!start_plan(&plan, cpu, convs, count)) return cpu_conv(cpu, convs, y, x, weights[0]);
    Stage *stages = &plan.stages[plan.before ? BEFORE : MIDDLE];
    size_t starts[MAX_SERIES + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        stages[i].pass = start_pass(cpu, &convs[i], y, x, weights[i]);
        starts[i + 1] = capped_sum(starts[i], stage_floats(&stages[i]));
    }
    float *room = pool_workspace(cpu->pool, capped_product(starts[count], sizeof(float)));
    if (!room || !pool_reserve(cpu->pool, scratch_bytes(&plan))) return false;
    for (size_t i = 0; i < count; i++) start_stage(&stages[i], room + starts[i]);
    pool_for(cpu->pool, count_tasks(&plan), 4 * patch_floats(&plan), run_tasks, &plan);
    return true;
}
