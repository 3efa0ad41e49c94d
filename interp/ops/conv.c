// conv.c: convolution and pooling in one and two dimensions, with channels first.
//
// The kernels take f32. For f64 and integers the same results are spelt out with other ops, over a
// view of the windows.
#include "kernels/conv.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "interp/ops/args.h"

typedef struct {
    Window axes[2]; // height and width; in one dimension the height is WINDOW_UNIT
    size_t groups;
    PoolingKind kind;
} Sliding;

static bool conv_run(Job *job) {
    const Sliding *sliding = job->params;
    const Shape *in = &job_input(job, 0)->shape;
    Conv conv = {.batch = (size_t)in->size[0],
                 .in_channels = (size_t)in->size[1],
                 .out_channels = (size_t)job->out->shape.size[1],
                 .groups = sliding->groups,
                 .height = sliding->axes[0],
                 .width = sliding->axes[1]};
    conv.x = job_elements(job, job_input(job, 0));
    conv.weight = job_elements(job, job_input(job, 1));
    if (!conv.x || !conv.weight || !job_epilogue(job, &conv.epilogue)) return false;
    conv.y = (float *)job->out->data;
    return cpu_conv(job->cpu, &conv) || fail_memory(job->err);
}

static double conv_flops(const Node *node) {
    const Shape *weight = &node->inputs[1]->shape;
    Shape filter = shape_axes(weight, 1, weight->rank);
    return flops_per_output(node) * (2 * (double)shape_elements(&filter) + (node->input_count > 2));
}

static const Op op_conv = {.name = "conv",
                           .kind = OP_PRODUCT,
                           .bias_axis = 1,
                           .params_size = sizeof(Sliding),
                           .run = conv_run,
                           .flops = conv_flops};

static bool pool_run(Job *job) {
    const Sliding *sliding = job->params;
    Pooling pooling = {.kind = sliding->kind,
                       .planes = (size_t)(job->out->shape.size[0] * job->out->shape.size[1]),
                       .height = sliding->axes[0],
                       .width = sliding->axes[1],
                       .x = job_elements(job, job_input(job, 0))};
    if (!pooling.x || !job_allocate(job)) return false;
    pooling.y = (float *)job->out->data;
    return cpu_pooling(job->cpu, &pooling) || fail_memory(job->err);
}

static double pool_flops(const Node *node) {
    const Sliding *sliding = (const Sliding *)node->params;
    return flops_per_output(node) * (double)sliding->axes[0].kernel *
           (double)sliding->axes[1].kernel;
}

static const Op op_pool = {
    .name = "pool", .params_size = sizeof(Sliding), .run = pool_run, .flops = pool_flops};

// [batch, channels, kernel height, kernel width, out height, out width]. The padding is filled with
// `padding`, and whatever the last window overhangs beyond that with `overhang`.
static Node *build_windows(Builder *b, Node *x, const Window axes[2], Node *padding,
                           Node *overhang) {
    if (b->failed) return NULL;
    int64_t batch = x->shape.size[0], channels = x->shape.size[1];
    x = build_reshape(b, x,
                      &(Shape){4, {batch, channels, (int64_t)axes[0].in, (int64_t)axes[1].in}});
    for (int i = 0; i < 2; i++)
        x = build_pad(b, x, 2 + i, (int64_t)axes[i].pad_begin, (int64_t)axes[i].pad_end, padding);
    View view = view_whole(&(Shape){2, {batch, channels}});
    for (int i = 0; i < 2 && x; i++) {
        const Window *w = &axes[i];
        int64_t reach = (int64_t)((w->out - 1) * w->stride + (w->kernel - 1) * w->dilation + 1);
        x = build_pad(b, x, 2 + i, 0, reach - x->shape.size[2 + i], overhang);
        view_add_axis(b, &view, 2 + i, (int64_t)w->kernel, (int64_t)w->dilation);
    }
    for (int i = 0; i < 2; i++)
        view_add_axis(b, &view, 2 + i, (int64_t)axes[i].out, (int64_t)axes[i].stride);
    return build_view(b, x, &view);
}

static Node *spell_out_conv(Builder *b, Node *const inputs[3], const Sliding *sliding,
                            const Shape *shape) {
    Node *zero = build_integer(b, 0), *weight = inputs[1];
    Node *windows = build_windows(b, inputs[0], sliding->axes, zero, zero);
    if (!windows) return NULL;
    Shape filter = shape_axes(&weight->shape, 1, weight->shape.rank);
    int64_t groups = (int64_t)sliding->groups, taps = shape_elements(&filter),
            channels = shape->size[1];
    int64_t places = size_at(&windows->shape, -2) * size_at(&windows->shape, -1);
    windows = build_reshape(b, windows, &(Shape){4, {shape->size[0], groups, taps, places}});
    weight = build_reshape(b, weight, &(Shape){3, {groups, channels / groups, taps}});
    Node *y = build_reshape(b, build_matmul(b, weight, windows), shape);
    if (!inputs[2]) return y;
    return build_binary(b, &op_add, y,
                        build_reshape(b, inputs[2], &(Shape){shape->rank - 1, {channels, 1, 1}}));
}

static Node *lowest_value(Builder *b, DType dtype) {
    if (dtype_is_float(dtype)) return build_real(b, -INFINITY);
    bool has_sign = dtype_is_integer(dtype) && !dtype_is_unsigned(dtype);
    return build_integer(b, has_sign ? INT64_MIN >> (64 - 8 * dtype_size(dtype)) : 0);
}

static Node *spell_out_pool(Builder *b, Node *x, const Sliding *sliding, const Shape *shape) {
    const Axes window = {.mask = 1U << 2 | 1U << 3};
    if (sliding->kind == POOLING_MAX) {
        Node *lowest = lowest_value(b, x->dtype);
        Node *windows = build_windows(b, x, sliding->axes, lowest, lowest);
        return build_reshape(b, build_reduce(b, &reduce_max, windows, window), shape);
    }
    Node *zero = build_integer(b, 0), *one = build_integer(b, 1);
    Shape one_plane = x->shape;
    one_plane.size[0] = one_plane.size[1] = 1;
    Node *counted = build_windows(b, build_full(b, one, x->dtype, &one_plane), sliding->axes,
                                  sliding->kind == POOLING_AVERAGE_PADDED ? one : zero, zero);
    Node *sums =
        build_reduce(b, &reduce_sum, build_windows(b, x, sliding->axes, zero, zero), window);
    return build_reshape(
        b, build_binary(b, &op_div, sums, build_reduce(b, &reduce_sum, counted, window)), shape);
}

// What a script's function does.
typedef struct {
    int dimensions;
    bool averages;
} Variant;

static int dimensions_of(const Builder *b) { return ((const Variant *)b->variant)->dimensions; }

typedef struct {
    size_t of[2]; // height and width
} Pair;

// One int for all dimensions, or one for each. In one dimension the height gets `least`.
static Pair arg_pair(Builder *b, Value value, const char *name, int least) {
    int dimensions = dimensions_of(b);
    int64_t given[2];
    int count = arg_ints(b, value, given, dimensions);
    Pair pair = {{(size_t)least, (size_t)least}};
    if (count == 0) build_fail(b, "%s got an empty %s", b->name, name);
    for (int i = 0; i < dimensions && count > 0; i++) {
        int64_t size = given[i % count];
        if (size < least || size > INT32_MAX)
            build_fail(b, "%s needs a %s from %d to 2^31 - 1, got %" PRId64, b->name, name, least,
                       size);
        else
            pair.of[2 - dimensions + i] = (size_t)size;
    }
    return pair;
}

static Node *with_batch(Builder *b, Node *x) {
    int dimensions = dimensions_of(b);
    if (x->shape.rank == dimensions + 2) return x;
    if (x->shape.rank == dimensions + 1) return build_unsqueeze(b, x, 0);
    return build_fail(b, "%s needs an input [batch, channels, %s], or one with no batch, got %s",
                      b->name, dimensions == 1 ? "length" : "height, width",
                      shape_show(&x->shape).text);
}

// Completes the windows from the input's shape, and gives the output's.
static Shape slide(Builder *b, const Node *x, Window axes[2], bool ceil_mode) {
    Shape shape = x->shape;
    if (shape.rank == 3) axes[0] = WINDOW_UNIT;
    for (int axis = 2; axis < shape.rank; axis++) {
        Window *window = &axes[axis + 2 - shape.rank];
        window->in = (size_t)shape.size[axis];
        window->out = window->in ? window_count(window, ceil_mode) : 0;
        if (window->out == 0)
            build_fail(b, "%s has a window of %zu, which does not fit in axis %d of %s", b->name,
                       (window->kernel - 1) * window->dilation + 1, axis,
                       shape_show(&x->shape).text);
        shape.size[axis] = (int64_t)window->out;
    }
    return shape;
}

static void set_padding(Builder *b, Window axes[2], Value value) {
    const char *name = value.type == VALUE_STR ? value.string->bytes : NULL;
    bool same = name && strcmp(name, "same") == 0;
    if (name && !same && strcmp(name, "valid") != 0)
        build_fail(b, "%s needs a padding of ints, \"same\" or \"valid\", got '%s'", b->name, name);
    Pair padding = arg_pair(b, name ? value_int(0) : value, "padding", 0);
    for (int i = 0; i < 2; i++) {
        if (same && axes[i].stride != 1) build_fail(b, "the padding \"same\" needs a stride of 1");
        size_t total = same ? (axes[i].kernel - 1) * axes[i].dilation : 2 * padding.of[i];
        if (total > (size_t)MAX_ELEMENTS) build_fail(b, "a padding of %zu is too large", total);
        axes[i].pad_begin = total / 2;
        axes[i].pad_end = total - total / 2;
    }
}

static bool check_filters(Builder *b, const Node *x, const Node *weight, const Node *bias,
                          int64_t groups) {
    if (b->failed) return false;
    const Shape *w = &weight->shape;
    bool fits = w->rank == x->shape.rank && groups > 0 && x->shape.size[1] % groups == 0 &&
                w->size[0] % groups == 0 && w->size[1] == x->shape.size[1] / groups;
    for (int axis = 1; fits && axis < w->rank; axis++)
        fits = w->size[axis] > 0 && w->size[axis] <= INT32_MAX;
    if (!fits)
        build_fail(b, "%s cannot convolve an input %s with a weight %s, with groups = %" PRId64,
                   b->name, shape_show(&x->shape).text, shape_show(w).text, groups);
    else if (bias && !shape_equal(&bias->shape, &(Shape){1, {w->size[0]}}))
        build_fail(b, "%s needs one bias for each filter of %s, got %s", b->name,
                   shape_show(w).text, shape_show(&bias->shape).text);
    return !b->failed;
}

static Node *conv(Builder *b, Node *input, const Value *args) {
    Node *x = with_batch(b, input), *weight = arg_tensor(b, args[1]),
         *bias = arg_optional(b, args[2]);
    if (!check_filters(b, x, weight, bias, args[6].integer)) return NULL;
    Pair stride = arg_pair(b, args[3], "stride", 1), dilation = arg_pair(b, args[5], "dilation", 1);
    Sliding sliding = {.groups = (size_t)args[6].integer};
    for (int i = 0; i < 2; i++) {
        int64_t kernel = i < 2 - dimensions_of(b) ? 1 : size_at(&weight->shape, i - 2);
        sliding.axes[i] =
            (Window){.kernel = (size_t)kernel, .stride = stride.of[i], .dilation = dilation.of[i]};
    }
    set_padding(b, sliding.axes, args[4]);
    Shape shape = slide(b, x, sliding.axes, false);
    shape.size[1] = weight->shape.size[0];

    Node *inputs[] = {x, weight, bias};
    size_t count = bias ? 3 : 2;
    DType dtype = dtype_promoted(inputs, count), working = dtype_summing(dtype);
    for (size_t i = 0; i < count; i++) inputs[i] = build_cast(b, inputs[i], working);
    Node *y = working == DTYPE_F32
                  ? build_node(b, &op_conv, working, &shape, inputs, count, &sliding)
                  : spell_out_conv(b, inputs, &sliding, &shape);
    y = build_cast(b, y, dtype);
    return x == input ? y : build_squeeze(b, y, 0);
}

static Sliding pool_windows(Builder *b, const Value *args, bool averages) {
    Pair kernel = arg_pair(b, args[1], "kernel size", 1);
    Pair stride = args[2].type == VALUE_NONE ? kernel : arg_pair(b, args[2], "stride", 1);
    Pair dilation = arg_pair(b, averages ? value_int(1) : args[4], "dilation", 1);
    Sliding sliding = {.kind = POOLING_MAX};
    if (averages) sliding.kind = args[5].boolean ? POOLING_AVERAGE_PADDED : POOLING_AVERAGE;
    for (int i = 0; i < 2; i++)
        sliding.axes[i] =
            (Window){.kernel = kernel.of[i], .stride = stride.of[i], .dilation = dilation.of[i]};
    set_padding(b, sliding.axes, args[3]);
    for (int i = 0; i < 2; i++)
        if (sliding.axes[i].pad_begin > kernel.of[i] / 2)
            build_fail(b, "%s needs a padding of at most half the kernel size, got %zu and %zu",
                       b->name, sliding.axes[i].pad_begin, kernel.of[i]);
    return sliding;
}

static Node *pool(Builder *b, Node *input, const Value *args) {
    bool averages = ((const Variant *)b->variant)->averages;
    Node *x = with_batch(b, input);
    Sliding sliding = pool_windows(b, args, averages);
    if (b->failed) return NULL;
    Shape shape = slide(b, x, sliding.axes, args[averages ? 4 : 5].boolean);
    DType dtype = averages ? dtype_floating(x->dtype) : x->dtype;
    Node *y = build_cast(b, x, dtype_is_float(dtype) ? dtype_working(dtype) : dtype);
    if (!y) return NULL;
    y = y->dtype == DTYPE_F32 ? build_node(b, &op_pool, DTYPE_F32, &shape, &y, 1, &sliding)
                              : spell_out_pool(b, y, &sliding, &shape);
    y = build_cast(b, y, dtype);
    return x == input ? y : build_squeeze(b, y, 0);
}

#define CONV                                                                                       \
    "(x: " TENSOR ", weight: " TENSOR ", bias: " TENSOR " = none, stride: " INTS                   \
    " = 1, padding: " INTS " | str = 0, dilation: " INTS " = 1, groups: int = 1) -> tensor"
#define POOL                                                                                       \
    "(x: " TENSOR ", kernel_size: " INTS ", stride: " INTS " = none, padding: " INTS " = 0, "
#define MAX_POOL POOL "dilation: " INTS " = 1, ceil_mode: bool = false) -> tensor"
#define AVG_POOL POOL "ceil_mode: bool = false, count_include_pad: bool = true) -> tensor"

static const Variant line = {1, false}, plane = {2, false}, line_average = {1, true},
                     plane_average = {2, true};

const Builtin conv_builtins[] = {
    {"conv1d" CONV,
     "Slides filters [out, in / groups, kernel] along [batch, in, length]. The padding may be "
     "\"same\" or \"valid\".",
     ON_TENSOR(conv, .variant = &line)},
    {"conv2d" CONV, "The same over [batch, in, height, width].",
     ON_TENSOR(conv, .variant = &plane)},
    {"max_pool1d" MAX_POOL, "The maximum of each window. The stride is the kernel size by default.",
     ON_TENSOR(pool, .variant = &line)},
    {"max_pool2d" MAX_POOL, "The same over height and width.", ON_TENSOR(pool, .variant = &plane)},
    {"avg_pool1d" AVG_POOL, "The mean of each window. The stride is the kernel size by default.",
     ON_TENSOR(pool, .variant = &line_average)},
    {"avg_pool2d" AVG_POOL, "The same over height and width.",
     ON_TENSOR(pool, .variant = &plane_average)},
    {0},
};
