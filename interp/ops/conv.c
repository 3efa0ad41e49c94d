// conv.c: convolution and transposed convolution in one to three dimensions.
//
// A convolution ties three tensors together: x, a weight and y. There is an op that makes each from
// the other two, and the gradients of any one of those ops are the other two.
#include "interp/ops/conv.h"

#include <inttypes.h>
#include <string.h>

#include "interp/ops/sliding.h"
#include "kernels/conv.h"

typedef enum { PART_X, PART_WEIGHT, PART_Y, PART_COUNT } Part;

// The inputs of the op that makes each part. Those that make x or y may also take a bias.
static const Part input_parts[PART_COUNT][2] = {
    [PART_X] = {PART_Y, PART_WEIGHT},
    [PART_WEIGHT] = {PART_X, PART_Y},
    [PART_Y] = {PART_X, PART_WEIGHT},
};

typedef struct {
    int64_t groups;
    Sliding sliding;
    Part makes;
    int64_t is_gradient; // a bool that leaves no gap in the struct
} ConvParams;

static Conv conv_of(const Node *node) {
    const ConvParams *params = (const ConvParams *)node->params;
    const Shape *shapes[PART_COUNT] = {&node->shape, &node->shape, &node->shape};
    for (int i = 0; i < 2; i++) shapes[input_parts[params->makes][i]] = &node->inputs[i]->shape;
    Conv conv = {.batch = (size_t)shapes[PART_X]->size[0],
                 .in_channels = (size_t)shapes[PART_X]->size[1],
                 .out_channels = (size_t)shapes[PART_Y]->size[1],
                 .groups = (size_t)params->groups};
    sliding_windows(&params->sliding, shapes[PART_X], shapes[PART_Y], conv.axes);
    return conv;
}

// ---- f64 and i64, by the definition

typedef struct {
    Conv conv;
    Part makes;
    bool real;
    void *parts[PART_COUNT]; // row-major
} Plain;

// For one filter and one plane each of x and y, which start at `first`.
static void add_products(const Plain *plain, const size_t first[PART_COUNT]) {
    const Window *axes = plain->conv.axes;
    Part sum = plain->makes, left = input_parts[sum][0], right = input_parts[sum][1];
    double *const *reals = (double *const *)plain->parts;
    uint64_t *const *integers = (uint64_t *const *)plain->parts;
    for (size_t pixel = 0; pixel < pixels_out(axes); pixel++) {
        for (size_t tap = 0; tap < kernel_taps(axes); tap++) {
            int64_t position = position_under(axes, pixel, tap);
            if (position < 0) continue;
            size_t at[] = {first[PART_X] + (size_t)position, first[PART_WEIGHT] + tap,
                           first[PART_Y] + pixel};
            if (plain->real)
                reals[sum][at[sum]] += reals[left][at[left]] * reals[right][at[right]];
            else
                integers[sum][at[sum]] += integers[left][at[left]] * integers[right][at[right]];
        }
    }
}

static bool plain_run(Job *job, Plain plain) {
    const Conv *conv = &plain.conv;
    for (size_t i = 0; i < 2; i++) {
        const void *elements = job_elements(job, job_input(job, i));
        if (!elements) return false;
        plain.parts[input_parts[plain.makes][i]] = (void *)elements;
    }
    if (!job_allocate(job)) return false;
    plain.parts[plain.makes] = memset(job->out->data, 0, tensor_bytes(job->out));
    size_t in = conv->in_channels / conv->groups, out = conv->out_channels / conv->groups;
    for (size_t plane = 0; plane < conv->batch * conv->out_channels; plane++)
        for (size_t i = 0; i < in; i++)
            add_products(&plain,
                         (size_t[]){(plane / out * in + i) * pixels_in(conv->axes),
                                    (plane % conv->out_channels * in + i) * kernel_taps(conv->axes),
                                    plane * pixels_out(conv->axes)});
    return true;
}

// ---- f32

static bool find_elements(Job *job, const Node *node, const float **elements) {
    *elements = node ? job_elements(job, &node->value) : NULL;
    return !node || *elements;
}

// The convolution's own bias comes before the tail's scale, and the kernel's comes after it.
static bool find_channel_terms(Job *job, Epilogue *epilogue) {
    const float *own;
    if (!find_elements(job, job->node->input_count > 2 ? job->node->inputs[2] : NULL, &own) ||
        !find_elements(job, job->tail.scale, &epilogue->scale) ||
        !find_elements(job, job->tail.bias, &epilogue->bias))
        return false;
    if (own && !epilogue->scale) epilogue->bias = own;
    if (!own || !epilogue->scale) return true;
    size_t channels = (size_t)job->out->shape.size[1];
    float *bias = job_scratch(job, channels * sizeof *bias);
    for (size_t i = 0; bias && i < channels; i++)
        bias[i] = own[i] * epilogue->scale[i] + (epilogue->bias ? epilogue->bias[i] : 0);
    epilogue->bias = bias;
    return bias != NULL;
}

// Describes the node's bias and the job's tail to the kernel.
static bool find_epilogue(Job *job, Epilogue *epilogue) {
    const Tail *tail = &job->tail;
    *epilogue = tail_activation(tail);
    if (tail->residual) epilogue->residual = job_image(job, &tail->residual->value);
    return (!tail->residual || epilogue->residual) && find_channel_terms(job, epilogue);
}

static float *allocate_result(Job *job, const Epilogue *epilogue) {
    bool reuses = epilogue->residual && !epilogue_adds_last(epilogue) &&
                  job_reuse_image(job, job->tail.residual, 1);
    return reuses ? (float *)job->out->data : job_allocate_image(job);
}

// A job and those before it, in the order in which they run.
typedef struct {
    size_t count;
    Job *jobs[MAX_SERIES];
    Conv convs[MAX_SERIES];
    const float *weights[MAX_SERIES]; // of those that are not packed
} Series;

static bool gather_series(Job *job, Series *series) {
    if (job->before && !gather_series(job->before, series)) return false;
    size_t i = series->count++;
    series->jobs[i] = job;
    series->convs[i] = conv_of(job->node);
    series->convs[i].packed = job->packed;
    return (job->packed || find_elements(job, job->node->inputs[1], &series->weights[i])) &&
           find_epilogue(job, &series->convs[i].epilogue);
}

static bool run_series(Job *job) {
    Series series = {0};
    if (!gather_series(job, &series)) return false;
    const Tensor *input = job_input(series.jobs[0], 0);
    series.convs[0].is_planar = conv_takes_planes(series.convs) && !tensor_is_channels_last(input);
    const float *x = series.convs[0].is_planar ? job_elements(series.jobs[0], input)
                                               : job_image(series.jobs[0], input);
    for (size_t i = 0, count; x && i < series.count; i += count) {
        const Conv *convs = &series.convs[i];
        count = conv_series_length(job->cpu, convs, series.count - i);
        Job *last = series.jobs[i + count - 1];
        float *y = last == job ? allocate_result(job, &convs[count - 1].epilogue)
                               : job_scratch(last, tensor_bytes(last->out));
        if (y && !cpu_conv_series(job->cpu, convs, count, y, x, &series.weights[i]))
            return fail_memory(job->err);
        x = y;
    }
    return x != NULL;
}

static bool run_transposed(Job *job, Conv *conv) {
    const float *y = job_image(job, job_input(job, 0));
    conv->packed = job->packed;
    const float *weight = job->packed ? NULL : job_elements(job, job_input(job, 1));
    if (!y || (!weight && !job->packed) || !find_epilogue(job, &conv->epilogue)) return false;
    float *x = allocate_result(job, &conv->epilogue);
    return x && (cpu_conv_transposed(job->cpu, conv, x, y, weight) || fail_memory(job->err));
}

static bool run_weight_gradient(Job *job, const Conv *conv) {
    const float *x = job_image(job, job_input(job, 0)), *y = job_image(job, job_input(job, 1));
    if (!x || !y || !job_allocate(job)) return false;
    return cpu_conv_weight_gradient(job->cpu, conv, (float *)job->out->data, x, y) ||
           fail_memory(job->err);
}

static bool conv_run(Job *job) {
    Part makes = ((const ConvParams *)job->params)->makes;
    Conv conv = conv_of(job->node);
    DType dtype = job->out->dtype;
    if (dtype != DTYPE_F32) return plain_run(job, (Plain){conv, makes, .real = dtype == DTYPE_F64});
    if (makes == PART_WEIGHT) return run_weight_gradient(job, &conv);
    return makes == PART_Y ? run_series(job) : run_transposed(job, &conv);
}

static double conv_flops(const Node *node) {
    Conv conv = conv_of(node);
    size_t depth = conv.in_channels / conv.groups * kernel_taps(conv.axes);
    double outputs = (double)(conv.batch * conv.out_channels * pixels_out(conv.axes));
    return 2 * outputs * (double)depth + (node->input_count > 2 ? flops_per_output(node) : 0);
}

static void conv_grad(Builder *b, const Backward *back);

#define CONV_OP(op_name, op_kind)                                                                  \
    {                                                                                              \
        .name = (op_name), .kind = (op_kind), .bias_axis = 1, .params_size = sizeof(ConvParams),   \
        .run = conv_run, .flops = conv_flops, .grad = conv_grad                                    \
    }

static const Op ops[PART_COUNT] = {
    [PART_X] = CONV_OP("conv_transpose", OP_PRODUCT),
    [PART_WEIGHT] = CONV_OP("conv_weight_gradient", OP_GENERAL),
    [PART_Y] = CONV_OP("conv", OP_PRODUCT),
};

static void conv_grad(Builder *b, const Backward *back) {
    ConvParams params = *(const ConvParams *)back->params;
    const Part *own = input_parts[params.makes];
    Node *parts[PART_COUNT] = {back->dy, back->dy, back->dy};
    for (int i = 0; i < 2; i++) parts[own[i]] = back->inputs[i];
    for (int i = 0; i < 2; i++) {
        if (!back->wanted[i]) continue;
        params.makes = own[i];
        params.is_gradient = true;
        Node *inputs[] = {parts[input_parts[own[i]][0]], parts[input_parts[own[i]][1]]};
        back->dx[i] = build_node(b, &ops[own[i]], back->dy->dtype, &back->inputs[i]->shape, inputs,
                                 2, &params);
    }
    if (back->input_count > 2 && back->wanted[2]) {
        Axes pixels = {.mask = (1U << back->dy->shape.rank) - 1 - (1U << 1)};
        back->dx[2] = build_reduce(b, &reduce_sum, back->dy, pixels);
    }
}

bool conv_takes_packed(const Node *node) {
    // A weight that is being trained does not last, so its gradient does not keep it packed.
    bool transposes = node->op == &ops[PART_X] && !((const ConvParams *)node->params)->is_gradient;
    return (node->op == &ops[PART_Y] || transposes) && node->dtype == DTYPE_F32 &&
           shape_elements(&node->shape) > 0 && shape_elements(&node->inputs[1]->shape) > 0;
}

Packed *conv_pack_weight(const Node *node, const Cpu *cpu) {
    const Tensor *weight = &node->inputs[1]->value;
    Conv conv = conv_of(node);
    if (!tensor_is_contiguous(weight)) return NULL;
    return conv_pack(cpu, &conv, node->op == &ops[PART_X], (const float *)weight->data);
}

bool conv_can_use(const Node *node, const Packed *packed) {
    Conv conv = conv_of(node);
    return conv_suits(&conv, node->op == &ops[PART_X], packed);
}

static bool looks_depthwise(const Node *conv) {
    return conv->inputs[1]->shape.size[1] == 1 && conv->inputs[0]->shape.size[1] != 1;
}

static bool looks_pointwise(const Node *conv) {
    const Shape *weight = &conv->inputs[1]->shape;
    for (int axis = 2; axis < weight->rank; axis++)
        if (weight->size[axis] != 1) return false;
    return !looks_depthwise(conv);
}

bool conv_may_follow(const Node *node, const Node *next, bool follows_another) {
    if (node->op != &ops[PART_Y] || next->op != node->op) return false;
    return looks_depthwise(node) ? looks_pointwise(next)
                                 : !follows_another && looks_depthwise(next);
}

// ---- Builtins

// The number of channels in the result.
static int64_t check_filters(Builder *b, Node *const inputs[3], const ConvParams *params) {
    if (b->failed) return 0;
    const Shape *x = &inputs[0]->shape, *w = &inputs[1]->shape;
    const Node *bias = inputs[2];
    int64_t groups = params->groups;
    bool fits = w->rank == x->rank && groups > 0 && x->size[1] % groups == 0 &&
                w->size[0] % groups == 0 && groups <= INT32_MAX;
    for (int axis = 1; fits && axis < w->rank; axis++)
        fits = w->size[axis] > 0 && w->size[axis] <= INT32_MAX;
    int64_t sides[] = {fits ? w->size[0] : 0, fits ? w->size[1] * groups : 0};
    int64_t in = sides[params->makes == PART_Y], out = sides[params->makes != PART_Y];
    if (!fits || in != x->size[1])
        build_fail(b, "%s cannot convolve an input %s with a weight %s, with groups = %" PRId64,
                   b->name, shape_show(x).text, shape_show(w).text, groups);
    else if (bias && !shape_equal(&bias->shape, &(Shape){1, {out}}))
        build_fail(b, "%s needs one bias for each filter of %s, got %s", b->name,
                   shape_show(w).text, shape_show(&bias->shape).text);
    return out;
}

// The shape of the image whose convolution would be x. A stride leaves several to choose from.
static Shape transposed_shape(Builder *b, const Node *x, const Sliding *s, Value output_padding) {
    Shape shape = x->shape;
    int32_t extra[WINDOW_AXES];
    arg_per_axis(b, output_padding, "padding of the output", 0, shape.rank - 2, extra);
    for (int i = 0; i < shape.rank - 2 && !b->failed; i++) {
        int64_t *size = &shape.size[2 + i];
        if (extra[i] >= s->stride[i] && extra[i] >= s->dilation[i])
            build_fail(b, "%s needs an output_padding below the stride or the dilation, got %d",
                       b->name, extra[i]);
        if (*size > MAX_ELEMENTS / s->stride[i])
            build_fail(b, "a stride of %d is too large", s->stride[i]);
        else if (*size > 0)
            *size = (*size - 1) * s->stride[i] + (int64_t)(s->kernel[i] - 1) * s->dilation[i] + 1 +
                    extra[i] - s->pad_begin[i] - s->pad_end[i];
        if (*size <= 0)
            build_fail(b, "%s has no output left along axis %d of %s", b->name, 2 + i,
                       shape_show(&x->shape).text);
    }
    return shape;
}

static Node *build_conv(Builder *b, Node *inputs[3], const ConvParams *params, const Shape *shape) {
    if (b->failed || !build_check(b, shape_check(shape, b->err))) return NULL;
    size_t count = inputs[2] ? 3 : 2;
    DType dtype = dtype_promoted(inputs, count), working = dtype_summing(dtype);
    for (size_t i = 0; i < count; i++) inputs[i] = build_cast(b, inputs[i], working);
    bool adds_bias = inputs[2] && working != DTYPE_F32;
    Node *y = build_node(b, &ops[params->makes], working, shape, inputs, count - adds_bias, params);
    Shape channels = {shape->rank - 1, {shape->size[1], 1, 1, 1}};
    if (adds_bias) y = build_add(b, y, build_reshape(b, inputs[2], &channels));
    return build_cast(b, y, dtype);
}

// Leaves the padding of an image to the convolution, so that the padded image need not be made.
static Node *take_over_padding(Node *x, Sliding *sliding) {
    int axis;
    int32_t zeros[2];
    for (Node *bare; (bare = padded_with_zeros(x, &axis, zeros)) && axis >= 2; x = bare) {
        int32_t *begin = &sliding->pad_begin[axis - 2], *end = &sliding->pad_end[axis - 2];
        if (bare->shape.size[axis] == 0 || x->shape.size[axis] + *begin + *end > INT32_MAX) break;
        *begin += zeros[0];
        *end += zeros[1];
    }
    return x;
}

typedef struct {
    int dimensions;
    Part makes;
} Variant;

static Node *conv(Builder *b, Node *x, const Value *args) {
    const Variant *variant = b->variant;
    bool transposed = variant->makes == PART_X;
    int dimensions = variant->dimensions;
    Node *inputs[] = {build_batched(b, x, dimensions), arg_tensor(b, args[1]),
                      arg_optional(b, args[2])};
    ConvParams params = {.groups = args[6].integer, .makes = variant->makes};
    int64_t channels = check_filters(b, inputs, &params);
    if (b->failed) return NULL;

    Sliding *sliding = &params.sliding;
    for (int i = 0; i < dimensions; i++) sliding->kernel[i] = (int32_t)inputs[1]->shape.size[2 + i];
    arg_per_axis(b, args[3], "stride", 1, dimensions, sliding->stride);
    arg_per_axis(b, args[transposed ? 7 : 5], "dilation", 1, dimensions, sliding->dilation);
    arg_padding(b, args[4], dimensions, sliding);
    Shape shape = transposed ? transposed_shape(b, inputs[0], sliding, args[5])
                             : sliding_shape(b, inputs[0], sliding, false);
    shape.size[1] = channels;
    if (!transposed) inputs[0] = take_over_padding(inputs[0], sliding);
    return build_unbatched(b, build_conv(b, inputs, &params, &shape), x);
}

#define FILTERS                                                                                    \
    "(x: " TENSOR ", weight: " TENSOR ", bias: " TENSOR " = none, stride: " INTS                   \
    " = 1, padding: " INTS " | str = 0, "
#define CONV FILTERS "dilation: " INTS " = 1, groups: int = 1) -> tensor"
#define CONV_TRANSPOSE                                                                             \
    FILTERS "output_padding: " INTS " = 0, groups: int = 1, dilation: " INTS " = 1) -> tensor"
#define MAKES(part, dimensions) ON_TENSOR(conv, .variant = &(const Variant){dimensions, part})

const Builtin conv_builtins[] = {
    {"conv1d" CONV,
     "Slides filters [out, in / groups, kernel] along [batch, in, length]. The padding may be "
     "\"same\" or \"valid\", or list what goes before each axis and then what goes after each.",
     MAKES(PART_Y, 1)},
    {"conv2d" CONV, "As conv1d, over [batch, in, height, width].", MAKES(PART_Y, 2)},
    {"conv3d" CONV, "As conv1d, over [batch, in, depth, height, width].", MAKES(PART_Y, 3)},
    {"conv_transpose1d" CONV_TRANSPOSE,
     "Adds up filters [in, out / groups, kernel], one for each element of [batch, in, length] and "
     "a stride apart. The padding is cut from the result, and output_padding added to its end.",
     MAKES(PART_X, 1)},
    {"conv_transpose2d" CONV_TRANSPOSE, "As conv_transpose1d, over [batch, in, height, width].",
     MAKES(PART_X, 2)},
    {"conv_transpose3d" CONV_TRANSPOSE,
     "As conv_transpose1d, over [batch, in, depth, height, width].", MAKES(PART_X, 3)},
    {0},
};
