// shapes.c: folds arithmetic on shapes into plain ints and lists.
//
// An exporter spells `x.reshape([n, -1])` as Shape, Gather, Unsqueeze and Concat on small tensors.
// Where their items are known, such a node gives way to a constant, a number or a list.
#include <math.h>

#include "interp/onnx/items.h"
#include "interp/onnx/passes.h"

// ---- Putting the result in the node's place

static bool make_constant(Folder *folder, const Items *items, OnnxValue *output) {
    int64_t integers[ONNX_FEW] = {0};
    uint8_t truths[ONNX_FEW] = {0};
    for (size_t i = 0; i < items_count(items); i++) {
        if (!item_is_known(items->at[i], &integers[i])) return false;
        truths[i] = integers[i] != 0;
    }
    bool is_bool = output->type.element == ONNX_BOOL;
    OnnxValue *made =
        onnx_constant(folder->model, is_bool ? DTYPE_BOOL : DTYPE_I64, items->shape.rank,
                      is_bool ? (void *)truths : integers, items_count(items));
    folder->failed |= !made;
    if (made) onnx_set_constant(output, made->constant);
    return true;
}

static bool make_list(OnnxModel *model, OnnxNode *node, OnnxValue *const *items, size_t count) {
    Text source = {0};
    for (size_t i = 0; i < count; i++) text_format(&source, "%s$%zu:number", i ? ", " : "[", i);
    text_add(&source, count ? "]" : "[]");
    node->outputs.items[0]->form = FORM_LIST;
    const char *kept = onnx_keep(model, &source);
    return kept && onnx_rewrite(model, node, "List*", kept, items, count);
}

static bool settle(Folder *folder, const Items *items) {
    OnnxNode *node = folder->node;
    OnnxValue *output = node->outputs.items[0];
    Items *kept = onnx_alloc(folder->model, sizeof *kept);
    if (!kept) return false;
    *kept = *items;
    output->items = kept;
    output->type = (OnnxType){output->type.element, .has_rank = true, .rank = items->shape.rank};
    if (items->shape.rank == 2 || make_constant(folder, items, output)) return !folder->failed;
    if (items->shape.rank == 0) {
        output->replacement = items->at[0];
        items->at[0]->items = kept;
        return true;
    }
    return onnx_is(node, "Shape*") || make_list(folder->model, node, items->at, items_count(items));
}

// A list is written anew for each reader, so only its items pass between modules.
static bool copy_lists(OnnxModel *model, OnnxNode *node) {
    for (size_t i = 0; i < node->inputs.count; i++) {
        OnnxValue *list = node->inputs.items[i];
        if (!list || !onnx_is(list->producer, "List*")) continue;
        const OnnxNode *maker = list->producer;
        OnnxValue *copy =
            onnx_derive(model, node->outputs.items[node->outputs.count - 1], maker->op,
                        maker->source, maker->inputs.items, maker->inputs.count);
        if (!copy) return false;
        copy->form = FORM_LIST;
        copy->type = list->type;
        node->inputs.items[i] = copy;
    }
    return true;
}

// ---- Nodes that read a list

static void set_rank(OnnxValue *value, int rank) {
    if (onnx_rank(value) != rank)
        value->type = (OnnxType){value->type.element, .has_rank = rank <= MAX_RANK, .rank = rank};
}

static bool write_reshape(Folder *folder, const Items *sizes) {
    OnnxNode *node = folder->node;
    OnnxValue *tensor = node->inputs.items[0], *output = node->outputs.items[0];
    Items plain = *sizes;
    for (size_t i = 0; i < items_count(sizes); i++) {
        int64_t size = -1;
        if (item_is_known(sizes->at[i], &size) && size == 0 && !onnx_int(node, "allowzero", 0))
            plain.at[i] = item_of_size(folder, tensor, (int64_t)i);
    }
    OnnxValue *list = node->inputs.items[1];
    if (!onnx_is(list->producer, "Shape*")) {
        list = folder->failed ? NULL : onnx_derive(folder->model, output, "", "", NULL, 0);
        if (!list || !make_list(folder->model, list->producer, plain.at, items_count(sizes)))
            return false;
    }
    set_rank(output, (int)items_count(sizes));
    return onnx_rewrite(folder->model, node, "Reshape", "$0.reshape($1:list)",
                        (OnnxValue *[]){tensor, list}, 2);
}

static bool takes_all(const OnnxNode *slice) {
    OnnxInts starts = onnx_setting(slice, "starts", 1), ends = onnx_setting(slice, "ends", 2),
             steps = onnx_setting(slice, "steps", 4);
    bool is_whole = starts.count && ends.count == starts.count &&
                    (!onnx_input(slice, 4) || steps.count == starts.count);
    for (size_t i = 0; is_whole && i < starts.count; i++)
        is_whole = starts.items[i] == 0 && ends.items[i] == INT64_MAX &&
                   (!steps.count || steps.items[i] == 1);
    return is_whole;
}

static bool does_nothing(const OnnxNode *node) {
    int element = node->inputs.items[0]->type.element;
    if (onnx_is(node, "Cast")) return element && element == onnx_int(node, "to", 0);
    if (onnx_is(node, "CastLike"))
        return element && onnx_input(node, 1) && element == node->inputs.items[1]->type.element;
    return onnx_is(node, "Slice") && takes_all(node);
}

// Python's slices mean the same as ONNX's while the steps are 1.
static bool write_slice(Folder *folder) {
    OnnxNode *node = folder->node;
    const Items *bounds[] = {items_of_input(folder, 1), items_of_input(folder, 2)};
    OnnxInts axes = onnx_ints(onnx_input(node, 3)), steps = onnx_ints(onnx_input(node, 4));
    if (!bounds[0] || !bounds[1] || items_count(bounds[0]) != 1 || items_count(bounds[1]) != 1 ||
        axes.count != 1 || axes.items[0] < -MAX_RANK || axes.items[0] >= MAX_RANK ||
        (onnx_input(node, 4) && (steps.count != 1 || steps.items[0] != 1)))
        return true;
    int64_t start = 1, end = 0, axis = axes.items[0];
    Text source = {0};
    text_add(&source, axis < 0 ? "$0[..., " : "$0[");
    text_repeat(&source, ":, ", axis < 0 ? 0 : (size_t)axis);
    text_add(&source, item_is_known(bounds[0]->at[0], &start) && start == 0 ? ":" : "$1:number:");
    text_add(&source, item_is_known(bounds[1]->at[0], &end) && end == INT64_MAX ? "" : "$2:number");
    text_repeat(&source, ", :", axis < 0 ? (size_t)(-1 - axis) : 0);
    text_add(&source, "]");
    const char *kept = onnx_keep(folder->model, &source);
    return kept &&
           onnx_rewrite(folder->model, node, "Slice", kept,
                        (OnnxValue *[]){node->inputs.items[0], bounds[0]->at[0], bounds[1]->at[0]},
                        3);
}

// Works out what a scale such as 1 / sqrt(size) comes to, once the size is a constant.
static bool fold_scale(const OnnxNode *node, float *result) {
    double a = 0, b = 0;
    if (node->outputs.items[0]->type.element != ONNX_F32 || !onnx_number(onnx_input(node, 0), &a))
        return false;
    for (size_t i = 0; i < node->inputs.count; i++)
        if (!onnx_number(node->inputs.items[i], &b) || node->inputs.items[i]->is_initializer ||
            onnx_rank(node->inputs.items[i]) > 1)
            return false;
    *result = onnx_is(node, "Cast")   ? (float)a
              : onnx_is(node, "Sqrt") ? sqrtf((float)a)
              : onnx_is(node, "Div")  ? (float)a / (float)b
                                      : NAN;
    return !isnan(*result);
}

static bool fold_node(void *context, OnnxNode *node) {
    Folder folder = {context, node, false};
    OnnxValue *input = onnx_input(node, 0), *output = node->outputs.items[0];
    onnx_infer_type(node);
    if (!input || !output) return copy_lists(folder.model, node);
    if (does_nothing(node)) {
        output->replacement = input;
        return true;
    }
    float scale = 0;
    if (fold_scale(node, &scale)) {
        output->replacement =
            onnx_constant(folder.model, DTYPE_F32, onnx_rank(output) == 1, &scale, 1);
        return output->replacement != NULL;
    }
    Items items = {0};
    bool is_folded = items_fold(&folder, &items);
    if (folder.failed) return false;
    if (onnx_is(node, "Shape") && onnx_int(node, "start", 0) == 0 && !onnx_attribute(node, "end")) {
        node->op = "Shape*";
        node->source = "$0.shape";
        output->form = FORM_LIST;
    }
    if (is_folded) return settle(&folder, &items);

    const Items *sizes = onnx_is(node, "Reshape") ? items_of_input(&folder, 1) : NULL;
    if (sizes && sizes->shape.rank == 1) return write_reshape(&folder, sizes);
    if (onnx_is(node, "Slice") && !write_slice(&folder)) return false;
    if (onnx_is(node, "Expand") && items_of_input(&folder, 1) && onnx_rank(input) >= 0) {
        int length = (int)items_count(items_of_input(&folder, 1));
        set_rank(output, length > onnx_rank(input) ? length : onnx_rank(input));
    }
    return !folder.failed && copy_lists(folder.model, node);
}

bool onnx_fold_shapes(OnnxModel *model) {
    return onnx_walk(model->graph, fold_node, model) && onnx_tidy(model);
}
