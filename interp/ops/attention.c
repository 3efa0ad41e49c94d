// attention.c: scaled dot-product attention. The kernel takes f32, and f64 is spelt out.
#include "kernels/attention.h"

#include <math.h>

#include "interp/ops/args.h"

enum { QUERY, KEY, VALUE, MASK };

// The inputs are [..., heads, rows, columns], or broadcast to that. The mask is added.
typedef struct {
    double scale;
    bool causal;
} AttentionParams;

// The shape with the same batch axes as `like`, which has at least 3, and the last three of `own`.
static Shape with_batch_of(const Shape *like, const Shape *own) {
    Shape shape = *like;
    for (int axis = -3; axis < 0; axis++) shape.size[shape.rank + axis] = size_at(own, axis);
    return shape;
}

// Describes an input as [batch, heads, rows, columns] with contiguous rows.
static bool describe(Job *job, size_t which, const float **data, HeadStrides *strides) {
    Tensor input = *job_input(job, which), view;
    if (size_at(&input.shape, -1) > 1 && input.stride[input.shape.rank - 1] != 1) {
        input.data = (char *)job_elements(job, &input);
        if (!input.data) return false;
        tensor_set_row_major(&input);
    }
    Shape shape = with_batch_of(&job->out->shape, &input.shape),
          batch = shape_axes(&shape, 0, shape.rank - 3);
    Shape flat = {
        4, {shape_elements(&batch), size_at(&shape, -3), size_at(&shape, -2), size_at(&shape, -1)}};
    input = tensor_expand(&input, &shape);
    if (!job_reshape(job, &input, &flat, &view)) return false;
    *data = (const float *)view.data;
    *strides = (HeadStrides){view.stride[0], flat.size[1] > 1 ? view.stride[1] : 0,
                             flat.size[2] > 1 ? view.stride[2] : 0};
    return true;
}

static bool attention_run(Job *job) {
    const AttentionParams *params = job->params;
    Tensor *out = job->out;
    const Shape *k = &job_input(job, KEY)->shape;
    int64_t heads = size_at(&out->shape, -3), queries = size_at(&out->shape, -2),
            depth = size_at(&out->shape, -1);
    Attention a = {.batch = (size_t)(shape_elements(&out->shape) / (heads * queries * depth)),
                   .heads = (size_t)heads,
                   .kv_heads = (size_t)size_at(k, -3),
                   .queries = (size_t)queries,
                   .keys = (size_t)size_at(k, -2),
                   .depth = (size_t)size_at(k, -1),
                   .value_depth = (size_t)depth,
                   .scale = (float)params->scale,
                   .causal = params->causal};
    if (!describe(job, QUERY, &a.q, &a.q_strides) || !describe(job, KEY, &a.k, &a.k_strides) ||
        !describe(job, VALUE, &a.v, &a.v_strides) ||
        (job->node->input_count > MASK && !describe(job, MASK, &a.mask, &a.mask_strides)) ||
        !job_allocate(job))
        return false;

    // The heads of a query lie side by side, as the projection that usually follows wants them.
    a.y = (float *)out->data;
    a.y_strides =
        (HeadStrides){.batch = queries * heads * depth, .head = depth, .row = heads * depth};
    out->stride[out->shape.rank - 3] = a.y_strides.head;
    out->stride[out->shape.rank - 2] = a.y_strides.row;
    return cpu_attention(job->cpu, &a) || fail_memory(job->err);
}

static double attention_flops(const Node *node) {
    const Shape *k = &node->inputs[KEY]->shape;
    Shape rows = shape_axes(&node->shape, 0, node->shape.rank - 1);
    double depths = (double)(size_at(k, -1) + size_at(&node->shape, -1));
    return 2 * (double)shape_elements(&rows) * (double)size_at(k, -2) * depths;
}

static const Op op_attention = {.name = "attention",
                                .params_size = sizeof(AttentionParams),
                                .run = attention_run,
                                .flops = attention_flops};

// Repeats each head of keys or values for the query heads that share it.
static Node *spread_heads(Builder *b, Node *x, int64_t heads) {
    if (b->failed || size_at(&x->shape, -3) == 1 || size_at(&x->shape, -3) == heads) return x;
    int64_t own = size_at(&x->shape, -3);
    Node *index = build_expand(b, build_unsqueeze(b, build_arange(b, own), 1),
                               &(Shape){2, {own, heads / own}});
    index = build_reshape(b, index, &(Shape){1, {heads}});
    return build_take(b, x, &(Indices){.axis = x->shape.rank - 3, .count = 1, .index = {index}});
}

static Node *spell_out(Builder *b, Node *const in[4], const AttentionParams *params,
                       const Shape *shape) {
    int64_t heads = size_at(shape, -3), queries = size_at(shape, -2),
            keys = size_at(&in[KEY]->shape, -2);
    int rank = in[KEY]->shape.rank;
    Node *scores = build_matmul(
        b, in[QUERY], build_transpose(b, spread_heads(b, in[KEY], heads), rank - 2, rank - 1));
    scores = build_binary(b, &op_mul, scores, build_real(b, params->scale));
    if (in[MASK]) scores = build_binary(b, &op_add, scores, in[MASK]);
    Node *hidden = build_real(b, -INFINITY);
    if (params->causal) {
        Node *last =
            build_binary(b, &op_add, build_arange(b, queries), build_integer(b, keys - queries));
        Node *later =
            build_compare(b, IS_GREATER, build_arange(b, keys), build_unsqueeze(b, last, 1));
        scores = build_where(b, later, hidden, scores);
    }
    if (!scores) return NULL;
    // A query that sees nothing gets zeros, where softmax would give NaN.
    Node *weights = build_softmax(b, scores, scores->shape.rank - 1, false);
    weights = build_where(b, build_compare(b, IS_EQUAL, scores, hidden), build_real(b, 0), weights);
    return build_reshape(b, build_matmul(b, weights, spread_heads(b, in[VALUE], heads)), shape);
}

// Gives the result's shape, with an axis for the heads even where the inputs have none.
static bool attention_shape(Builder *b, Node *const in[3], Shape *shape) {
    const Shape *q = &in[QUERY]->shape, *k = &in[KEY]->shape, *v = &in[VALUE]->shape;
    bool fits = size_at(q, -1) == size_at(k, -1) && size_at(k, -2) == size_at(v, -2) &&
                size_at(k, -3) == size_at(v, -3) && size_at(k, -3) > 0 &&
                size_at(q, -3) % size_at(k, -3) == 0;
    *shape = (Shape){0};
    for (int i = QUERY; i <= VALUE; i++) {
        Shape batch = shape_axes(&in[i]->shape, 0, in[i]->shape.rank - 3);
        fits = fits && in[i]->shape.rank >= 2 && shape_broadcast(shape, &batch, shape);
    }
    if (!fits)
        build_fail(b,
                   "attention needs q [..., heads, queries, d], k [..., groups, keys, d] and v "
                   "[..., groups, keys, e], got %s, %s and %s",
                   shape_show(q).text, shape_show(k).text, shape_show(v).text);
    shape->size[shape->rank++] = size_at(q, -3);
    shape->size[shape->rank++] = size_at(q, -2);
    shape->size[shape->rank++] = size_at(v, -1);
    return fits;
}

// A mask to add to the scores, with a column for every key.
static Node *additive_mask(Builder *b, Node *mask, const Shape *scores, DType dtype) {
    if (!shape_broadcasts_to(&mask->shape, scores))
        return build_fail(b, "a mask of shape %s does not broadcast to the scores, %s",
                          shape_show(&mask->shape).text, shape_show(scores).text);
    if (dtype_is_integer(mask->dtype))
        return build_fail(b, "attention needs a mask of bools or floats, got %s",
                          dtype_name(mask->dtype));
    Shape shape = mask->shape;
    if (shape.rank == 0) shape.rank = 1;
    shape.size[shape.rank - 1] = size_at(scores, -1);
    if (mask->dtype == DTYPE_BOOL)
        mask = build_where(b, mask, build_real(b, 0), build_real(b, -INFINITY));
    return build_expand(b, build_cast(b, mask, dtype), &shape);
}

static Node *attention(Builder *b, Node *q, const Value *args) {
    Node *in[] = {q, arg_tensor(b, args[KEY]), arg_tensor(b, args[VALUE]),
                  arg_optional(b, args[MASK])};
    Shape shape;
    if (b->failed || !attention_shape(b, in, &shape)) return NULL;
    bool has_heads = q->shape.rank > 2 || in[KEY]->shape.rank > 2 || in[VALUE]->shape.rank > 2;
    DType dtype = dtype_floating(dtype_promoted(in, 3)), working = dtype_working(dtype);
    Shape scores = shape_axes(&shape, has_heads ? 0 : 1, shape.rank);
    scores.size[scores.rank - 1] = size_at(&in[KEY]->shape, -2);
    if (in[MASK]) in[MASK] = additive_mask(b, in[MASK], &scores, working);
    for (int i = QUERY; i <= VALUE; i++) in[i] = build_cast(b, in[i], working);
    if (b->failed) return NULL;

    AttentionParams params = {.scale = args[5].real, .causal = args[4].boolean};
    if (args[5].type == VALUE_NONE)
        params.scale = 1 / sqrt(fmax((double)size_at(&q->shape, -1), 1));
    Node *y = working == DTYPE_F32
                  ? build_node(b, &op_attention, working, &shape, in, in[MASK] ? 4 : 3, &params)
                  : spell_out(b, in, &params, &shape);
    return build_cast(b, has_heads ? y : build_squeeze(b, y, 0), dtype);
}

const Builtin attention_builtins[] = {
    {"attention(q: " TENSOR ", k: " TENSOR ", v: " TENSOR ", mask: " TENSOR
     " = none, causal: bool = false, scale: float = none) -> tensor",
     "softmax(scale * q @ k.mT + mask) @ v on [..., heads, time, d], where k and v may have fewer "
     "heads. A mask of bools is true where a "
     "query may look. `causal` lines the last query up with the last key. The scale is 1 / sqrt(d) "
     "by default.",
     ON_TENSOR(attention)},
    {0},
};
