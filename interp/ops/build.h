// build.h: making graph nodes from C.
//
//     Builder builder = {.graph = graph, .err = err, .name = "norm"}, *b = &builder;
//     Node *y = build_finish(b, build_binary(b, &op_mul, x, build_unary(b, &op_rsqrt, v)));
//
// A builder holds every node that it makes until it finishes, so they are all borrowed, and calls
// nest. The first failure sticks: from then on every function returns NULL without looking at its
// nodes. Axes count from 0 and are in range; build_axis() makes them so. Shapes are checked.
#pragma once

#include "interp/ops/op.h"

struct Builder {
    Graph *graph;
    Error *err;
    const char *name; // of the function that the user called, for messages
    bool failed;
    bool is_backward; // it is building a gradient
    Node *made;
    struct Vm *vm;       // when a script is the caller
    void *call;          // likewise
    const void *variant; // likewise: see args.h
};

// ---- build.c

// Releases all that was made, and returns a new reference to `result`, or NULL after a failure.
Node *build_finish(Builder *b, Node *result);

Node *build_fail(Builder *b, const char *format, ...) PRINTF_LIKE(2, 3);
bool build_check(Builder *b, bool ok);    // for a call that fills `b->err`: records its failure
Node *build_keep(Builder *b, Node *node); // takes a node that was just made, or NULL for a failure

// Applies an op. If it involves only small integer tensors that are known, it runs at once.
Node *build_node(Builder *b, const Op *op, DType dtype, const Shape *shape, Node *const *inputs,
                 size_t input_count, const void *params);

// Counts a negative axis from the end. `rank` may be more than the node's, for an axis to come.
int build_axis(Builder *b, const Node *x, int64_t axis, int rank);

bool shape_broadcast(const Shape *a, const Shape *b, Shape *out); // false if they do not
bool shape_broadcasts_to(const Shape *from, const Shape *to);
Shape shape_axes(const Shape *shape, int first, int end);
bool build_broadcast(Builder *b, const Shape *x, const Shape *y, Shape *out);

// The size of an axis counted from the end: -1 is the last. One that is missing has size 1.
static inline int64_t size_at(const Shape *shape, int axis) {
    return shape->rank + axis < 0 ? 1 : shape->size[shape->rank + axis];
}

// ---- cast.c

// Literals: numbers that take their dtype from the other operand.
Node *build_real(Builder *b, double value);
Node *build_integer(Builder *b, int64_t value);

DType dtype_promoted(Node *const *operands, size_t count); // by PyTorch's rules
Node *build_cast(Builder *b, Node *x, DType dtype);        // never gives a literal

// For a value that is to be stored: fails on a literal that an integer dtype cannot hold.
Node *build_exact_cast(Builder *b, Node *x, DType dtype);

// That check alone, of two operands in their promoted dtype: for an op that compares them.
void build_check_fit(Builder *b, Node *x, Node *y);

Node *build_adopt(Builder *b, Node *x); // a new node with the same elements, in row-major order

// The dtype to compute a float result in: f64 for f64, and otherwise f32; and that of the result.
static inline DType dtype_working(DType dtype) { return dtype == DTYPE_F64 ? dtype : DTYPE_F32; }
static inline DType dtype_floating(DType dtype) {
    return dtype_is_float(dtype) ? dtype : DTYPE_F32;
}

// The dtype to add up products in: f32, f64 or i64.
static inline DType dtype_summing(DType dtype) {
    return dtype_is_float(dtype) ? dtype_working(dtype) : DTYPE_I64;
}

// ---- create.c

Node *build_full(Builder *b, Node *value, DType dtype, const Shape *shape);
Node *build_zeros_like(Builder *b, const Node *x);
Node *build_arange(Builder *b, int64_t count); // i64

// ---- view.c

// Axis i of a view moves `step[i]` at a time along axis `source[i]` of its input, from `start`.
// That is enough to slice, select, flip, permute, broadcast and slide a window.
typedef struct {
    int64_t start[MAX_RANK], step[MAX_RANK];
    uint8_t source[MAX_RANK];
} ViewMap;

typedef struct {
    Shape shape;
    ViewMap map;
} View;

View view_whole(const Shape *shape);
void view_add_axis(Builder *b, View *view, int source, int64_t size, int64_t step);
bool view_is_whole(const View *view, const Shape *shape);
void view_apply(const ViewMap *map, const Tensor *x, Tensor *out); // sets its strides and data

Node *build_view(Builder *b, Node *x, const View *view);
Node *build_reshape(Builder *b, Node *x, const Shape *shape);
Node *build_expand(Builder *b, Node *x, const Shape *shape);
Node *build_transpose(Builder *b, Node *x, int first, int second);
Node *build_slice(Builder *b, Node *x, int axis, int64_t start, int64_t count, int64_t step);
Node *build_unsqueeze(Builder *b, Node *x, int axis);
Node *build_squeeze(Builder *b, Node *x, int axis);
Node *build_copy(Builder *b, Node *x); // shares no buffer with x
Node *build_flip(Builder *b, Node *x, unsigned mask);
Node *build_constant(Builder *b, Node *x); // no gradient flows through it

void pass_gradient(Builder *b, const Backward *back); // the Op.grad of an op that changes nothing

Node *transposed_matrix(const Node *x); // the matrix of which x is the pending transpose, or NULL

// ---- spread.c

void view_grad(Builder *b, const Backward *back);

// For Op.grad: takes Backward.earlier, or gives zeros if there is none.
Node *take_earlier(Builder *b, const Backward *back);

// ---- join.c

Node *build_concat(Builder *b, Node **parts, size_t count, int axis); // may change `parts`
Node *build_stack(Builder *b, Node **parts, size_t count, int axis);  // likewise
Node *build_pad(Builder *b, Node *x, int axis, int64_t before, int64_t after, Node *value);

// If x is pending, and only pads one axis with zeros: the tensor that it pads, and how. Or NULL.
Node *padded_with_zeros(const Node *x, int *axis, int32_t zeros[2]);

// ---- index.c

// Integer tensors that broadcast together, to index the axes from `axis` on.
typedef struct {
    int axis, count;
    Node *index[MAX_RANK];
    bool wraps; // a negative index counts from the end
} Indices;

Node *build_take(Builder *b, Node *x, const Indices *at);
Node *build_put(Builder *b, Node *x, const Indices *at, Node *values, bool accumulate);
Node *build_assign(Builder *b, Node *x, const View *view, Node *values);
Node *build_gather(Builder *b, Node *x, int axis, Node *index);

// ---- pointwise.c, with the ops of arithmetic.c and unary.c

typedef struct Pointwise Pointwise;
extern const Pointwise op_add, op_sub, op_mul, op_div, op_max, op_min, op_and, op_or;
extern const Pointwise op_at_least, op_at_most; // max and min with a number, for clamp
extern const Pointwise op_neg, op_sign, op_log1p, op_tanh, op_sigmoid, op_relu;
extern const Pointwise op_abs, op_square, op_reciprocal, op_sqrt, op_rsqrt, op_exp, op_log;

Node *build_unary(Builder *b, const Pointwise *op, Node *x);
Node *build_binary(Builder *b, const Pointwise *op, Node *x, Node *y);
Node *build_gate(Builder *b, Node *x, Node *open); // 0 where open <= 0, and elsewhere x
Node *build_pow(Builder *b, Node *x, Node *exponent);

static inline Node *build_add(Builder *b, Node *x, Node *y) {
    return build_binary(b, &op_add, x, y);
}
static inline Node *build_sub(Builder *b, Node *x, Node *y) {
    return build_binary(b, &op_sub, x, y);
}
static inline Node *build_mul(Builder *b, Node *x, Node *y) {
    return build_binary(b, &op_mul, x, y);
}
static inline Node *build_div(Builder *b, Node *x, Node *y) {
    return build_binary(b, &op_div, x, y);
}
static inline Node *build_scale(Builder *b, Node *x, double factor) {
    return build_mul(b, x, build_real(b, factor));
}

// ---- logic.c

// A comparison is the set of outcomes for which it is true: bit (x <= y) + 2 * (x >= y) for each.
enum { IS_UNORDERED = 1, IS_LESS = 2, IS_GREATER = 4, IS_EQUAL = 8 };
Node *build_compare(Builder *b, unsigned outcomes, Node *x, Node *y);
Node *build_where(Builder *b, Node *condition, Node *x, Node *y);

// ---- reduce.c

typedef struct Reducer Reducer;
extern const Reducer reduce_sum, reduce_mean, reduce_max;

typedef struct {
    unsigned mask; // bit i for axis i
    bool keep;     // as size 1
} Axes;

// A tensor as [outer, n, inner], for work along its middle axis.
typedef struct {
    size_t outer, n, inner;
} Lanes;

Node *build_reduce(Builder *b, const Reducer *reducer, Node *x, Axes axes);
Shape shape_reduced(const Shape *shape, Axes axes);

// ---- watch.c

// For a node that was just made while Graph.watch is set: runs it, and looks at its elements.
void watch_node(Builder *b, Node *node);

// ---- sort.c, matmul.c, norm.c

Node *build_argsort(Builder *b, Node *x, int axis, int64_t count, bool descending);
Node *build_matmul(Builder *b, Node *x, Node *y);
Node *build_softmax(Builder *b, Node *x, int axis, bool logarithm);
