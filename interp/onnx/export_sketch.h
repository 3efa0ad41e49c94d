// export_sketch.h: an ONNX graph that is being made, and a notation for adding nodes to it.
//
//     Term y = formula(sketch, TERMS(x, gain), "Mul(Softmax{axis=%d}(Add(a, 1)), b)", axis);
//
// In a formula `a`, `b`, ... are the terms in turn, and `_` or a term with no name is an input left
// out. A number has the dtype of `a`, but #3 is an i64 and [1, 2] a vector of them. An attribute is
// an int, a float with a point, [ints] or 'text'. A result has the dtype of the first input, except
// that of Cast, Where, Shape, a comparison and the like.
//
// The first failure sticks: from then on these functions do nothing.
#pragma once

#include "lang/base/arena.h"
#include "lang/base/array.h"
#include "lang/base/table.h"
#include "lang/graph/origin.h"

// A value in the graph.
typedef struct {
    const char *name;
    DType dtype;
} Term;

typedef struct {
    const char *name;
    Origin *origin; // counted
} Initializer;

// Starts as all zeros but for `err`.
typedef struct {
    Text fields; // of the GraphProto: its nodes, inputs and outputs
    ARRAY(Initializer) initializers;
    int opset;
    const char *scope; // the path that the names of new nodes start with, or NULL
    Table names;       // that are taken, each with the last number that was added to it
    Table literals;    // the names of small constants, by their contents
    Arena arena;
    Error *err;
    bool failed;
} Sketch;

#define TERMS(...) ((const Term[]){__VA_ARGS__})
Term formula(Sketch *sketch, const Term *terms, const char *format, ...) PRINTF_LIKE(3, 4);

// One node with any number of inputs and outputs. `head` is as in a formula: "Concat{axis=1}". An
// output that has no name gets one.
void sketch_node(Sketch *sketch, const char *head, const Term *inputs, size_t input_count,
                 Term *outputs, size_t output_count);

const char *sketch_name(Sketch *sketch, const char *wanted); // with a number added if it is taken

Term sketch_initializer(Sketch *sketch, const char *name, Origin *origin); // takes it; NULL fails
Term sketch_real(Sketch *sketch, double value, DType dtype);
Term sketch_integer(Sketch *sketch, int64_t value, DType dtype);
Term sketch_integers(Sketch *sketch, const int64_t *values, int count); // at most 2 * MAX_RANK
Term sketch_cast(Sketch *sketch, Term x, DType dtype);                  // adds no needless node

// Declares an input or an output. A negative size is a free one, whose name may be NULL.
void sketch_port(Sketch *sketch, bool is_input, Term term, const Shape *shape,
                 const char *const *size_names);

void *sketch_allocate(Sketch *sketch, size_t size); // zeroed, and freed with it; NULL fails
bool sketch_check(Sketch *sketch, bool ok); // for a call that fills `err`: records its failure
void sketch_free(Sketch *sketch);

// From export_file.c.
bool sketch_write(Sketch *sketch, const char *graph_name, const char *path, Text *notes);
