// norm.c: softmax and the norms. The kernels take f32, and f64 is spelt out with other ops.
#include <inttypes.h>

#include "interp/ops/args.h"
#include "interp/ops/batch_norm.h"
#include "kernels/rows.h"

typedef enum { ROWS_SOFTMAX, ROWS_LOG_SOFTMAX, ROWS_LAYER_NORM, ROWS_RMS_NORM } RowFunction;

// The inputs are x, and for a norm perhaps a gain, and then perhaps a bias.
typedef struct {
    RowFunction function;
    float epsilon;
    size_t n; // the elements in a row
} RowParams;

// Finds the elements of the inputs, and a buffer for the result, which may be that of the first.
static bool start_rows(Job *job, const float *in[3]) {
    for (size_t i = 0; i < job->node->input_count; i++) {
        in[i] = job_elements(job, job_input(job, i));
        if (!in[i]) return false;
    }
    return job_reuse(job, job->node->inputs[0], 1) || job_allocate(job);
}

static bool rows_run(Job *job) {
    const RowParams *params = job->params;
    const float *in[3] = {0};
    if (!start_rows(job, in)) return false;
    float *y = (float *)job->out->data;
    size_t n = params->n, rows = (size_t)shape_elements(&job->out->shape) / n;
    switch (params->function) {
    case ROWS_SOFTMAX: cpu_softmax(job->cpu, rows, n, y, in[0]); break;
    case ROWS_LOG_SOFTMAX: cpu_log_softmax(job->cpu, rows, n, y, in[0]); break;
    case ROWS_LAYER_NORM:
        cpu_layer_norm(job->cpu, rows, n, y, in[0], in[1], in[2], params->epsilon);
        break;
    case ROWS_RMS_NORM: cpu_rms_norm(job->cpu, rows, n, y, in[0], in[1], params->epsilon); break;
    }
    return true;
}

// Each of the four takes about five operations for an element.
static double rows_flops(const Node *node) { return 5 * flops_per_output(node); }

// The inputs are dy, and then the result of a softmax, or a norm's x and perhaps its gain.
static bool rows_backward_run(Job *job) {
    const RowParams *params = job->params;
    const float *in[3] = {0};
    if (!start_rows(job, in)) return false;
    float *dx = (float *)job->out->data, epsilon = params->epsilon;
    const Cpu *cpu = job->cpu;
    size_t n = params->n, rows = (size_t)shape_elements(&job->out->shape) / n;
    switch (params->function) {
    case ROWS_SOFTMAX: cpu_softmax_backward(cpu, rows, n, dx, in[0], in[1]); break;
    case ROWS_LOG_SOFTMAX: cpu_log_softmax_backward(cpu, rows, n, dx, in[0], in[1]); break;
    case ROWS_LAYER_NORM:
        cpu_layer_norm_backward(cpu, rows, n, dx, in[0], in[1], in[2], epsilon);
        break;
    case ROWS_RMS_NORM:
        cpu_rms_norm_backward(cpu, rows, n, dx, in[0], in[1], in[2], epsilon);
        break;
    }
    return true;
}

#define ROW_OP(op_name, op_run, op_grad)                                                           \
    {                                                                                              \
        .name = (op_name), .params_size = sizeof(RowParams), .run = (op_run), .flops = rows_flops, \
        .grad = (op_grad)                                                                          \
    }

static const Op backward_ops[] = {
    [ROWS_SOFTMAX] = ROW_OP("softmax_backward", rows_backward_run, NULL),
    [ROWS_LOG_SOFTMAX] = ROW_OP("log_softmax_backward", rows_backward_run, NULL),
    [ROWS_LAYER_NORM] = ROW_OP("layer_norm_backward", rows_backward_run, NULL),
    [ROWS_RMS_NORM] = ROW_OP("rms_norm_backward", rows_backward_run, NULL),
};

static void rows_grad(Builder *b, const Backward *back) {
    const RowParams *params = back->params;
    bool is_norm = params->function == ROWS_LAYER_NORM || params->function == ROWS_RMS_NORM;
    Node *x = back->inputs[0], *gain = back->input_count > 1 ? back->inputs[1] : NULL;
    if (back->wanted[0])
        back->dx[0] =
            build_node(b, &backward_ops[params->function], DTYPE_F32, &x->shape,
                       (Node *[]){back->dy, is_norm ? x : back->y, gain}, gain ? 3 : 2, params);
    if (gain && back->wanted[1])
        back->dx[1] =
            build_mul(b, back->dy, build_node(b, back->op, DTYPE_F32, &x->shape, &x, 1, params));
    if (back->input_count > 2 && back->wanted[2]) back->dx[2] = back->dy;
}

static const Op row_ops[] = {
    [ROWS_SOFTMAX] = ROW_OP("softmax", rows_run, rows_grad),
    [ROWS_LOG_SOFTMAX] = ROW_OP("log_softmax", rows_run, rows_grad),
    [ROWS_LAYER_NORM] = ROW_OP("layer_norm", rows_run, rows_grad),
    [ROWS_RMS_NORM] = ROW_OP("rms_norm", rows_run, rows_grad),
};

static Node *spell_out_softmax(Builder *b, Node *x, int axis, bool logarithm) {
    if (shape_elements(&x->shape) == 0) return x;
    Axes along = {1U << axis, true};
    Node *shifted = build_binary(b, &op_sub, x, build_reduce(b, &reduce_max, x, along));
    Node *powers = build_unary(b, &op_exp, shifted),
         *sum = build_reduce(b, &reduce_sum, powers, along);
    return logarithm ? build_binary(b, &op_sub, shifted, build_unary(b, &op_log, sum))
                     : build_binary(b, &op_div, powers, sum);
}

Node *build_softmax(Builder *b, Node *x, int axis, bool logarithm) {
    if (b->failed) return NULL;
    if (x->dtype == DTYPE_F64) return spell_out_softmax(b, x, axis, logarithm);
    int last = x->shape.rank - 1;
    RowParams params = {logarithm ? ROWS_LOG_SOFTMAX : ROWS_SOFTMAX,
                        .n = (size_t)x->shape.size[axis]};
    Node *y = build_transpose(b, build_cast(b, x, DTYPE_F32), axis, last);
    if (y) y = build_node(b, &row_ops[params.function], DTYPE_F32, &y->shape, &y, 1, &params);
    return build_cast(b, build_transpose(b, y, axis, last), dtype_floating(x->dtype));
}

static Node *softmax(Builder *b, Node *x, const Value *args) {
    return build_softmax(b, x, arg_axis(b, x, args[1]), false);
}
static Node *log_softmax(Builder *b, Node *x, const Value *args) {
    return build_softmax(b, x, arg_axis(b, x, args[1]), true);
}

static Node *spell_out_norm(Builder *b, RowFunction function, Node *const inputs[3], Axes axes,
                            double epsilon) {
    Node *y = inputs[0];
    if (function == ROWS_LAYER_NORM)
        y = build_binary(b, &op_sub, y, build_reduce(b, &reduce_mean, y, axes));
    Node *power = build_reduce(b, &reduce_mean, build_unary(b, &op_square, y), axes);
    power = build_binary(b, &op_add, power, build_real(b, epsilon));
    y = build_binary(b, &op_mul, y, build_unary(b, &op_rsqrt, power));
    if (inputs[1]) y = build_binary(b, &op_mul, y, inputs[1]);
    return inputs[2] ? build_binary(b, &op_add, y, inputs[2]) : y;
}

static Node *build_norm(Builder *b, RowFunction function, Node *x, Node *gain, Node *bias,
                        double epsilon) {
    if (bias && !gain) gain = build_full(b, build_integer(b, 1), bias->dtype, &bias->shape);
    if (b->failed) return NULL;
    int rank = x->shape.rank, first = rank - (gain ? gain->shape.rank : 1);
    Shape row = shape_axes(&x->shape, first < 0 ? 0 : first, rank);
    Node *inputs[] = {x, gain, bias};
    size_t count = bias ? 3 : gain ? 2 : 1;
    if (rank == 0) return build_fail(b, "%s needs at least one axis", b->name);
    for (size_t i = 1; i < count; i++)
        if (!shape_equal(&inputs[i]->shape, &row))
            return build_fail(b, "%s needs a %s like the last axes of %s, got %s", b->name,
                              i == 1 ? "weight" : "bias", shape_show(&x->shape).text,
                              shape_show(&inputs[i]->shape).text);

    DType dtype = dtype_floating(dtype_promoted(inputs, count));
    for (size_t i = 0; i < count; i++) inputs[i] = build_cast(b, inputs[i], dtype_working(dtype));
    if (dtype == DTYPE_F64)
        return spell_out_norm(b, function, inputs, (Axes){(1U << rank) - (1U << first), true},
                              epsilon);
    RowParams params = {function, (float)epsilon, (size_t)shape_elements(&row)};
    return build_cast(
        b, build_node(b, &row_ops[params.function], DTYPE_F32, &x->shape, inputs, count, &params),
        dtype);
}

static Node *layer_norm(Builder *b, Node *x, const Value *args) {
    Node *gain = arg_optional(b, args[1]), *bias = arg_optional(b, args[2]);
    return build_norm(b, ROWS_LAYER_NORM, x, gain, bias, args[3].real);
}

static Node *rms_norm(Builder *b, Node *x, const Value *args) {
    return build_norm(b, ROWS_RMS_NORM, x, arg_optional(b, args[1]), NULL, args[2].real);
}

// ---- Norms of [batch, channels, ...]

static bool has_channels(Builder *b, const Node *x) {
    if (!b->failed && x->shape.rank < 2)
        build_fail(b, "%s needs an input [batch, channels, ...], got %s", b->name,
                   shape_show(&x->shape).text);
    return !b->failed;
}

// An optional argument with one number for each channel of x.
static Node *arg_per_channel(Builder *b, const Node *x, Value value, const char *name) {
    Node *given = arg_optional(b, value);
    if (!given) return NULL;
    if (!shape_equal(&given->shape, &(Shape){1, {x->shape.size[1]}}))
        return build_fail(b, "%s needs a %s for each channel of %s, got %s", b->name, name,
                          shape_show(&x->shape).text, shape_show(&given->shape).text);
    return build_cast(b, given, dtype_working(x->dtype));
}

static bool channel_moments(Call *call) {
    Builder builder = call_begin(call), *b = &builder;
    Node *x = arg_tensor(b, call->args[0]);
    if (!has_channels(b, x)) return call_end(b);
    Moments moments = build_moments(b, build_cast(b, x, dtype_working(x->dtype)));
    call_yield(call, b, moments.mean);
    call_yield(call, b, moments.variance);
    return call_end(b);
}

static Node *batch_norm(Builder *b, Node *x, const Value *args) {
    if (!has_channels(b, x)) return NULL;
    Node *mean = arg_per_channel(b, x, args[1], "mean");
    Node *variance = arg_per_channel(b, x, args[2], "variance");
    Node *gain = arg_per_channel(b, x, args[3], "weight");
    Node *shift = arg_per_channel(b, x, args[4], "bias");
    if (!mean != !variance)
        return build_fail(b, "batch_norm needs both a mean and a variance, or neither");
    Node *y = build_cast(b, x, dtype_working(x->dtype));
    DType dtype = dtype_floating(x->dtype);
    y = mean ? build_given_batch_norm(b, y, (Moments){mean, variance}, gain, shift, args[5].real)
             : build_batch_norm(b, y, gain, shift, args[5].real);
    return build_cast(b, y, dtype);
}

static Node *group_norm(Builder *b, Node *x, const Value *args) {
    if (!has_channels(b, x)) return NULL;
    int64_t groups = args[1].integer;
    if (groups < 1 || x->shape.size[1] % groups != 0)
        return build_fail(b, "group_norm cannot cut the channels of %s into %" PRId64 " groups",
                          shape_show(&x->shape).text, groups);
    Node *gain = over_channels(b, arg_per_channel(b, x, args[2], "weight"), x);
    Node *bias = over_channels(b, arg_per_channel(b, x, args[3], "bias"), x);
    Shape example = shape_axes(&x->shape, 1, x->shape.rank);
    Node *y =
        build_reshape(b, build_cast(b, x, dtype_working(x->dtype)),
                      &(Shape){3, {x->shape.size[0], groups, shape_elements(&example) / groups}});
    y = build_reshape(b, build_norm(b, ROWS_LAYER_NORM, y, NULL, NULL, args[4].real), &x->shape);
    if (gain) y = build_mul(b, y, gain);
    return build_cast(b, bias ? build_add(b, y, bias) : y, dtype_floating(x->dtype));
}

const Builtin norm_builtins[] = {
    {"softmax(x: " TENSOR ", axis: int = -1) -> tensor",
     "exp(x), scaled to sum to 1 along an axis.", ON_TENSOR(softmax)},
    {"log_softmax(x: " TENSOR ", axis: int = -1) -> tensor",
     "The logarithm of softmax, without its underflow.", ON_TENSOR(log_softmax)},
    {"layer_norm(x: " TENSOR ", weight: " TENSOR " = none, bias: " TENSOR
     " = none, epsilon: float = 1e-5) -> tensor",
     "Scales to mean 0 and variance 1 over the weight's axes, or the last, then applies the weight "
     "and the bias.",
     ON_TENSOR(layer_norm)},
    {"rms_norm(x: " TENSOR ", weight: " TENSOR " = none, epsilon: float = 2.0 ** -23) -> tensor",
     "Divides by the root mean square over the weight's axes, or the last, then applies the "
     "weight.",
     ON_TENSOR(rms_norm)},
    {"batch_norm(x: " TENSOR ", mean: " TENSOR " = none, variance: " TENSOR
     " = none, weight: " TENSOR " = none, bias: " TENSOR
     " = none, epsilon: float = 1e-5) -> tensor",
     "Scales each channel of [batch, channels, ...] to mean 0 and variance 1, by the moments given "
     "or else by its own, then applies the weight and the bias.",
     ON_TENSOR(batch_norm)},
    {"channel_moments(x: " TENSOR ") -> list",
     "[mean, variance] of each channel of [batch, channels, ...], as batch_norm finds them. No "
     "gradient flows through them.",
     channel_moments, NULL},
    {"group_norm(x: " TENSOR ", num_groups: int, weight: " TENSOR " = none, bias: " TENSOR
     " = none, epsilon: float = 1e-5) -> tensor",
     "Scales each group of channels of each example in [batch, channels, ...] to mean 0 and "
     "variance 1, then applies each channel's weight and bias.",
     ON_TENSOR(group_norm)},
    {0},
};
