// pooling.c: the largest or the mean of each window, in one to three dimensions.
//
// The kernels take f32. Plain loops average f64, and find where the maxima of any other dtype are,
// which are then gathered.
#include "interp/ops/pooling.h"

#include <math.h>
#include <string.h>

#include "interp/ops/sliding.h"
#include "kernels/pooling.h"

typedef struct {
    Sliding sliding;
    PoolingKind kind;
    int32_t adaptive; // a bool that leaves no gap in the struct
} PoolParams;

static Pooling pooling_of(const PoolParams *params, const Shape *x, const Shape *y) {
    Pooling pooling = {.kind = params->kind,
                       .adaptive = params->adaptive,
                       .batch = (size_t)x->size[0],
                       .channels = (size_t)x->size[1]};
    sliding_windows(&params->sliding, x, y, pooling.axes);
    for (Window *w = pooling.axes; pooling.adaptive && w != pooling.axes + WINDOW_AXES; w++)
        *w = (Window){w->in, w->out, .kernel = w->in, .stride = 1, .dilation = 1};
    return pooling;
}

// ---- Plain loops

// The inputs under the window of one output.
typedef struct {
    const Window *axes;
    Taps taps[WINDOW_AXES];
    size_t plane; // where their image starts, in a row-major x
    size_t count, divisor;
} Under;

static Under find_under(const Pooling *pooling, size_t output) {
    Under under = {.axes = pooling->axes, .count = 1, .divisor = 1};
    for (int i = WINDOW_AXES; i-- > 0; output /= pooling->axes[i].out) {
        under.taps[i] = pooling_taps(pooling, i, output % pooling->axes[i].out);
        under.count *= under.taps[i].count;
        under.divisor *= under.taps[i].padded;
    }
    under.plane = output * pixels_in(pooling->axes);
    return under;
}

// Where one of them is in its image.
static size_t pixel_under(const Under *under, size_t tap) {
    size_t pixel = 0, step = 1;
    for (int i = WINDOW_AXES; i-- > 0; step *= under->axes[i].in) {
        const Taps *taps = &under->taps[i];
        pixel += (taps->first + tap % taps->count * under->axes[i].dilation) * step;
        tap /= taps->count;
    }
    return pixel;
}

// Makes the f64 averages y from x, or spreads their gradient back.
static bool plain_average(Job *job, const Pooling *pooling, bool spreads) {
    const double *from = job_elements(job, job_input(job, 0));
    if (!from || !job_allocate(job)) return false;
    double *to = memset(job->out->data, 0, tensor_bytes(job->out));
    for (size_t y = 0; y < pooling->batch * pooling->channels * pixels_out(pooling->axes); y++) {
        Under under = find_under(pooling, y);
        for (size_t tap = 0; tap < under.count; tap++) {
            size_t x = under.plane + pixel_under(&under, tap);
            to[spreads ? x : y] += from[spreads ? y : x] / (double)under.divisor;
        }
    }
    return true;
}

static bool beats(DType dtype, const void *x, size_t challenger, size_t holder) {
    const double *reals = x;
    if (dtype == DTYPE_F64) return reals[challenger] > reals[holder] || isnan(reals[challenger]);
    if (dtype == DTYPE_U64)
        return ((const uint64_t *)x)[challenger] > ((const uint64_t *)x)[holder];
    return ((const int64_t *)x)[challenger] > ((const int64_t *)x)[holder];
}

// The input is f64, i64 or u64.
static bool indices_run(Job *job) {
    const Tensor *input = job_input(job, 0);
    Pooling pooling = pooling_of(job->params, &input->shape, &job->out->shape);
    const void *x = job_elements(job, input);
    if (!x || !job_allocate(job)) return false;
    for (size_t y = 0; y < (size_t)shape_elements(&job->out->shape); y++) {
        Under under = find_under(&pooling, y);
        size_t best = 0;
        for (size_t tap = 0; tap < under.count; tap++) {
            size_t pixel = pixel_under(&under, tap);
            if (tap == 0 || beats(input->dtype, x, under.plane + pixel, under.plane + best))
                best = pixel;
        }
        ((int64_t *)job->out->data)[y] = (int64_t)best;
    }
    return true;
}

static const Op op_pool_indices = {
    .name = "pool_indices", .params_size = sizeof(PoolParams), .run = indices_run};

// Where each maximum is among the pixels of its image.
static Node *build_indices(Builder *b, Node *x, const PoolParams *params, const Shape *shape) {
    x = b->failed ? NULL : build_cast(b, x, dtype_widest(x->dtype));
    return build_node(b, &op_pool_indices, DTYPE_I64, shape, &x, 1, params);
}

static Node *flatten_pixels(Builder *b, Node *x) {
    if (b->failed) return NULL;
    Shape pixels = shape_axes(&x->shape, 2, x->shape.rank);
    return build_reshape(
        b, x, &(Shape){3, {x->shape.size[0], x->shape.size[1], shape_elements(&pixels)}});
}

static Node *gather_pixels(Builder *b, Node *x, Node *indices) {
    Node *flat = flatten_pixels(b, x), *at = flatten_pixels(b, indices);
    return b->failed ? NULL : build_reshape(b, build_gather(b, flat, 2, at), &indices->shape);
}

// ---- Ops

static bool pool_run(Job *job) {
    Pooling pooling = pooling_of(job->params, &job_input(job, 0)->shape, &job->out->shape);
    if (job->out->dtype == DTYPE_F64) return plain_average(job, &pooling, false);
    const float *x = job_image(job, job_input(job, 0));
    float *y = x ? job_allocate_image(job) : NULL;
    return y && (cpu_pooling(job->cpu, &pooling, y, x) || fail_memory(job->err));
}

static size_t backward_inputs(const PoolParams *params) {
    return params->kind == POOLING_MAX ? 2 : 1;
}

// The gate is as large as dx, and as a rule nothing needs it afterwards.
static float *allocate_over_gate(Job *job, const Pooling *pooling, size_t place) {
    Node *const *inputs = job->node->inputs;
    bool reuses =
        pooling_tiles(pooling) &&
        job_reuse_image(job, inputs[place], 1 + (place > 1 && inputs[1] == inputs[place]));
    return reuses ? (float *)job->out->data : job_allocate_image(job);
}

// The inputs are dy, for a maximum x, and then perhaps a gate.
static bool backward_run(Job *job) {
    Pooling pooling = pooling_of(job->params, &job->out->shape, &job_input(job, 0)->shape);
    if (job->out->dtype == DTYPE_F64) return plain_average(job, &pooling, true);
    const float *dy = job_image(job, job_input(job, 0));
    const float *x = pooling.kind == POOLING_MAX ? job_image(job, job_input(job, 1)) : dy;
    size_t last = backward_inputs(job->params);
    bool has_gate = job->node->input_count > last;
    const float *gate = has_gate ? job_image(job, job_input(job, last)) : NULL;
    if (!dy || !x || (has_gate && !gate)) return false;
    float *dx = has_gate ? allocate_over_gate(job, &pooling, last) : job_allocate_image(job);
    return dx &&
           (cpu_pooling_backward(job->cpu, &pooling, dx, dy, x, gate) || fail_memory(job->err));
}

static double pool_flops(const Node *node) {
    const PoolParams *params = (const PoolParams *)node->params;
    if (params->adaptive) return flops_per_input(node);
    Pooling pooling = pooling_of(params, &node->inputs[0]->shape, &node->shape);
    return flops_per_output(node) * (double)kernel_taps(pooling.axes);
}

static const Op op_pool, op_pool_backward;

static void pool_grad(Builder *b, const Backward *back) {
    Node *x = back->inputs[0];
    back->dx[0] = build_node(b, &op_pool_backward, x->dtype, &x->shape, (Node *[]){back->dy, x},
                             backward_inputs(back->params), back->params);
}

static void backward_grad(Builder *b, const Backward *back) {
    const PoolParams *params = back->params;
    const Shape *shape = &back->inputs[0]->shape;
    if (!back->wanted[0]) return;
    size_t last = backward_inputs(params);
    Node *dy = back->input_count > last ? build_gate(b, back->dy, back->inputs[last]) : back->dy;
    back->dx[0] = params->kind == POOLING_MAX
                      ? gather_pixels(b, dy, build_indices(b, back->inputs[1], params, shape))
                      : build_node(b, &op_pool, back->dy->dtype, shape, &dy, 1, params);
}

static const Op op_pool = {.name = "pool",
                           .params_size = sizeof(PoolParams),
                           .run = pool_run,
                           .flops = pool_flops,
                           .grad = pool_grad};

static const Op op_pool_backward = {.name = "pool_backward",
                                    .params_size = sizeof(PoolParams),
                                    .run = backward_run,
                                    .flops = flops_per_output,
                                    .grad = backward_grad};

Node *build_gated_gradient(Builder *b, Node *dy, Node *open) {
    if (b->failed || dy->op != &op_pool_backward || dy->dtype != DTYPE_F32 ||
        dy->input_count != backward_inputs((const PoolParams *)dy->params))
        return build_gate(b, dy, open);
    Node *inputs[] = {dy->inputs[0], dy->inputs[dy->input_count - 1], open};
    inputs[dy->input_count] = open;
    return build_node(b, dy->op, dy->dtype, &dy->shape, inputs, dy->input_count + 1, dy->params);
}

static Node *build_pool(Builder *b, Node *x, const PoolParams *params, const Shape *shape) {
    if (b->failed || !build_check(b, shape_check(shape, b->err))) return NULL;
    DType dtype = params->kind == POOLING_MAX ? x->dtype : dtype_floating(x->dtype);
    if (params->kind == POOLING_MAX && (!dtype_is_float(dtype) || dtype == DTYPE_F64))
        return gather_pixels(b, x, build_indices(b, x, params, shape));
    x = build_cast(b, x, dtype_working(dtype));
    return build_cast(b, build_node(b, &op_pool, dtype_working(dtype), shape, &x, 1, params),
                      dtype);
}

Node *build_adaptive_average(Builder *b, Node *x, const Shape *shape) {
    if (b->failed) return NULL;
    Axes pixels = {.mask = (1U << shape->rank) - (1U << 2), .keep = true};
    Shape whole = shape_reduced(&x->shape, pixels);
    if (shape_equal(shape, &whole)) // a reduction keeps so long a sum accurate
        return build_reduce(b, &reduce_mean, build_cast(b, x, dtype_floating(x->dtype)), pixels);
    return build_pool(b, x, &(PoolParams){.kind = POOLING_AVERAGE, .adaptive = true}, shape);
}

// ---- Builtins

typedef struct {
    int dimensions;
    bool averages;
} Variant;

// Padding at most half as wide as a window leaves it some input, unless its taps stride over all.
static void check_windows(Builder *b, const Pooling *pooling, bool even) {
    for (const Window *w = pooling->axes; w != pooling->axes + WINDOW_AXES; w++) {
        size_t reach = window_reach(w, 1), padding = w->pad_begin;
        if (even && padding > reach / 2)
            build_fail(b, "%s needs a padding of at most half the kernel size, got %zu and %zu",
                       b->name, padding, reach);
        bool empty = padding >= reach || window_taps(w, w->out - 1).count == 0;
        for (size_t i = 0; w->dilation > w->in && i < w->out && !empty; i++)
            empty = window_taps(w, i).count == 0;
        if (empty) build_fail(b, "%s has a window that holds nothing but padding", b->name);
    }
}

// Reads the arguments after x, which has a batch, and gives the shape of the result.
static Shape read_windows(Builder *b, const Node *x, const Value *args, PoolParams *params) {
    const Variant *variant = b->variant;
    int dimensions = variant->dimensions;
    bool averages = variant->averages;
    Sliding *s = &params->sliding;
    *params = (PoolParams){.kind = POOLING_MAX};
    if (averages) params->kind = args[5].boolean ? POOLING_AVERAGE_PADDED : POOLING_AVERAGE;
    arg_per_axis(b, args[1], "kernel size", 1, dimensions, s->kernel);
    arg_per_axis(b, args[args[2].type == VALUE_NONE ? 1 : 2], "stride", 1, dimensions, s->stride);
    arg_per_axis(b, args[averages ? 6 : 4], "dilation", 1, dimensions, s->dilation);
    arg_padding(b, args[3], dimensions, s);
    if (b->failed) return (Shape){0};
    Shape shape = sliding_shape(b, x, s, args[averages ? 4 : 5].boolean);
    if (b->failed) return shape;
    Pooling pooling = pooling_of(params, &x->shape, &shape);
    check_windows(b, &pooling, memcmp(s->pad_begin, s->pad_end, sizeof s->pad_end) == 0);
    return shape;
}

static Node *pool(Builder *b, Node *input, const Value *args) {
    Node *x = build_batched(b, input, ((const Variant *)b->variant)->dimensions);
    PoolParams params;
    Shape shape = read_windows(b, x, args, &params);
    return build_unbatched(b, build_pool(b, x, &params, &shape), input);
}

static bool pool_with_indices(Call *call) {
    Builder builder = call_begin(call), *b = &builder;
    b->variant = call->data;
    Node *input = arg_tensor(b, call->args[0]);
    Node *x = input ? build_batched(b, input, ((const Variant *)b->variant)->dimensions) : NULL;
    if (!x) return call_end(b);
    PoolParams params;
    Shape shape = read_windows(b, x, call->args, &params);
    call_yield(call, b, build_unbatched(b, build_pool(b, x, &params, &shape), input));
    call_yield(call, b, build_unbatched(b, build_indices(b, x, &params, &shape), input));
    return call_end(b);
}

static Node *adaptive_pool(Builder *b, Node *input, const Value *args) {
    const Variant *variant = b->variant;
    Node *x = build_batched(b, input, variant->dimensions);
    int32_t sizes[WINDOW_AXES];
    arg_per_axis(b, args[1], "size of the output", 1, variant->dimensions, sizes);
    if (b->failed) return NULL;
    Shape shape = x->shape;
    for (int axis = 2; axis < shape.rank; axis++) {
        if (shape.size[axis] == 0 || shape.size[axis] > INT32_MAX)
            return build_fail(b, "%s needs from 1 to 2^31 - 1 elements along axis %d, got %s",
                              b->name, axis, shape_show(&x->shape).text);
        shape.size[axis] = sizes[axis - 2];
    }
    Node *y = variant->averages
                  ? build_adaptive_average(b, x, &shape)
                  : build_pool(b, x, &(PoolParams){.kind = POOLING_MAX, .adaptive = true}, &shape);
    return build_unbatched(b, y, input);
}

#define POOL                                                                                       \
    "(x: " TENSOR ", kernel_size: " INTS ", stride: " INTS " = none, padding: " INTS " | str = "   \
    "0, "
#define MAX_POOL POOL "dilation: " INTS " = 1, ceil_mode: bool = false) -> "
#define AVG_POOL                                                                                   \
    POOL "ceil_mode: bool = false, count_include_pad: bool = true, *, dilation: " INTS             \
         " = 1) -> tensor"
#define ADAPTIVE "(x: " TENSOR ", output_size: " INTS ") -> tensor"

static const Variant largest[] = {{1, false}, {2, false}, {3, false}},
                     mean[] = {{1, true}, {2, true}, {3, true}};

const Builtin pooling_builtins[] = {
    {"max_pool1d" MAX_POOL "tensor",
     "The maximum of each window along [batch, channels, length]. The stride is the kernel size by "
     "default, and the padding is as for conv1d.",
     ON_TENSOR(pool, .variant = &largest[0])},
    {"max_pool2d" MAX_POOL "tensor", "As max_pool1d, over height and width.",
     ON_TENSOR(pool, .variant = &largest[1])},
    {"max_pool3d" MAX_POOL "tensor", "As max_pool1d, over depth, height and width.",
     ON_TENSOR(pool, .variant = &largest[2])},
    {"max_pool1d_with_indices" MAX_POOL "list",
     "[maxima, indices]: max_pool1d, and where in its channel each maximum is.", pool_with_indices,
     &largest[0]},
    {"max_pool2d_with_indices" MAX_POOL "list",
     "[maxima, indices]: max_pool2d, and row * width + column for each maximum.", pool_with_indices,
     &largest[1]},
    {"max_pool3d_with_indices" MAX_POOL "list",
     "[maxima, indices]: max_pool3d, and where in its flattened channel each maximum is.",
     pool_with_indices, &largest[2]},
    {"avg_pool1d" AVG_POOL,
     "The mean of each window along [batch, channels, length]. The stride is the kernel size by "
     "default, and the padding is as for conv1d.",
     ON_TENSOR(pool, .variant = &mean[0])},
    {"avg_pool2d" AVG_POOL, "As avg_pool1d, over height and width.",
     ON_TENSOR(pool, .variant = &mean[1])},
    {"avg_pool3d" AVG_POOL, "As avg_pool1d, over depth, height and width.",
     ON_TENSOR(pool, .variant = &mean[2])},
    {"adaptive_avg_pool1d" ADAPTIVE,
     "The means of output_size windows that share out [batch, channels, length] evenly.",
     ON_TENSOR(adaptive_pool, .variant = &mean[0])},
    {"adaptive_avg_pool2d" ADAPTIVE, "As adaptive_avg_pool1d, over height and width.",
     ON_TENSOR(adaptive_pool, .variant = &mean[1])},
    {"adaptive_avg_pool3d" ADAPTIVE, "As adaptive_avg_pool1d, over depth, height and width.",
     ON_TENSOR(adaptive_pool, .variant = &mean[2])},
    {"adaptive_max_pool1d" ADAPTIVE,
     "The maxima of output_size windows that share out [batch, channels, length] evenly.",
     ON_TENSOR(adaptive_pool, .variant = &largest[0])},
    {"adaptive_max_pool2d" ADAPTIVE, "As adaptive_max_pool1d, over height and width.",
     ON_TENSOR(adaptive_pool, .variant = &largest[1])},
    {"adaptive_max_pool3d" ADAPTIVE, "As adaptive_max_pool1d, over depth, height and width.",
     ON_TENSOR(adaptive_pool, .variant = &largest[2])},
    {0},
};
