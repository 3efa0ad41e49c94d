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
static bool describe(Job *job, const Shape *y, size_t which, const float **data,
                     HeadStrides *strides) {
    Tensor input = *job_input(job, which), view;
    if (size_at(&input.shape, -1) > 1 && input.stride[input.shape.rank - 1] != 1) {
        input.data = (char *)job_elements(job, &input);
        if (!input.data) return false;
        tensor_set_row_major(&input);
    }
    Shape shape = with_batch_of(y, &input.shape), batch = shape_axes(&shape, 0, shape.rank - 3);
    Shape flat = {
        4, {shape_elements(&batch), size_at(&shape, -3), size_at(&shape, -2), size_at(&shape, -1)}};
    input = tensor_expand(&input, &shape);
    if (!job_reshape(job, &input, &flat, &view)) return false;
    *data = (const float *)view.data;
    *strides = (HeadStrides){view.stride[0], flat.size[1] > 1 ? view.stride[1] : 0,
                             flat.size[2] > 1 ? view.stride[2] : 0};
    return true;
}

// For a result of shape y.
static bool describe_all(Job *job, const Shape *y, bool masked, Attention *a) {
    const AttentionParams *params = job->params;
    const Shape *k = &job_input(job, KEY)->shape;
    Shape batch = shape_axes(y, 0, y->rank - 3);
    *a = (Attention){.batch = (size_t)shape_elements(&batch),
                     .heads = (size_t)size_at(y, -3),
                     .kv_heads = (size_t)size_at(k, -3),
                     .queries = (size_t)size_at(y, -2),
                     .keys = (size_t)size_at(k, -2),
                     .depth = (size_t)size_at(k, -1),
                     .value_depth = (size_t)size_at(y, -1),
                     .scale = (float)params->scale,
                     .causal = params->causal};
    return describe(job, y, QUERY, &a->q, &a->q_strides) &&
           describe(job, y, KEY, &a->k, &a->k_strides) &&
           describe(job, y, VALUE, &a->v, &a->v_strides) &&
           (!masked || describe(job, y, MASK, &a->mask, &a->mask_strides));
}

// The heads of a row lie side by side, as the projections around attention want them.
static HeadStrides interleaved(size_t heads, size_t rows, size_t depth) {
    return (HeadStrides){.batch = (ptrdiff_t)(rows * heads * depth),
                         .head = (ptrdiff_t)depth,
                         .row = (ptrdiff_t)(heads * depth)};
}

static bool attention_run(Job *job) {
    Tensor *out = job->out;
    Attention a;
    if (!describe_all(job, &out->shape, job->node->input_count > MASK, &a) || !job_allocate(job))
        return false;
    a.y = (float *)out->data;
    a.y_strides = interleaved(a.heads, a.queries, a.value_depth);
    out->stride[out->shape.rank - 3] = a.y_strides.head;
    out->stride[out->shape.rank - 2] = a.y_strides.row;
    return cpu_attention(job->cpu, &a) || fail_memory(job->err);
}

// dy follows the other inputs. The result is dq, dk and dv, interleaved, flat and end to end.
static bool backward_run(Job *job) {
    size_t last = job->node->input_count - 1;
    const Shape *y = &job_input(job, last)->shape;
    Attention a;
    AttentionGradients g;
    if (!describe_all(job, y, last > MASK, &a) || !describe(job, y, last, &g.dy, &g.dy_strides) ||
        !job_allocate(job))
        return false;
    g.dq_strides = interleaved(a.heads, a.queries, a.depth);
    g.dk_strides = interleaved(a.kv_heads, a.keys, a.depth);
    g.dv_strides = interleaved(a.kv_heads, a.keys, a.value_depth);
    g.dq = (float *)job->out->data;
    g.dk = g.dq + a.batch * (size_t)g.dq_strides.batch;
    g.dv = g.dk + a.batch * (size_t)g.dk_strides.batch;
    return cpu_attention_backward(job->cpu, &a, &g) || fail_memory(job->err);
}

// Those of products over the keys' depth and over the values', for a result of shape y.
static double flops_of(const Node *node, const Shape *y, int key_products, int value_products) {
    const Shape *k = &node->inputs[KEY]->shape;
    Shape rows = shape_axes(y, 0, y->rank - 1);
    double depths = (double)(key_products * size_at(k, -1) + value_products * size_at(y, -1));
    return 2 * (double)shape_elements(&rows) * (double)size_at(k, -2) * depths;
}

static double attention_flops(const Node *node) { return flops_of(node, &node->shape, 1, 1); }
static double backward_flops(const Node *node) {
    return flops_of(node, &node->inputs[node->input_count - 1]->shape, 3, 2);
}

// Repeats each head of keys or values for the query heads that share it.
static Node *spread_heads(Builder *b, Node *x, int64_t heads) {
    if (b->failed || size_at(&x->shape, -3) == 1 || size_at(&x->shape, -3) == heads) return x;
    int64_t own = size_at(&x->shape, -3);
    Node *index = build_expand(b, build_unsqueeze(b, build_arange(b, own), 1),
                               &(Shape){2, {own, heads / own}});
    index = build_reshape(b, index, &(Shape){1, {heads}});
    return build_take(b, x, &(Indices){.axis = x->shape.rank - 3, .count = 1, .index = {index}});
}

// x @ y.mT, where y has the heads of the keys, and x those of a result of this shape.
static Node *compare_rows(Builder *b, Node *x, Node *y, const Shape *shape) {
    int rank = y->shape.rank;
    return build_matmul(
        b, x, build_transpose(b, spread_heads(b, y, size_at(shape, -3)), rank - 2, rank - 1));
}

static Node *spell_out_weights(Builder *b, Node *const in[4], const AttentionParams *params,
                               const Shape *shape) {
    int64_t queries = size_at(shape, -2), keys = size_at(&in[KEY]->shape, -2);
    Node *scores = compare_rows(b, in[QUERY], in[KEY], shape);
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
    // A query that sees nothing gets zeros, where softmax would give NaN, and so would its
    // gradient.
    int axis = scores->shape.rank - 1;
    if (keys == 0) return scores;
    Node *best = build_reduce(b, &reduce_max, scores, (Axes){1U << axis, true});
    Node *blind = build_compare(b, IS_EQUAL, best, hidden), *zero = build_real(b, 0);
    return build_where(b, blind, zero,
                       build_softmax(b, build_where(b, blind, zero, scores), axis, false));
}

static Node *spell_out(Builder *b, Node *const in[4], const AttentionParams *params,
                       const Shape *shape) {
    Node *weights = spell_out_weights(b, in, params, shape);
    Node *values = spread_heads(b, in[VALUE], size_at(shape, -3));
    return build_reshape(b, build_matmul(b, weights, values), shape);
}

static const Op op_attention_backward = {.name = "attention_backward",
                                         .params_size = sizeof(AttentionParams),
                                         .run = backward_run,
                                         .flops = backward_flops};

// The gradient of a mask is that of all the scores, so it is spelt out.
static Node *mask_gradient(Builder *b, const Backward *back) {
    const Shape *shape = &back->dy->shape;
    Node *weights = spell_out_weights(b, back->inputs, back->params, shape);
    Node *slopes = compare_rows(b, back->dy, back->inputs[VALUE], shape);
    Node *mean = build_reduce(b, &reduce_sum, build_mul(b, back->dy, back->y),
                              (Axes){1U << (shape->rank - 1), true});
    return build_mul(b, weights, build_sub(b, slopes, mean));
}

static void attention_grad(Builder *b, const Backward *back) {
    Node *inputs[MASK + 2];
    size_t count = back->input_count;
    for (size_t i = 0; i < count; i++) inputs[i] = back->inputs[i];
    inputs[count] = back->dy;
    if (count > MASK && back->wanted[MASK]) back->dx[MASK] = mask_gradient(b, back);

    int rank = back->dy->shape.rank;
    Shape parts[MASK];
    int64_t starts[MASK + 1] = {0};
    for (int i = QUERY; i <= VALUE; i++) {
        const Shape *own = &back->inputs[i]->shape;
        parts[i] = with_batch_of(&back->dy->shape, own);
        parts[i].size[rank - 3] = size_at(own, -2);
        parts[i].size[rank - 2] = size_at(own, -3);
        if (!build_check(b, shape_check(&parts[i], b->err))) return;
        starts[i + 1] = starts[i] + shape_elements(&parts[i]);
    }
    Node *all = build_node(b, &op_attention_backward, DTYPE_F32, &(Shape){1, {starts[MASK]}},
                           inputs, count + 1, back->params);
    for (int i = QUERY; i <= VALUE; i++) {
        if (!back->wanted[i]) continue;
        Node *part = build_slice(b, all, 0, starts[i], starts[i + 1] - starts[i], 1);
        back->dx[i] = build_transpose(b, build_reshape(b, part, &parts[i]), rank - 3, rank - 2);
    }
}

static const Op op_attention = {.name = "attention",
                                .params_size = sizeof(AttentionParams),
                                .run = attention_run,
                                .flops = attention_flops,
                                .grad = attention_grad};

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
