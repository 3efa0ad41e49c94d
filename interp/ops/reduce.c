// reduce.c: sums, means and extremes over axes, what is built on them, and running sums.
#include <math.h>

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
};

typedef struct {
    const Reducer *reducer;
    Reader x;
    int64_t n;
    const Tensor *out;
} Rows;

static double fold_reals(const Rows *rows, int64_t first) {
    const Reducer *reducer = rows->reducer;
    double total = reducer->identity, x[BLOCK_SIZE];
    for (int64_t done = 0; done < rows->n; done += BLOCK_SIZE) {
        size_t count = block_length(done, rows->n);
        reader_convert(&rows->x, first + done, count, DTYPE_F64, x);
        if (done == 0 && reducer->selects) total = x[0];
        for (size_t i = 0; i < count; i++) total = reducer->fold->binary(total, x[i]);
    }
    return reducer->averages ? total / (double)rows->n : total;
}

static int64_t fold_integers(const Rows *rows, int64_t first, DType wide) {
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

static bool uses_kernel(const Reducer *reducer, DType dtype) {
    return reducer->has_kernel && dtype == DTYPE_F32;
}

static bool reduce_run(Job *job) {
    const Reducer *reducer = (const Reducer *)job->node->op;
    const Lanes *lanes = job->params;
    const Tensor *x = job_input(job, 0);
    if (!job_allocate(job)) return false;
    if (uses_kernel(reducer, x->dtype)) {
        const float *elements = job_elements(job, x);
        return elements && (cpu_reduce(job->cpu, reducer->kernel, lanes->outer, lanes->n,
                                       lanes->inner, (float *)job->out->data, elements) ||
                            fail_memory(job->err));
    }
    Rows rows = {.reducer = reducer, .n = (int64_t)lanes->n, .out = job->out};
    reader_start(&rows.x, x, &x->shape);
    job_parallel(job, (int64_t)lanes->outer, 8 * rows.n + 16, fold_rows, &rows);
    return true;
}

#define REDUCER(op_name)                                                                           \
    .op = {.name = (op_name),                                                                      \
           .params_size = sizeof(Lanes),                                                           \
           .run = reduce_run,                                                                      \
           .flops = flops_per_input}

const Reducer reduce_sum = {REDUCER("sum"), KERNEL(REDUCE_SUM), .fold = &op_add};
const Reducer reduce_mean = {REDUCER("mean"), KERNEL(REDUCE_MEAN), .fold = &op_add,
                             .averages = true};
const Reducer reduce_max = {REDUCER("max"), KERNEL(REDUCE_MAX), .fold = &op_max, .selects = true};
static const Reducer reduce_min = {REDUCER("min"), KERNEL(REDUCE_MIN), .fold = &op_min,
                                   .selects = true};
static const Reducer reduce_prod = {REDUCER("prod"), .fold = &op_mul, .identity = 1};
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

Node *build_lanes(Builder *b, Node *x, unsigned mask, bool last, Lanes *lanes) {
    *lanes = (Lanes){1, 1, 1};
    if (b->failed) return NULL;
    unsigned below = mask ? (mask & (0 - mask)) - 1 : 0; // the axes before the first in the mask
    bool side_by_side = ((mask | below) & ((mask | below) + 1)) == 0;
    unsigned outer = side_by_side && !last ? below : ~mask;
    const unsigned groups[] = {outer, mask, ~(outer | mask)};
    size_t *counts[] = {&lanes->outer, &lanes->n, &lanes->inner};
    View view = {0};
    for (int group = 0; group < 3; group++) {
        for (int axis = 0; axis < x->shape.rank; axis++) {
            if (!(groups[group] >> axis & 1)) continue;
            view_add_axis(b, &view, axis, x->shape.size[axis], 1);
            *counts[group] *= (size_t)x->shape.size[axis];
        }
    }
    return build_view(b, x, &view);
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
    Lanes lanes;
    Node *moved = build_lanes(b, x, axes.mask, !uses_kernel(reducer, x->dtype), &lanes);
    if (reducer->selects && lanes.n == 0)
        return build_fail(b, "%s needs at least one element, got the shape %s", b->name,
                          shape_show(&x->shape).text);
    Shape shape = shape_reduced(&x->shape, axes);
    return build_node(b, &reducer->op, dtype, &shape, &moved, 1, &lanes);
}

static Axes axes_of(Builder *b, const Node *x, const Value *args) {
    return (Axes){arg_axes(b, x, args[0]), args[1].boolean};
}

static Node *reduce(Builder *b, Node *x, const Value *args) {
    return build_reduce(b, b->variant, x, axes_of(b, x, args + 1));
}

// The variant is op_sqrt for the standard deviation.
static Node *variance(Builder *b, Node *x, const Value *args) {
    Axes axes = axes_of(b, x, args + 1);
    double count = 1;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes.mask >> axis & 1) count *= (double)x->shape.size[axis];
    Node *y = build_cast(b, x, dtype_working(x->dtype));
    y = build_binary(b, &op_sub, y, build_reduce(b, &reduce_mean, y, (Axes){axes.mask, true}));
    y = build_reduce(b, &reduce_sum, build_unary(b, &op_square, y), axes);
    y = build_binary(b, &op_div, y, build_real(b, fmax(count - args[3].real, 0)));
    if (b->variant) y = build_unary(b, b->variant, y);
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
        y = build_pow(b, y, build_real(b, 1 / p));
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
    Node *shift = build_reduce(b, &reduce_max, y, (Axes){axes.mask, true});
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

static const Op op_cumsum = {.name = "cumsum", .run = cumsum_run, .flops = flops_per_output};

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
