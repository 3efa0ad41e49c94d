// index.c: reading and writing a tensor at positions that other tensors hold.
#include "interp/ops/index.h"

#include <inttypes.h>
#include <string.h>

#include "interp/ops/args.h"
#include "kernels/matmul.h"

// The inputs of take are x and the indices. Those of put are x, the indices and the values.
typedef struct {
    int axis, count;
    bool wraps, accumulate;
} IndexParams;

// A tensor as [outer, indexed axes, inner], and where in those axes each position lies.
typedef struct {
    Reader outer, inner;
    int64_t outer_count, inner_count, position_count;
    int64_t *offsets;     // in bytes
    char *picked;         // [outer, position, inner]
    const Packed *packed; // if set, it stands in for the tensor, with a column for each of its rows
} Selection;

static bool add_offsets(Job *job, const Selection *selection, const Shape *positions,
                        const Tensor *x, int which) {
    const IndexParams *params = job->params;
    int axis = params->axis + which;
    int64_t size = x->shape.size[axis], stride = x->stride[axis] * selection->inner.width;
    Reader reader;
    reader_start(&reader, job_input(job, 1 + (size_t)which), positions);
    int64_t lowest = params->wraps && !dtype_is_unsigned(reader.dtype) ? -size : 0;
    for (int64_t first = 0; first < selection->position_count; first += BLOCK_SIZE) {
        size_t n = block_length(first, selection->position_count);
        int64_t indices[BLOCK_SIZE], *offsets = selection->offsets + first;
        reader_convert(&reader, first, n, DTYPE_I64, indices);
        for (size_t i = 0; i < n; i++) {
            if (indices[i] < lowest || indices[i] >= size)
                return fail(job->err, "index %" PRId64 " is out of range for axis %d of %s",
                            indices[i], axis, shape_show(&x->shape).text);
            offsets[i] += (indices[i] < 0 ? indices[i] + size : indices[i]) * stride;
        }
    }
    return true;
}

// `picked` is the shape of the elements that the indices pick from x.
static bool select_from(Job *job, const Tensor *x, const Shape *picked, Selection *selection) {
    const IndexParams *params = job->params;
    Tensor outer = tensor_axes(x, 0, params->axis);
    Tensor inner = tensor_axes(x, params->axis + params->count, x->shape.rank);
    Shape positions = shape_axes(picked, params->axis, picked->rank - inner.shape.rank);
    reader_start(&selection->outer, &outer, &outer.shape);
    reader_start(&selection->inner, &inner, &inner.shape);
    selection->outer_count = shape_elements(&outer.shape);
    selection->inner_count = shape_elements(&inner.shape);
    selection->position_count = shape_elements(&positions);

    size_t size = (size_t)selection->position_count * sizeof(int64_t);
    selection->offsets = job_scratch(job, size);
    if (!selection->offsets) return false;
    memset(selection->offsets, 0, size);
    for (int which = 0; which < params->count; which++)
        if (!add_offsets(job, selection, &positions, x, which)) return false;
    return true;
}

static int64_t row_offset(const Selection *selection, int64_t row) {
    return reader_offset(&selection->outer, row / selection->position_count) +
           selection->offsets[row % selection->position_count];
}

static void take_rows(void *context, size_t begin, size_t end, int thread) {
    (void)thread;
    const Selection *selection = context;
    Reader inner = selection->inner;
    for (int64_t row = (int64_t)begin; row < (int64_t)end; row++) {
        inner.data = selection->inner.data + row_offset(selection, row);
        reader_copy(&inner, 0, (size_t)selection->inner_count,
                    selection->picked + row * selection->inner_count * inner.width);
    }
}

static void take_packed_rows(void *context, size_t begin, size_t end, int thread) {
    (void)thread;
    const Selection *selection = context;
    size_t size = (size_t)selection->inner_count * sizeof(float);
    for (size_t row = begin; row < end; row++)
        packed_column(selection->packed, (size_t)selection->offsets[row] / size,
                      (float *)(selection->picked + row * size));
}

static bool take_run(Job *job) {
    Tensor x = *job_input(job, 0);
    if (job->packed) tensor_set_row_major(&x);
    Selection selection = {.packed = job->packed};
    if (!select_from(job, &x, &job->out->shape, &selection) || !job_allocate(job)) return false;
    selection.picked = job->out->data;
    job_parallel(job, selection.outer_count * selection.position_count, selection.inner_count + 16,
                 job->packed ? take_packed_rows : take_rows, &selection);
    return true;
}

static Indices indices_of(const Backward *back) {
    const IndexParams *params = back->params;
    Indices at = {.axis = params->axis, .count = params->count, .wraps = params->wraps};
    for (int i = 0; i < at.count; i++) at.index[i] = back->inputs[1 + i];
    return at;
}

static void take_grad(Builder *b, const Backward *back) {
    Indices at = indices_of(back);
    back->dx[0] = build_put(b, take_earlier(b, back), &at, back->dy, true);
}

static const Op op_take = {
    .name = "take", .params_size = sizeof(IndexParams), .run = take_run, .grad = take_grad};

bool take_reads_rows(const Node *node) {
    const IndexParams *params = (const IndexParams *)node->params;
    return node->op == &op_take && node->dtype == DTYPE_F32 && node->inputs[0]->shape.rank == 2 &&
           params->axis == 0 && params->count == 1;
}

// On one thread and in order, so that of equal indices the last wins.
static bool put_run(Job *job) {
    const IndexParams *params = job->params;
    const Tensor *values = job_input(job, job->node->input_count - 1);
    Tensor layout = *job->out;
    tensor_set_row_major(&layout);
    Selection selection;
    const char *next = job_elements(job, values);
    if (!next || !select_from(job, &layout, &values->shape, &selection) ||
        !job_overwrite(job, job->node->inputs[0]))
        return false;
    size_t size = (size_t)(selection.inner_count * selection.inner.width);
    for (int64_t row = 0; row < selection.outer_count * selection.position_count; row++) {
        char *place = job->out->data + row_offset(&selection, row);
        if (params->accumulate)
            job_accumulate(job, place, 1, next, selection.inner_count);
        else
            memcpy(place, next, size);
        next += size;
    }
    return true;
}

static void put_grad(Builder *b, const Backward *back) {
    const IndexParams *params = back->params;
    Indices at = indices_of(back);
    size_t values = back->input_count - 1;
    if (back->wanted[values]) back->dx[values] = build_take(b, back->dy, &at);
    if (back->wanted[0])
        back->dx[0] =
            params->accumulate ? back->dy : build_put(b, back->dy, &at, build_integer(b, 0), false);
}

static const Op op_put = {
    .name = "put", .params_size = sizeof(IndexParams), .run = put_run, .grad = put_grad};

static Shape picked_shape(Builder *b, const Node *x, const Indices *at) {
    Shape positions = {0}, shape = {0};
    for (int i = 0; i < at->count && !b->failed; i++) {
        const Node *index = at->index[i];
        if (!dtype_is_integer(index->dtype) && shape_elements(&index->shape) > 0)
            build_fail(b, "indices must be integers, got %s", dtype_name(index->dtype));
        if (!shape_broadcast(&positions, &index->shape, &positions))
            build_fail(b, "indices of shapes %s and %s do not broadcast",
                       shape_show(&positions).text, shape_show(&index->shape).text);
    }
    if (!b->failed) shape = shape_axes(&x->shape, 0, at->axis);
    for (int axis = 0; axis < positions.rank && !b->failed; axis++)
        build_check(b, shape_append(&shape, positions.size[axis], b->err));
    for (int axis = at->axis + at->count; !b->failed && axis < x->shape.rank; axis++)
        build_check(b, shape_append(&shape, x->shape.size[axis], b->err));
    return shape;
}

// Take, or with values put.
static Node *build_indexed(Builder *b, Node *x, const Indices *at, const Shape *shape, Node *values,
                           bool accumulate) {
    if (b->failed) return NULL;
    IndexParams params = {at->axis, at->count, at->wraps, accumulate};
    Node *inputs[MAX_RANK + 2] = {x};
    size_t count = 1;
    for (int i = 0; i < at->count; i++) inputs[count++] = at->index[i];
    if (values) inputs[count++] = values;
    return build_node(b, values ? &op_put : &op_take, x->dtype, shape, inputs, count, &params);
}

Node *build_take(Builder *b, Node *x, const Indices *at) {
    Shape shape = picked_shape(b, x, at);
    return build_indexed(b, x, at, &shape, NULL, false);
}

// Casts and broadcasts values that are to be written to part of x.
static Node *fit_values(Builder *b, const Node *x, Node *values, const Shape *shape) {
    if (b->failed) return NULL;
    // A view of x itself would hold its buffer, and then all of x would have to be copied.
    if (values->op && values->op->kind == OP_VIEW && values->inputs[0] == x)
        values = build_copy(b, values);
    values = build_exact_cast(b, values, x->dtype);
    while (values && values->shape.rank > shape->rank && values->shape.size[0] == 1)
        values = build_squeeze(b, values, 0);
    if (values && !shape_broadcasts_to(&values->shape, shape))
        return build_fail(b, "cannot write a value of shape %s to elements of shape %s",
                          shape_show(&values->shape).text, shape_show(shape).text);
    return build_expand(b, values, shape);
}

Node *build_put(Builder *b, Node *x, const Indices *at, Node *values, bool accumulate) {
    Shape picked = picked_shape(b, x, at);
    if (b->failed) return NULL;
    Node *y = accumulate ? build_cast(b, x, dtype_summing(x->dtype)) : x;
    y = build_indexed(b, y, at, &x->shape, fit_values(b, y, values, &picked), accumulate);
    return build_cast(b, y, x->dtype);
}

static bool assign_run(Job *job) {
    if (!job_overwrite(job, job->node->inputs[0])) return false;
    Tensor part = *job_input(job, 1);
    view_apply(job->params, job->out, &part);
    job_copy(job, &part, job_input(job, 1));
    return true;
}

// The part is copied out first, so that the rest can be cleared in place.
static void assign_grad(Builder *b, const Backward *back) {
    View view = {back->inputs[1]->shape, *(const ViewMap *)back->params};
    if (back->wanted[1]) back->dx[1] = build_copy(b, build_view(b, back->dy, &view));
    if (back->wanted[0]) back->dx[0] = build_assign(b, back->dy, &view, build_integer(b, 0));
}

static const Op op_assign = {
    .name = "assign", .params_size = sizeof(ViewMap), .run = assign_run, .grad = assign_grad};

Node *build_assign(Builder *b, Node *x, const View *view, Node *values) {
    values = fit_values(b, x, values, &view->shape);
    if (b->failed || view_is_whole(view, &x->shape)) return values;
    if (shape_elements(&view->shape) == 0) return x;
    return build_node(b, &op_assign, x->dtype, &x->shape, (Node *[]){x, values}, 2, &view->map);
}

// Indices for every axis of x: `index` for one, and each element's own position for the others.
static Indices indices_along(Builder *b, const Node *x, int axis, Node *index) {
    Indices at = {0};
    for (int i = 0; !b->failed && i < x->shape.rank; i++) {
        if (index->shape.rank != x->shape.rank ||
            (i != axis && index->shape.size[i] > x->shape.size[i])) {
            build_fail(b, "%s needs an index that fits in %s on all axes but %d, got %s", b->name,
                       shape_show(&x->shape).text, axis, shape_show(&index->shape).text);
            break;
        }
        Shape column = {x->shape.rank - i, {index->shape.size[i], 1, 1, 1, 1, 1, 1, 1}};
        at.index[at.count++] =
            i == axis ? index : build_reshape(b, build_arange(b, column.size[0]), &column);
    }
    return at;
}

Node *build_gather(Builder *b, Node *x, int axis, Node *index) {
    Indices at = indices_along(b, x, axis, index);
    return build_take(b, x, &at);
}

static Node *gather(Builder *b, Node *x, const Value *args) {
    int axis = arg_axis(b, x, args[1]);
    return build_gather(b, x, axis, arg_tensor(b, args[2]));
}

static Node *scatter_values(Builder *b, Node *x, const Value *args, bool accumulate) {
    int axis = arg_axis(b, x, args[1]);
    Node *index = arg_tensor(b, args[2]), *values = arg_operand(b, args[3]);
    Indices at = indices_along(b, x, axis, index);
    values = build_exact_cast(b, values, x->dtype);
    // The source may be larger than the index.
    for (int i = 0; !b->failed && values->shape.rank == x->shape.rank && i < x->shape.rank; i++)
        if (values->shape.size[i] > index->shape.size[i])
            values = build_slice(b, values, i, 0, index->shape.size[i], 1);
    return build_put(b, x, &at, values, accumulate);
}

static Node *scatter(Builder *b, Node *x, const Value *args) {
    return scatter_values(b, x, args, false);
}

static Node *scatter_add(Builder *b, Node *x, const Value *args) {
    return scatter_values(b, x, args, true);
}

static Indices slices_at(Builder *b, const Node *x, const Value *args) {
    Indices at = {.axis = arg_axis(b, x, args[1]), .count = 1};
    Node *index = arg_tensor(b, args[2]);
    if (!index) return at;
    if (index->shape.rank > 1)
        build_fail(b, "%s needs an index of one axis, got %s", b->name,
                   shape_show(&index->shape).text);
    at.index[0] = index->shape.rank ? index : build_unsqueeze(b, index, 0);
    return at;
}

static Node *index_select(Builder *b, Node *x, const Value *args) {
    Indices at = slices_at(b, x, args);
    return build_take(b, x, &at);
}

static Node *index_add(Builder *b, Node *x, const Value *args) {
    Indices at = slices_at(b, x, args);
    return build_put(b, x, &at, arg_operand(b, args[3]), true);
}

static Node *embedding(Builder *b, Node *ids, const Value *args) {
    Node *weight = arg_tensor(b, args[1]);
    if (weight && weight->shape.rank != 2)
        return build_fail(b, "embedding needs a weight of 2 axes, got %s",
                          shape_show(&weight->shape).text);
    return build_take(b, weight, &(Indices){.count = 1, .index = {ids}});
}

static Node *one_hot(Builder *b, Node *ids, const Value *args) {
    int64_t classes = args[1].integer;
    if (classes == -1) {
        Node *top =
            build_reduce(b, &reduce_max, ids, (Axes){arg_axes(b, ids, value_none()), false});
        const int64_t *largest = arg_elements(b, build_cast(b, top, DTYPE_I64));
        if (!largest) return NULL;
        classes = *largest < 0 ? 0 : *largest + (*largest < INT64_MAX);
    }
    Shape shape = ids->shape;
    if (!build_check(b, shape_append(&shape, classes, b->err))) return NULL;
    Node *zeros = build_full(b, build_integer(b, 0), DTYPE_I64, &shape);
    Indices at = indices_along(b, zeros, shape.rank - 1, build_unsqueeze(b, ids, shape.rank - 1));
    return build_put(b, zeros, &at, build_integer(b, 1), false);
}

const Builtin index_builtins[] = {
    {"gather(x: " TENSOR ", axis: int, index: " TENSOR ") -> tensor",
     "Picks one element along the axis for each element of the index.", ON_TENSOR(gather)},
    {"scatter(x: " TENSOR ", axis: int, index: " TENSOR ", source: " OPERAND ") -> tensor",
     "A copy of x with the source written where gather would read.", ON_TENSOR(scatter)},
    {"scatter_add(x: " TENSOR ", axis: int, index: " TENSOR ", source: " OPERAND ") -> tensor",
     "A copy of x with the source added where gather would read.", ON_TENSOR(scatter_add)},
    {"index_select(x: " TENSOR ", axis: int, index: " TENSOR ") -> tensor",
     "Picks whole slices along an axis.", ON_TENSOR(index_select)},
    {"index_add(x: " TENSOR ", axis: int, index: " TENSOR ", source: " OPERAND ") -> tensor",
     "A copy of x with the source added where index_select would read.", ON_TENSOR(index_add)},
    {"embedding(ids: int | " TENSOR ", weight: " TENSOR ") -> tensor",
     "The row of the weight for each id.", ON_TENSOR(embedding)},
    {"one_hot(ids: int | " TENSOR ", num_classes: int = -1) -> tensor",
     "Adds a last axis of i64 that is 1 at each id. By default the largest id sets its size.",
     ON_TENSOR(one_hot)},
    {0},
};
