// conv.c: chooses a method for a convolution, and puts its gradients in terms that methods know.
//
// The choice follows from the shape alone, so that results do not depend on threads or on packing.
#include <stdlib.h>
#include <string.h>

#include "kernels/conv_method.h"
#include "kernels/copy.h"
#include "kernels/rows.h"

enum {
    CHUNK_PIXELS = 1024,        // enough to pay for a set of sums for the gradient of the weight
    CHUNK_SUM_FLOATS = 1 << 20, // in all the sets, unless one is larger
    MAX_CHUNKS = 64,
    MOST_PLANES = 4,
};

const ConvMethod *choose_method(const Conv *conv) {
    bool depthwise = conv->groups > 1 && conv->in_channels == conv->groups &&
                     conv->out_channels == conv->groups && kernel_taps(conv->axes) > 0;
    if (depthwise) return &conv_depthwise;
    return winograd_pays(conv) ? &conv_winograd : &conv_direct;
}

bool conv_takes_planes(const Conv *conv) {
    return conv->groups == 1 && conv->in_channels <= MOST_PLANES;
}

Pass start_pass(const Cpu *cpu, const Conv *conv, const float *y, const float *x,
                const float *weight) {
    Pass pass = {.cpu = cpu,
                 .conv = *conv,
                 .filters.data = weight,
                 .x = x,
                 .y = (float *)y,
                 .x_strides = strides_in(conv->axes, conv->is_planar ? 1 : conv->in_channels),
                 .y_strides = strides_out(conv->axes, conv->out_channels)};
    Filters *filters = &pass.filters;
    filters->in = 1;
    for (int i = WINDOW_AXES; i-- > 0;) {
        filters->axis[i] = filters->in;
        filters->in = strided(conv->axes[i].kernel, filters->in);
    }
    filters->out = strided(conv->in_channels / conv->groups, filters->in);
    filters->group = strided(conv->out_channels / conv->groups, filters->out);
    return pass;
}

// The pool's workspace: `floats` for the caller, and then the method's `room`.
static float *find_room(const Pass *pass, const ConvMethod *method, size_t floats, float **room) {
    size_t total = capped_sum(capped_sum(floats, LINE_FLOATS), method->room_floats(pass));
    float *workspace = pool_workspace(pass->cpu->pool, capped_product(total, sizeof(float)));
    if (workspace) *room = workspace + round_up(floats, LINE_FLOATS);
    return workspace;
}

// `panels` is the packed weight, or NULL.
static bool run_pass(const Pass *pass, const float *panels) {
    const Conv *conv = &pass->conv;
    if (conv->batch == 0 || conv->out_channels == 0 || pixels_out(conv->axes) == 0) return true;
    const ConvMethod *method = choose_method(conv);
    float *room, *packed = find_room(pass, method, panels ? 0 : method->packed_floats(pass), &room);
    if (!packed) return false;
    if (!panels) method->pack(pass, packed);
    return method->run(pass, panels ? panels : packed, room);
}

bool cpu_conv(const Cpu *cpu, const Conv *conv, float *y, const float *x, const float *weight) {
    Pass pass = start_pass(cpu, conv, y, x, weight);
    return run_pass(&pass, conv->packed ? conv->packed->panels : NULL);
}

// ---- The gradient of x ----
//
// Pixels of x that are a stride apart met the same taps of the weight. So each such phase of x is
// a convolution of y with those taps in reverse, at a stride of 1, and no zero is multiplied.

static size_t common_divisor(size_t a, size_t b) {
    while (b != 0) {
        size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

// Narrows one axis of `pass`, which makes x from y, to a phase of the convolution's `window`.
// Any of its pointers may be NULL.
static void narrow_to_phase(Pass *pass, int axis, const Window *window, size_t phase) {
    size_t stride = window->stride, common = common_divisor(stride, window->dilation);
    size_t tap_step = stride / common, position = phase + window->pad_begin, first = 0;
    while (first < window->kernel && first * window->dilation % stride != position % stride)
        first++;
    Window *own = &pass->conv.axes[axis];
    *own = (Window){.in = window->out,
                    .out = divide_up(window->in - phase, stride),
                    .kernel = divide_up(window->kernel - first, tap_step),
                    .stride = 1,
                    .dilation = window->dilation / common};

    ptrdiff_t shift = strided(phase, pass->y_strides.axis[axis]);
    if (pass->y) pass->y += shift;
    if (pass->conv.epilogue.residual) pass->conv.epilogue.residual += shift;
    pass->y_strides.axis[axis] *= (ptrdiff_t)stride;
    if (own->kernel == 0) return;

    size_t last = first + (own->kernel - 1) * tap_step, reach = last * window->dilation;
    if (pass->filters.data) pass->filters.data += strided(last, pass->filters.axis[axis]);
    pass->filters.axis[axis] *= -(ptrdiff_t)tap_step;
    if (reach >= position) {
        own->pad_begin = (reach - position) / stride;
    } else {
        size_t cropped = smaller((position - reach) / stride, own->in);
        own->in -= cropped;
        if (own->in > 0 && pass->x) pass->x += strided(cropped, pass->x_strides.axis[axis]);
    }
}

static size_t phases_along(const Window *window) { return smaller(window->stride, window->in); }

static size_t count_phases(const Conv *conv) {
    return phases_along(&conv->axes[0]) * phases_along(&conv->axes[1]) *
           phases_along(&conv->axes[2]);
}

// The pass that makes one phase of x, from the one that would make y.
static Pass find_phase(const Pass *forward, size_t phase) {
    Pass pass = *forward;
    pass.conv.in_channels = forward->conv.out_channels;
    pass.conv.out_channels = forward->conv.in_channels;
    pass.filters.out = forward->filters.in;
    pass.filters.in = forward->filters.out;
    pass.x = forward->y;
    pass.x_strides = forward->y_strides;
    pass.y = (float *)forward->x;
    pass.y_strides = forward->x_strides;
    for (int i = 0; i < WINDOW_AXES; i++) {
        const Window *window = &forward->conv.axes[i];
        narrow_to_phase(&pass, i, window, phase % phases_along(window));
        phase /= phases_along(window);
    }
    return pass;
}

size_t packed_lines(const Pass *pass) {
    return round_up(choose_method(&pass->conv)->packed_floats(pass), LINE_FLOATS);
}

bool cpu_conv_transposed(const Cpu *cpu, const Conv *conv, float *x, const float *y,
                         const float *weight) {
    Pass forward = start_pass(cpu, conv, y, x, weight);
    const float *panels = conv->packed ? conv->packed->panels : NULL;
    for (size_t phase = 0; phase < count_phases(conv); phase++) {
        Pass pass = find_phase(&forward, phase);
        if (!run_pass(&pass, panels)) return false;
        if (panels) panels += packed_lines(&pass);
    }
    return true;
}

// ---- Packing ahead: the panels of each pass in turn, and then what they were packed for ----

typedef struct {
    Conv conv;
    bool transposed;
} Purpose;

enum { PURPOSE_FLOATS = sizeof(Purpose) / sizeof(float) };

static size_t count_passes(const Purpose *purpose) {
    return purpose->transposed ? count_phases(&purpose->conv) : 1;
}

static Pass find_pass(const Cpu *cpu, const Purpose *purpose, const float *weight, size_t index) {
    Pass forward = start_pass(cpu, &purpose->conv, NULL, NULL, weight);
    return purpose->transposed ? find_phase(&forward, index) : forward;
}

Packed *conv_pack(const Cpu *cpu, const Conv *conv, bool transposed, const float *weight) {
    Purpose purpose = {*conv, transposed};
    purpose.conv.epilogue = (Epilogue){0};
    size_t floats = PURPOSE_FLOATS;
    for (size_t i = 0; i < count_passes(&purpose); i++) {
        Pass pass = find_pass(cpu, &purpose, weight, i);
        floats += packed_lines(&pass);
    }
    Packed *packed = packed_allocate_lasting(floats);
    if (!packed) return NULL;
    packed->is_for_conv = true;
    float *panels = packed->panels;
    for (size_t i = 0; i < count_passes(&purpose); i++) {
        Pass pass = find_pass(cpu, &purpose, weight, i);
        choose_method(&pass.conv)->pack(&pass, panels);
        panels += packed_lines(&pass);
    }
    memcpy(panels, &purpose, sizeof purpose);
    return packed;
}

// Whether the phases along an axis meet the same taps.
static bool have_same_phases(const Window *a, const Window *b) {
    return a->stride == b->stride && a->dilation == b->dilation && a->pad_begin == b->pad_begin &&
           phases_along(a) == phases_along(b);
}

bool conv_suits(const Conv *conv, bool transposed, const Packed *packed) {
    Purpose old, fresh = {*conv, transposed};
    if (!packed->is_for_conv) return false;
    memcpy(&old, packed->panels + packed->floats - PURPOSE_FLOATS, sizeof old);
    if (old.transposed != transposed || old.conv.groups != conv->groups) return false;
    if (!transposed) return choose_method(&old.conv) == choose_method(conv);
    for (int i = 0; i < WINDOW_AXES; i++)
        if (!have_same_phases(&old.conv.axes[i], &conv->axes[i])) return false;
    for (size_t i = 0; i < count_passes(&fresh); i++) {
        Pass was = find_pass(NULL, &old, NULL, i), is = find_pass(NULL, &fresh, NULL, i);
        if (choose_method(&was.conv) != choose_method(&is.conv)) return false;
    }
    return true;
}

// ---- The gradient of the weight ----

ptrdiff_t tap_offset(const Window *axes, const ptrdiff_t *steps, size_t tap) {
    ptrdiff_t offset = 0;
    for (int i = WINDOW_AXES; i-- > 0; tap /= axes[i].kernel)
        offset += strided(tap % axes[i].kernel, steps[i]);
    return offset;
}

size_t weight_floats(const Pass *pass) { return pass->conv.groups * (size_t)pass->filters.group; }

void unpack_by_taps(const Pass *pass, float *weight, const float *sums) {
    const Conv *conv = &pass->conv;
    const Filters *filters = &pass->filters;
    size_t in = conv->in_channels / conv->groups, out = conv->out_channels / conv->groups;
    Copy copy = {.element_size = sizeof(float),
                 .rank = 4,
                 .shape = {conv->groups, kernel_taps(conv->axes), in, out},
                 .to = weight,
                 .from = sums,
                 .to_strides = {filters->group, 1, filters->in, filters->out},
                 .from_strides = {filters->group, (ptrdiff_t)(in * out), (ptrdiff_t)out, 1}};
    cpu_copy(pass->cpu, &copy);
}

bool cpu_conv_weight_gradient(const Cpu *cpu, const Conv *conv, float *weight, const float *x,
                              const float *y) {
    Pass pass = start_pass(cpu, conv, y, x, NULL);
    size_t pixels = conv->batch * pixels_out(conv->axes);
    if (pixels == 0 || weight_floats(&pass) == 0) {
        memset(weight, 0, weight_floats(&pass) * sizeof *weight);
        return true;
    }
    const ConvMethod *method = choose_method(conv);
    size_t floats = method->sum_floats(&pass), chunks = 1;
    while (chunks < MAX_CHUNKS && 2 * chunks * CHUNK_PIXELS <= pixels &&
           2 * chunks * floats <= CHUNK_SUM_FLOATS)
        chunks *= 2;
    float *room, *total = find_room(&pass, method, (chunks + (chunks > 1)) * floats, &room);
    if (!total) return false;
    float *sums = chunks > 1 ? total + floats : total;
    if (!method->gather(&pass, chunks, sums, room)) return false;
    if (chunks > 1 && !cpu_reduce(cpu, REDUCE_SUM, 1, chunks, floats, total, sums)) return false;
    method->unpack(&pass, weight, total);
    return true;
}
