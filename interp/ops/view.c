// view.c: tensors that see another's elements in a new arrangement, and copy nothing.
#include <inttypes.h>

#include "interp/ops/args.h"

View view_whole(const Shape *shape) {
    View view = {.shape = *shape};
    for (int axis = 0; axis < shape->rank; axis++) {
        view.map.source[axis] = (uint8_t)axis;
        view.map.step[axis] = 1;
    }
    return view;
}

void view_add_axis(Builder *b, View *view, int source, int64_t size, int64_t step) {
    int axis = view->shape.rank;
    if (axis == MAX_RANK) {
        build_fail(b, "a tensor has at most %d axes", MAX_RANK);
        return;
    }
    view->shape.size[view->shape.rank++] = size;
    view->map.source[axis] = (uint8_t)source;
    view->map.step[axis] = size > 1 ? step : 0; // a step that is never taken may be of any size
}

bool view_is_whole(const View *view, const Shape *shape) {
    if (!shape_equal(&view->shape, shape)) return false;
    for (int axis = 0; axis < shape->rank; axis++) {
        bool in_order = view->map.source[axis] == axis && view->map.step[axis] == 1;
        if (view->map.start[axis] != 0 || (!in_order && shape->size[axis] > 1)) return false;
    }
    return true;
}

void view_apply(const ViewMap *map, const Tensor *x, Tensor *out) {
    int64_t offset = 0;
    for (int axis = 0; axis < x->shape.rank; axis++) offset += map->start[axis] * x->stride[axis];
    out->data = x->data + offset * (int64_t)dtype_size(x->dtype);
    for (int axis = 0; axis < out->shape.rank; axis++)
        out->stride[axis] = map->step[axis] ? map->step[axis] * x->stride[map->source[axis]] : 0;
}

// A few elements of a large tensor are copied, so that they neither keep it alive nor stop the
// next write to it from being made in place.
enum { FEW_ELEMENTS = 16, LARGE_BUFFER = 1024 };

static bool view_run(Job *job) {
    const Tensor *x = job_input(job, 0);
    if (shape_elements(&job->out->shape) > FEW_ELEMENTS || x->buffer->size < LARGE_BUFFER) {
        job_share(job, x);
        view_apply(job->params, x, job->out);
        return true;
    }
    Tensor few = *job->out;
    view_apply(job->params, x, &few);
    if (!job_allocate(job)) return false;
    job_copy(job, job->out, &few);
    return true;
}

static const Op op_view = {.name = "view",
                           .kind = OP_VIEW,
                           .params_size = sizeof(ViewMap),
                           .run = view_run,
                           .grad = view_grad};

Node *build_view(Builder *b, Node *x, const View *view) {
    if (b->failed) return NULL;
    if (view_is_whole(view, &x->shape)) return x;
    return build_node(b, &op_view, x->dtype, &view->shape, &x, 1, &view->map);
}

static bool copy_run(Job *job) {
    if (!job_allocate(job)) return false;
    Tensor y = *job_input(job, 0);
    y.data = job->out->data;
    tensor_set_row_major(&y);
    job_copy(job, &y, job_input(job, 0));
    return true;
}

void pass_gradient(Builder *b, const Backward *back) {
    back->dx[0] = build_reshape(b, back->dy, &back->inputs[0]->shape);
}

static const Op op_copy = {.name = "copy", .run = copy_run, .grad = pass_gradient};

Node *build_copy(Builder *b, Node *x) {
    return b->failed ? NULL : build_node(b, &op_copy, x->dtype, &x->shape, &x, 1, NULL);
}

static bool reshape_run(Job *job) {
    if (!tensor_restride(job->out, job_input(job, 0))) return copy_run(job);
    job_share(job, job_input(job, 0));
    return true;
}

static const Op op_reshape = {
    .name = "reshape", .kind = OP_VIEW, .run = reshape_run, .grad = pass_gradient};

static bool constant_run(Job *job) {
    *job->out = *job_input(job, 0);
    buffer_retain(job->out->buffer);
    return true;
}

static void constant_grad(Builder *b, const Backward *back) { (void)b, (void)back; }

static const Op op_constant = {
    .name = "stop_gradient", .kind = OP_VIEW, .run = constant_run, .grad = constant_grad};

Node *build_constant(Builder *b, Node *x) {
    Node *y = b->failed ? NULL : build_node(b, &op_constant, x->dtype, &x->shape, &x, 1, NULL);
    if (y) y->trace = 0;
    return y;
}

static Node *fail_reshape(Builder *b, const Shape *from, const Shape *to) {
    return build_fail(b, "cannot reshape %s to %s", shape_show(from).text, shape_show(to).text);
}

Node *build_reshape(Builder *b, Node *x, const Shape *shape) {
    if (b->failed || !build_check(b, shape_check(shape, b->err))) return NULL;
    if (shape_equal(shape, &x->shape)) return x;
    if (shape_elements(shape) != shape_elements(&x->shape))
        return fail_reshape(b, &x->shape, shape);
    return build_node(b, &op_reshape, x->dtype, shape, &x, 1, NULL);
}

Node *build_expand(Builder *b, Node *x, const Shape *shape) {
    if (b->failed) return NULL;
    if (!shape_broadcasts_to(&x->shape, shape))
        return build_fail(b, "cannot broadcast %s to %s", shape_show(&x->shape).text,
                          shape_show(shape).text);
    View view = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        int source = axis - (shape->rank - x->shape.rank);
        bool repeats = source < 0 || x->shape.size[source] == 1;
        view_add_axis(b, &view, repeats ? 0 : source, shape->size[axis], !repeats);
    }
    return build_view(b, x, &view);
}

Node *build_transpose(Builder *b, Node *x, int first, int second) {
    if (b->failed) return NULL;
    View view = view_whole(&x->shape);
    view.map.source[first] = (uint8_t)second;
    view.map.source[second] = (uint8_t)first;
    view.shape.size[first] = x->shape.size[second];
    view.shape.size[second] = x->shape.size[first];
    return build_view(b, x, &view);
}

Node *transposed_matrix(const Node *x) {
    if (x->op != &op_view || x->shape.rank != 2 || x->inputs[0]->shape.rank != 2) return NULL;
    if (x->serial <= x->graph->trace_start) return NULL; // a gradient must stop at x
    const ViewMap *map = (const ViewMap *)x->params;
    for (int axis = 0; axis < 2; axis++)
        if (map->source[axis] != 1 - axis || map->step[axis] != 1 ||
            x->shape.size[axis] != x->inputs[0]->shape.size[1 - axis])
            return NULL;
    return x->inputs[0];
}

Node *build_slice(Builder *b, Node *x, int axis, int64_t start, int64_t count, int64_t step) {
    if (b->failed) return NULL;
    View view = view_whole(&x->shape);
    view.shape.size[axis] = count;
    view.map.start[axis] = start;
    view.map.step[axis] = step;
    return build_view(b, x, &view);
}

Node *build_flip(Builder *b, Node *x, unsigned mask) {
    if (b->failed) return NULL;
    View view = view_whole(&x->shape);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (!(mask >> axis & 1)) continue;
        view.map.start[axis] = x->shape.size[axis] - 1;
        view.map.step[axis] = -1;
    }
    return build_view(b, x, &view);
}

// Reshapes the axes [first, end) to `sizes`.
static Node *reshape_axes(Builder *b, Node *x, int first, int end, const Shape *sizes) {
    if (b->failed) return NULL;
    if (x->shape.rank - (end - first) + sizes->rank > MAX_RANK)
        return build_fail(b, "a tensor has at most %d axes", MAX_RANK);
    Shape shape = shape_axes(&x->shape, 0, first);
    for (int i = 0; i < sizes->rank; i++) shape.size[shape.rank++] = sizes->size[i];
    for (int axis = end; axis < x->shape.rank; axis++)
        shape.size[shape.rank++] = x->shape.size[axis];
    return build_reshape(b, x, &shape);
}

Node *build_unsqueeze(Builder *b, Node *x, int axis) {
    return reshape_axes(b, x, axis, axis, &(Shape){1, {1}});
}

Node *build_squeeze(Builder *b, Node *x, int axis) {
    return reshape_axes(b, x, axis, axis + 1, &(Shape){0});
}

// The sizes in `value`, with a -1 worked out so that they hold as many elements as `whole`.
static Shape infer_sizes(Builder *b, Value value, const Shape *whole) {
    Shape given = arg_sizes(b, value), sizes = given;
    int unknown = 0;
    while (unknown < sizes.rank && sizes.size[unknown] != -1) unknown++;
    if (b->failed || unknown == sizes.rank) return sizes;
    sizes.size[unknown] = 1;
    int64_t known = shape_check(&sizes, b->err) ? shape_elements(&sizes) : 0;
    if (known == 0 || shape_elements(whole) % known != 0)
        fail_reshape(b, whole, &given);
    else
        sizes.size[unknown] = shape_elements(whole) / known;
    return sizes;
}

static Node *reshape(Builder *b, Node *x, const Value *args) {
    Shape shape = infer_sizes(b, args[1], &x->shape);
    return build_reshape(b, x, &shape);
}

static Node *flatten(Builder *b, Node *x, const Value *args) {
    if (x->shape.rank == 0) x = build_unsqueeze(b, x, 0);
    int first = arg_axis(b, x, args[1]), last = arg_axis(b, x, args[2]);
    if (b->failed) return NULL;
    if (first > last) return build_fail(b, "flatten got a start axis after its end axis");
    Shape merged = shape_axes(&x->shape, first, last + 1);
    return reshape_axes(b, x, first, last + 1, &(Shape){1, {shape_elements(&merged)}});
}

static Node *unflatten(Builder *b, Node *x, const Value *args) {
    int axis = arg_axis(b, x, args[1]);
    if (b->failed) return NULL;
    Shape whole = shape_axes(&x->shape, axis, axis + 1), sizes = infer_sizes(b, args[2], &whole);
    return reshape_axes(b, x, axis, axis + 1, &sizes);
}

static Node *squeeze(Builder *b, Node *x, const Value *args) {
    unsigned mask = arg_axes(b, x, args[1]);
    Shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.size[axis] != 1 || !(mask >> axis & 1))
            shape.size[shape.rank++] = x->shape.size[axis];
    return build_reshape(b, x, &shape);
}

static Node *unsqueeze(Builder *b, Node *x, const Value *args) {
    return build_unsqueeze(b, x, build_axis(b, x, args[1].integer, x->shape.rank + 1));
}

static Node *transpose(Builder *b, Node *x, const Value *args) {
    int first = arg_axis(b, x, args[1]), second = arg_axis(b, x, args[2]);
    return build_transpose(b, x, first, second);
}

static Node *transpose_matrices(Builder *b, Node *x, const Value *args) {
    (void)args;
    if (x->shape.rank < 2)
        return build_fail(b, "mT needs at least 2 axes, got %s", shape_show(&x->shape).text);
    return build_transpose(b, x, x->shape.rank - 2, x->shape.rank - 1);
}

static Node *reverse_axes(Builder *b, Node *x, const Value *args) {
    (void)args;
    View view = {0};
    for (int axis = x->shape.rank - 1; axis >= 0; axis--)
        view_add_axis(b, &view, axis, x->shape.size[axis], 1);
    return build_view(b, x, &view);
}

static Node *permute(Builder *b, Node *x, const Value *args) {
    Shape order = arg_sizes(b, args[1]);
    if (order.rank != x->shape.rank)
        return build_fail(b, "permute needs each axis of %s once, got %s",
                          shape_show(&x->shape).text, shape_show(&order).text);
    arg_axes(b, x, args[1]); // fails on one that is out of range or repeated
    View view = {0};
    for (int i = 0; i < order.rank; i++) {
        int axis = build_axis(b, x, order.size[i], order.rank);
        view_add_axis(b, &view, axis, x->shape.size[axis], 1);
    }
    return build_view(b, x, &view);
}

static Node *expand(Builder *b, Node *x, const Value *args) {
    Shape shape = arg_sizes(b, args[1]);
    int added = shape.rank - x->shape.rank;
    for (int axis = added; added >= 0 && axis < shape.rank; axis++)
        if (shape.size[axis] == -1) shape.size[axis] = x->shape.size[axis - added];
    return build_expand(b, x, &shape);
}

static Node *flip(Builder *b, Node *x, const Value *args) {
    return build_flip(b, x, arg_axes(b, x, args[1]));
}

static Node *unfold(Builder *b, Node *x, const Value *args) {
    int axis = arg_axis(b, x, args[1]);
    int64_t size = args[2].integer, step = args[3].integer;
    if (b->failed) return NULL;
    if (step < 1) return build_fail(b, "unfold needs a positive step, got %" PRId64, step);
    if (size < 0 || size > x->shape.size[axis])
        return build_fail(b, "a window of %" PRId64 " does not fit in axis %d of %s", size, axis,
                          shape_show(&x->shape).text);
    View view = view_whole(&x->shape);
    view.shape.size[axis] = (x->shape.size[axis] - size) / step + 1;
    view.map.step[axis] = view.shape.size[axis] > 1 ? step : 0;
    view_add_axis(b, &view, axis, size, 1);
    return build_view(b, x, &view);
}

const Builtin view_builtins[] = {
    {"reshape(x: " TENSOR ", shape: " INTS ") -> tensor",
     "The same elements in another shape. One size may be -1, to be worked out.",
     ON_TENSOR(reshape)},
    {"flatten(x: " TENSOR ", start_axis: int = 0, end_axis: int = -1) -> tensor",
     "Merges the axes from the start to the end, inclusive.", ON_TENSOR(flatten)},
    {"unflatten(x: " TENSOR ", axis: int, sizes: list) -> tensor",
     "Splits an axis into several. One size may be -1.", ON_TENSOR(unflatten)},
    {"squeeze(x: " TENSOR ", axis: " INTS " = none) -> tensor",
     "Removes axes of size 1: those given, or all.", ON_TENSOR(squeeze)},
    {"unsqueeze(x: " TENSOR ", axis: int) -> tensor", "Inserts an axis of size 1.",
     ON_TENSOR(unsqueeze)},
    {"transpose(x: " TENSOR ", axis0: int, axis1: int) -> tensor", "Swaps two axes.",
     ON_TENSOR(transpose)},
    {"permute(x: " TENSOR ", axes: list) -> tensor", "Puts the axes in the given order.",
     ON_TENSOR(permute)},
    {"expand(x: " OPERAND ", shape: " INTS ") -> tensor",
     "Broadcasts to a shape without copying. A size of -1 stays as it is.", ON_TENSOR(expand)},
    {"broadcast_to(x: " OPERAND ", shape: " INTS ") -> tensor", "The same as expand.",
     ON_TENSOR(expand)},
    {"flip(x: " TENSOR ", axis: " INTS " = none) -> tensor",
     "Reverses the given axes, or all of them.", ON_TENSOR(flip)},
    {"unfold(x: " TENSOR ", axis: int, size: int, step: int) -> tensor",
     "The windows of `size` along an axis, `step` apart, on a new last axis.", ON_TENSOR(unfold)},
    {"_T(x: tensor) -> tensor", "Reverses the order of the axes.", ON_TENSOR(reverse_axes)},
    {"_mT(x: tensor) -> tensor", "Swaps the last two axes.", ON_TENSOR(transpose_matrices)},
    {0},
};
