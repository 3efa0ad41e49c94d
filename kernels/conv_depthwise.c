// conv_depthwise.c: convolution with one channel in each group, and so with a channel in each lane.
//
// There is little arithmetic for each element, so x is read in place: a window at an edge just has
// fewer taps. The weight is packed as [taps, channels].
#include <string.h>

#include "kernels/conv_method.h"

enum {
    RUN_PIXELS = 64, // of one row, in a task
    TASK_CHANNELS = 64,
};

typedef struct {
    const Pass *pass;
    Slider slider;
    float *weight; // packed, or the sums of the first chunk
    size_t chunks;
    size_t columns, channels; // of a task of the convolution
} Plan;

static void pack(const Pass *pass, float *packed) {
    const Conv *conv = &pass->conv;
    for (size_t tap = 0; tap < kernel_taps(conv->axes); tap++) {
        const float *from = pass->filters.data + tap_offset(conv->axes, pass->filters.axis, tap);
        for (size_t i = 0; i < conv->groups; i++) *packed++ = from[strided(i, pass->filters.group)];
    }
}

static size_t packed_floats(const Pass *pass) {
    return pass->conv.groups * kernel_taps(pass->conv.axes);
}

static size_t room_floats(const Pass *pass) { return slider_floats(pass->conv.axes); }

// ---- The convolution ----

void finish_patch(const Cpu *cpu, const Epilogue *epilogue, float *y, const Patch *patch) {
    size_t together = patch->y_pixel == (ptrdiff_t)patch->channels ? patch->width.out : 1;
    for (size_t i = 0; i < patch->height.out && epilogue_has_rest(epilogue); i++)
        for (size_t j = 0; j < patch->width.out; j += together)
            epilogue_rest(cpu->kernels->elementwise, epilogue, together * patch->channels, y,
                          patch->y - y + strided(i, patch->y_row) + strided(j, patch->y_pixel));
}

// Some outputs of one row, which is counted through the batch.
static void convolve_run(const Plan *plan, size_t row, size_t column, size_t channel) {
    const Pass *pass = plan->pass;
    const Window *axes = pass->conv.axes;
    const ImageStrides *x = &pass->x_strides, *y = &pass->y_strides;
    size_t plane = row / axes[HEIGHT].out, image = plane / axes[DEPTH].out, top, left;
    size_t columns = smaller(plan->columns, axes[WIDTH].out - column), all = pass->conv.groups;
    row %= axes[HEIGHT].out;
    plane %= axes[DEPTH].out;
    Taps planes = window_taps(&axes[DEPTH], plane);
    ptrdiff_t offset = strided(image, y->image) + strided(plane, y->axis[DEPTH]) +
                       strided(row, y->axis[HEIGHT]) + strided(column, y->axis[WIDTH]) +
                       (ptrdiff_t)channel;
    Patch patch = {.height = window_part(&axes[HEIGHT], row, 1, &top),
                   .width = window_part(&axes[WIDTH], column, columns, &left),
                   .planes = planes.count,
                   .channels = smaller(plan->channels, all - channel),
                   .weight = plan->weight +
                             planes.skipped * axes[HEIGHT].kernel * axes[WIDTH].kernel * all +
                             channel,
                   .weight_tap = all,
                   .y = pass->y + offset,
                   .x_plane = step_of(planes.count, axes[DEPTH].dilation, x->axis[DEPTH]),
                   .x_row = x->axis[HEIGHT],
                   .x_pixel = x->axis[WIDTH],
                   .y_pixel = y->axis[WIDTH],
                   .finish = finish_at(epilogue_start(&pass->conv.epilogue), channel, offset)};
    patch.x = pass->x + strided(image, x->image) + strided(planes.first, x->axis[DEPTH]) +
              strided(top, x->axis[HEIGHT]) + strided(left, x->axis[WIDTH]) + channel;
    pass->cpu->kernels->window->convolve(&patch);
    finish_patch(pass->cpu, &pass->conv.epilogue, pass->y, &patch);
}

static void convolve_runs(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    size_t pieces = divide_up(plan->pass->conv.axes[WIDTH].out, plan->columns);
    size_t parts = divide_up(plan->pass->conv.groups, plan->channels);
    (void)thread;
    for (size_t i = begin; i < end; i++)
        convolve_run(plan, i / parts / pieces, i / parts % pieces * plan->columns,
                     i % parts * plan->channels);
}

// The channels are shared out only if the rows are too few for the threads.
static bool run(const Pass *pass, const float *packed, float *room) {
    const Conv *conv = &pass->conv;
    size_t width = conv->axes[WIDTH].out, threads = (size_t)pool_threads(pass->cpu->pool);
    Plan plan = {.pass = pass,
                 .weight = (float *)packed,
                 .columns = even_block(width, RUN_PIXELS, PATCH_PIXELS)};
    size_t runs = conv->batch * pixels_out(conv->axes) / width * divide_up(width, plan.columns);
    (void)room;
    plan.channels = round_up(divide_up(conv->groups, divide_up(2 * threads, runs)), TASK_CHANNELS);
    pool_for(pass->cpu->pool, runs * divide_up(conv->groups, plan.channels),
             plan.columns * plan.channels * (2 + kernel_taps(conv->axes) / 8), convolve_runs,
             &plan);
    return true;
}

// ---- The gradient of the weight ----

// Points `slide` at a run, from one channel on.
static void aim(const Plan *plan, size_t run, size_t channel, float *weight, Slide *slide) {
    const Pass *pass = plan->pass;
    RunOffsets offsets = slider_aim(&plan->slider, run, slide);
    slide->x = pass->x + offsets.x + channel;
    slide->y = pass->y + offsets.y + channel;
    slide->weight = weight + channel;
    ptrdiff_t step = (ptrdiff_t)pass->conv.groups;
    for (int i = WINDOW_AXES; i-- > 0; step = strided(pass->conv.axes[i].kernel, step)) {
        slide->weight_steps[i] = step;
        if (i != WIDTH) slide->weight += strided(slide->taps[i]->skipped, step);
    }
}

static void gather_chunks(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    const Conv *conv = &plan->pass->conv;
    size_t parts = divide_up(conv->groups, TASK_CHANNELS), runs = conv->batch * plan->slider.runs;
    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t chunk = i / parts, channel = i % parts * TASK_CHANNELS;
        float *sums = plan->weight + chunk * packed_floats(plan->pass);
        Slide slide = {.channels = smaller(TASK_CHANNELS, conv->groups - channel)};
        for (size_t tap = 0; tap < kernel_taps(conv->axes); tap++)
            memset(sums + tap * conv->groups + channel, 0, slide.channels * sizeof *sums);
        for (size_t run = part_start(runs, plan->chunks, chunk);
             run < part_start(runs, plan->chunks, chunk + 1); run++) {
            aim(plan, run, channel, sums, &slide);
            plan->pass->cpu->kernels->window->correlate(&slide);
        }
    }
}

static bool gather(const Pass *pass, size_t chunks, float *sums, float *room) {
    const Conv *conv = &pass->conv;
    Plan plan = {.pass = pass,
                 .slider = slider_start(conv->axes, pass->x_strides, pass->y_strides, room),
                 .weight = sums,
                 .chunks = chunks};
    size_t cost = conv->batch * pixels_out(conv->axes) / chunks * kernel_taps(conv->axes);
    pool_for(pass->cpu->pool, chunks * divide_up(conv->groups, TASK_CHANNELS), cost * TASK_CHANNELS,
             gather_chunks, &plan);
    return true;
}

static void unpack(const Pass *pass, float *weight, const float *sums) {
    size_t taps = kernel_taps(pass->conv.axes), channels = pass->conv.groups;
    pass->cpu->kernels->matmul->gather(channels, taps, weight, (ptrdiff_t)taps,
                                       &(Matrix){sums, 1, (ptrdiff_t)channels, 0});
}

const ConvMethod conv_depthwise = {packed_floats, pack,   room_floats, run,
                                   packed_floats, gather, unpack};
