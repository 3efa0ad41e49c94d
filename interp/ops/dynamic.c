// dynamic.c: the product of kernels/dynamic.h, for imported ONNX files.
//
// The op takes x: f32[..., k], a weight: [k, n] in i8 or u8, and the weight's scales in f32 and
// zero points in its own dtype. Of those two there is one in all, or one for each column.
#include "interp/ops/dynamic.h"

#include "interp/ops/args.h"
#include "kernels/dynamic.h"

static ptrdiff_t column_stride(const Tensor *tensor) {
    return size_at(&tensor->shape, -1) == 1 ? 0 : tensor->stride[tensor->shape.rank - 1];
}

static Levels levels_of(const Tensor *tensor) {
    return (Levels){tensor->data, tensor->dtype == DTYPE_I8,
                    tensor->shape.rank == 2 ? tensor->stride[0] : 0, column_stride(tensor)};
}

Packed *dynamic_pack(const Node *node, const Cpu *cpu) {
    const Tensor *weight = &node->inputs[1]->value;
    return levels_pack(cpu, (size_t)weight->shape.size[0], (size_t)weight->shape.size[1],
                       levels_of(weight));
}

static bool dynamic_run(Job *job) {
    const Tensor *x = job_input(job, 0), *scales = job_input(job, 2);
    int64_t k = size_at(&x->shape, -1), n = size_at(&job->out->shape, -1);
    int64_t rows = shape_elements(&job->out->shape) / n;
    Tensor a;
    Matmul product = {1, (size_t)rows, (size_t)k, (size_t)n, .y_row = n};
    if (!job_reshape(job, x, &(Shape){2, {rows, k}}, &a) || !job_epilogue(job, &product.epilogue))
        return false;
    Packed *own = job->packed ? NULL : dynamic_pack(job->node, job->cpu);
    product.a = (Matrix){(const float *)a.data, a.stride[0], .column = a.stride[1]};
    product.packed = own ? own : job->packed;
    product.y = (float *)job->out->data;
    Matrix factors = {(const float *)scales->data, .column = column_stride(scales)};
    bool ok = product.packed &&
              cpu_dynamic_matmul(job->cpu, &product, factors, levels_of(job_input(job, 3)));
    packed_free(own);
    return ok || fail_memory(job->err);
}

static double dynamic_flops(const Node *node) {
    return flops_per_output(node) * 2 * (double)size_at(&node->inputs[0]->shape, -1);
}

static const Op op_dynamic = {.name = "dynamic_matmul",
                              .kind = OP_PRODUCT,
                              .bias_axis = -1,
                              .run = dynamic_run,
                              .flops = dynamic_flops};

bool dynamic_takes_packed(const Node *node) { return node->op == &op_dynamic; }

static bool suits_columns(const Node *x, int64_t n) {
    return x->shape.rank <= 1 && (size_at(&x->shape, -1) == 1 || x->shape.size[0] == n);
}

static Node *dynamic_matmul(Builder *b, Node *x, const Value *args) {
    Node *weight = arg_tensor(b, args[1]), *scale = arg_tensor(b, args[2]);
    Node *zero = arg_tensor(b, args[3]);
    if (b->failed) return NULL;
    if (weight->shape.rank != 2 || x->shape.rank == 0 ||
        size_at(&x->shape, -1) != weight->shape.size[0])
        return build_fail(b, "cannot multiply matrices of shapes %s and %s",
                          shape_show(&x->shape).text, shape_show(&weight->shape).text);
    if ((weight->dtype != DTYPE_I8 && weight->dtype != DTYPE_U8) || zero->dtype != weight->dtype)
        return build_fail(b,
                          "a quantized weight and its zero point are both i8 or u8, got %s and %s",
                          dtype_name(weight->dtype), dtype_name(zero->dtype));
    Shape shape = x->shape;
    int64_t n = shape.size[shape.rank - 1] = weight->shape.size[1];
    if (!suits_columns(scale, n) || !suits_columns(zero, n))
        return build_fail(b,
                          "a quantized weight %s has one scale and zero point, or one for each "
                          "column, got %s and %s",
                          shape_show(&weight->shape).text, shape_show(&scale->shape).text,
                          shape_show(&zero->shape).text);
    Node *inputs[] = {build_cast(b, x, DTYPE_F32), weight, build_cast(b, scale, DTYPE_F32), zero};
    return build_node(b, &op_dynamic, DTYPE_F32, &shape, inputs, 4, NULL);
}

const Builtin dynamic_builtins[] = {
    {"_dynamic_matmul(x: tensor, weight: tensor, scale: tensor, zero_point: tensor) -> tensor",
     "x, rounded to 256 levels, times (weight - zero_point) * scale.", ON_TENSOR(dynamic_matmul)},
    {0},
};
