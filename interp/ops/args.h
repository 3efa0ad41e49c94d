// args.h: from a script's call to a builder, and from its values to nodes, shapes and axes.
//
//     static Node *flip(Builder *b, Node *x, const Value *args) { ... }
//     const Builtin view_builtins[] = {
//         {"flip(x: " TENSOR ", axis: int)", "Reverses an axis.", ON_TENSOR(flip)},
//
// Like the builder's own functions, these do nothing after a failure.
#pragma once

#include "interp/ops/build.h"
#include "lang/eval/builtin.h"

// Types for signatures.
#define TENSOR "tensor | list"
#define NUMBER "bool | int | float"
#define OPERAND TENSOR " | " NUMBER
#define INTS "int | list"

// A function that builds one tensor. `variant` reaches it as Builder.variant.
typedef struct {
    Node *(*on_tensor)(Builder *b, Node *x, const Value *args); // x is args[0], as a tensor
    Node *(*on_values)(Builder *b, const Value *args);
    const void *variant;
} TensorFunction;

bool call_tensor_function(Call *call);

// The last two fields of a Builtin, from a function and, if it has one, `.variant = ...`.
#define ON_TENSOR(...) call_tensor_function, (&(const TensorFunction){.on_tensor = __VA_ARGS__})
#define ON_VALUES(...) call_tensor_function, (&(const TensorFunction){.on_values = __VA_ARGS__})

// For a builtin that returns something else. The second finishes the builder.
Builder call_begin(Call *call);
bool call_end(Builder *b);

// As Graph.listener, is told of each tensor function that has made its result, and may replace
// that.
typedef struct Listener {
    bool (*hear)(struct Listener *listener, Call *call);
} Listener;

// Adds a node to the list in `call->result`, which it makes if there is none.
void call_yield(Call *call, Builder *b, Node *node);

// A tensor, a number, or nested lists of them. The first leaves numbers and lists as literals.
// The others give them the dtype bool, i64 or f32.
Node *arg_operand(Builder *b, Value value);
Node *arg_tensor(Builder *b, Value value);
Node *arg_optional(Builder *b, Value value); // NULL for none

// The items of a list as operands, in an array for the caller to free().
Node **arg_operands(Builder *b, const List *list);

// An int, or a list of at most `limit` of them. Returns how many.
int arg_ints(Builder *b, Value value, int64_t *out, int limit);
Shape arg_sizes(Builder *b, Value value); // not checked, so that it can hold -1
Shape arg_shape(Builder *b, Value value);
DType arg_dtype(Value value, DType otherwise);

int arg_axis(Builder *b, const Node *x, Value value);
unsigned arg_axes(Builder *b, const Node *x, Value value); // bit i for axis i; none is all of them

const void *arg_elements(Builder *b, Node *x); // runs the node, as vm_elements() does

// From elements.c: where x is not zero, as i64[count, rank]. It runs x.
Node *build_nonzero(Builder *b, Node *x);
