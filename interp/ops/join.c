// join.c: joining and splitting tensors, and padding, rolling and repeating them.
//
// A tensor that is extended again and again, such as a key/value cache, is given room to grow
// along that axis. Nothing sees the room, so concat may write there even while the shorter tensor
// is in use. Only the first concat to reach it does: a second finds it taken, and copies.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "interp/ops/args.h"

enum { MIN_ROOM = 16 };

typedef struct {
    int axis;
    int32_t zeros[2]; // how many it puts before and after one tensor, if it does no more than that
} ConcatParams;

static Room room_for(const Shape *shape, int axis) {
    Shape outer = shape_axes(shape, 0, axis), inner = shape_axes(shape, axis + 1, shape->rank);
    return (Room){.outer = shape_elements(&outer),
                  .inner = shape_elements(&inner),
                  .used = shape->size[axis],
                  .capacity = shape->size[axis]};
}

static void set_roomy_strides(Tensor *tensor, AxisOrder order, int axis, int64_t capacity) {
    int64_t size = tensor->shape.size[axis];
    tensor->shape.size[axis] = capacity;
    tensor_set_order(tensor, order);
    tensor->shape.size[axis] = size;
}

// Whether `head` is all that has been written to its buffer, and laid out as `out` is.
static bool ends_at_the_mark(const Tensor *head, const Tensor *out, int axis) {
    if (head->data != head->buffer->bytes || head->shape.size[axis] != head->buffer->room.used)
        return false;
    for (int i = 0; i < head->shape.rank; i++)
        if (head->shape.size[i] > 1 && head->stride[i] != out->stride[i]) return false;
    return true;
}

// The result is laid out as its longest part is, if that is an image with its channels last.
static AxisOrder concat_order(const Job *job, int axis) {
    const Tensor *longest = job_input(job, 0);
    for (size_t i = 1; i < job->node->input_count; i++)
        if (job_input(job, i)->shape.size[axis] > longest->shape.size[axis])
            longest = job_input(job, i);
    return tensor_image_order(longest);
}

// Gives the result a buffer. `appends` tells whether the first part is in it already.
static bool concat_allocate(Job *job, int axis, bool *appends) {
    const Tensor *head = job_input(job, 0);
    Tensor *out = job->out;
    AxisOrder order = concat_order(job, axis);
    Tensor sorted = tensor_permute(out, order);
    int place = 0;
    while (order.axis[place] != axis) place++;
    Room *had = &head->buffer->room, room = room_for(&sorted.shape, place);
    if (had->outer == room.outer && had->inner == room.inner) {
        set_roomy_strides(out, order, axis, had->capacity);
        *appends = room.used <= had->capacity && ends_at_the_mark(head, out, axis);
        if (*appends) {
            had->used = room.used;
            job_share(job, head);
            return true;
        }
        if (room.used <= 2 * head->shape.size[axis])
            room.capacity += room.used < MIN_ROOM ? room.used : room.used / 2;
    }
    out->shape.size[axis] = room.capacity;
    bool ok = job_allocate(job);
    out->shape.size[axis] = room.used;
    set_roomy_strides(out, order, axis, room.capacity);
    if (ok) out->buffer->room = room;
    return ok;
}

static bool concat_run(Job *job) {
    int axis = ((const ConcatParams *)job->params)->axis;
    bool appends = false;
    if (!concat_allocate(job, axis, &appends)) return false;
    Tensor place = *job->out;
    int64_t step = place.stride[axis] * (int64_t)dtype_size(place.dtype);
    for (size_t i = 0; i < job->node->input_count; i++) {
        const Tensor *part = job_input(job, i);
        place.shape.size[axis] = part->shape.size[axis];
        if (i > 0 || !appends) {
            job_copy(job, &place, part);
            job->concat_bytes += tensor_bytes(part);
        }
        place.data += part->shape.size[axis] * step;
    }
    return true;
}

static void concat_grad(Builder *b, const Backward *back) {
    int axis = ((const ConcatParams *)back->params)->axis;
    int64_t start = 0;
    for (size_t i = 0; i < back->input_count; i++) {
        int64_t size = back->inputs[i]->shape.size[axis];
        if (back->wanted[i]) back->dx[i] = build_slice(b, back->dy, axis, start, size, 1);
        start += size;
    }
}

static const Op op_concat = {
    .name = "concat", .params_size = sizeof(ConcatParams), .run = concat_run, .grad = concat_grad};

static Node *join(Builder *b, Node **parts, size_t count, ConcatParams params) {
    if (b->failed) return NULL;
    int axis = params.axis;
    DType dtype = dtype_promoted(parts, count);
    Shape shape = parts[0]->shape;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const Shape *own = &parts[i]->shape;
        if (own->rank == shape.rank) shape.size[axis] = own->size[axis];
        if (!shape_equal(own, &shape))
            return build_fail(b, "%s needs shapes that differ only in axis %d, got %s and %s",
                              b->name, axis, shape_show(&parts[0]->shape).text,
                              shape_show(own).text);
        if (total <= MAX_ELEMENTS) total += own->size[axis];
    }
    shape.size[axis] = total;
    for (size_t i = 0; i < count; i++) parts[i] = build_cast(b, parts[i], dtype);
    return count == 1 ? parts[0] : build_node(b, &op_concat, dtype, &shape, parts, count, &params);
}

Node *build_concat(Builder *b, Node **parts, size_t count, int axis) {
    return join(b, parts, count, (ConcatParams){.axis = axis});
}

Node *build_stack(Builder *b, Node **parts, size_t count, int axis) {
    if (b->failed) return NULL;
    for (size_t i = 1; i < count; i++)
        if (!shape_equal(&parts[i]->shape, &parts[0]->shape))
            return build_fail(b, "%s needs equal shapes, got %s and %s", b->name,
                              shape_show(&parts[0]->shape).text, shape_show(&parts[i]->shape).text);
    DType dtype = dtype_promoted(parts, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = build_unsqueeze(b, build_cast(b, parts[i], dtype), axis);
    return build_concat(b, parts, count, axis);
}

static Node *concat(Builder *b, const Value *args) {
    Node **parts = arg_operands(b, args[0].list);
    int axis = b->failed ? 0 : arg_axis(b, *parts, args[1]);
    Node *y = build_concat(b, parts, args[0].list->count, axis);
    free((void *)parts);
    return y;
}

static Node *stack(Builder *b, const Value *args) {
    Node **parts = arg_operands(b, args[0].list);
    int axis = b->failed ? 0 : build_axis(b, *parts, args[1].integer, parts[0]->shape.rank + 1);
    Node *y = build_stack(b, parts, args[0].list->count, axis);
    free((void *)parts);
    return y;
}

static void split_evenly(Call *call, Builder *b, Node *x, int axis, int64_t size) {
    int64_t length = x->shape.size[axis], start = 0;
    do {
        int64_t count = size < length - start ? size : length - start;
        call_yield(call, b, build_slice(b, x, axis, start, count, 1));
        start += count;
    } while (start < length && !b->failed);
}

static void split_by_sizes(Call *call, Builder *b, Node *x, int axis, const List *sizes) {
    int64_t left = x->shape.size[axis];
    size_t i = 0;
    for (; i < sizes->count && !b->failed; i++) {
        int64_t size = sizes->items[i].integer;
        if (size < 0 || size > left) break;
        call_yield(call, b, build_slice(b, x, axis, x->shape.size[axis] - left, size, 1));
        left -= size;
    }
    if (left != 0 || i < sizes->count || i == 0)
        build_fail(b, "split needs sizes that add up to axis %d of %s", axis,
                   shape_show(&x->shape).text);
}

static bool split(Call *call) {
    Builder b = call_begin(call);
    Node *x = call->args[0].node;
    Value size = call->args[1];
    int axis = arg_axis(&b, x, call->args[2]);
    if (size.type == VALUE_INT && size.integer < 1)
        build_fail(&b, "split needs a positive size, got %" PRId64, size.integer);
    if (!b.failed && size.type == VALUE_INT) split_evenly(call, &b, x, axis, size.integer);
    if (!b.failed && size.type == VALUE_LIST) split_by_sizes(call, &b, x, axis, size.list);
    return call_end(&b);
}

static bool chunk(Call *call) {
    Builder b = call_begin(call);
    Node *x = arg_tensor(&b, call->args[0]);
    int64_t chunks = call->args[1].integer;
    int axis = arg_axis(&b, x, call->args[2]);
    if (chunks < 1)
        build_fail(&b, "chunk needs a positive count, got %" PRId64, chunks);
    else if (!b.failed)
        split_evenly(call, &b, x, axis, (x->shape.size[axis] - 1) / chunks + 1);
    return call_end(&b);
}

static Node *filler(Builder *b, const Node *x, int axis, int64_t count, Node *value) {
    Shape shape = x->shape;
    shape.size[axis] = count;
    return build_full(b, value, x->dtype, &shape);
}

static bool is_literal_zero(const Node *x) {
    return x->is_literal && !x->op && x->shape.rank == 0 &&
           memcmp(x->value.data, &(int64_t){0}, dtype_size(x->dtype)) == 0;
}

Node *build_pad(Builder *b, Node *x, int axis, int64_t before, int64_t after, Node *value) {
    if (b->failed) return NULL;
    Node *parts[3];
    size_t count = 0;
    if (before > 0) parts[count++] = filler(b, x, axis, before, value);
    parts[count++] = x;
    if (after > 0) parts[count++] = filler(b, x, axis, after, value);
    ConcatParams params = {.axis = axis};
    if (is_literal_zero(value) && before + after <= INT32_MAX)
        params = (ConcatParams){axis, {(int32_t)before, (int32_t)after}};
    return join(b, parts, count, params);
}

Node *padded_with_zeros(const Node *x, int *axis, int32_t zeros[2]) {
    const ConcatParams *params = (const ConcatParams *)x->params;
    if (x->op != &op_concat || params->zeros[0] + params->zeros[1] == 0) return NULL;
    if (x->serial <= x->graph->trace_start) return NULL; // a gradient must stop at x
    *axis = params->axis;
    memcpy(zeros, params->zeros, sizeof params->zeros);
    return x->inputs[zeros[0] > 0];
}

// Pads an axis with its own elements.
static Node *pad_with_edges(Builder *b, Node *x, int axis, int64_t before, int64_t after,
                            const char *mode) {
    if (b->failed || (before == 0 && after == 0)) return x;
    int64_t n = x->shape.size[axis], most = n, head = n - before, tail = 0, step = 1;
    if (strcmp(mode, "reflect") == 0) {
        most = n - 1;
        head = before;
        tail = n - 2;
        step = -1;
    } else if (strcmp(mode, "replicate") == 0) {
        most = n > 0 ? MAX_ELEMENTS : 0;
        head = 0;
        tail = n - 1;
        step = 0;
    }
    if (before > most || after > most)
        return build_fail(b, "%s padding of axis %d of %s can be at most %" PRId64, mode, axis,
                          shape_show(&x->shape).text, most);
    Node *parts[] = {build_slice(b, x, axis, head, before, step), x,
                     build_slice(b, x, axis, tail, after, step)};
    return build_concat(b, parts, 3, axis);
}

// Takes negative padding off an axis, and leaves zero in its place.
static Node *crop(Builder *b, Node *x, int axis, int64_t pair[2]) {
    int64_t n = x->shape.size[axis], cut[2];
    for (int side = 0; side < 2; side++) {
        if (pair[side] < -MAX_ELEMENTS || pair[side] > MAX_ELEMENTS)
            return build_fail(b, "a padding of %" PRId64 " is too large", pair[side]);
        cut[side] = pair[side] < 0 ? -pair[side] : 0;
        pair[side] += cut[side];
    }
    if (cut[0] + cut[1] > n)
        return build_fail(b, "pad cannot take %" PRId64 " off axis %d of %s", cut[0] + cut[1], axis,
                          shape_show(&x->shape).text);
    return build_slice(b, x, axis, cut[0], n - cut[0] - cut[1], 1);
}

static Node *pad(Builder *b, Node *x, const Value *args) {
    int64_t pads[2 * MAX_RANK];
    int count = arg_ints(b, args[1], pads, 2 * MAX_RANK), axis = x->shape.rank - 1;
    const char *mode = args[2].string->bytes;
    bool constant = strcmp(mode, "constant") == 0;
    if (!constant && strcmp(mode, "reflect") != 0 && strcmp(mode, "replicate") != 0 &&
        strcmp(mode, "circular") != 0)
        return build_fail(
            b, "pad has the modes constant, reflect, replicate and circular, not '%s'", mode);
    if (count % 2 != 0 || count > 2 * x->shape.rank)
        return build_fail(b, "pad needs two numbers for each axis of %s that it pads, got %d",
                          shape_show(&x->shape).text, count);
    for (int64_t *pair = pads; pair < pads + count && !b->failed; pair += 2, axis--) {
        x = crop(b, x, axis, pair);
        x = constant ? build_pad(b, x, axis, pair[0], pair[1], arg_operand(b, args[3]))
                     : pad_with_edges(b, x, axis, pair[0], pair[1], mode);
    }
    return x;
}

static Node *roll_axis(Builder *b, Node *x, int axis, int64_t shift) {
    if (b->failed || x->shape.size[axis] == 0) return x;
    int64_t n = x->shape.size[axis], moved = (shift % n + n) % n;
    Node *parts[] = {build_slice(b, x, axis, n - moved, moved, 1),
                     build_slice(b, x, axis, 0, n - moved, 1)};
    return build_concat(b, parts, 2, axis);
}

static Node *flattened(Builder *b, Node *x) {
    return build_reshape(b, x, &(Shape){1, {shape_elements(&x->shape)}});
}

static Node *roll(Builder *b, Node *x, const Value *args) {
    bool whole = args[2].type == VALUE_NONE;
    Shape shifts = arg_sizes(b, args[1]), axes = whole ? (Shape){1, {0}} : arg_sizes(b, args[2]);
    if (shifts.rank != axes.rank) return build_fail(b, "roll needs one shift for each axis");
    Node *y = whole ? flattened(b, x) : x;
    for (int i = 0; i < axes.rank && !b->failed; i++)
        y = roll_axis(b, y, build_axis(b, y, axes.size[i], y->shape.rank), shifts.size[i]);
    return build_reshape(b, y, &x->shape);
}

// Repeats the whole of an axis, or each element of it where it stands.
static Node *repeat_axis(Builder *b, Node *x, int axis, int64_t times, bool each) {
    if (b->failed || times == 1) return x;
    if (times < 0) return build_fail(b, "%s cannot repeat %" PRId64 " times", b->name, times);
    Room room = room_for(&x->shape, axis);
    Shape shape = x->shape, parts = {4, {room.outer, 1, 1, room.inner}};
    parts.size[each ? 1 : 2] = room.used;
    x = build_reshape(b, x, &parts);
    parts.size[each ? 2 : 1] = times;
    x = build_expand(b, x, &parts);
    if (x) shape.size[axis] *= times;
    return build_reshape(b, x, &shape);
}

static Node *repeat(Builder *b, Node *x, const Value *args) {
    Shape times = arg_sizes(b, args[1]);
    while (x && x->shape.rank < times.rank) x = build_unsqueeze(b, x, 0);
    for (int i = 0; x && i < times.rank; i++)
        x = repeat_axis(b, x, x->shape.rank - times.rank + i, times.size[i], false);
    return x;
}

// 0, 1, 2 and so on, each as often as its count says.
static Node *repeated_positions(Builder *b, const int64_t *counts, int64_t length) {
    Shape shape = {1, {0}};
    for (int64_t i = 0; i < length; i++) {
        if (counts[i] < 0 || counts[i] > MAX_ELEMENTS - shape.size[0])
            return build_fail(b, "%s cannot repeat %" PRId64 " times", b->name, counts[i]);
        shape.size[0] += counts[i];
    }
    Node *positions = build_keep(b, node_blank(b->graph, DTYPE_I64, &shape, b->err));
    if (!positions) return NULL;
    int64_t *next = (int64_t *)positions->value.data;
    for (int64_t i = 0; i < length; i++)
        for (int64_t j = 0; j < counts[i]; j++) *next++ = i;
    return positions;
}

static Node *repeat_interleave(Builder *b, Node *x, const Value *args) {
    int axis = args[2].type == VALUE_NONE ? 0 : arg_axis(b, x, args[2]);
    if (args[2].type == VALUE_NONE) x = flattened(b, x);
    if (args[1].type == VALUE_INT) return repeat_axis(b, x, axis, args[1].integer, true);
    Node *counts = arg_tensor(b, args[1]);
    if (b->failed) return NULL;
    if (!dtype_is_integer(counts->dtype))
        return build_fail(b, "repeat_interleave needs integer counts, got %s",
                          dtype_name(counts->dtype));
    Shape along = shape_axes(&x->shape, axis, axis + 1);
    const int64_t *each = arg_elements(b, build_full(b, counts, DTYPE_I64, &along));
    if (!each) return NULL;
    Indices at = {.axis = axis, .count = 1, .index = {repeated_positions(b, each, along.size[0])}};
    return build_take(b, x, &at);
}

const Builtin join_builtins[] = {
    {"concat(tensors: list, axis: int = 0) -> tensor",
     "Joins tensors along an axis. Extending one again and again does not copy it each time.",
     ON_VALUES(concat)},
    {"stack(tensors: list, axis: int = 0) -> tensor", "Joins tensors of one shape on a new axis.",
     ON_VALUES(stack)},
    {"split(x: tensor, size: int | list[int], axis: int = 0) -> list",
     "Cuts an axis into parts of one size, the last perhaps smaller, or of the listed sizes.",
     split, NULL},
    {"chunk(x: " TENSOR ", chunks: int, axis: int = 0) -> list",
     "Cuts an axis into at most that many parts of one size, the last perhaps smaller.", chunk,
     NULL},
    {"pad(x: " TENSOR ", pads: list, mode: str = \"constant\", value: " NUMBER " = 0) -> tensor",
     "Pads before and after the last axis, then the one before it, and so on; negative numbers "
     "crop. The modes are constant, reflect, replicate and circular.",
     ON_TENSOR(pad)},
    {"roll(x: " TENSOR ", shifts: " INTS ", axis: " INTS " = none) -> tensor",
     "Rotates the elements along axes, or along the flattened tensor.", ON_TENSOR(roll)},
    {"repeat(x: tensor, times: " INTS ") -> tensor",
     "Repeats the whole tensor along each of its last axes, adding axes in front if need be.",
     ON_TENSOR(repeat)},
    {"tile(x: " TENSOR ", times: " INTS ") -> tensor", "The same as repeat.", ON_TENSOR(repeat)},
    {"repeat_interleave(x: " TENSOR ", repeats: int | " TENSOR ", axis: int = none) -> tensor",
     "Repeats each element where it stands, along an axis or the flattened tensor.",
     ON_TENSOR(repeat_interleave)},
    {0},
};
