// sizes.c: reads each size from the first tensor of its module that has it, and only once.
//
// Then a tensor need not be kept in a variable just for the sake of its shape.
#include <inttypes.h>
#include <string.h>

#include "interp/onnx/passes.h"
#include "interp/onnx/scope.h"

enum { MAX_STEPS = 12 };

// An axis of a tensor, or with an axis of ITSELF a plain number.
typedef struct {
    OnnxValue *value;
    int64_t axis;
} Size;
enum { ITSELF = MAX_RANK };

typedef struct {
    OnnxModel *model;
    Table seen; // the values of Size nodes, by scope, tensor and axis
} Sharer;

OnnxValue *onnx_size(OnnxModel *model, const OnnxValue *beside, OnnxValue *tensor, int64_t axis) {
    OnnxValue *index = onnx_constant(model, DTYPE_I64, 0, &axis, 1);
    return index ? onnx_derive(model, beside, "Size*", "$0.shape[$1:number]",
                               (OnnxValue *[]){tensor, index}, 2)
                 : NULL;
}

static Size size_of_item(OnnxValue *item) {
    if (!onnx_is(item->producer, "Size*")) return (Size){item, ITSELF};
    return (Size){item->producer->inputs.items[0],
                  onnx_ints(onnx_input(item->producer, 1)).items[0]};
}

static const OnnxValues *reshaped_to(const OnnxNode *node) {
    const OnnxValue *list = onnx_is(node, "Reshape") ? onnx_input(node, 1) : NULL;
    return list && onnx_is(list->producer, "List*") ? &list->producer->inputs : NULL;
}

// Finds the same size before the node that gives the tensor.
static bool step_back(Size *size) {
    const OnnxNode *node = size->value->producer;
    int rank = onnx_rank(size->value);
    if (!node || size->axis < 0 || size->axis >= rank) return false;
    OnnxInts order = onnx_is(node, "Transpose") ? onnx_setting(node, "perm", 1) : (OnnxInts){0};
    const OnnxValues *sizes = reshaped_to(node);
    bool is_last = size->axis == rank - 1;
    double number = 0;
    if (order.count == (size_t)rank && order.items[size->axis] >= 0 &&
        order.items[size->axis] < rank) {
        *size = (Size){node->inputs.items[0], order.items[size->axis]};
    } else if (sizes && sizes->count == (size_t)rank) {
        OnnxValue *item = onnx_replaced(sizes->items[size->axis]);
        if (onnx_number(item, &number) ? number < 0 : onnx_is(item->producer, "Integer*"))
            return false;
        *size = size_of_item(item);
    } else if (onnx_is(node, "Attention*") && size->axis >= rank - 2) {
        size->value = node->inputs.items[is_last ? 2 : 0];
    } else if ((onnx_is(node, "Linear*") && !is_last) ||
               (onnx_is(node, "Mul") && onnx_rank(onnx_input(node, 1)) == 0)) {
        size->value = node->inputs.items[0];
    } else {
        return false;
    }
    return true;
}

static const OnnxScope *home_of(const OnnxNode *node) {
    return node->layer ? node->scope->parent : node->scope;
}

static bool are_same(Size a, Size b) {
    if (a.axis == ITSELF && b.axis == ITSELF && a.value->constant && b.value->constant)
        return onnx_ints(a.value).items[0] == onnx_ints(b.value).items[0];
    return a.value == b.value && a.axis == b.axis;
}

// With a scope, it goes back only through the nodes of that.
static Size go_back(Size size, const OnnxScope *scope) {
    for (int i = 0; i < MAX_STEPS; i++) {
        const OnnxNode *node = size.value->producer;
        if (!node || (scope && home_of(node) != scope) || !step_back(&size)) break;
    }
    return size;
}

// The leading axes of attention broadcast, so one is known only if its inputs agree on it.
static Size earliest(Size size, const OnnxScope *scope) {
    size = go_back(size, scope);
    const OnnxNode *node = size.value->producer;
    if (!onnx_is(node, "Attention*") || size.axis < 0 || size.axis >= onnx_rank(size.value) - 2 ||
        (scope && node->scope != scope))
        return size;
    Size common = go_back((Size){node->inputs.items[0], size.axis}, scope);
    for (size_t i = 1; i < 3; i++)
        if (!are_same(common, go_back((Size){node->inputs.items[i], size.axis}, scope)))
            return size;
    return common;
}

int64_t onnx_known_size(OnnxValue *tensor, int axis) {
    Size size = earliest((Size){tensor, axis}, NULL);
    const OnnxValue *value = size.value;
    if (size.axis == ITSELF) return value->constant ? onnx_ints(value).items[0] : -1;
    if (size.axis < 0 || size.axis >= onnx_rank(value)) return -1;
    if (value->constant) return value->constant->shape.size[size.axis];
    bool is_checked = !value->producer && value->graph->is_main; // by the signature of `forward`
    return is_checked ? value->type.sizes[size.axis].size : -1;
}

static bool keeps_shape(const OnnxNode *node, const OnnxValues *sizes) {
    OnnxValue *tensor = node->inputs.items[0];
    double number = 0;
    if (onnx_rank(tensor) != (int)sizes->count) return false;
    for (size_t i = 0; i < sizes->count; i++) {
        OnnxValue *item = onnx_replaced(sizes->items[i]);
        if (!(onnx_number(item, &number) && number == -1) &&
            !are_same(earliest(size_of_item(item), NULL),
                      earliest((Size){tensor, (int64_t)i}, NULL)))
            return false;
    }
    return true;
}

static bool share_size(Sharer *sharer, OnnxNode *node) {
    OnnxModel *model = sharer->model;
    OnnxValue *output = node->outputs.items[0];
    Size size = earliest(size_of_item(output), node->scope);
    const OnnxValue *tensor = size.value;
    if (size.axis == ITSELF) {
        output->replacement = size.value;
        return true;
    }
    if (!tensor->producer && tensor->graph == model->graph && size.axis >= 0 &&
        size.axis < onnx_rank(tensor) && tensor->type.sizes[size.axis].value) {
        OnnxValue *named = tensor->type.sizes[size.axis].value;
        if (!node->scope->parent) output->replacement = named;
        output->hint = named->hint;
    }
    const char *key = onnx_format(model, "%p %p %p %" PRId64, (void *)node->scope,
                                  (void *)output->graph, (void *)size.value, size.axis);
    if (key && !output->replacement) output->replacement = table_get(&sharer->seen, key);
    node->inputs.items[0] = size.value;
    node->inputs.items[1] = onnx_constant(model, DTYPE_I64, 0, &size.axis, 1);
    return node->inputs.items[1] &&
           (output->replacement || onnx_set(model, &sharer->seen, key, output));
}

static bool share(void *context, OnnxNode *node) {
    const OnnxValues *sizes = reshaped_to(node);
    if (sizes && keeps_shape(node, sizes))
        node->outputs.items[0]->replacement = node->inputs.items[0];
    return !onnx_is(node, "Size*") || share_size(context, node);
}

bool onnx_share_sizes(OnnxModel *model) {
    Sharer sharer = {.model = model};
    bool ok = onnx_walk(model->graph, share, &sharer) && onnx_tidy(model);
    table_free(&sharer.seen);
    return ok;
}
