// export_shapes.c: the mappings of functions that make, reshape, join and cut tensors.
#include <stdio.h>
#include <string.h>

#include "interp/onnx/export_mapping.h"

static Item fixed_item(int64_t value) { return (Item){VALUE_INT, .extent = 1, .integer = value}; }

// ---- Making

static Term filled(Exporter *e, Term value) {
    return EMIT(TERMS(value, shape_term(e, &e->result)), "Expand(a, b)");
}

static Term constant(Exporter *e) {
    return filled(e, EMIT(&(Term){.dtype = dtype_of(e, &e->result)}, "%s", e->mapping->text));
}

static Term full(Exporter *e) { return filled(e, operand(e, ARG(1), dtype_of(e, &e->result))); }
static Term expand(Exporter *e) { return filled(e, operand(e, ARG(0), dtype_of(e, &e->result))); }

static Term drawn(Exporter *e) {
    Term zeros = filled(e, sketch_real(&e->sketch, 0, DTYPE_F32));
    return EMIT(&zeros, "%s(a)", e->mapping->text);
}

static Term arange(Exporter *e) {
    DType dtype = DTYPE_I64;
    for (size_t i = 0; i < 3; i++)
        if (ARG(i)->type == VALUE_FLOAT) dtype = DTYPE_F64;
    Term bounds[3];
    for (size_t i = 0; i < 3; i++) bounds[i] = operand(e, ARG(i), dtype);
    return EMIT(bounds, "%s", is_given(ARG(1)) ? "Range(a, b, c)" : "Range(0, a, c)");
}

static Term linspace(Exporter *e) {
    Term terms[3];
    for (size_t i = 0; i < 3; i++) terms[i] = operand(e, ARG(i), DTYPE_F64);
    return EMIT(terms, "Add(a, Mul(Range(0, c, 1), Div(Sub(b, a), Max(Sub(c, 1), 1))))");
}

static Term eye(Exporter *e) {
    Term rows = size_term(e, &e->result, 0), columns = size_term(e, &e->result, 1);
    return EMIT(TERMS(rows, columns), "Equal(Unsqueeze(Range(0, a, 1), [1]), Range(0, b, 1))");
}

// ---- Views

static bool is_ever_empty(Exporter *e, const Item *tensor) {
    for (int axis = 0; axis < rank_of(e, tensor); axis++)
        for (size_t walk = 0; walk < e->recording->walks; walk++)
            if (item_in_walk(size_of(e, tensor, axis), walk) == 0) return true;
    return false;
}

// In ONNX, 0 keeps a size and -1 is whatever is left, which spares most formulas.
static Term reshaped(Exporter *e) {
    const Item *x = ARG(0);
    Item sizes[MAX_RANK];
    int rank = rank_of(e, &e->result);
    bool is_literal = is_ever_empty(e, &e->result), has_rest = false;
    for (int axis = 0; axis < rank; axis++) {
        const Item *size = size_of(e, &e->result, axis);
        sizes[axis] = *size;
        if (!size->series || is_literal) continue;
        if (x->type == VALUE_TENSOR && axis < rank_of(e, x) &&
            are_equal(e, size, size_of(e, x, axis))) {
            sizes[axis] = fixed_item(0);
        } else if (!has_rest) {
            sizes[axis] = fixed_item(-1);
            has_rest = true;
        }
    }
    Term from = as_it_is(e, x);
    return EMIT(TERMS(from, vector_of(e, sizes, rank)), "Reshape%s(a, b)",
                is_literal ? "{allowzero=1}" : "");
}

static Term unsqueeze(Exporter *e) {
    int axis = axis_of(e, ARG(1), rank_of(e, &e->result));
    return EMIT(TERMS(as_it_is(e, ARG(0))), "Unsqueeze(a, [%d])", axis);
}

static Term swapped(Exporter *e, int first, int second) {
    Shape order = {.rank = rank_of(e, ARG(0))};
    for (int axis = 0; axis < order.rank; axis++)
        order.size[axis] = axis == first ? second : axis == second ? first : axis;
    return transposed(e, as_it_is(e, ARG(0)), &order);
}

static Term transpose(Exporter *e) {
    int rank = rank_of(e, ARG(0));
    return swapped(e, axis_of(e, ARG(1), rank), axis_of(e, ARG(2), rank));
}

static Term transpose_matrices(Exporter *e) {
    return swapped(e, rank_of(e, ARG(0)) - 2, rank_of(e, ARG(0)) - 1);
}

// With no list of axes, they are reversed.
static Term permute(Exporter *e) {
    Shape order = {.rank = rank_of(e, ARG(0))};
    for (int axis = 0; axis < order.rank; axis++)
        order.size[axis] = e->arguments->count == 1 ? order.rank - 1 - axis
                                                    : axis_of(e, ARG(1) + 1 + axis, order.rank);
    return transposed(e, as_it_is(e, ARG(0)), &order);
}

static Term flip(Exporter *e) {
    Shape axes = axes_of(e, ARG(1), rank_of(e, ARG(0)));
    Term x = as_it_is(e, ARG(0));
    for (int i = 0; i < axes.rank; i++)
        x = EMIT(&x, "Slice(a, [-1], [-9223372036854775807], [%d], [-1])", (int)axes.size[i]);
    return x;
}

static Term unfold(Exporter *e) {
    int rank = rank_of(e, ARG(0)), axis = axis_of(e, ARG(1), rank);
    Term terms[4] = {size_term(e, ARG(0), axis)};
    terms[1] = operand(e, ARG(2), DTYPE_I64);
    terms[2] = operand(e, ARG(3), DTYPE_I64);
    terms[3] = as_it_is(e, ARG(0));
    Term windows = EMIT(terms,
                        "Gather{axis=%d}(d, Add(Unsqueeze(Range(0, Add(Sub(a, b), 1), c), [1]), "
                        "Range(0, b, 1)))",
                        axis);
    return axis_moved(e, windows, rank + 1, axis + 1, rank);
}

static Term triangle(Exporter *e) {
    Term x = working(e, ARG(0));
    return EMIT(TERMS(x, operand(e, ARG(1), DTYPE_I64)), "Trilu{upper=%s}(a, b)", e->mapping->text);
}

// ---- Joining and cutting

static Term joined(Exporter *e) {
    const Item *list = ARG(0), *item = list + 1;
    int axis = axis_of(e, ARG(1), rank_of(e, &e->result));
    Term whole = {.dtype = dtype_of(e, &e->result)};
    Term *parts = sketch_allocate(&e->sketch, list->count * sizeof *parts);
    for (size_t i = 0; parts && i < list->count; i++, item = item_next(item)) {
        parts[i] = operand(e, item, whole.dtype);
        if (e->mapping->text) parts[i] = EMIT(&parts[i], "%s(a, [%d])", e->mapping->text, axis);
    }
    char head[32];
    (void)snprintf(head, sizeof head, "Concat{axis=%d}", axis);
    sketch_node(&e->sketch, head, parts, list->count, &whole, 1);
    return whole;
}

static Term split(Exporter *e) {
    size_t count = e->step->result_count;
    int axis = axis_of(e, ARG(2), rank_of(e, ARG(0)));
    Item part = e->result, *sizes = sketch_allocate(&e->sketch, count * sizeof *sizes);
    if (!sizes) return (Term){0};
    Term inputs[2] = {as_it_is(e, ARG(0))};
    for (size_t i = 0; i < count; i++, part.integer++) {
        sizes[i] = *size_of(e, &part, axis);
        e->results[i].dtype = inputs[0].dtype;
    }
    inputs[1] = vector_of(e, sizes, (int)count);
    char head[32];
    (void)snprintf(head, sizeof head, "Split{axis=%d}", axis);
    sketch_node(&e->sketch, head, inputs, 2, e->results, count);
    return e->results[0];
}

static Term pad(Exporter *e) {
    const char *mode = ARG(2)->text;
    int rank = rank_of(e, ARG(0));
    Item pads[2 * MAX_RANK];
    for (int i = 0; i < 2 * rank; i++) {
        uint32_t at = 2 * (uint32_t)(rank - 1 - i % rank) + (uint32_t)(i / rank);
        pads[i] = at < ARG(1)->count ? *item_at(ARG(1), at) : fixed_item(0);
    }
    Term terms[3] = {working(e, ARG(0))};
    terms[1] = vector_of(e, pads, 2 * rank);
    if (strcmp(mode, "constant") == 0) terms[2] = working(e, ARG(3));
    if (strcmp(mode, "replicate") == 0) mode = "edge";
    if (strcmp(mode, "circular") == 0) mode = "wrap";
    return EMIT(terms, "Pad{mode='%s'}(a, b, c)", mode);
}

static Term rolled(Exporter *e, Term x, int axis, Term length, const Item *shift) {
    return EMIT(TERMS(length, operand(e, shift, DTYPE_I64), x),
                "Gather{axis=%d}(c, Mod(Sub(Range(0, a, 1), b), a))", axis);
}

static Term roll(Exporter *e) {
    Term x = as_it_is(e, ARG(0));
    if (!is_given(ARG(2))) {
        Term flat = EMIT(&x, "Reshape(a, [-1])");
        flat = rolled(e, flat, 0, EMIT(&x, "Size(a)"), ints_begin(ARG(1)));
        return EMIT(TERMS(flat, x), "Reshape(a, Shape(b))");
    }
    for (int i = 0; i < ints_count(ARG(2)); i++) {
        int axis = axis_of(e, ints_begin(ARG(2)) + i, rank_of(e, ARG(0)));
        x = rolled(e, x, axis, size_term(e, ARG(0), axis),
                   ints_begin(ARG(1)) + i % ints_count(ARG(1)));
    }
    return x;
}

static Term tile(Exporter *e) {
    int rank = rank_of(e, &e->result), unnamed = rank - ints_count(ARG(1));
    Term x = as_it_is(e, ARG(0));
    for (int i = rank_of(e, ARG(0)); i < rank; i++) x = EMIT(&x, "Unsqueeze(a, [0])");
    Item times[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        times[axis] = axis < unnamed ? fixed_item(1) : ints_begin(ARG(1))[axis - unnamed];
    return EMIT(TERMS(x, vector_of(e, times, rank)), "Tile(a, b)");
}

static Term repeat_interleave(Exporter *e) {
    if (ARG(1)->type != VALUE_INT) return refuse(e, "with a count for each element");
    Term x = as_it_is(e, ARG(0));
    int axis = is_given(ARG(2)) ? axis_of(e, ARG(2), rank_of(e, ARG(0))) : 0;
    Term length = is_given(ARG(2)) ? size_term(e, ARG(0), axis) : EMIT(&x, "Size(a)");
    if (!is_given(ARG(2))) x = EMIT(&x, "Reshape(a, [-1])");
    return EMIT(TERMS(length, operand(e, ARG(1), DTYPE_I64), x),
                "Gather{axis=%d}(c, Div(Range(0, Mul(a, b), 1), b))", axis);
}

const Mapping shape_mappings[] = {
    {"zeros", constant, "0"},
    {"zeros_like", constant, "0"},
    {"ones", constant, "1"},
    {"ones_like", constant, "1"},
    {"full", full, NULL},
    {"full_like", full, NULL},
    {"rand", drawn, "RandomUniformLike"},
    {"rand_like", drawn, "RandomUniformLike"},
    {"randn", drawn, "RandomNormalLike"},
    {"randn_like", drawn, "RandomNormalLike"},
    {"arange", arange, NULL},
    {"linspace", linspace, NULL},
    {"eye", eye, NULL},

    {"reshape", reshaped, NULL},
    {"flatten", reshaped, NULL},
    {"unflatten", reshaped, NULL},
    {"squeeze", reshaped, NULL},
    {"unsqueeze", unsqueeze, NULL},
    {"transpose", transpose, NULL},
    {"permute", permute, NULL},
    {"_T", permute, NULL},
    {"_mT", transpose_matrices, NULL},
    {"expand", expand, NULL},
    {"broadcast_to", expand, NULL},
    {"flip", flip, NULL},
    {"unfold", unfold, NULL},
    {"tril", triangle, "0"},
    {"triu", triangle, "1"},

    {"concat", joined, NULL},
    {"stack", joined, "Unsqueeze"},
    {"split", split, NULL},
    {"chunk", split, NULL},
    {"pad", pad, NULL},
    {"roll", roll, NULL},
    {"repeat", tile, NULL},
    {"tile", tile, NULL},
    {"repeat_interleave", repeat_interleave, NULL},
    {0},
};
