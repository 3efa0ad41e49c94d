// conv_depthwise.c: convolution with one channel in each group, and so with a channel in each lane.
//
// There is little arithmetic for each element, so x is read in place: a window at an edge just has
// fewer taps. The weight is packed as [taps, channels].
#include <string.h>

#include "kernels/conv_method.h"

enum { TASK_CHANNELS = 64 }; // for the gradient of the weight

typedef struct {
    const Pass *pass;
    Slider slider;
    float *weight; // packed, or the sums of the first chunk
    size_t chunks;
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

// Points `slide` at a run, from one channel on. Returns its offset in y.
static ptrdiff_t aim(const Plan *plan, size_t run, size_t channel, float *weight, Slide *slide) {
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
    return offsets.y;
}

static void convolve_runs(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    const Kernels *kernels = plan->pass->cpu->kernels;
    const Epilogue *epilogue = &plan->pass->conv.epilogue;
    Slide slide = {.channels = plan->pass->conv.groups};
    (void)thread;
    for (size_t run = begin; run < end; run++) {
        ptrdiff_t offset = aim(plan, run, 0, plan->weight, &slide);
        slide.finish = finish_at(epilogue_start(epilogue), 0, offset);
        kernels->window->convolve(&slide);
        for (size_t i = 0; epilogue_has_rest(epilogue) && i < slide.outputs; i++)
            epilogue_rest(kernels->elementwise, epilogue, slide.channels, plan->pass->y,
                          offset + strided(i, slide.y_pixel));
    }
}

static bool run(const Pass *pass, const float *packed, float *room) {
    Plan plan = {.pass = pass,
                 .slider = slider_start(pass->conv.axes, pass->x_strides, pass->y_strides, room),
                 .weight = (float *)packed};
    pool_for(pass->cpu->pool, pass->conv.batch * plan.slider.runs,
             plan.slider.length * packed_floats(pass) / 2, convolve_runs, &plan);
    return true;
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
        for (size_t run = chunk_start(runs, plan->chunks, chunk);
             run < chunk_start(runs, plan->chunks, chunk + 1); run++) {
            aim(plan, run, channel, sums, &slide);
            plan->pass->cpu->kernels->window->correlate(&slide);
        }
    }
}

static bool gather(const Pass *pass, size_t chunks, float *sums, float *room) {
    const Conv *conv = &pass->conv;
    Plan plan = {pass, slider_start(conv->axes, pass->x_strides, pass->y_strides, room), sums,
                 chunks};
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
