// elements.c: functions that need a tensor's elements, and so run the graph.
#include <inttypes.h>
#include <math.h>

#include "interp/ops/args.h"

// The index of the element at a row-major position.
static Shape index_at(const Shape *shape, int64_t position) {
    Shape index = {.rank = shape->rank};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        index.size[axis] = position % shape->size[axis];
        position /= shape->size[axis];
    }
    return index;
}

Node *build_nonzero(Builder *b, Node *x) {
    const uint8_t *flags = arg_elements(b, build_cast(b, x, DTYPE_BOOL));
    if (!flags) return NULL;
    int64_t total = shape_elements(&x->shape);
    Shape shape = {2, {0, x->shape.rank}};
    for (int64_t i = 0; i < total; i++) shape.size[0] += flags[i] != 0;
    Node *y = build_keep(b, node_blank(b->graph, DTYPE_I64, &shape, b->err));
    if (!y) return NULL;
    int64_t *next = (int64_t *)y->value.data;
    for (int64_t i = 0; i < total; i++) {
        if (!flags[i]) continue;
        Shape index = index_at(&x->shape, i);
        for (int axis = 0; axis < index.rank; axis++) *next++ = index.size[axis];
    }
    return y;
}

static Node *nonzero(Builder *b, Node *x, const Value *args) {
    (void)args;
    return build_nonzero(b, x);
}

// The axes from `axis` on as nested lists. Advances `*next` past their elements.
static bool nest(const Node *x, int axis, const char **next, Value *out, Error *err) {
    if (axis == x->shape.rank) {
        const char *element = *next;
        *next += dtype_size(x->dtype);
        return value_of_element(x->dtype, element, out, err);
    }
    if (!list_new((size_t)x->shape.size[axis], out, err)) return false;
    for (int64_t i = 0; i < x->shape.size[axis]; i++) {
        Value item = value_none();
        bool ok = nest(x, axis + 1, next, &item, err);
        if (!ok) value_release(item);
        if (!ok || !list_push(out->list, item, err)) return false;
    }
    return true;
}

static bool tolist(Call *call) {
    Node *x = call->args[0].node;
    const void *elements = NULL;
    return vm_elements(call->vm, x, &elements) &&
           nest(x, 0, &(const char *){elements}, &call->result, call->err);
}

static bool item(Call *call) {
    Node *x = call->args[0].node;
    if (shape_elements(&x->shape) != 1)
        return fail(call->err, "item needs a tensor of one element, got the shape %s",
                    shape_show(&x->shape).text);
    return vm_scalar(call->vm, call->args[0], &call->result);
}

static bool numel(Call *call) {
    call->result = value_int(shape_elements(&call->args[0].node->shape));
    return true;
}

// How two tensors differ beyond atol + rtol * |expected|.
typedef struct {
    Shape shape;
    int64_t count, worst; // `worst` is the position that is furthest beyond
    double excess, actual, expected;
} Mismatch;

static void compare_element(Mismatch *mismatch, int64_t position, double actual, double expected,
                            double tolerance) {
    if (actual == expected) return;
    double difference = fabs(actual - expected),
           excess = isfinite(difference) ? difference - tolerance : INFINITY;
    if (excess <= 0) return;
    if (excess > mismatch->excess)
        *mismatch =
            (Mismatch){mismatch->shape, mismatch->count, position, excess, actual, expected};
    mismatch->count++;
}

// The arguments are two operands, rtol, atol and equal_nan.
static Mismatch find_mismatch(Builder *b, Node *x, Node *y, const Value *args) {
    Mismatch mismatch = {0};
    if (b->failed || !build_broadcast(b, &x->shape, &y->shape, &mismatch.shape)) return mismatch;
    // Numbers are rounded as the tensor's own were, so that tensor(0.1) is exactly 0.1.
    DType dtype = dtype_promoted((Node *[]){x, y}, 2);
    if (!dtype_is_float(dtype) || (x->is_literal && y->is_literal)) dtype = DTYPE_F64;
    Node *both[] = {x, y};
    for (int i = 0; i < 2; i++) {
        if (both[i]->is_literal) both[i] = build_cast(b, both[i], dtype);
        both[i] = build_full(b, both[i], DTYPE_F64, &mismatch.shape);
        if (both[i])
            both[i] = build_reshape(b, both[i], &(Shape){1, {shape_elements(&mismatch.shape)}});
    }
    const double *actual = arg_elements(b, build_concat(b, both, 2, 0));
    int64_t count = actual ? shape_elements(&mismatch.shape) : 0;
    for (int64_t i = 0; i < count; i++) {
        double expected = actual[count + i];
        if (args[4].boolean && isnan(actual[i]) && isnan(expected)) continue;
        compare_element(&mismatch, i, actual[i], expected,
                        args[3].real + args[2].real * fabs(expected));
    }
    return mismatch;
}

static bool allclose(Call *call) {
    Builder b = call_begin(call);
    Node *x = arg_operand(&b, call->args[0]), *y = arg_operand(&b, call->args[1]);
    call->result = value_bool(find_mismatch(&b, x, y, call->args).count == 0);
    return call_end(&b);
}

static bool assert_close(Call *call) {
    Builder b = call_begin(call);
    Node *x = arg_operand(&b, call->args[0]), *y = arg_operand(&b, call->args[1]);
    if (!b.failed && !shape_equal(&x->shape, &y->shape) && !value_is_number(call->args[1]))
        build_fail(&b, "not close: got the shape %s, expected %s", shape_show(&x->shape).text,
                   shape_show(&y->shape).text);
    Mismatch mismatch = find_mismatch(&b, x, y, call->args);
    if (mismatch.count > 0) {
        Shape index = index_at(&mismatch.shape, mismatch.worst);
        build_fail(&b, "not close: got %.8g, expected %.8g", mismatch.actual, mismatch.expected);
        if (index.rank > 0)
            error_append(call->err, " at %s, the worst of %" PRId64 " wrong in %" PRId64,
                         shape_show(&index).text, mismatch.count, shape_elements(&mismatch.shape));
    }
    return call_end(&b);
}

const Builtin element_builtins[] = {
    {"item(x: tensor)", "The one element of a tensor, as a bool, an int or a float.", item, NULL},
    {"tolist(x: tensor)", "The elements as nested lists, or as a number if there are no axes.",
     tolist, NULL},
    {"numel(x: tensor) -> int", "The number of elements.", numel, NULL},
    {"nonzero(x: " TENSOR ") -> tensor",
     "The index of each element that is not zero, as i64[count, rank].", ON_TENSOR(nonzero)},
    {"allclose(a: " OPERAND ", b: " OPERAND
     ", rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = false) -> bool",
     "Whether abs(a - b) <= atol + rtol * abs(b) everywhere.", allclose, NULL},
    {"assert_close(actual: " OPERAND ", expected: " OPERAND
     ", rtol: float = 1e-4, atol: float = 1e-5, equal_nan: bool = false)",
     "Fails, showing the worst element, unless the shapes are equal and allclose holds. An "
     "expected number is held against every element.",
     assert_close, NULL},
    {0},
};
