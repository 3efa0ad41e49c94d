// subscript.c: x[...] and x[...] = value.
//
// As in PyTorch, ints, slices, none and `...` make a view first. Tensors and lists then index the
// axes of that view, and their broadcast shape takes the place of those axes if they are side by
// side, or else comes first. A boolean mask stands for the positions where it is true.
#include <inttypes.h>

#include "interp/ops/args.h"

typedef struct {
    View view;
    Indices at;
    unsigned indexed; // the axes of the view that `at` indexes
    int axis;         // the next axis of x
} Subscript;

// The items that are tensors or lists, as tensors, and how many axes of x all the items cover.
typedef struct {
    Node *tensors[MAX_RANK];
    int tensor_count;
    size_t covered;
} Items;

static bool is_tensor_item(Value item) {
    return item.type == VALUE_TENSOR || item.type == VALUE_LIST || item.type == VALUE_RANGE;
}

static Node *item_tensor(Builder *b, Value item) {
    if (item.type != VALUE_RANGE) return arg_tensor(b, item);
    const Range *range = item.range;
    Node *steps = build_arange(b, range->count);
    steps = build_binary(b, &op_mul, steps, build_integer(b, range->step));
    return build_binary(b, &op_add, steps, build_integer(b, range->start));
}

static Items survey_items(Builder *b, const Node *x, const List *list) {
    Items items = {0};
    int ellipses = 0;
    for (size_t i = 0; i < list->count && !b->failed; i++) {
        Value item = list->items[i];
        if (item.type == VALUE_ELLIPSIS) {
            if (++ellipses > 1) build_fail(b, "an index can have only one '...'");
        } else if (item.type == VALUE_INT || item.type == VALUE_SLICE) {
            items.covered++;
        } else if (is_tensor_item(item)) {
            Node *index = item_tensor(b, item);
            if (!index) break;
            if (index->dtype == DTYPE_BOOL && index->shape.rank == 0)
                build_fail(b, "a mask needs at least one axis");
            if (items.tensor_count < MAX_RANK) items.tensors[items.tensor_count++] = index;
            items.covered += index->dtype == DTYPE_BOOL ? (size_t)index->shape.rank : 1;
        } else if (item.type != VALUE_NONE) {
            build_fail(b, "a tensor cannot be indexed by %s", value_described(item));
        }
    }
    if (items.covered > (size_t)x->shape.rank)
        build_fail(b, "too many indices for the shape %s: got %zu", shape_show(&x->shape).text,
                   items.covered);
    return items;
}

static void keep_axis(Builder *b, Subscript *s, const Node *x) {
    view_add_axis(b, &s->view, s->axis, x->shape.size[s->axis], 1);
    s->axis++;
}

static void add_int(Builder *b, Subscript *s, const Node *x, int64_t index) {
    int64_t size = x->shape.size[s->axis];
    if (index < -size || index >= size)
        build_fail(b, "index %" PRId64 " is out of range for axis %d of %s", index, s->axis,
                   shape_show(&x->shape).text);
    s->view.map.start[s->axis++] = index < 0 ? index + size : index;
}

static void add_slice(Builder *b, Subscript *s, const Node *x, const Slice *slice) {
    Positions positions = slice_positions(slice, x->shape.size[s->axis]);
    view_add_axis(b, &s->view, s->axis, positions.count, positions.step);
    s->view.map.start[s->axis++] = positions.start;
}

static void add_index(Builder *b, Subscript *s, const Node *x, Node *index) {
    if (s->at.count == 0) s->at.axis = s->view.shape.rank;
    s->at.index[s->at.count++] = index;
    s->indexed |= 1U << s->view.shape.rank;
    keep_axis(b, s, x);
}

static void check_mask(Builder *b, const Node *x, int axis, const Node *mask) {
    Shape covered = shape_axes(&x->shape, axis, axis + mask->shape.rank);
    if (!shape_equal(&covered, &mask->shape))
        build_fail(b, "a mask of shape %s does not match %s from axis %d",
                   shape_show(&mask->shape).text, shape_show(&x->shape).text, axis);
}

static void add_tensor(Builder *b, Subscript *s, const Node *x, Node *index) {
    if (!index) return; // it could not be made, and the builder has failed
    if (index->dtype != DTYPE_BOOL) {
        add_index(b, s, x, index);
        return;
    }
    check_mask(b, x, s->axis, index);
    Node *positions = build_nonzero(b, index);
    for (int i = 0; i < index->shape.rank; i++)
        add_index(b, s, x, build_squeeze(b, build_slice(b, positions, 1, i, 1, 1), 1));
}

static void move_indexed_axes_first(Builder *b, Subscript *s) {
    const View old = s->view;
    s->view.shape.rank = 0;
    for (int indexed = 1; indexed >= 0; indexed--)
        for (int axis = 0; axis < old.shape.rank; axis++)
            if ((int)(s->indexed >> axis & 1) == indexed)
                view_add_axis(b, &s->view, old.map.source[axis], old.shape.size[axis],
                              old.map.step[axis]);
    s->at.axis = 0;
}

static Subscript parse_subscript(Builder *b, const Node *x, const List *list) {
    Items items = survey_items(b, x, list);
    Subscript s = {.at.wraps = true};
    Node **tensor = items.tensors;
    for (size_t i = 0; i < list->count && !b->failed; i++) {
        Value item = list->items[i];
        if (item.type == VALUE_INT) add_int(b, &s, x, item.integer);
        if (item.type == VALUE_SLICE) add_slice(b, &s, x, item.slice);
        if (item.type == VALUE_NONE) view_add_axis(b, &s.view, 0, 1, 0);
        if (is_tensor_item(item)) add_tensor(b, &s, x, *tensor++);
        if (item.type == VALUE_ELLIPSIS)
            for (int n = (int)items.covered; n < x->shape.rank; n++) keep_axis(b, &s, x);
    }
    while (s.axis < x->shape.rank) keep_axis(b, &s, x);
    if (s.indexed >> s.at.axis != (1U << s.at.count) - 1) move_indexed_axes_first(b, &s);
    return s;
}

static Node *read_subscript(Builder *b, Node *x, const Value *args) {
    Subscript s = parse_subscript(b, x, args[1].list);
    Node *part = build_view(b, x, &s.view);
    return s.at.count ? build_take(b, part, &s.at) : part;
}

// The mask in `x[mask]`, or NULL for any other subscript.
static Node *lone_mask(const Node *x, const List *list) {
    if (list->count != 1 || list->items[0].type != VALUE_TENSOR) return NULL;
    Node *mask = list->items[0].node;
    bool fits = mask->shape.rank > 0 && mask->shape.rank <= x->shape.rank;
    return mask->dtype == DTYPE_BOOL && fits ? mask : NULL;
}

static Node *write_subscript(Builder *b, Node *x, const Value *args) {
    Node *values = arg_operand(b, args[2]), *mask = lone_mask(x, args[1].list);
    if (values && mask && values->shape.rank == 0) {
        // Filling does not need the mask's value, so nothing has to run.
        check_mask(b, x, 0, mask);
        Shape shape = mask->shape;
        while (shape.rank < x->shape.rank) shape.size[shape.rank++] = 1;
        mask = build_reshape(b, mask, &shape);
        return build_where(b, mask, build_exact_cast(b, values, x->dtype), x);
    }
    Subscript s = parse_subscript(b, x, args[1].list);
    if (s.at.count) values = build_put(b, build_view(b, x, &s.view), &s.at, values, false);
    return build_assign(b, x, &s.view, values);
}

const Builtin subscript_builtins[] = {
    {"_index(x: tensor, indices: list) -> tensor", "x[indices]", ON_TENSOR(read_subscript)},
    {"_assign(x: tensor, indices: list, value: " OPERAND ") -> tensor",
     "What x becomes after x[indices] = value.", ON_TENSOR(write_subscript)},
    {0},
};
