// create.c: tensors made from numbers.
#include <math.h>

#include "interp/ops/args.h"

// One element, repeated by strides of zero, so it costs no memory.
Node *build_full(Builder *b, Node *value, DType dtype, const Shape *shape) {
    return build_expand(b, build_exact_cast(b, value, dtype), shape);
}

Node *build_zeros_like(Builder *b, const Node *x) {
    return b->failed ? NULL : build_full(b, build_integer(b, 0), x->dtype, &x->shape);
}

// Element i is start + i * step, in int64_t if `exact` and otherwise in double.
typedef struct {
    DType dtype;
    bool exact;
    int64_t start, step;
    double real_start, real_step;
    int64_t last; // the index at which the value is `real_end` itself, or -1
    double real_end;
} Ramp;

static void ramp_block(void *context, int64_t first, size_t n, void *out) {
    const Ramp *ramp = context;
    Block block;
    for (size_t i = 0; i < n; i++) {
        int64_t at = first + (int64_t)i;
        if (ramp->exact)
            block.integer[i] =
                (int64_t)((uint64_t)ramp->start + (uint64_t)at * (uint64_t)ramp->step);
        else
            block.real[i] =
                at == ramp->last ? ramp->real_end : ramp->real_start + (double)at * ramp->real_step;
    }
    dtype_convert(ramp->dtype, out, ramp->exact ? DTYPE_I64 : DTYPE_F64, &block, n);
}

static bool ramp_run(Job *job) {
    if (!job_allocate(job)) return false;
    Ramp ramp = *(const Ramp *)job->params;
    job_blocks(job, 4, ramp_block, &ramp);
    return true;
}

static const Op op_ramp = {.name = "ramp", .params_size = sizeof(Ramp), .run = ramp_run};

static Node *build_ramp(Builder *b, const Ramp *ramp, int64_t count) {
    return build_node(b, &op_ramp, ramp->dtype, &(Shape){1, {count}}, NULL, 0, ramp);
}

Node *build_arange(Builder *b, int64_t count) {
    return build_ramp(b, &(Ramp){.dtype = DTYPE_I64, .exact = true, .step = 1}, count);
}

static Node *arange(Builder *b, const Value *args) {
    bool from_zero = args[1].type == VALUE_NONE;
    Value start = from_zero ? value_int(0) : args[0], stop = args[from_zero ? 0 : 1],
          step = args[2];
    if (value_real(step) == 0) return build_fail(b, "arange needs a step that is not 0");
    Ramp ramp = {.exact =
                     start.type == VALUE_INT && stop.type == VALUE_INT && step.type == VALUE_INT,
                 .start = start.integer,
                 .step = step.integer,
                 .real_start = value_real(start),
                 .real_step = value_real(step),
                 .last = -1};
    ramp.dtype = arg_dtype(args[3], ramp.exact ? DTYPE_I64 : DTYPE_F32);
    double count = ramp.exact ? (double)count_steps(ramp.start, stop.integer, ramp.step)
                              : ceil((value_real(stop) - ramp.real_start) / ramp.real_step);
    if (!(count <= (double)MAX_ELEMENTS))
        return build_fail(b, "arange cannot make %g elements", count);
    return build_ramp(b, &ramp, count > 0 ? (int64_t)count : 0);
}

static Node *linspace(Builder *b, const Value *args) {
    int64_t steps = args[2].integer;
    Ramp ramp = {.dtype = arg_dtype(args[3], DTYPE_F32),
                 .real_start = args[0].real,
                 .last = -1,
                 .real_end = args[1].real};
    if (steps > 1) {
        ramp.last = steps - 1;
        ramp.real_step = (ramp.real_end - ramp.real_start) / (double)ramp.last;
    }
    return build_ramp(b, &ramp, steps);
}

static Node *eye(Builder *b, const Value *args) {
    Node *rows = build_unsqueeze(b, build_arange(b, args[0].integer), 1);
    Node *columns = build_arange(b, args[args[1].type == VALUE_NONE ? 0 : 1].integer);
    return build_cast(b, build_compare(b, IS_EQUAL, rows, columns), arg_dtype(args[2], DTYPE_F32));
}

// In the dtype that is asked for, or else in that of the number.
static Node *in_dtype(Builder *b, Value value, Value dtype) {
    return dtype.type == VALUE_NONE ? arg_tensor(b, value)
                                    : build_exact_cast(b, arg_operand(b, value), dtype.dtype);
}

static Node *tensor(Builder *b, const Value *args) { return in_dtype(b, args[0], args[1]); }

static Node *full(Builder *b, const Value *args) {
    Shape shape = arg_shape(b, args[0]);
    return build_expand(b, in_dtype(b, args[1], args[2]), &shape);
}

static Node *full_like(Builder *b, Node *x, const Value *args) {
    return build_full(b, arg_operand(b, args[1]), arg_dtype(args[2], x->dtype), &x->shape);
}

static const double zero = 0, one = 1;

static Node *filled(Builder *b, const Value *args) {
    Shape shape = arg_shape(b, args[0]);
    return build_full(b, build_real(b, *(const double *)b->variant), arg_dtype(args[1], DTYPE_F32),
                      &shape);
}

static Node *filled_like(Builder *b, Node *x, const Value *args) {
    return build_full(b, build_real(b, *(const double *)b->variant), arg_dtype(args[1], x->dtype),
                      &x->shape);
}

const Builtin create_builtins[] = {
    {"tensor(data: " OPERAND ", dtype: dtype = none) -> tensor",
     "A tensor from a number or nested lists. By default it is bool, i64 or f32, as they need.",
     ON_VALUES(tensor)},
    {"zeros(shape: " INTS ", dtype: dtype = none) -> tensor", "All zeros; f32 by default.",
     ON_VALUES(filled, .variant = &zero)},
    {"ones(shape: " INTS ", dtype: dtype = none) -> tensor", "All ones; f32 by default.",
     ON_VALUES(filled, .variant = &one)},
    {"full(shape: " INTS ", value: " OPERAND ", dtype: dtype = none) -> tensor",
     "One value throughout, in its own dtype by default.", ON_VALUES(full)},
    {"zeros_like(x: " TENSOR ", dtype: dtype = none) -> tensor",
     "Zeros in the shape and dtype of x.", ON_TENSOR(filled_like, .variant = &zero)},
    {"ones_like(x: " TENSOR ", dtype: dtype = none) -> tensor", "Ones in the shape and dtype of x.",
     ON_TENSOR(filled_like, .variant = &one)},
    {"full_like(x: " TENSOR ", value: " OPERAND ", dtype: dtype = none) -> tensor",
     "One value in the shape and dtype of x.", ON_TENSOR(full_like)},
    {"arange(start: int | float, stop: int | float = none, step: int | float = 1, dtype: dtype = "
     "none) -> tensor",
     "Counts from the start, or from 0, up to the stop but without it: i64 for ints, or else f32.",
     ON_VALUES(arange)},
    {"linspace(start: float, stop: float, steps: int, dtype: dtype = none) -> tensor",
     "Evenly spaced numbers, with both ends.", ON_VALUES(linspace)},
    {"eye(n: int, m: int = none, dtype: dtype = none) -> tensor",
     "A matrix with ones on its diagonal.", ON_VALUES(eye)},
    {0},
};
