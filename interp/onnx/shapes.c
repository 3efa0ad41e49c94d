// shapes.c: folds arithmetic on shapes into plain ints and lists.
//
// An exporter spells `x.reshape([n, -1])` as Shape, Gather, Unsqueeze and Concat on small tensors
// of i64. This pass follows the elements of such tensors one by one. Each is an item: a constant,
// a size such as `x.shape[0]`, or arithmetic on items.
#include <string.h>

#include "interp/onnx/passes.h"

typedef struct OnnxItems {
    Shape shape; // of rank 2 at most
    OnnxValue *at[ONNX_FEW];
} Items;

typedef struct {
    OnnxModel *model;
    OnnxNode *node;
    bool failed; // for want of memory. A fold that gives false without it just does not apply.
} Folder;

static size_t count_of(const Items *items) { return (size_t)shape_elements(&items->shape); }

static OnnxValue *checked(Folder *folder, OnnxValue *item) {
    if (item) {
        item->form = FORM_NUMBER;
        item->type = (OnnxType){ONNX_I64, .has_rank = true};
    }
    folder->failed |= !item;
    return item;
}

static OnnxValue *number(Folder *folder, int64_t value) {
    return checked(folder, onnx_constant(folder->model, DTYPE_I64, 0, &value, 1));
}

static bool is_known(const OnnxValue *item, int64_t *value) {
    if (item->constant) *value = item->constant->integers[0];
    return item->constant != NULL;
}

static bool is_natural(const OnnxValue *item) {
    int64_t value = 0;
    return is_known(item, &value)
               ? value >= 0
               : onnx_is(item->producer, "Size*") || onnx_is(item->producer, "Natural*");
}

static OnnxValue *size_item(Folder *folder, OnnxValue *tensor, int64_t axis) {
    if (axis >= 0 && axis < onnx_rank(tensor)) {
        if (tensor->constant) return number(folder, tensor->constant->shape.size[axis]);
        if (tensor->graph == folder->model->graph && !tensor->producer &&
            tensor->type.sizes[axis].size >= 0)
            return number(folder, tensor->type.sizes[axis].size);
    }
    return checked(folder, onnx_size(folder->model, folder->node->outputs.items[0], tensor, axis));
}

static const Items *items_of(Folder *folder, OnnxValue *value) {
    OnnxInts ints = onnx_ints(value);
    if (!value || value->items || !ints.items || onnx_rank(value) > 2 ||
        (value->type.element != ONNX_I64 && value->type.element != ONNX_BOOL))
        return value ? value->items : NULL;
    Items *items = onnx_alloc(folder->model, sizeof *items);
    folder->failed |= !items;
    for (size_t i = 0; !folder->failed && i < ints.count; i++)
        items->at[i] = number(folder, ints.items[i]);
    if (folder->failed) return NULL;
    items->shape = value->constant->shape;
    return value->items = items;
}

static const Items *input_items(Folder *folder, size_t index) {
    return items_of(folder, onnx_input(folder->node, index));
}

static bool append(Items *list, OnnxValue *item) {
    if (!item || list->shape.size[0] == ONNX_FEW) return false;
    list->shape.rank = 1;
    list->at[list->shape.size[0]++] = item;
    return true;
}

static int64_t clamp_index(int64_t index, int64_t length, int64_t least, int64_t most) {
    if (index < 0) index += length;
    return index < least ? least : index > most ? most : index;
}

// ---- One function for each operator

static bool fold_shape(Folder *folder, Items *out) {
    OnnxValue *tensor = onnx_input(folder->node, 0);
    const Items *inner = tensor ? tensor->items : NULL;
    int64_t rank = inner ? inner->shape.rank : onnx_rank(tensor);
    if (rank < 0) return false;
    int64_t end = clamp_index(onnx_int(folder->node, "end", rank), rank, 0, rank);
    out->shape.rank = 1;
    for (int64_t i = clamp_index(onnx_int(folder->node, "start", 0), rank, 0, rank); i < end; i++)
        if (!append(out,
                    inner ? number(folder, inner->shape.size[i]) : size_item(folder, tensor, i)))
            return false;
    return true;
}

static bool fold_gather(Folder *folder, Items *out) {
    OnnxValue *data = onnx_input(folder->node, 0), *index = onnx_input(folder->node, 1);
    const Items *items = input_items(folder, 0);
    OnnxInts picks = onnx_ints(index);
    bool is_shape = data && onnx_is(data->producer, "Shape*");
    if (!picks.items || onnx_rank(index) > 1 || (items ? items->shape.rank != 1 : !is_shape))
        return false;
    out->shape = index->constant->shape;
    for (size_t i = 0; i < picks.count; i++) {
        int64_t at = picks.items[i], length = items ? items->shape.size[0] : MAX_RANK;
        if (at < -length || at >= length) return false;
        out->at[i] = items ? items->at[at < 0 ? at + length : at]
                           : size_item(folder, data->producer->inputs.items[0], at);
    }
    return true;
}

// Along the first axis, which is all that PyTorch's way with the sizes of a padding needs.
static bool fold_slice(Folder *folder, Items *out) {
    const OnnxNode *node = folder->node;
    const Items *items = input_items(folder, 0);
    OnnxInts starts = onnx_setting(node, "starts", 1), ends = onnx_setting(node, "ends", 2),
             axes = onnx_setting(node, "axes", 3), steps = onnx_setting(node, "steps", 4);
    if (!items || !items->shape.rank || starts.count != 1 || ends.count != 1 ||
        (onnx_input(node, 3) && !axes.count) || (onnx_input(node, 4) && !steps.count) ||
        (axes.count && axes.items[0] != 0 && axes.items[0] != -items->shape.rank))
        return false;
    int64_t step = steps.count ? steps.items[0] : 1, length = items->shape.size[0];
    if (step == 0 || step > ONNX_FEW || step < -ONNX_FEW || count_of(items) == 0) return false;
    int64_t first = clamp_index(starts.items[0], length, 0, step > 0 ? length : length - 1);
    int64_t end =
        clamp_index(ends.items[0], length, step > 0 ? 0 : -1, step > 0 ? length : length - 1);
    int64_t width = items->shape.rank == 2 ? items->shape.size[1] : 1, rows = 0;
    for (int64_t row = first; step > 0 ? row < end : row > end; row += step, rows++)
        for (int64_t i = 0; i < width; i++) out->at[rows * width + i] = items->at[row * width + i];
    out->shape = items->shape;
    out->shape.size[0] = rows;
    return true;
}

static bool fold_concat(Folder *folder, Items *out) {
    out->shape.rank = 1;
    for (size_t i = 0; i < folder->node->inputs.count; i++) {
        const Items *items = input_items(folder, i);
        if (!items || items->shape.rank != 1) return false;
        for (size_t j = 0; j < count_of(items); j++)
            if (!append(out, items->at[j])) return false;
    }
    return true;
}

static bool fold_squeeze(Folder *folder, Items *out) {
    const Items *items = input_items(folder, 0);
    bool adds = onnx_is(folder->node, "Unsqueeze");
    if (!items || count_of(items) != 1 || items->shape.rank != !adds ||
        (adds && onnx_setting(folder->node, "axes", 1).count != 1))
        return false;
    *out = (Items){{adds, {adds}}, {items->at[0]}};
    return true;
}

static bool fold_reshape(Folder *folder, Items *out) {
    const Items *items = input_items(folder, 0);
    OnnxInts sizes = onnx_ints(onnx_input(folder->node, 1));
    if (!items || !sizes.items || sizes.count > 2) return false;
    int64_t given = 1, count = (int64_t)count_of(items);
    for (size_t i = 0; i < sizes.count; i++) {
        if (sizes.items[i] == 0 || sizes.items[i] < -1 || sizes.items[i] > ONNX_FEW) return false;
        if (sizes.items[i] > 0) given *= sizes.items[i];
    }
    *out = *items;
    out->shape = (Shape){.rank = (int)sizes.count};
    for (size_t i = 0; i < sizes.count; i++)
        out->shape.size[i] = sizes.items[i] > 0 ? sizes.items[i] : count / given;
    return shape_elements(&out->shape) == count;
}

static bool fold_transpose(Folder *folder, Items *out) {
    const Items *items = input_items(folder, 0);
    OnnxInts order = onnx_setting(folder->node, "perm", 1);
    if (!items || items->shape.rank != 2 || (order.count && order.items[0] != 1)) return false;
    int64_t rows = items->shape.size[0], columns = items->shape.size[1];
    out->shape = (Shape){2, {columns, rows}};
    for (int64_t i = 0; i < rows * columns; i++)
        out->at[i % columns * rows + i / columns] = items->at[i];
    return true;
}

static bool fold_filled(Folder *folder, Items *out) {
    const OnnxAttribute *value = onnx_attribute(folder->node, "value");
    OnnxInts sizes = onnx_ints(onnx_input(folder->node, 0));
    if (!value || !value->tensor || !value->tensor->integers || sizes.count != 1 ||
        sizes.items[0] < 0)
        return false;
    out->shape.rank = 1;
    for (int64_t i = 0; i < sizes.items[0]; i++)
        if (!append(out, number(folder, value->tensor->integers[0]))) return false;
    return true;
}

static OnnxValue *calculate(Folder *folder, char sign, int64_t a, int64_t b) {
    int64_t result = a == b;
    bool is_wrong = sign == '+'   ? __builtin_add_overflow(a, b, &result)
                    : sign == '-' ? __builtin_sub_overflow(a, b, &result)
                    : sign == '*' ? __builtin_mul_overflow(a, b, &result)
                                  : sign != '=' && (b <= 0 || (sign == '%' && a < 0));
    if (is_wrong) return NULL;
    return number(folder, sign == '/' ? a / b : sign == '%' ? a % b : result);
}

static OnnxValue *combine(Folder *folder, char sign, OnnxValue *left, OnnxValue *right) {
    int64_t a = 0, b = 0;
    bool knows_a = is_known(left, &a), knows_b = is_known(right, &b);
    if (knows_a && knows_b) return calculate(folder, sign, a, b);
    if (sign == '=') // only that a size is not -1 can be told
        return is_natural(left) && knows_b && b < 0 ? number(folder, 0) : NULL;
    if (knows_b && sign != '%' && b == (sign == '*' || sign == '/')) return left;
    if (knows_a && (sign == '+' || sign == '*') && a == (sign == '*')) return right;
    bool are_natural = is_natural(left) && is_natural(right);
    if (sign == '%' && !are_natural) return NULL;
    const char *source = sign != '/'   ? onnx_format(folder->model, "$0:number %c $1:number", sign)
                         : are_natural ? "$0:number // $1:number"
                                       : "int($0:number / $1:number)";
    const char *op = are_natural && sign != '-' ? "Natural*" : "Integer*";
    return checked(folder, source ? onnx_derive(folder->model, folder->node->outputs.items[0], op,
                                                source, (OnnxValue *[]){left, right}, 2)
                                  : NULL);
}

// Finds the items of all the inputs, which must have one shape or else one item.
static bool broadcast(Folder *folder, const Items **inputs, size_t count, Items *out) {
    for (size_t i = 0; i < count; i++) {
        const Items *items = inputs[i] = input_items(folder, i);
        if (!items || items->shape.rank > 1) return false;
        if (items->shape.rank && count_of(out) == 1) out->shape = items->shape;
        if (count_of(items) != 1 && count_of(items) != count_of(out)) return false;
    }
    return true;
}

static OnnxValue *item_at(const Items *items, size_t i) {
    return items->at[count_of(items) > 1 ? i : 0];
}

static bool fold_arithmetic(Folder *folder, Items *out) {
    const OnnxNode *node = folder->node;
    char sign = onnx_is(node, "Add")   ? '+'
                : onnx_is(node, "Sub") ? '-'
                : onnx_is(node, "Mul") ? '*'
                : onnx_is(node, "Div") ? '/'
                : onnx_is(node, "Mod") ? '%'
                                       : '=';
    const Items *inputs[2];
    if (!broadcast(folder, inputs, 2, out)) return false;
    for (size_t i = 0; i < count_of(out); i++)
        if (!(out->at[i] = combine(folder, sign, item_at(inputs[0], i), item_at(inputs[1], i))))
            return false;
    return true;
}

static bool fold_where(Folder *folder, Items *out) {
    const Items *inputs[3];
    int64_t holds = 0;
    if (!broadcast(folder, inputs, 3, out)) return false;
    for (size_t i = 0; i < count_of(out); i++) {
        if (!is_known(item_at(inputs[0], i), &holds)) return false;
        out->at[i] = item_at(inputs[holds ? 1 : 2], i);
    }
    return true;
}

static const struct {
    const char *op;
    bool (*fold)(Folder *folder, Items *out);
} folds[] = {
    {"Shape", fold_shape},         {"Gather", fold_gather},
    {"Slice", fold_slice},         {"Concat", fold_concat},
    {"Squeeze", fold_squeeze},     {"Unsqueeze", fold_squeeze},
    {"Reshape", fold_reshape},     {"Where", fold_where},
    {"Transpose", fold_transpose}, {"Add", fold_arithmetic},
    {"Sub", fold_arithmetic},      {"Mul", fold_arithmetic},
    {"Div", fold_arithmetic},      {"Mod", fold_arithmetic},
    {"Equal", fold_arithmetic},    {"ConstantOfShape", fold_filled},
};

// ---- Putting the result in the node's place

static bool make_constant(Folder *folder, const Items *items, OnnxValue *output) {
    int64_t integers[ONNX_FEW] = {0};
    uint8_t truths[ONNX_FEW] = {0};
    for (size_t i = 0; i < count_of(items); i++) {
        if (!is_known(items->at[i], &integers[i])) return false;
        truths[i] = integers[i] != 0;
    }
    bool is_bool = output->type.element == ONNX_BOOL;
    OnnxValue *made =
        onnx_constant(folder->model, is_bool ? DTYPE_BOOL : DTYPE_I64, items->shape.rank,
                      is_bool ? (void *)truths : integers, count_of(items));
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
    return onnx_is(node, "Shape*") || make_list(folder->model, node, items->at, count_of(items));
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

static bool write_reshape(Folder *folder, const Items *sizes) {
    OnnxNode *node = folder->node;
    OnnxValue *tensor = node->inputs.items[0], *output = node->outputs.items[0];
    Items plain = *sizes;
    for (size_t i = 0; i < count_of(sizes); i++) {
        int64_t size = -1;
        if (is_known(sizes->at[i], &size) && size == 0 && !onnx_int(node, "allowzero", 0))
            plain.at[i] = size_item(folder, tensor, (int64_t)i);
    }
    OnnxValue *list = node->inputs.items[1];
    if (!onnx_is(list->producer, "Shape*")) {
        list = folder->failed ? NULL : onnx_derive(folder->model, output, "", "", NULL, 0);
        if (!list || !make_list(folder->model, list->producer, plain.at, count_of(sizes)))
            return false;
    }
    output->type.has_rank = count_of(sizes) <= MAX_RANK;
    output->type.rank = (int)count_of(sizes);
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
    const Items *bounds[] = {input_items(folder, 1), input_items(folder, 2)};
    OnnxInts axes = onnx_ints(onnx_input(node, 3)), steps = onnx_ints(onnx_input(node, 4));
    if (!bounds[0] || !bounds[1] || count_of(bounds[0]) != 1 || count_of(bounds[1]) != 1 ||
        axes.count != 1 || axes.items[0] < -MAX_RANK || axes.items[0] >= MAX_RANK ||
        (onnx_input(node, 4) && (steps.count != 1 || steps.items[0] != 1)))
        return true;
    int64_t start = 1, end = 0, axis = axes.items[0];
    Text source = {0};
    text_add(&source, axis < 0 ? "$0[..., " : "$0[");
    text_repeat(&source, ":, ", axis < 0 ? 0 : (size_t)axis);
    text_add(&source, is_known(bounds[0]->at[0], &start) && start == 0 ? ":" : "$1:number:");
    text_add(&source, is_known(bounds[1]->at[0], &end) && end == INT64_MAX ? "" : "$2:number");
    text_repeat(&source, ", :", axis < 0 ? (size_t)(-1 - axis) : 0);
    text_add(&source, "]");
    const char *kept = onnx_keep(folder->model, &source);
    return kept &&
           onnx_rewrite(folder->model, node, "Slice", kept,
                        (OnnxValue *[]){node->inputs.items[0], bounds[0]->at[0], bounds[1]->at[0]},
                        3);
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
    Items items = {0};
    bool is_folded = false;
    for (size_t i = 0; i < COUNT_OF(folds); i++)
        if (onnx_is(node, folds[i].op) &&
            (output->type.element == ONNX_I64 || onnx_is(node, "Equal")))
            is_folded = folds[i].fold(&folder, &items);
    if (folder.failed) return false;
    if (onnx_is(node, "Shape") && onnx_int(node, "start", 0) == 0 && !onnx_attribute(node, "end")) {
        node->op = "Shape*";
        node->source = "$0.shape";
        output->form = FORM_LIST;
    }
    if (is_folded) return settle(&folder, &items);

    const Items *sizes = onnx_is(node, "Reshape") ? input_items(&folder, 1) : NULL;
    if (sizes && sizes->shape.rank == 1) return write_reshape(&folder, sizes);
    if (onnx_is(node, "Slice") && !write_slice(&folder)) return false;
    if (onnx_is(node, "Expand") && input_items(&folder, 1) && onnx_rank(input) >= 0) {
        int length = (int)count_of(input_items(&folder, 1));
        output->type.has_rank = length <= MAX_RANK;
        output->type.rank = length > onnx_rank(input) ? length : onnx_rank(input);
    }
    return !folder.failed && copy_lists(folder.model, node);
}

bool onnx_fold_shapes(OnnxModel *model) {
    return onnx_walk(model->graph, fold_node, model) && onnx_tidy(model);
}
