// pointwise.c: the dtypes of pointwise ops, and their run where there is no kernel: a block is
// widened to double or int64_t, worked on in plain C, and narrowed again.
#include "interp/ops/pointwise.h"

#include <stdatomic.h>

typedef struct {
    const Pointwise *op;
    DType dtype;
    Reader inputs[2];
    atomic_bool divided_by_zero;
} Generic;

static void real_block(void *context, int64_t first, size_t n, void *out) {
    const Generic *generic = context;
    const Pointwise *op = generic->op;
    double x[BLOCK_SIZE], y[BLOCK_SIZE];
    reader_convert(&generic->inputs[0], first, n, DTYPE_F64, x);
    if (op->unary) {
        for (size_t i = 0; i < n; i++) x[i] = op->unary(x[i]);
    } else {
        reader_convert(&generic->inputs[1], first, n, DTYPE_F64, y);
        for (size_t i = 0; i < n; i++) x[i] = op->binary(x[i], y[i]);
    }
    dtype_convert(generic->dtype, out, DTYPE_F64, x, n);
}

static void integer_block(void *context, int64_t first, size_t n, void *out) {
    Generic *generic = context;
    const Pointwise *op = generic->op;
    DType wide = dtype_widest(generic->dtype);
    int64_t x[BLOCK_SIZE], y[BLOCK_SIZE];
    reader_convert(&generic->inputs[0], first, n, wide, x);
    if (op->unary_integer) {
        bool natural = wide == DTYPE_U64 && op->unary_natural;
        for (size_t i = 0; i < n; i++)
            x[i] = (natural ? op->unary_natural : op->unary_integer)(x[i]);
    } else {
        reader_convert(&generic->inputs[1], first, n, wide, y);
        IntegerFunction *function = integer_function(op, wide);
        size_t i = 0;
        for (; i < n && (y[i] != 0 || !op->divides); i++) x[i] = function(x[i], y[i]);
        if (i < n) generic->divided_by_zero = true;
    }
    dtype_convert(generic->dtype, out, wide, x, n);
}

bool pointwise_run(Job *job) {
    if (chainable(job->node)) return chain_run(job);
    Generic generic = {.op = (const Pointwise *)job->node->op, .dtype = job->out->dtype};
    if (!job_elementwise(job, generic.inputs)) return false;
    job_blocks(job, 16, dtype_is_float(generic.dtype) ? real_block : integer_block, &generic);
    return !generic.divided_by_zero || fail(job->err, "integer division by zero");
}

void pointwise_grad(Builder *b, const Backward *back) {
    const Pointwise *op = (const Pointwise *)back->op;
    for (size_t i = 0; i < back->input_count; i++) {
        At at = {back->inputs[i], back->inputs[back->input_count - 1 - i], back->y, back->dy};
        if (back->wanted[i] && op->grad[i]) back->dx[i] = op->grad[i](b, at);
    }
}

static Node *build_pointwise(Builder *b, const Pointwise *op, Node **inputs, size_t count) {
    Shape shape;
    if (b->failed || !build_broadcast(b, &inputs[0]->shape, &inputs[count - 1]->shape, &shape))
        return NULL;
    DType dtype = dtype_promoted(inputs, count);
    if (!op->integer && !op->unary_integer) dtype = dtype_floating(dtype);
    if (dtype_is_float(dtype) && !op->unary && !op->binary)
        return build_fail(b, "%s needs integers or bools, got %s", b->name, dtype_name(dtype));
    if (dtype == DTYPE_BOOL && op->refuses_bool)
        return build_fail(b, "%s needs numbers, got bool", b->name);

    // Beside an f16 or bf16 tensor, a number keeps the precision of an f32.
    for (size_t i = 0; i < count; i++) {
        bool precise = dtype_is_float(dtype) && inputs[i]->shape.rank == 0;
        inputs[i] = build_cast(b, inputs[i], precise ? dtype_working(dtype) : dtype);
    }
    return build_node(b, &op->op, dtype, &shape, inputs, count, NULL);
}

Node *build_unary(Builder *b, const Pointwise *op, Node *x) {
    return build_pointwise(b, op, &x, 1);
}

Node *build_binary(Builder *b, const Pointwise *op, Node *x, Node *y) {
    return build_pointwise(b, op, (Node *[]){x, y}, 2);
}

Node *build_plus(Builder *b, double number, Node *x) {
    return build_add(b, build_real(b, number), x);
}

Node *build_minus(Builder *b, double number, Node *x) {
    return build_sub(b, build_real(b, number), x);
}

Node *build_square(Builder *b, Node *x) { return build_unary(b, &op_square, x); }

Node *apply_unary_op(Builder *b, Node *x, const Value *args) {
    (void)args;
    return build_unary(b, b->variant, x);
}

Node *apply_binary_op(Builder *b, const Value *args) {
    Node *x = arg_operand(b, args[0]), *y = arg_operand(b, args[1]);
    return build_binary(b, b->variant, x, y);
}
