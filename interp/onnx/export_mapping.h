// export_mapping.h: what the mapping of a tensor function to ONNX nodes is written with.
//
//     static Term softmax(Exporter *e) {
//         int axis = axis_of(e, ARG(1), rank_of(e, ARG(0)));
//         return EMIT(TERMS(working(e, ARG(0))), "Softmax{axis=%d}(a)", axis);
//     }
//
// The function has accepted its arguments in every walk, so they need no checks. What a mapping
// returns is cast to the dtype that the result had. As in a sketch, the first failure sticks.
#pragma once

#include "interp/onnx/export_record.h"
#include "interp/onnx/export_sketch.h"

typedef struct Exporter Exporter;

typedef struct {
    const char *name;
    Term (*map)(Exporter *e);
    const char *text; // for `map`: a formula, or an operator's name
} Mapping;

// Each ends with an empty mapping.
extern const Mapping math_mappings[], shape_mappings[], index_mappings[], layer_mappings[],
    image_mappings[];

// A number that the graph can work out, for it is a tensor's size or has been found before.
typedef struct {
    const double *series;
    Term term; // no name until it is first needed
    Term tensor;
    int axis;
} KnownSize;

struct Exporter {
    Sketch sketch;
    const Recording *recording;
    Term *terms; // for each tensor
    ARRAY(KnownSize) sizes;

    // The call in hand.
    const Step *step;
    const Mapping *mapping;
    const Item *arguments;
    Item result;   // its first
    Term *results; // a mapping that has several sets all but the first
};

#define ARG(index) item_at(e->arguments, index)
#define EMIT(...) formula(&e->sketch, __VA_ARGS__)

// ---- export_operands.c

// Fails with "NAME WHAT cannot be exported", as in "sort of bools". `what` may be empty.
Term refuse(Exporter *e, const char *what);

static inline bool is_given(const Item *item) { return item->type != VALUE_NONE; }

// Of a tensor, a number, or nested lists of numbers.
int rank_of(const Exporter *e, const Item *x);
DType dtype_of(const Exporter *e, const Item *x);
Term operand(Exporter *e, const Item *x, DType dtype); // none gives a term with no name
Term as_it_is(Exporter *e, const Item *x);

// The dtype to compute a result in, as runtimes lack most operators for the narrow ones; and an
// operand in that of the call's result.
DType working_dtype(DType dtype);
Term working(Exporter *e, const Item *x);

const Item *size_of(Exporter *e, const Item *tensor, int axis);  // negative counts from the end
bool are_equal(const Exporter *e, const Item *a, const Item *b); // two ints, in every walk

// Numbers that must be the same in every walk.
int64_t fixed_integer(Exporter *e, const Item *number);
double fixed_real(Exporter *e, const Item *number);
int axis_of(Exporter *e, const Item *number, int rank);         // from 0
Shape fixed_integers(Exporter *e, const Item *ints, int count); // one int stands for `count`
Shape axes_of(Exporter *e, const Item *ints, int rank);         // in order; none is all

// One int or a list of them: they lie in a row, and this gives the first.
static inline const Item *ints_begin(const Item *ints) { return ints + (ints->type == VALUE_LIST); }
static inline int ints_count(const Item *ints) {
    return ints->type == VALUE_LIST ? (int)ints->count : 1;
}

Term vector_of(Exporter *e, const Item *ints, int count); // of i64, from a row
Term size_term(Exporter *e, const Item *tensor, int axis);
Term shape_term(Exporter *e, const Item *tensor);
Term transposed(Exporter *e, Term x, const Shape *order);
Term axis_moved(Exporter *e, Term x, int rank, int from, int to);

// ---- export_sizes.c

void learn_sizes(Exporter *e, const Item *tensor); // once it has its term
Term number_term(Exporter *e, const Item *number, DType dtype);
