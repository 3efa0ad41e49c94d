// build.c: the builder, and the rules of shapes that many ops share.
#include "interp/ops/build.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_EAGER_ELEMENTS = 256 };

Node *build_finish(Builder *b, Node *result) {
    result = b->failed || !result ? NULL : node_retain(result);
    while (b->made) {
        Node *node = b->made;
        b->made = node->next;
        node_release(node);
    }
    return result;
}

Node *build_fail(Builder *b, const char *format, ...) {
    if (b->failed) return NULL;
    char text[sizeof b->err->text];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    build_check(b, fail(b->err, "%s", text));
    return NULL;
}

bool build_check(Builder *b, bool ok) {
    b->failed |= !ok;
    return !b->failed;
}

Node *build_keep(Builder *b, Node *node) {
    if (node) {
        node->next = b->made;
        b->made = node;
    }
    return build_check(b, node != NULL) ? node : NULL;
}

static bool is_small_integer(const Node *node) {
    return !dtype_is_float(node->dtype) && shape_elements(&node->shape) <= MAX_EAGER_ELEMENTS;
}

// Sizes, positions and token ids steer the script, so waiting would gain nothing.
static bool runs_at_once(const Node *node) {
    if (!is_small_integer(node)) return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!node->inputs[i]->value.buffer || !is_small_integer(node->inputs[i])) return false;
    return true;
}

Node *build_node(Builder *b, const Op *op, DType dtype, const Shape *shape, Node *const *inputs,
                 size_t input_count, const void *params) {
    if (b->failed) return NULL;
    Node *node = build_keep(b, node_of_op(b->graph, op, dtype, shape, inputs, input_count, b->err));
    if (!node) return NULL;
    assert(op->params_size <= NODE_PARAMS_SIZE);
    if (params) memcpy(node->params, params, op->params_size);
    if (op->flops) b->graph->flops += op->flops(node);
    if (b->graph->watch) watch_node(b, node);
    if (b->failed) return NULL;
    if (!runs_at_once(node)) return node;

    Job job = {.err = b->err, .node = node, .out = &node->value};
    if (!build_check(b, job_run(&job))) return NULL;
    node_settle(node);
    return node;
}

int build_axis(Builder *b, const Node *x, int64_t axis, int rank) {
    if (b->failed) return 0;
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    build_fail(b, "%s got axis %" PRId64 ", which is out of range for the shape %s", b->name, axis,
               shape_show(&x->shape).text);
    return 0;
}

bool shape_broadcast(const Shape *a, const Shape *b, Shape *out) {
    const Shape *shorter = a->rank < b->rank ? a : b;
    Shape shape = *(shorter == a ? b : a);
    int64_t *aligned = shape.size + shape.rank - shorter->rank;
    for (int axis = 0; axis < shorter->rank; axis++) {
        int64_t size = shorter->size[axis];
        if (aligned[axis] == 1) aligned[axis] = size;
        if (aligned[axis] != size && size != 1) return false;
    }
    *out = shape;
    return true;
}

bool shape_broadcasts_to(const Shape *from, const Shape *to) {
    Shape both;
    return shape_broadcast(from, to, &both) && shape_equal(&both, to);
}

Shape shape_axes(const Shape *shape, int first, int end) {
    Shape part = {0};
    for (int axis = first; axis < end; axis++) part.size[part.rank++] = shape->size[axis];
    return part;
}

bool build_broadcast(Builder *b, const Shape *x, const Shape *y, Shape *out) {
    if (shape_broadcast(x, y, out)) return !b->failed;
    build_fail(b, "%s needs shapes that broadcast, got %s and %s", b->name, shape_show(x).text,
               shape_show(y).text);
    return false;
}
