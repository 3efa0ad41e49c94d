// reduce.c: sums, means and extremes over axes, what is built on them, and running sums.
#include <assert.h>
#include <math.h>
#include <string.h>

#include "interp/ops/pointwise.h"
#include "kernels/rows.h"

// Without a kernel, a reduction folds a pointwise op along each row.
struct Reducer {
    Op op;
    bool has_kernel;
    Reduction kernel;
    const Pointwise *fold;
    int identity; // the result for no elements
    bool selects; // the result is one of the elements: it has their dtype, and there must be one
    bool averages;

    // How the result changes with each element of x, given the result with its axes kept. NULL
    // is 1.
    Node *(*slope)(Builder *b, Node *x, Node *y, Axes axes);
};

typedef struct {
    const Reducer *reducer;
    Reader x;
    int64_t n;
    const Tensor *out;
} Rows;

static int64_t count_along(const Shape *shape, Axes axes) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axes.mask >> axis & 1) count *= shape->size[axis];
    return count;
}

// A bool is a byte of 0 or 1, so a product gathers the sum of eight in its top byte.
static int64_t count_true(const Rows *rows, int64_t first) {
    int64_t total = 0;
    uint8_t spare[BLOCK_SIZE];
    for (int64_t done = 0; done < rows->n; done += BLOCK_SIZE) {
        size_t count = block_length(done, rows->n), i = 0;
        const uint8_t *flags = reader_run(&rows->x, first + done, count, spare);
        for (uint64_t eight = 0; i + sizeof eight <= count; i += sizeof eight) {
            memcpy(&eight, flags + i, sizeof eight);
            total += (int64_t)(eight * 0x0101010101010101U >> 56);
        }
        for (; i < count; i++) total += flags[i];
    }
    return total;
}

// Of the reductions of bools, only the mean is real.
static double fold_reals(const Rows *rows, int64_t first) {
    const Reducer *reducer = rows->reducer;
    if (rows->x.dtype == DTYPE_BOOL) return (double)count_true(rows, first) / (double)rows->n;
    double total = reducer->identity, x[BLOCK_SIZE];
    for (int64_t done = 0; done < rows->n; done += BLOCK_SIZE) {
        size_t count = block_length(done, rows->n);
        reader_convert(&rows->x, first + done, count, DTYPE_F64, x);
        if (done == 0 && reducer->selects) total = x[0];
        if (reducer->fold == &op_add)
            for (size_t i = 0; i < count; i++) total += x[i];
        else
            for (size_t i = 0; i < count; i++) total = reducer->fold->binary(total, x[i]);
    }
    return reducer->averages ? total / (double)rows->n : total;
}

static int64_t fold_integers(const Rows *rows, int64_t first, DType wide) {
    if (rows->x.dtype == DTYPE_BOOL) {
        int64_t count = count_true(rows, first);
        const Pointwise *op = rows->reducer->fold;
        return op == &op_add ? count : op == &op_or || op == &op_max ? count > 0 : count == rows->n;
    }
    IntegerFunction *fold = integer_function(rows->reducer->fold, wide);
    int64_t total = rows->reducer->identity, x[BLOCK_SIZE];
    for (int64_t done = 0; done < rows->n; done += BLOCK_SIZE) {
        size_t count = block_length(done, rows->n);
        reader_convert(&rows->x, first + done, count, wide, x);
        if (done == 0 && rows->reducer->selects) total = x[0];
        for (size_t i = 0; i < count; i++) total = fold(total, x[i]);
    }
    return total;
}

static void fold_rows(void *context, size_t begin, size_t end, int thread) {
    (void)thread;
    const Rows *rows = context;
    DType dtype = rows->out->dtype, wide = dtype_widest(dtype);
    for (size_t row = begin; row < end; row++) {
        char *out = rows->out->data + row * dtype_size(dtype);
        int64_t first = (int64_t)row * rows->n;
        if (wide == DTYPE_F64)
            dtype_convert(dtype, out, wide, &(double){fold_reals(rows, first)}, 1);
        else
            dtype_convert(dtype, out, wide, &(int64_t){fold_integers(rows, first, wide)}, 1);
    }
}

// The last neighbouring axes of the mask, with any of size 1 among them, as the middle of three.
// Leaves them with size 1.
static Lanes take_last_group(Shape *shape, unsigned mask) {
    Lanes lanes = {1, 1, 1};
    assert(shape->rank >= 0 && shape->rank <= MAX_RANK);
    int axis = shape->rank - 1;
    for (; axis >= 0 && (!(mask >> axis & 1) || shape->size[axis] == 1); axis--)
        lanes.inner *= (size_t)shape->size[axis];
    for (; axis >= 0 && (mask >> axis & 1 || shape->size[axis] == 1); axis--) {
        lanes.n *= (size_t)shape->size[axis];
        shape->size[axis] = 1;
    }
    for (; axis >= 0; axis--) lanes.outer *= (size_t)shape->size[axis];
    return lanes;
}

// Reads x in the order of its memory, and reduces one group of neighbouring axes at a time.
static bool reduce_by_kernel(Job *job, Reduction reduction, Axes axes) {
    const Tensor *input = job_input(job, 0);
    AxisOrder order = tensor_order(input);
    Tensor x = tensor_permute(input, order), kept = *job->out;
    unsigned mask = 0;
    for (int i = 0; i < x.shape.rank; i++) mask |= (axes.mask >> order.axis[i] & 1) << i;
    kept.shape = shape_reduced(&input->shape, (Axes){axes.mask, true});
    tensor_set_order(&kept, order);
    tensor_restride(job->out, &kept);

    const float *from = job_elements(job, &x);
    for (bool is_last = false; from && !is_last;) {
        Lanes lanes = take_last_group(&x.shape, mask);
        Shape rest = x.shape;
        is_last = take_last_group(&rest, mask).n == 1;
        float *to = is_last ? (float *)job->out->data : job_scratch(job, tensor_bytes(&x));
        if (to && !cpu_reduce(job->cpu, reduction, lanes.outer, lanes.n, lanes.inner, to, from))
            return fail_memory(job->err);
        from = to;
    }
    return from != NULL;
}

static bool reduce_run(Job *job) {
    const Reducer *reducer = (const Reducer *)job->node->op;
    Axes axes = *(const Axes *)job->params;
    const Tensor *x = job_input(job, 0);
    if (!job_allocate(job)) return false;
    if (reducer->has_kernel && x->dtype == DTYPE_F32 && shape_elements(&x->shape) > 0)
        return reduce_by_kernel(job, reducer->kernel, axes);

    AxisOrder order; // with the reduced axes last
    int count = 0;
    for (unsigned reduced = 0; reduced < 2; reduced++)
        for (int axis = 0; axis < x->shape.rank; axis++)
            if ((axes.mask >> axis & 1) == reduced) order.axis[count++] = (uint8_t)axis;
    Tensor moved = tensor_permute(x, order);
    Rows rows = {.reducer = reducer, .n = count_along(&x->shape, axes), .out = job->out};
    reader_start(&rows.x, &moved, &moved.shape);
    job_parallel(job, shape_elements(&job->out->shape), 8 * rows.n + 16, fold_rows, &rows);
    return true;
}

static void reduce_grad(Builder *b, const Backward *back) {
    const Reducer *reducer = (const Reducer *)back->op;
    Node *x = back->inputs[0];
    Axes axes = {((const Axes *)back->params)->mask, true};
    Shape kept = shape_reduced(&x->shape, axes);
    Node *dy = build_reshape(b, back->dy, &kept);
    if (reducer->averages) dy = build_div(b, dy, build_integer(b, count_along(&x->shape, axes)));
    if (reducer->slope)
        dy = build_mul(b, dy, reducer->slope(b, x, build_reshape(b, back->y, &kept), axes));
    back->dx[0] = build_expand(b, dy, &x->shape);
}

// Equal elements have equal shares.
static Node *extreme_slope(Builder *b, Node *x, Node *y, Axes axes) {
    Node *chosen = build_cast(b, build_compare(b, IS_EQUAL, x, y), x->dtype);
    return build_div(b, chosen, build_reduce(b, &reduce_sum, chosen, axes));
}

static const Reducer reduce_prod;

// The product of the others. Zeros are counted apart, so that nothing is divided by one. A lone
// zero among the others stays a factor, for the sake of the second derivative.
static Node *product_slope(Builder *b, Node *x, Node *y, Axes axes) {
    (void)y;
    Node *is_zero = build_compare(b, IS_EQUAL, x, build_integer(b, 0));
    Node *factors = build_where(b, is_zero, build_integer(b, 1), x);
    Node *others = build_div(b, build_reduce(b, &reduce_prod, factors, axes), factors);
    Node *zero = build_integer(b, 0), *zeros = build_where(b, is_zero, x, zero);
    Node *count = build_reduce(b, &reduce_sum, is_zero, axes);
    count = build_sub(b, count, build_cast(b, is_zero, DTYPE_I64));
    Node *lone =
        build_mul(b, others, build_sub(b, build_reduce(b, &reduce_sum, zeros, axes), zeros));
    lone = build_where(b, build_compare(b, IS_EQUAL, count, build_integer(b, 1)), lone, zero);
    return build_where(b, build_compare(b, IS_EQUAL, count, zero), others, lone);
}

#define REDUCER(op_name)                                                                           \
    .op = {.name = (op_name),                                                                      \
           .params_size = sizeof(Axes),                                                            \
           .grad = reduce_grad,                                                                    \
           .run = reduce_run,                                                                      \
           .flops = flops_per_input}

const Reducer reduce_sum = {REDUCER("sum"), KERNEL(REDUCE_SUM), .fold = &op_add};
const Reducer reduce_mean = {REDUCER("mean"), KERNEL(REDUCE_MEAN), .fold = &op_add,
                             .averages = true};
const Reducer reduce_max = {REDUCER("max"), KERNEL(REDUCE_MAX), .fold = &op_max, .selects = true,
                            .slope = extreme_slope};
static const Reducer reduce_min = {REDUCER("min"), KERNEL(REDUCE_MIN), .fold = &op_min,
                                   .selects = true, .slope = extreme_slope};
static const Reducer reduce_prod = {REDUCER("prod"), .fold = &op_mul, .identity = 1,
                                    .slope = product_slope};
static const Reducer reduce_any = {REDUCER("any"), .fold = &op_or};
static const Reducer reduce_all = {REDUCER("all"), .fold = &op_and, .identity = 1};

Shape shape_reduced(const Shape *shape, Axes axes) {
    Shape reduced = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        bool goes = axes.mask >> axis & 1;
        if (!goes || axes.keep) reduced.size[reduced.rank++] = goes ? 1 : shape->size[axis];
    }
    return reduced;
}

Node *build_reduce(Builder *b, const Reducer *reducer, Node *x, Axes axes) {
    if (b->failed) return NULL;
    DType dtype = x->dtype;
    if (reducer == &reduce_any || reducer == &reduce_all)
        x = build_cast(b, x, dtype = DTYPE_BOOL);
    else if (reducer->averages)
        dtype = dtype_floating(dtype);
    else if (!reducer->selects && !dtype_is_float(dtype))
        dtype = dtype_widest(dtype);
    if (!x) return NULL;
    if (reducer->selects && count_along(&x->shape, axes) == 0)
        return build_fail(b, "%s needs at least one element, got the shape %s", b->name,
                          shape_show(&x->shape).text);
    Shape shape = shape_reduced(&x->shape, axes);
    return build_node(b, &reducer->op, dtype, &shape, &x, 1, &axes);
}

static Axes axes_of(Builder *b, const Node *x, const Value *args) {
    return (Axes){arg_axes(b, x, args[0]), args[1].boolean};
}

static Node *reduce(Builder *b, Node *x, const Value *args) {
    return build_reduce(b, b->variant, x, axes_of(b, x, args + 1));
}

// A root of a sum that cannot be negative. The relu makes the gradient at 0 zero, and not infinite.
static Node *root(Builder *b, Node *sum, double degree) {
    return build_pow(b, build_unary(b, &op_relu, sum), build_real(b, 1 / degree));
}

// The variant is op_sqrt for the standard deviation.
static Node *variance(Builder *b, Node *x, const Value *args) {
    Axes axes = axes_of(b, x, args + 1);
    double count = (double)count_along(&x->shape, axes);
    Node *y = build_cast(b, x, dtype_working(x->dtype));
    y = build_binary(b, &op_sub, y, build_reduce(b, &reduce_mean, y, (Axes){axes.mask, true}));
    y = build_reduce(b, &reduce_sum, build_unary(b, &op_square, y), axes);
    y = build_binary(b, &op_div, y, build_real(b, fmax(count - args[3].real, 0)));
    if (b->variant) y = root(b, y, 2);
    return build_cast(b, y, dtype_floating(x->dtype));
}

static Node *norm(Builder *b, Node *x, const Value *args) {
    double p = args[1].real;
    Axes axes = axes_of(b, x, args + 2);
    Node *y = build_unary(b, &op_abs, build_cast(b, x, dtype_working(x->dtype)));
    if (isinf(p)) {
        y = build_reduce(b, p > 0 ? &reduce_max : &reduce_min, y, axes);
    } else if (p == 0) {
        y = build_reduce(b, &reduce_sum, build_cast(b, y, DTYPE_BOOL), axes);
    } else if (p == 1) {
        y = build_reduce(b, &reduce_sum, y, axes);
    } else {
        y = build_reduce(b, &reduce_sum, build_pow(b, y, build_real(b, p)), axes);
        y = root(b, y, p);
    }
    return build_cast(b, y, dtype_floating(x->dtype));
}

static Node *logsumexp(Builder *b, Node *x, const Value *args) {
    Axes axes = axes_of(b, x, args + 1);
    Shape shape = shape_reduced(&x->shape, axes);
    DType dtype = dtype_floating(x->dtype);
    if (shape_elements(&x->shape) == 0)
        return build_full(b, build_real(b, -INFINITY), dtype, &shape);
    Node *y = build_cast(b, x, dtype_working(dtype));
    // Shifting by the maximum avoids overflow, but an infinite shift would give NaN.
    Node *shift = build_reduce(b, &reduce_max, build_constant(b, y), (Axes){axes.mask, true});
    Node *finite =
        build_compare(b, IS_LESS, build_unary(b, &op_abs, shift), build_real(b, INFINITY));
    shift = build_where(b, finite, shift, build_real(b, 0));
    y = build_unary(b, &op_exp, build_binary(b, &op_sub, y, shift));
    y = build_unary(b, &op_log, build_reduce(b, &reduce_sum, y, axes));
    return build_cast(b, build_binary(b, &op_add, y, build_reshape(b, shift, &shape)), dtype);
}

// Along the last axis.
static void cumsum_rows(void *context, size_t begin, size_t end, int thread) {
    (void)thread;
    const Rows *rows = context;
    DType dtype = rows->out->dtype, wide = dtype_widest(dtype);
    for (int64_t row = (int64_t)begin; row < (int64_t)end; row++) {
        double real = 0;
        uint64_t integer = 0;
        for (int64_t at = row * rows->n, stop = at + rows->n; at < stop; at += BLOCK_SIZE) {
            size_t count = block_length(at, stop);
            Block x;
            reader_convert(&rows->x, at, count, wide, &x);
            for (size_t i = 0; i < count; i++) {
                if (wide == DTYPE_F64)
                    x.real[i] = real += x.real[i];
                else
                    x.integer[i] = (int64_t)(integer += (uint64_t)x.integer[i]);
            }
            dtype_convert(dtype, rows->out->data + (size_t)at * dtype_size(dtype), wide, &x, count);
        }
    }
}

static bool cumsum_run(Job *job) {
    if (!job_allocate(job)) return false;
    const Shape *shape = &job->out->shape;
    Rows rows = {.n = size_at(shape, -1), .out = job->out};
    reader_start(&rows.x, job_input(job, 0), shape);
    job_parallel(job, shape_elements(shape) / rows.n, 8 * rows.n, cumsum_rows, &rows);
    return true;
}

static void cumsum_grad(Builder *b, const Backward *back) {
    const Node *y = back->y;
    unsigned last = 1U << (y->shape.rank - 1);
    Node *reversed = build_flip(b, back->dy, last);
    back->dx[0] =
        build_flip(b, build_node(b, back->op, y->dtype, &y->shape, &reversed, 1, NULL), last);
}

static const Op op_cumsum = {
    .name = "cumsum", .run = cumsum_run, .flops = flops_per_output, .grad = cumsum_grad};

static Node *cumsum(Builder *b, Node *x, const Value *args) {
    int axis = arg_axis(b, x, args[1]), last = x->shape.rank - 1;
    DType dtype = dtype_is_float(x->dtype) ? x->dtype : dtype_widest(x->dtype);
    x = build_transpose(b, x, axis, last);
    if (!x) return NULL;
    return build_transpose(b, build_node(b, &op_cumsum, dtype, &x->shape, &x, 1, NULL), axis, last);
}

#define AXES "*, axis: " INTS " = none, keepdims: bool = false"
#define OVER_AXES "(x: " TENSOR ", " AXES ") -> tensor"

const Builtin reduce_builtins[] = {
    {"sum" OVER_AXES, "The sum, which is i64 for integers and bools.",
     ON_TENSOR(reduce, .variant = &reduce_sum)},
    {"mean" OVER_AXES, "The mean.", ON_TENSOR(reduce, .variant = &reduce_mean)},
    {"prod" OVER_AXES, "The product.", ON_TENSOR(reduce, .variant = &reduce_prod)},
    {"max" OVER_AXES, "The largest element. NaN wins.", ON_TENSOR(reduce, .variant = &reduce_max)},
    {"min" OVER_AXES, "The smallest element. NaN wins.", ON_TENSOR(reduce, .variant = &reduce_min)},
    {"any" OVER_AXES, "Whether any element is not zero.",
     ON_TENSOR(reduce, .variant = &reduce_any)},
    {"all" OVER_AXES, "Whether no element is zero.", ON_TENSOR(reduce, .variant = &reduce_all)},
    {"var(x: " TENSOR ", " AXES ", correction: float = 1.0) -> tensor",
     "The variance, dividing by the count less the correction.", ON_TENSOR(variance)},
    {"std(x: " TENSOR ", " AXES ", correction: float = 1.0) -> tensor", "The square root of var.",
     ON_TENSOR(variance, .variant = &op_sqrt)},
    {"norm(x: " TENSOR ", p: float = 2.0, " AXES ") -> tensor",
     "The p-norm of the elements, as of a vector.", ON_TENSOR(norm)},
    {"logsumexp" OVER_AXES, "log(sum(exp(x))), without overflow.", ON_TENSOR(logsumexp)},
    {"cumsum(x: " TENSOR ", axis: int = -1) -> tensor", "The running sums along an axis.",
     ON_TENSOR(cumsum)},
    {0},
};
