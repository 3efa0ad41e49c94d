// args.c: a script's values as the arguments of tensor functions.
#include "interp/ops/args.h"

#include <stdlib.h>

Builder call_begin(Call *call) {
    return (Builder){
        .graph = call->graph, .err = call->err, .name = call->name, .vm = call->vm, .call = call};
}

static bool tell_listener(Call *call) {
    Listener *listener = call->graph->listener;
    return !listener || listener->hear(listener, call);
}

bool call_end(Builder *b) {
    build_finish(b, NULL);
    return !b->failed && tell_listener(b->call);
}

void call_yield(Call *call, Builder *b, Node *node) {
    if (!b->failed && call->result.type == VALUE_NONE)
        build_check(b, list_new(0, &call->result, b->err));
    if (!b->failed)
        build_check(b, list_push(call->result.list, value_tensor(node_retain(node)), b->err));
}

bool call_tensor_function(Call *call) {
    const TensorFunction *function = call->data;
    Builder b = call_begin(call);
    b.variant = function->variant;
    Node *result = NULL;
    if (function->on_values) {
        result = function->on_values(&b, call->args);
    } else {
        Node *x = arg_tensor(&b, call->args[0]);
        if (x) result = function->on_tensor(&b, x, call->args);
    }
    result = build_finish(&b, result);
    if (result) call->result = value_tensor(result);
    return result && tell_listener(call);
}

// What nested lists hold.
typedef struct {
    Shape shape; // going by the first item at each depth
    bool has_float, has_int, has_bool, has_tensor, is_ragged;
} Survey;

static void survey_items(Builder *b, Survey *survey, Value value, int depth) {
    if (value.type == VALUE_LIST && depth < MAX_RANK) {
        const List *list = value.list;
        survey->is_ragged |=
            depth >= survey->shape.rank || (int64_t)list->count != survey->shape.size[depth];
        for (size_t i = 0; i < list->count && !b->failed; i++)
            survey_items(b, survey, list->items[i], depth + 1);
    } else if (value.type == VALUE_LIST) {
        build_fail(b, "a tensor has at most %d axes", MAX_RANK);
    } else if (value.type == VALUE_TENSOR) {
        survey->has_tensor = true;
    } else if (value_is_number(value)) {
        survey->is_ragged |= depth != survey->shape.rank;
        survey->has_float |= value.type == VALUE_FLOAT;
        survey->has_int |= value.type == VALUE_INT;
        survey->has_bool |= value.type == VALUE_BOOL;
    } else {
        build_fail(b, "a tensor holds numbers, not %s", value_described(value));
    }
}

static Survey survey_value(Builder *b, Value value) {
    Survey survey = {0};
    for (Value first = value; first.type == VALUE_LIST && survey.shape.rank < MAX_RANK;) {
        survey.shape.size[survey.shape.rank++] = (int64_t)first.list->count;
        first = first.list->count ? first.list->items[0] : value_none();
    }
    survey_items(b, &survey, value, 0);
    return survey;
}

static void write_numbers(const Tensor *tensor, Value value, size_t *count) {
    if (value.type == VALUE_LIST) {
        for (size_t i = 0; i < value.list->count; i++)
            write_numbers(tensor, value.list->items[i], count);
    } else if (tensor->dtype == DTYPE_F64) {
        ((double *)tensor->data)[(*count)++] = value_real(value);
    } else if (tensor->dtype == DTYPE_I64) {
        ((int64_t *)tensor->data)[(*count)++] = value_integer(value);
    } else {
        ((uint8_t *)tensor->data)[(*count)++] = value.boolean;
    }
}

static Node *stack_items(Builder *b, const List *list) {
    Node **items = arg_operands(b, list);
    Node *stacked = build_stack(b, items, list->count, 0);
    free((void *)items);
    return stacked;
}

Node *arg_operand(Builder *b, Value value) {
    if (b->failed) return NULL;
    if (value.type == VALUE_TENSOR) return value.node;
    Survey survey = survey_value(b, value);
    if (b->failed) return NULL;
    if (survey.has_tensor) return stack_items(b, value.list);
    if (survey.is_ragged)
        return build_fail(b, "these lists are ragged: the first items give the shape %s",
                          shape_show(&survey.shape).text);

    DType dtype = survey.has_bool ? DTYPE_BOOL : DTYPE_F64;
    if (survey.has_int) dtype = DTYPE_I64;
    if (survey.has_float) dtype = DTYPE_F64;
    Node *node = build_keep(b, node_blank(b->graph, dtype, &survey.shape, b->err));
    if (!node) return NULL;
    size_t count = 0;
    write_numbers(&node->value, value, &count);
    node->is_literal = true;
    return node;
}

Node *arg_tensor(Builder *b, Value value) {
    Node *x = arg_operand(b, value);
    return x && x->is_literal ? build_cast(b, x, dtype_promoted(&x, 1)) : x;
}

Node *arg_optional(Builder *b, Value value) {
    return value.type == VALUE_NONE ? NULL : arg_tensor(b, value);
}

Node **arg_operands(Builder *b, const List *list) {
    if (list->count == 0) build_fail(b, "%s needs at least one tensor", b->name);
    if (list->count == 0 || b->failed) return NULL;
    Node **nodes = (Node **)calloc(list->count, sizeof(Node *));
    if (!nodes) build_check(b, fail_memory(b->err));
    for (size_t i = 0; nodes && i < list->count; i++) nodes[i] = arg_operand(b, list->items[i]);
    return nodes;
}

static int64_t arg_int(Builder *b, Value value) {
    if (b->failed) return 0;
    if (value.type == VALUE_TENSOR && !build_check(b, vm_scalar(b->vm, value, &value))) return 0;
    if (value.type == VALUE_INT) return value.integer;
    build_fail(b, "%s needs an int here, got %s", b->name, value_described(value));
    return 0;
}

int arg_ints(Builder *b, Value value, int64_t *out, int limit) {
    if (value.type != VALUE_LIST) {
        out[0] = arg_int(b, value);
        return !b->failed;
    }
    const List *list = value.list;
    if (list->count > (size_t)limit)
        build_fail(b, "%s needs a list of at most %d ints, got %zu", b->name, limit, list->count);
    for (size_t i = 0; i < list->count && !b->failed; i++) out[i] = arg_int(b, list->items[i]);
    return b->failed ? 0 : (int)list->count;
}

Shape arg_sizes(Builder *b, Value value) {
    Shape shape = {0};
    shape.rank = arg_ints(b, value, shape.size, MAX_RANK);
    return shape;
}

Shape arg_shape(Builder *b, Value value) {
    Shape shape = arg_sizes(b, value);
    return !b->failed && build_check(b, shape_check(&shape, b->err)) ? shape : (Shape){0};
}

DType arg_dtype(Value value, DType otherwise) {
    return value.type == VALUE_DTYPE ? value.dtype : otherwise;
}

int arg_axis(Builder *b, const Node *x, Value value) {
    return b->failed ? 0 : build_axis(b, x, value.integer, x->shape.rank);
}

unsigned arg_axes(Builder *b, const Node *x, Value value) {
    if (b->failed) return 0;
    unsigned all = (1U << x->shape.rank) - 1, mask = 0;
    if (value.type == VALUE_NONE) return all;
    Shape axes = arg_sizes(b, value);
    for (int i = 0; i < axes.rank; i++) {
        // As in PyTorch, a tensor with no axes answers to 0 and -1.
        int axis = build_axis(b, x, axes.size[i], x->shape.rank ? x->shape.rank : 1);
        if (mask >> axis & 1) build_fail(b, "%s got axis %d twice", b->name, axis);
        mask |= 1U << axis;
    }
    return mask & all;
}

const void *arg_elements(Builder *b, Node *x) {
    const void *elements = NULL;
    return !b->failed && build_check(b, vm_elements(b->vm, x, &elements)) ? elements : NULL;
}
