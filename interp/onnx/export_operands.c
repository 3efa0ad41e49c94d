// export_operands.c: from the items of a recording to terms, axes and fixed numbers.
#include "interp/onnx/export_mapping.h"

Term refuse(Exporter *e, const char *what) {
    if (!e->sketch.failed)
        sketch_check(&e->sketch, fail(e->sketch.err, "%s%s%s cannot be exported to ONNX",
                                      e->step->name, *what ? " " : "", what));
    return (Term){0};
}

static const Traced *traced(const Exporter *e, const Item *tensor) {
    return &e->recording->tensors.items[tensor->integer];
}

int rank_of(const Exporter *e, const Item *x) {
    if (x->type == VALUE_TENSOR) return traced(e, x)->node->shape.rank;
    if (x->type == VALUE_LIST) return 1 + (x->count ? rank_of(e, x + 1) : 0);
    return x->type == VALUE_RANGE;
}

DType dtype_of(const Exporter *e, const Item *x) {
    if (x->type == VALUE_TENSOR) return traced(e, x)->node->dtype;
    if (x->type == VALUE_FLOAT) return DTYPE_F32;
    if (x->type != VALUE_LIST) return x->type == VALUE_BOOL ? DTYPE_BOOL : DTYPE_I64;
    DType dtype = DTYPE_BOOL;
    for (const Item *item = x + 1; item < item_next(x); item = item_next(item))
        if (dtype_of(e, item) < dtype) dtype = dtype_of(e, item);
    return dtype;
}

static Term stacked(Exporter *e, const Item *first, size_t count, DType dtype) {
    Term *parts = sketch_allocate(&e->sketch, count * sizeof *parts), whole = {.dtype = dtype};
    if (!parts) return whole;
    for (size_t i = 0; i < count; i++, first = item_next(first))
        parts[i] = first->type == VALUE_INT && !first->series && dtype == DTYPE_I64
                       ? sketch_integers(&e->sketch, &first->integer, 1)
                       : EMIT(TERMS(operand(e, first, dtype)), "Unsqueeze(a, [0])");
    if (count == 1) return parts[0];
    sketch_node(&e->sketch, "Concat{axis=0}", parts, count, &whole, 1);
    return whole;
}

// Nested lists of numbers that never change are one constant.
static Term list_term(Exporter *e, const Item *list, DType dtype) {
    for (const Item *item = list; item < item_next(list); item++)
        if (item->series || item->type == VALUE_TENSOR || item->type == VALUE_RANGE)
            return stacked(e, list + 1, list->count, dtype);
    Shape shape = {.rank = rank_of(e, list)};
    for (int axis = 0; axis < shape.rank; axis++) shape.size[axis] = list[axis].count;
    char *data = malloc(list->extent * dtype_size(dtype)), *at = data;
    if (!data) {
        sketch_check(&e->sketch, fail_memory(e->sketch.err));
        return (Term){0};
    }
    for (const Item *item = list; item < item_next(list); item++) {
        if (item->type == VALUE_LIST) continue;
        dtype_convert(dtype, at, item->type == VALUE_FLOAT ? DTYPE_F64 : DTYPE_I64, &item->real, 1);
        at += dtype_size(dtype);
    }
    return sketch_initializer(&e->sketch, "constant",
                              origin_of_memory(dtype, &shape, data, e->sketch.err));
}

Term operand(Exporter *e, const Item *x, DType dtype) {
    if (e->sketch.failed || !is_given(x)) return (Term){0};
    if (x->type == VALUE_TENSOR) return sketch_cast(&e->sketch, e->terms[x->integer], dtype);
    if (x->type == VALUE_LIST) return list_term(e, x, dtype);
    if (x->type != VALUE_RANGE) return number_term(e, x, dtype);
    Term bounds[3];
    for (int i = 0; i < 3; i++) bounds[i] = number_term(e, x + 1 + i, DTYPE_I64);
    return sketch_cast(&e->sketch, EMIT(bounds, "Range(a, b, c)"), dtype);
}

Term as_it_is(Exporter *e, const Item *x) { return operand(e, x, dtype_of(e, x)); }

DType working_dtype(DType dtype) {
    if (dtype == DTYPE_F16 || dtype == DTYPE_BF16) return DTYPE_F32;
    return dtype_is_float(dtype) || dtype == DTYPE_I32 || dtype == DTYPE_U64 ? dtype : DTYPE_I64;
}

Term working(Exporter *e, const Item *x) {
    return operand(e, x, working_dtype(dtype_of(e, &e->result)));
}

const Item *size_of(Exporter *e, const Item *tensor, int axis) {
    static const Item one = {.type = VALUE_INT, .extent = 1, .integer = 1};
    if (tensor->type != VALUE_TENSOR) refuse(e, "of a list that is not made a tensor first");
    if (axis < 0) axis += rank_of(e, tensor);
    if (tensor->type != VALUE_TENSOR || axis < 0) return &one;
    return e->recording->items.items + traced(e, tensor)->sizes + axis;
}

bool are_equal(const Exporter *e, const Item *a, const Item *b) {
    for (size_t walk = 0; walk < e->recording->walks; walk++)
        if (item_in_walk(a, walk) != item_in_walk(b, walk)) return false;
    return true;
}

static void check_fixed(Exporter *e, const Item *number) {
    if (number->series && !e->sketch.failed)
        sketch_check(&e->sketch,
                     fail(e->sketch.err,
                          "in ONNX, %s needs a fixed number where this one changes with "
                          "a free size; fix that size with --input",
                          e->step->name));
}

int64_t fixed_integer(Exporter *e, const Item *number) {
    check_fixed(e, number);
    return number->integer;
}

double fixed_real(Exporter *e, const Item *number) {
    check_fixed(e, number);
    return item_real(number);
}

int axis_of(Exporter *e, const Item *number, int rank) {
    int axis = (int)fixed_integer(e, number);
    return axis >= 0 ? axis : rank ? axis + rank : 0;
}

Shape fixed_integers(Exporter *e, const Item *ints, int count) {
    bool is_one = ints_count(ints) == 1;
    Shape values = {.rank = is_one ? count : ints_count(ints)};
    for (int i = 0; i < values.rank; i++)
        values.size[i] = fixed_integer(e, ints_begin(ints) + (is_one ? 0 : i));
    return values;
}

Shape axes_of(Exporter *e, const Item *ints, int rank) {
    unsigned mask = is_given(ints) ? 0 : ~0U;
    for (int i = 0; is_given(ints) && i < ints_count(ints); i++)
        mask |= 1U << axis_of(e, ints_begin(ints) + i, rank);
    Shape axes = {0};
    for (int axis = 0; axis < rank; axis++)
        if (mask >> axis & 1) axes.size[axes.rank++] = axis;
    return axes;
}

Term vector_of(Exporter *e, const Item *ints, int count) {
    int64_t values[2 * MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        if (ints[i].series || i == 2 * MAX_RANK) return stacked(e, ints, (size_t)count, DTYPE_I64);
        values[i] = ints[i].integer;
    }
    return sketch_integers(&e->sketch, values, count);
}

Term size_term(Exporter *e, const Item *tensor, int axis) {
    return number_term(e, size_of(e, tensor, axis), DTYPE_I64);
}

Term shape_term(Exporter *e, const Item *tensor) {
    return vector_of(e, size_of(e, tensor, 0), e->sketch.failed ? 0 : rank_of(e, tensor));
}

Term transposed(Exporter *e, Term x, const Shape *order) {
    for (int axis = 0; axis < order->rank; axis++)
        if (order->size[axis] != axis)
            return EMIT(&x, "Transpose{perm=%s}(a)", shape_show(order).text);
    return x;
}

Term axis_moved(Exporter *e, Term x, int rank, int from, int to) {
    Shape order = {.rank = rank};
    for (int axis = 0, other = 0; axis < rank; axis++) {
        other += axis != to && other == from;
        order.size[axis] = axis == to ? from : other++;
    }
    return transposed(e, x, &order);
}
