// spread.c: the gradient of a view, which sends each element back to where it was read from.
#include "interp/ops/build.h"

Node *take_earlier(Builder *b, const Backward *back) {
    Node *sum = *back->earlier;
    *back->earlier = NULL;
    return sum ? sum : build_zeros_like(b, back->inputs[0]);
}

// On one thread and in order, as windows may overlap.
static bool spread_run(Job *job) {
    Tensor part = *job_input(job, 1);
    const char *next = job_elements(job, &part);
    if (!next || !job_overwrite(job, job->node->inputs[0])) return false;
    view_apply(job->params, job->out, &part);
    Reader places;
    reader_start(&places, &part, &part.shape);
    int64_t n = places.size[0], step = places.stride[0], count = shape_elements(&part.shape);
    for (int64_t first = 0; first < count; first += n, next += n * places.width)
        job_accumulate(job, part.data + reader_offset(&places, first), step, next, n);
    return true;
}

static void spread_grad(Builder *b, const Backward *back) {
    View view = {back->inputs[1]->shape, *(const ViewMap *)back->params};
    back->dx[0] = back->dy;
    if (back->wanted[1]) back->dx[1] = build_view(b, back->dy, &view);
}

// Its first input, with the second added to a view of it.
static const Op op_spread = {.name = "spread",
                             .params_size = sizeof(ViewMap),
                             .run = spread_run,
                             .flops = flops_per_output,
                             .grad = spread_grad};

// Succeeds if the view shows each element of a tensor of this shape just once.
static bool invert(const View *view, const Shape *shape, View *inverse) {
    *inverse = (View){.shape = *shape};
    if (shape_elements(&view->shape) != shape_elements(shape)) return false;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        int64_t size = view->shape.size[axis], step = view->map.step[axis];
        int source = view->map.source[axis];
        if (size == 1) continue;
        if (size != shape->size[source] || inverse->map.step[source] != 0) return false;
        inverse->map.source[source] = (uint8_t)axis;
        inverse->map.step[source] = step;
        inverse->map.start[axis] = step < 0 ? size - 1 : 0;
    }
    return true;
}

void view_grad(Builder *b, const Backward *back) {
    const Node *x = back->inputs[0];
    View view = {back->y->shape, *(const ViewMap *)back->params}, inverse;
    Axes repeated = {.keep = true};
    for (int axis = 0; axis < view.shape.rank; axis++)
        if (view.map.step[axis] == 0 && view.shape.size[axis] > 1) repeated.mask |= 1U << axis;
    Node *dy = repeated.mask ? build_reduce(b, &reduce_sum, back->dy, repeated) : back->dy;
    view.shape = shape_reduced(&view.shape, repeated);
    if (invert(&view, &x->shape, &inverse)) {
        back->dx[0] = build_view(b, dy, &inverse);
        return;
    }
    DType dtype = dtype_working(x->dtype);
    Node *inputs[] = {build_cast(b, take_earlier(b, back), dtype), build_cast(b, dy, dtype)};
    back->dx[0] = build_node(b, &op_spread, dtype, &x->shape, inputs, 2, &view.map);
}
