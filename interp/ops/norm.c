// norm.c: softmax and the norms. The kernels take f32, and f64 is spelt out with other ops.
#include "interp/ops/args.h"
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
    const Node *first = job->node->inputs[0];
    return (tensor_is_contiguous(&first->value) && job_reuse(job, first, 1)) || job_allocate(job);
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

static const Op op_rows_backward = {.name = "rows_backward",
                                    .params_size = sizeof(RowParams),
                                    .run = rows_backward_run,
                                    .flops = rows_flops};

static void rows_grad(Builder *b, const Backward *back) {
    const RowParams *params = back->params;
    bool is_norm = params->function == ROWS_LAYER_NORM || params->function == ROWS_RMS_NORM;
    Node *x = back->inputs[0], *gain = back->input_count > 1 ? back->inputs[1] : NULL;
    if (back->wanted[0])
        back->dx[0] =
            build_node(b, &op_rows_backward, DTYPE_F32, &x->shape,
                       (Node *[]){back->dy, is_norm ? x : back->y, gain}, gain ? 3 : 2, params);
    if (gain && back->wanted[1])
        back->dx[1] =
            build_mul(b, back->dy, build_node(b, back->op, DTYPE_F32, &x->shape, &x, 1, params));
    if (back->input_count > 2 && back->wanted[2]) back->dx[2] = back->dy;
}

static const Op op_rows = {.name = "rows",
                           .params_size = sizeof(RowParams),
                           .run = rows_run,
                           .flops = rows_flops,
                           .grad = rows_grad};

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
    if (y) y = build_node(b, &op_rows, DTYPE_F32, &y->shape, &y, 1, &params);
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
    return build_cast(b, build_node(b, &op_rows, DTYPE_F32, &x->shape, inputs, count, &params),
                      dtype);
}

static Node *layer_norm(Builder *b, Node *x, const Value *args) {
    Node *gain = arg_optional(b, args[1]), *bias = arg_optional(b, args[2]);
    return build_norm(b, ROWS_LAYER_NORM, x, gain, bias, args[3].real);
}

static Node *rms_norm(Builder *b, Node *x, const Value *args) {
    return build_norm(b, ROWS_RMS_NORM, x, arg_optional(b, args[1]), NULL, args[2].real);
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
    {"rms_norm(x: " TENSOR ", weight: " TENSOR " = none, epsilon: float = 1e-5) -> tensor",
     "Divides by the root mean square over the weight's axes, or the last, then applies the "
     "weight.",
     ON_TENSOR(rms_norm)},
    {0},
};
