// pooling.c: pooling, with a channel in each lane.
//
// Windows may overlap, so the backward pass gives each task whole images, or some channels of one.
#include "kernels/pooling.h"

#include <string.h>

#include "kernels/slide.h"

enum { TASK_CHANNELS = 32 };

typedef struct {
    const Pooling *pooling;
    const WindowLeaves *leaves;
    Slider slider;
    const float *x, *gate;
    float *y, *dx;          // y is only read if there is a dx
    size_t channels, parts; // in a task of the backward pass, and such tasks in an image
} Plan;

Taps pooling_taps(const Pooling *pooling, int axis, size_t output) {
    const Window *window = &pooling->axes[axis];
    Taps taps = {0};
    if (pooling->adaptive) {
        taps.first = output * window->in / window->out;
        taps.count = divide_up((output + 1) * window->in, window->out) - taps.first;
    } else {
        taps = window_taps(window, output);
    }
    if (pooling->adaptive || pooling->kind != POOLING_AVERAGE_PADDED) taps.padded = taps.count;
    return taps;
}

static bool start_plan(Plan *plan, const Cpu *cpu) {
    const Pooling *pooling = plan->pooling;
    const Window *axes = pooling->axes;
    float *room = pool_workspace(cpu->pool, slider_floats(axes) * sizeof(float));
    if (!room) return false;
    plan->leaves = cpu->kernels->window;
    plan->slider = slider_start(axes, strides_in(axes, pooling->channels),
                                strides_out(axes, pooling->channels), room);
    for (int i = 0; i < WINDOW_AXES; i++)
        for (size_t out = 0; out < axes[i].out; out++)
            plan->slider.taps[i][out] = pooling_taps(pooling, i, out);
    return true;
}

static void pool_runs(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    Slide slide = {.channels = plan->pooling->channels};
    (void)thread;
    for (size_t run = begin; run < end; run++) {
        RunOffsets offsets = slider_aim(&plan->slider, run, &slide);
        slide.x = plan->x + offsets.x;
        slide.y = plan->y + offsets.y;
        (plan->pooling->kind == POOLING_MAX ? plan->leaves->max : plan->leaves->average)(&slide);
    }
}

bool cpu_pooling(const Cpu *cpu, const Pooling *pooling, float *y, const float *x) {
    const Window *axes = pooling->axes;
    if (pooling->batch == 0 || pooling->channels == 0 || pixels_out(axes) == 0) return true;
    Plan plan = {.pooling = pooling, .x = x, .y = y};
    if (!start_plan(&plan, cpu)) return false;
    size_t cost = (pixels_in(axes) + pixels_out(axes)) * pooling->channels / plan.slider.runs;
    pool_for(cpu->pool, pooling->batch * plan.slider.runs, cost, pool_runs, &plan);
    return true;
}

// Zeroes some channels of dx from the pixel at offset `*cleared` up to the one at `end`.
static void clear_pixels(const Plan *plan, size_t channel, size_t count, ptrdiff_t *cleared,
                         ptrdiff_t end) {
    size_t channels = plan->pooling->channels;
    if (count == channels && *cleared < end) {
        memset(plan->dx + *cleared, 0, (size_t)(end - *cleared) * sizeof(float));
        *cleared = end;
    }
    for (; *cleared < end; *cleared += (ptrdiff_t)channels)
        memset(plan->dx + *cleared + channel, 0, count * sizeof(float));
}

bool pooling_tiles(const Pooling *pooling) {
    for (const Window *w = pooling->axes; w != pooling->axes + WINDOW_AXES; w++) {
        bool abut = w->kernel == w->stride && w->dilation == 1 &&
                    w->out * w->stride >= w->pad_begin + w->in;
        if (pooling->adaptive ? w->in % w->out != 0 : !abut) return false;
    }
    return true;
}

// Rows of dx are zeroed just before their first use, so that they are still in the cache.
static void spread_image(const Plan *plan, size_t image, size_t channel) {
    const Slider *slider = &plan->slider;
    bool is_max = plan->pooling->kind == POOLING_MAX;
    Slide slide = {.channels = smaller(plan->channels, plan->pooling->channels - channel),
                   .sets = pooling_tiles(plan->pooling)};
    ptrdiff_t cleared = strided(image, slider->x.image), end = cleared + slider->x.image;
    if (slide.sets) cleared = end;
    for (size_t run = image * slider->runs; run < (image + 1) * slider->runs; run++) {
        RunOffsets offsets = slider_aim(slider, run, &slide);
        size_t planes = slide.taps[DEPTH]->count, rows = slide.taps[HEIGHT]->count;
        if (planes == 0 || rows == 0) continue;
        ptrdiff_t last_row = offsets.x + strided(planes - 1, slide.x_steps[DEPTH]) +
                             strided(rows - 1, slide.x_steps[HEIGHT]);
        clear_pixels(plan, channel, slide.channels, &cleared, last_row + slider->x.axis[HEIGHT]);
        slide.dx = plan->dx + offsets.x + channel;
        slide.x = is_max ? plan->x + offsets.x + channel : NULL;
        slide.gate = plan->gate ? plan->gate + offsets.x + channel : NULL;
        slide.y = plan->y + offsets.y + channel;
        (is_max ? plan->leaves->spread_max : plan->leaves->spread_average)(&slide);
    }
    clear_pixels(plan, channel, slide.channels, &cleared, end);
}

static void spread_images(void *context, size_t begin, size_t end, int thread) {
    const Plan *plan = context;
    (void)thread;
    for (size_t i = begin; i < end; i++)
        spread_image(plan, i / plan->parts, i % plan->parts * plan->channels);
}

bool cpu_pooling_backward(const Cpu *cpu, const Pooling *pooling, float *dx, const float *dy,
                          const float *x, const float *gate) {
    size_t floats = pooling->batch * pixels_in(pooling->axes) * pooling->channels;
    if (floats == 0 || pixels_out(pooling->axes) == 0) {
        memset(dx, 0, floats * sizeof *dx);
        return true;
    }
    Plan plan = {.pooling = pooling, .x = x, .gate = gate, .y = (float *)dy, .dx = dx};
    if (!start_plan(&plan, cpu)) return false;
    size_t wanted = divide_up((size_t)pool_threads(cpu->pool), pooling->batch);
    plan.channels = round_up(divide_up(pooling->channels, wanted), TASK_CHANNELS);
    plan.parts = divide_up(pooling->channels, plan.channels);
    pool_for(cpu->pool, pooling->batch * plan.parts, 2 * floats / pooling->batch / plan.parts,
             spread_images, &plan);
    return true;
}
