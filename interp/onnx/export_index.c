// export_index.c: the mappings of subscripts, and of the functions that gather and scatter.
#include "interp/onnx/export_mapping.h"

// ---- x[...]. As in ops/subscript.c, tensors index what ints, slices and none have left.

typedef struct {
    Term x;
    int rank;
    Term indices[MAX_RANK];
    Shape indexed;  // the axis of each
    int index_rank; // of their broadcast shape
} Subscript;

// Going backwards from before the start, Python gives nothing and ONNX the first element.
static bool starts_too_early(const Exporter *e, const Item *start, const Item *length) {
    for (size_t walk = 0; walk < e->recording->walks; walk++)
        if (item_in_walk(start, walk) < -item_in_walk(length, walk)) return true;
    return false;
}

static Term sliced(Exporter *e, Term x, int axis, const Item *slice, const Item *length) {
    const Item *start = slice + 1, *stop = slice + 2, *stride = slice + 3;
    int64_t step = is_given(stride) ? fixed_integer(e, stride) : 1;
    if (!is_given(start) && !is_given(stop) && step == 1) return x;
    if (step < 0 && is_given(start) && starts_too_early(e, start, length))
        return refuse(e, "backwards from before the start");
    int64_t first = step > 0 ? 0 : -1, end = step > 0 ? INT64_MAX : -INT64_MAX;
    Term terms[4] = {x};
    terms[1] = is_given(start) ? vector_of(e, start, 1) : sketch_integers(&e->sketch, &first, 1);
    terms[2] = is_given(stop) ? vector_of(e, stop, 1) : sketch_integers(&e->sketch, &end, 1);
    terms[3] = sketch_integers(&e->sketch, &step, 1);
    return EMIT(terms, "Slice(a, b, c, [%d], d)", axis);
}

static Term gathered_by_several(Exporter *e, Subscript *s) {
    int count = s->indexed.rank, first = (int)s->indexed.size[0];
    Term shape = s->indices[0], places = {.dtype = DTYPE_I64};
    for (int i = 1; i < count; i++) shape = EMIT(TERMS(shape, s->indices[i]), "Add(a, b)");
    shape = EMIT(&shape, "Shape(a)");
    for (int i = 0; i < count; i++)
        s->indices[i] = EMIT(TERMS(s->indices[i], shape), "Unsqueeze(Expand(a, b), [-1])");
    sketch_node(&e->sketch, "Concat{axis=-1}", s->indices, (size_t)count, &places, 1);

    Shape order = s->indexed;
    for (int axis = 0, next = 0; axis < s->rank; axis++) {
        if (next < count && s->indexed.size[next] == axis)
            next++;
        else
            order.size[order.rank++] = axis;
    }
    Term y = EMIT(TERMS(transposed(e, s->x, &order), places), "GatherND(a, b)");
    if (s->indexed.size[count - 1] != first + count - 1) return y;
    order.rank = s->rank - count + s->index_rank;
    for (int axis = 0; axis < order.rank; axis++)
        order.size[axis] = axis < first                   ? axis + s->index_rank
                           : axis < first + s->index_rank ? axis - first
                                                          : axis;
    return transposed(e, y, &order);
}

// `x` has the shape of the first argument.
static Term subscripted(Exporter *e, Term x) {
    const Item *list = ARG(1);
    Subscript s = {.x = x, .rank = rank_of(e, ARG(0))};
    int skipped = s.rank, axis = 0, source = 0; // of s.x, and of x
    for (const Item *item = list + 1; item < item_next(list); item = item_next(item))
        skipped -= is_given(item) && item->type != VALUE_ELLIPSIS;
    for (const Item *item = list + 1; item < item_next(list); item = item_next(item)) {
        if (item->type == VALUE_ELLIPSIS) {
            axis += skipped;
            source += skipped;
        } else if (!is_given(item)) {
            s.x = EMIT(&s.x, "Unsqueeze(a, [%d])", axis++);
            s.rank++;
        } else if (item->type == VALUE_INT) {
            s.x = EMIT(TERMS(s.x, operand(e, item, DTYPE_I64)), "Gather{axis=%d}(a, b)", axis);
            s.rank--;
            source++;
        } else if (item->type == VALUE_SLICE) {
            s.x = sliced(e, s.x, axis++, item, size_of(e, ARG(0), source++));
        } else if (dtype_of(e, item) == DTYPE_BOOL && (item->type != VALUE_LIST || item->count)) {
            return refuse(e, "with a mask");
        } else {
            s.indices[s.indexed.rank] = operand(e, item, DTYPE_I64);
            s.indexed.size[s.indexed.rank++] = axis++;
            if (rank_of(e, item) > s.index_rank) s.index_rank = rank_of(e, item);
            source++;
        }
    }
    if (s.indexed.rank == 0) return s.x;
    if (s.indexed.rank > 1) return gathered_by_several(e, &s);
    return EMIT(TERMS(s.x, s.indices[0]), "Gather{axis=%d}(a, b)", (int)s.indexed.size[0]);
}

static Term read_subscript(Exporter *e) { return subscripted(e, as_it_is(e, ARG(0))); }

// The subscript is applied to the positions of the elements, to learn which are written.
static Term write_subscript(Exporter *e) {
    const Item *mask = ARG(1) + 1;
    Term x = working(e, ARG(0)), value = working(e, ARG(2));
    if (ARG(1)->count == 1 && mask->type == VALUE_TENSOR && dtype_of(e, mask) == DTYPE_BOOL &&
        rank_of(e, ARG(2)) == 0) {
        Term flags = as_it_is(e, mask);
        for (int i = rank_of(e, mask); i < rank_of(e, ARG(0)); i++)
            flags = EMIT(&flags, "Unsqueeze(a, [-1])");
        return EMIT(TERMS(flags, value, x), "Where(a, b, c)");
    }
    Term shape = EMIT(&x, "Shape(a)");
    Term places = EMIT(TERMS(x, shape), "Reshape{allowzero=1}(Range(#0, Size(a), #1), b)");
    return EMIT(TERMS(x, shape, subscripted(e, places), value),
                "Reshape{allowzero=1}(ScatterElements(Reshape(a, [-1]), Reshape(c, [-1]), "
                "Reshape(Expand(d, Shape(c)), [-1])), b)");
}

// ---- Functions of (x, axis, index, ...)

static Term gather(Exporter *e) {
    Term x = as_it_is(e, ARG(0));
    return EMIT(TERMS(x, operand(e, ARG(2), DTYPE_I64)), "%s{axis=%d}(a, b)", e->mapping->text,
                axis_of(e, ARG(1), rank_of(e, ARG(0))));
}

static Term index_select(Exporter *e) {
    Term x = as_it_is(e, ARG(0)), index = operand(e, ARG(2), DTYPE_I64);
    if (rank_of(e, &e->result) != rank_of(e, ARG(0)) - 1 + rank_of(e, ARG(2)))
        index = EMIT(&index, "Reshape(a, [-1])");
    return EMIT(TERMS(x, index), "Gather{axis=%d}(a, b)", axis_of(e, ARG(1), rank_of(e, ARG(0))));
}

// The source may be larger than the index, or be broadcast to it.
static Term scatter(Exporter *e) {
    int rank = rank_of(e, ARG(0));
    Term x = working(e, ARG(0)), index = operand(e, ARG(2), DTYPE_I64);
    Term source = working(e, ARG(3)), shape = EMIT(&index, "Shape(a)");
    if (rank_of(e, ARG(3)) == rank)
        source =
            EMIT(TERMS(source, shape), "Slice(a, %s, b)", shape_show(&(Shape){rank, {0}}).text);
    return EMIT(TERMS(x, index, source, shape),
                "ScatterElements{axis=%d, reduction='%s'}(a, b, Expand(c, d))",
                axis_of(e, ARG(1), rank), e->mapping->text);
}

static Term index_add(Exporter *e) {
    int rank = rank_of(e, ARG(0)), axis = axis_of(e, ARG(1), rank);
    Shape lined_up = {.rank = rank};
    for (int i = 0; i < rank; i++) lined_up.size[i] = i == axis ? -1 : 1;
    Term x = working(e, ARG(0)), index = operand(e, ARG(2), DTYPE_I64);
    Term shape = EMIT(TERMS(x, index), "Shape(Gather{axis=%d}(a, Reshape(b, [-1])))", axis);
    return EMIT(TERMS(x, index, working(e, ARG(3)), shape),
                "ScatterElements{axis=%d, reduction='add'}(a, Expand(Reshape(b, %s), d), "
                "Expand(c, d))",
                axis, shape_show(&lined_up).text);
}

static Term embedding(Exporter *e) {
    Term ids = operand(e, ARG(0), DTYPE_I64);
    return EMIT(TERMS(as_it_is(e, ARG(1)), ids), "Gather(a, b)");
}

static Term one_hot(Exporter *e) {
    Term ids = operand(e, ARG(0), DTYPE_I64);
    return EMIT(TERMS(ids, size_term(e, &e->result, -1)),
                "Equal(Unsqueeze(a, [-1]), Range(0, b, 1))");
}

const Mapping index_mappings[] = {
    {"_index", read_subscript, NULL},     {"_assign", write_subscript, NULL},
    {"gather", gather, "GatherElements"}, {"index_select", index_select, NULL},
    {"scatter", scatter, "none"},         {"scatter_add", scatter, "add"},
    {"index_add", index_add, NULL},       {"embedding", embedding, NULL},
    {"one_hot", one_hot, NULL},           {0},
};
