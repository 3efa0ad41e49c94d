// cast.c: literals, the promotion of dtypes, casts, and the making of a module's tensors.
#include <inttypes.h>
#include <math.h>

#include "interp/ops/args.h"

static Node *build_literal(Builder *b, DType dtype, const void *value) {
    if (b->failed) return NULL;
    Node *node = build_keep(b, node_of_data(b->graph, dtype, &(Shape){0}, value, b->err));
    if (node) node->is_literal = true;
    return node;
}

Node *build_real(Builder *b, double value) { return build_literal(b, DTYPE_F64, &value); }
Node *build_integer(Builder *b, int64_t value) { return build_literal(b, DTYPE_I64, &value); }

static int category(DType dtype) { return dtype_is_float(dtype) ? 2 : dtype != DTYPE_BOOL; }

// The smallest dtype that holds both, or failing that i64.
static DType promote_pair(DType a, DType b) {
    if (a == b) return a;
    if (category(a) != category(b)) return category(a) > category(b) ? a : b;
    if (dtype_is_float(a)) return a == DTYPE_F64 || b == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
    if (dtype_is_unsigned(a) == dtype_is_unsigned(b)) return a > b ? a : b;
    DType with_sign = a < b ? a : b, without = a < b ? b : a;
    DType enough = without == DTYPE_U8 ? DTYPE_I16 : without == DTYPE_U16 ? DTYPE_I32 : DTYPE_I64;
    return with_sign > enough ? with_sign : enough;
}

// Tensors with axes decide. Those without, and then literals, count only if of a higher category.
DType dtype_promoted(Node *const *operands, size_t count) {
    DType tiers[3] = {DTYPE_BOOL, DTYPE_BOOL, DTYPE_BOOL};
    for (size_t i = 0; i < count; i++) {
        const Node *x = operands[i];
        int tier = x->is_literal ? 2 : x->shape.rank == 0;
        DType dtype = x->is_literal && x->dtype == DTYPE_F64 ? DTYPE_F32 : x->dtype;
        tiers[tier] = promote_pair(tiers[tier], dtype);
    }
    DType dtype = tiers[0];
    for (int tier = 1; tier < 3; tier++)
        if (category(tiers[tier]) > category(dtype)) dtype = tiers[tier];
    return dtype;
}

typedef struct {
    const Cpu *cpu;
    DType to;
    Reader x;
} Cast;

static void cast_block(void *context, int64_t first, size_t n, void *y) {
    const Cast *cast = context;
    DType to = cast->to, from = cast->x.dtype;
    Block spare;
    const void *x = reader_run(&cast->x, first, n, &spare);
    if (to == DTYPE_F32 && from == DTYPE_F16)
        cast->cpu->kernels->elementwise->from_f16(n, y, x);
    else if (to == DTYPE_F32 && from == DTYPE_BF16)
        cast->cpu->kernels->elementwise->from_bf16(n, y, x);
    else if (to == DTYPE_F16 && from == DTYPE_F32)
        cast->cpu->kernels->elementwise->to_f16(n, y, x);
    else if (to == DTYPE_BF16 && from == DTYPE_F32)
        cast->cpu->kernels->elementwise->to_bf16(n, y, x);
    else
        dtype_convert(to, y, from, x, n);
}

static bool cast_run(Job *job) {
    Cast cast = {.cpu = job->cpu, .to = job->out->dtype};
    if (!job_elementwise(job, &cast.x)) return false;
    // Even in training a cast is exact: a small f16 may pass through a denormal f32.
    bool flushes = pool_flush_denormals(false);
    job_blocks(job, 4, cast_block, &cast);
    pool_flush_denormals(flushes);
    return true;
}

static const Op op_cast = {.name = "cast", .run = cast_run, .grad = pass_gradient};

Node *build_cast(Builder *b, Node *x, DType dtype) {
    if (b->failed) return NULL;
    if (!x->is_literal)
        return x->dtype == dtype ? x : build_node(b, &op_cast, dtype, &x->shape, &x, 1, NULL);
    Node *y = build_keep(b, node_blank(b->graph, dtype, &x->shape, b->err));
    if (y)
        dtype_convert(dtype, y->value.data, x->dtype, x->value.data,
                      (size_t)shape_elements(&x->shape));
    return y;
}

static void check_integer(Builder *b, int64_t number, DType dtype) {
    int64_t narrow = 0, back = 0;
    dtype_convert(dtype, &narrow, DTYPE_I64, &number, 1);
    dtype_convert(DTYPE_I64, &back, dtype, &narrow, 1);
    if (back != number || (number < 0 && dtype_is_unsigned(dtype)))
        build_fail(b, "%" PRId64 " does not fit in %s", number, dtype_name(dtype));
}

static void check_real(Builder *b, double number, DType dtype) {
    int bits = 8 * (int)dtype_size(dtype);
    double low = dtype_is_unsigned(dtype) ? 0 : -ldexp(1, bits - 1), end = low + ldexp(1, bits);
    if (!(trunc(number) >= low && number < end))
        build_fail(b, "%g does not fit in %s", number, dtype_name(dtype));
}

static void check_literal(Builder *b, const Node *x, DType dtype) {
    bool is_checked = !b->failed && x->is_literal && dtype_is_integer(dtype) && x->dtype != dtype;
    for (int64_t i = 0; is_checked && !b->failed && i < shape_elements(&x->shape); i++) {
        if (x->dtype == DTYPE_I64) check_integer(b, ((const int64_t *)x->value.data)[i], dtype);
        if (x->dtype == DTYPE_F64) check_real(b, ((const double *)x->value.data)[i], dtype);
    }
}

Node *build_exact_cast(Builder *b, Node *x, DType dtype) {
    check_literal(b, x, dtype);
    return build_cast(b, x, dtype);
}

void build_check_fit(Builder *b, Node *x, Node *y) {
    if (b->failed) return;
    DType dtype = dtype_promoted((Node *[]){x, y}, 2);
    check_literal(b, x, dtype);
    check_literal(b, y, dtype);
}

static Node *cast(Builder *b, const Value *args) {
    return build_cast(b, arg_operand(b, args[0]), args[1].dtype);
}

static bool bitcast_run(Job *job) {
    const Tensor *x = job_input(job, 0);
    job_share(job, x);
    tensor_restride(job->out, x);
    return true;
}

static const Op op_bitcast = {.name = "bitcast", .kind = OP_VIEW, .run = bitcast_run};

static Node *bitcast(Builder *b, Node *x, const Value *args) {
    DType to = args[1].dtype;
    if (dtype_size(to) != dtype_size(x->dtype))
        return build_fail(b, "bitcast needs dtypes of one size, got %s and %s",
                          dtype_name(x->dtype), dtype_name(to));
    DType seen = to == DTYPE_BOOL ? DTYPE_U8 : to; // a bool is only ever 0 or 1
    x = build_constant(b, x);
    Node *y = x ? build_node(b, &op_bitcast, seen, &x->shape, &x, 1, NULL) : NULL;
    return y ? build_cast(b, y, to) : NULL;
}

// A weight is read again and again, so it is made contiguous once.
static bool adopt_run(Job *job) {
    const Node *x = job->node->inputs[0];
    if (!tensor_is_contiguous(&x->value)) return job_overwrite(job, x);
    job_share(job, &x->value);
    tensor_set_row_major(job->out);
    return true;
}

static const Op op_adopt = {
    .name = "adopt", .kind = OP_VIEW, .run = adopt_run, .grad = pass_gradient};

Node *build_adopt(Builder *b, Node *x) {
    return b->failed ? NULL : build_node(b, &op_adopt, x->dtype, &x->shape, &x, 1, NULL);
}

static Node *adopt_origin(Builder *b, Origin *source, DType dtype) {
    Origin *origin = origin_convert(source, dtype, b->err);
    Node *node = build_keep(b, origin ? node_of_origin(b->graph, origin, b->err) : NULL);
    origin_release(origin);
    return node;
}

static Node *adopt(Builder *b, const Value *args) {
    Node *x = arg_operand(b, args[0]);
    DType dtype = args[1].dtype;
    Shape shape = arg_shape(b, args[2]);
    if (b->failed) return NULL;
    if (x->origin && shape_equal(&x->shape, &shape)) return adopt_origin(b, x->origin, dtype);
    return build_adopt(b, build_full(b, x, dtype, &shape));
}

const Builtin cast_builtins[] = {
    {"cast(x: " OPERAND ", dtype: dtype) -> tensor",
     "Converts the elements. Floats round towards zero to become integers, and integers wrap.",
     ON_VALUES(cast)},
    {"bitcast(x: tensor, dtype: dtype) -> tensor",
     "The same bytes, read as another dtype of the same size.", ON_TENSOR(bitcast)},
    {"_adopt(value: " OPERAND ", dtype: dtype, shape: list) -> tensor",
     "A new node for a module's tensor: the value, cast and broadcast.", ON_VALUES(adopt)},
    {0},
};
