// pointwise.h: ops whose every element comes from the same place in one or two broadcast inputs.
#pragma once

#include "interp/ops/args.h"

// Where the gradient for one operand is taken: x is that operand, and y the result.
typedef struct {
    Node *x, *other, *y, *dy;
} At;
typedef Node *PointwiseGrad(Builder *b, At at);

struct Pointwise {
    Op op;

    // For each operand. NULL is a gradient of zero, as a step function has.
    PointwiseGrad *grad[2];

    // For f32, where there is one.
    bool has_kernel;
    int kernel;            // a Unary or a Binary
    Activation activation; // what it is at the end of a product, if anything

    // For other floats, one of these. With neither, floats are refused.
    double (*unary)(double x);
    double (*binary)(double x, double y);

    // For integers and bools, which become f32 if there is neither. Arguments are widened and
    // results wrap.
    int64_t (*unary_integer)(int64_t x);
    int64_t (*integer)(int64_t x, int64_t y);

    // For u64, if that is different.
    int64_t (*unary_natural)(int64_t x);
    int64_t (*natural)(int64_t x, int64_t y);

    bool divides; // so an integer y must not be 0
    bool refuses_bool;
};

// Fields of a Pointwise's initialiser.
#define POINTWISE(op_name)                                                                         \
    .op = {.name = (op_name),                                                                      \
           .kind = OP_POINTWISE,                                                                   \
           .run = pointwise_run,                                                                   \
           .flops = flops_per_output,                                                              \
           .grad = pointwise_grad}
#define KERNEL(index) .has_kernel = true, .kernel = (index)

bool pointwise_run(Job *job);
void pointwise_grad(Builder *b, const Backward *back);

// For writing gradients: number + x, number - x, and x * x.
Node *build_plus(Builder *b, double number, Node *x);
Node *build_minus(Builder *b, double number, Node *x);
Node *build_square(Builder *b, Node *x);

typedef int64_t IntegerFunction(int64_t x, int64_t y);
static inline IntegerFunction *integer_function(const Pointwise *op, DType dtype) {
    return dtype == DTYPE_U64 && op->natural ? op->natural : op->integer;
}

// Script functions whose variant is a Pointwise.
Node *apply_unary_op(Builder *b, Node *x, const Value *args);
Node *apply_binary_op(Builder *b, const Value *args);

// The op of a node that a kernel computes, so that it can be in a chain; or NULL.
static inline const Pointwise *chainable(const Node *node) {
    if (!node->op || node->op->kind != OP_POINTWISE || node->dtype != DTYPE_F32) return NULL;
    const Pointwise *op = (const Pointwise *)node->op;
    return op->has_kernel ? op : NULL;
}

// Runs `job->chain`: chainable nodes of one shape, inputs first. Those that anything else holds
// get their elements.
enum { MAX_CHAIN = 24 };
bool chain_run(Job *job);
