// matmul.c: matrix products.
//
// The op takes x: [..., m, k], y: [..., k, n] and perhaps a bias: [n]. Its parameter says that y is
// a weight in PyTorch's layout instead, [n, k]. If y is one matrix, x may be a vector.
#include "interp/ops/matmul.h"

#include "interp/ops/args.h"

bool matmul_is_transposed(const Node *node) { return *(const bool *)node->params; }

// The last two axes of a tensor, and the one before if there is one.
static Matrix matrix_of(const Tensor *tensor, bool transposed) {
    const int64_t *end = tensor->stride + tensor->shape.rank;
    return (Matrix){.data = (const float *)tensor->data,
                    .row = end[transposed ? -1 : -2],
                    .column = end[transposed ? -2 : -1],
                    .batch = tensor->shape.rank > 2 ? end[-3] : 0};
}

// Views an operand as [batch, rows, columns].
static bool batched(Job *job, const Tensor *operand, Tensor *view) {
    Shape shape = job->out->shape;
    shape.size[shape.rank - 2] = size_at(&operand->shape, -2);
    shape.size[shape.rank - 1] = size_at(&operand->shape, -1);
    Tensor expanded = tensor_expand(operand, &shape);
    Shape batch = shape_axes(&shape, 0, shape.rank - 2);
    Shape flat = {3, {shape_elements(&batch), size_at(&shape, -2), size_at(&shape, -1)}};
    return job_reshape(job, &expanded, &flat, view);
}

static ptrdiff_t offset_in(const Matrix *matrix, size_t batch, size_t row, size_t column) {
    return (ptrdiff_t)batch * matrix->batch + (ptrdiff_t)row * matrix->row +
           (ptrdiff_t)column * matrix->column;
}

// For f64 and i64, which use a Matmul for its sizes and strides.
typedef struct {
    const Matmul *sizes;
    const void *a, *b;
    const Tensor *out;
} Wide;

static void multiply_wide_rows(void *context, size_t begin, size_t end, int thread) {
    (void)thread;
    const Wide *wide = context;
    const Matmul *p = wide->sizes;
    bool real = wide->out->dtype == DTYPE_F64;
    for (size_t at = begin * p->n; at < end * p->n; at++) {
        size_t batch = at / p->n / p->m;
        ptrdiff_t a = offset_in(&p->a, batch, at / p->n % p->m, 0),
                  b = offset_in(&p->b, batch, 0, at % p->n);
        double real_sum = 0;
        uint64_t integer_sum = 0;
        for (size_t i = 0; i < p->k; i++, a += p->a.column, b += p->b.row) {
            if (real)
                real_sum += ((const double *)wide->a)[a] * ((const double *)wide->b)[b];
            else
                integer_sum += ((const uint64_t *)wide->a)[a] * ((const uint64_t *)wide->b)[b];
        }
        if (real)
            ((double *)wide->out->data)[at] = real_sum;
        else
            ((uint64_t *)wide->out->data)[at] = integer_sum;
    }
}

static bool matmul_run(Job *job) {
    const Tensor *x = job_input(job, 0), *y = job_input(job, 1);
    int64_t k = size_at(&x->shape, -1), n = size_at(&job->out->shape, -1);
    int64_t rows = shape_elements(&job->out->shape) / n;
    Tensor a, b;
    if (y->shape.rank == 2) {
        if (!job_reshape(job, x, &(Shape){3, {1, rows, k}}, &a)) return false;
    } else {
        if (!batched(job, x, &a) || !batched(job, y, &b)) return false;
        y = &b;
    }
    Matmul product = {.batch = (size_t)a.shape.size[0],
                      .m = (size_t)a.shape.size[1],
                      .k = (size_t)k,
                      .n = (size_t)n,
                      .a = matrix_of(&a, false),
                      .packed = job->packed,
                      .y_row = n,
                      .y_batch = a.shape.size[1] * n};
    if (!job->packed) product.b = matrix_of(y, matmul_is_transposed(job->node));
    if (!job_epilogue(job, &product.epilogue)) return false;
    product.y = (float *)job->out->data;
    if (x->dtype == DTYPE_F32) return cpu_matmul(job->cpu, &product) || fail_memory(job->err);
    job_parallel(job, rows, k * n + 1, multiply_wide_rows,
                 &(Wide){&product, a.data, y->data, job->out});
    return true;
}

static double matmul_flops(const Node *node) {
    double k = (double)size_at(&node->inputs[0]->shape, -1);
    return flops_per_output(node) * (2 * k + (node->input_count > 2));
}

static Node *flip_matrices(Builder *b, Node *x) {
    return b->failed ? NULL : build_transpose(b, x, x->shape.rank - 2, x->shape.rank - 1);
}

// All the vectors along the last axis, as the rows of one matrix.
static Node *as_rows(Builder *b, Node *x) {
    Shape outer = shape_axes(&x->shape, 0, x->shape.rank - 1);
    return build_reshape(b, x, &(Shape){2, {shape_elements(&outer), size_at(&x->shape, -1)}});
}

static void matmul_grad(Builder *b, const Backward *back) {
    bool transposed = *(const bool *)back->params;
    Node *x = back->inputs[0], *y = back->inputs[1], *dy = back->dy;
    if (back->wanted[0]) back->dx[0] = build_matmul(b, dy, transposed ? y : flip_matrices(b, y));
    if (back->input_count > 2 && back->wanted[2]) back->dx[2] = dy;
    if (!back->wanted[1]) return;
    if (y->shape.rank == 2) { // one deep product then sums over the batch too
        x = as_rows(b, x);
        dy = as_rows(b, dy);
    }
    back->dx[1] = transposed ? build_matmul(b, flip_matrices(b, dy), x)
                             : build_matmul(b, flip_matrices(b, x), dy);
}

static const Op op_matmul = {.name = "matmul",
                             .kind = OP_PRODUCT,
                             .bias_axis = -1,
                             .params_size = sizeof(bool),
                             .run = matmul_run,
                             .flops = matmul_flops,
                             .grad = matmul_grad};

bool matmul_takes_packed(const Node *node) {
    return node->op == &op_matmul && node->dtype == DTYPE_F32 && node->inputs[1]->shape.rank == 2;
}

bool matmul_has_many_rows(const Node *node) {
    return shape_elements(&node->shape) > MATMUL_FEW_ROWS * size_at(&node->shape, -1);
}

Packed *matmul_pack(const Node *node, const Cpu *cpu) {
    return packed_create(cpu, (size_t)size_at(&node->inputs[0]->shape, -1),
                         (size_t)size_at(&node->shape, -1),
                         matrix_of(&node->inputs[1]->value, matmul_is_transposed(node)));
}

static Node *build_product(Builder *b, Node *x, Node *y, Node *bias, bool transposed,
                           const Shape *shape) {
    if (b->failed) return NULL;
    DType dtype = dtype_promoted((Node *[]){x, y, bias}, bias ? 3 : 2),
          working = dtype_summing(dtype);
    Node *inputs[] = {build_cast(b, x, working), build_cast(b, y, working),
                      bias ? build_cast(b, bias, working) : NULL};
    bool fuses_bias = bias && working == DTYPE_F32;
    Node *product =
        build_node(b, &op_matmul, working, shape, inputs, fuses_bias ? 3 : 2, &transposed);
    if (bias && !fuses_bias) product = build_binary(b, &op_add, product, inputs[2]);
    return build_cast(b, product, dtype);
}

Node *build_matmul(Builder *b, Node *x, Node *y) {
    if (b->failed) return NULL;
    int x_rank = x->shape.rank, y_rank = y->shape.rank;
    Shape x_batch = shape_axes(&x->shape, 0, x_rank - 2),
          y_batch = shape_axes(&y->shape, 0, y_rank - 2), shape;
    if (x_rank == 0 || y_rank == 0 ||
        size_at(&x->shape, -1) != size_at(&y->shape, y_rank == 1 ? -1 : -2) ||
        !shape_broadcast(&x_batch, &y_batch, &shape))
        return build_fail(b, "cannot multiply matrices of shapes %s and %s",
                          shape_show(&x->shape).text, shape_show(&y->shape).text);

    // A vector is a matrix for the product, and then loses that axis again.
    Shape result = shape;
    shape.size[shape.rank++] = size_at(&x->shape, -2);
    shape.size[shape.rank++] = y_rank == 1 ? 1 : size_at(&y->shape, -1);
    if (x_rank > 1) result.size[result.rank++] = size_at(&shape, -2);
    if (y_rank > 1) result.size[result.rank++] = size_at(&shape, -1);
    if (x_rank == 1) x = build_unsqueeze(b, x, 0);

    // `x @ w.T` reads w itself, so that a weight is packed as it is for linear.
    Node *weight = y_rank == 1 ? build_unsqueeze(b, y, 0) : transposed_matrix(y);
    return build_reshape(b, build_product(b, x, weight ? weight : y, NULL, weight != NULL, &shape),
                         &result);
}

static Node *matmul(Builder *b, Node *x, const Value *args) {
    return build_matmul(b, x, arg_tensor(b, args[1]));
}

static Node *linear(Builder *b, Node *x, const Value *args) {
    Node *weight = arg_tensor(b, args[1]), *bias = arg_optional(b, args[2]);
    if (b->failed) return NULL;
    if (weight->shape.rank != 2 || x->shape.rank == 0 ||
        size_at(&x->shape, -1) != weight->shape.size[1])
        return build_fail(b,
                          "linear needs an input [..., in] and a weight [out, in], got %s and %s",
                          shape_show(&x->shape).text, shape_show(&weight->shape).text);
    if (bias && (bias->shape.rank != 1 || bias->shape.size[0] != weight->shape.size[0]))
        return build_fail(b, "linear needs a weight [out, in] and a bias [out], got %s and %s",
                          shape_show(&weight->shape).text, shape_show(&bias->shape).text);
    Shape shape = x->shape;
    shape.size[shape.rank - 1] = weight->shape.size[0];
    return build_product(b, x, weight, bias, true, &shape);
}

static Node *outer(Builder *b, Node *x, const Value *args) {
    Node *y = arg_tensor(b, args[1]);
    if (y && (x->shape.rank != 1 || y->shape.rank != 1))
        return build_fail(b, "outer needs two vectors, got %s and %s", shape_show(&x->shape).text,
                          shape_show(&y->shape).text);
    return build_binary(b, &op_mul, build_unsqueeze(b, x, 1), y);
}

const Builtin matmul_builtins[] = {
    {"matmul(a: " TENSOR ", b: " TENSOR ") -> tensor",
     "a @ b: the product of the last two axes, with the others broadcast. Either may be a vector.",
     ON_TENSOR(matmul)},
    {"linear(x: " TENSOR ", weight: " TENSOR ", bias: " TENSOR " = none) -> tensor",
     "x @ weight.T + bias", ON_TENSOR(linear)},
    {"outer(a: " TENSOR ", b: " TENSOR ") -> tensor",
     "The product of each element of one vector with each of another.", ON_TENSOR(outer)},
    {0},
};
