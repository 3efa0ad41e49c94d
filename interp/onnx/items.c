// items.c: what each operator does to items.
#include "interp/onnx/items.h"

#include "interp/onnx/passes.h"

size_t items_count(const Items *items) { return (size_t)shape_elements(&items->shape); }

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

bool item_is_known(const OnnxValue *item, int64_t *value) {
    if (item->constant) *value = item->constant->integers[0];
    return item->constant != NULL;
}

static bool is_natural(const OnnxValue *item) {
    int64_t value = 0;
    return item_is_known(item, &value)
               ? value >= 0
               : onnx_is(item->producer, "Size*") || onnx_is(item->producer, "Natural*");
}

OnnxValue *item_of_size(Folder *folder, OnnxValue *tensor, int64_t axis) {
    int64_t known = axis >= 0 && axis < onnx_rank(tensor) ? onnx_known_size(tensor, (int)axis) : -1;
    if (known >= 0) return number(folder, known);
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

const Items *items_of_input(Folder *folder, size_t index) {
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
                    inner ? number(folder, inner->shape.size[i]) : item_of_size(folder, tensor, i)))
            return false;
    return true;
}

static bool fold_gather(Folder *folder, Items *out) {
    OnnxValue *data = onnx_input(folder->node, 0), *index = onnx_input(folder->node, 1);
    const Items *items = items_of_input(folder, 0);
    OnnxInts picks = onnx_ints(index);
    bool is_shape = data && onnx_is(data->producer, "Shape*");
    if (!picks.items || onnx_rank(index) > 1 || (items ? items->shape.rank != 1 : !is_shape))
        return false;
    out->shape = index->constant->shape;
    for (size_t i = 0; i < picks.count; i++) {
        int64_t at = picks.items[i], length = items ? items->shape.size[0] : MAX_RANK;
        if (at < -length || at >= length) return false;
        out->at[i] = items ? items->at[at < 0 ? at + length : at]
                           : item_of_size(folder, data->producer->inputs.items[0], at);
    }
    return true;
}

// Along the first axis, which is all that PyTorch's way with the sizes of a padding needs.
static bool fold_slice(Folder *folder, Items *out) {
    const OnnxNode *node = folder->node;
    const Items *items = items_of_input(folder, 0);
    OnnxInts starts = onnx_setting(node, "starts", 1), ends = onnx_setting(node, "ends", 2),
             axes = onnx_setting(node, "axes", 3), steps = onnx_setting(node, "steps", 4);
    if (!items || !items->shape.rank || starts.count != 1 || ends.count != 1 ||
        (onnx_input(node, 3) && !axes.count) || (onnx_input(node, 4) && !steps.count) ||
        (axes.count && axes.items[0] != 0 && axes.items[0] != -items->shape.rank))
        return false;
    int64_t step = steps.count ? steps.items[0] : 1, length = items->shape.size[0];
    if (step == 0 || step > ONNX_FEW || step < -ONNX_FEW || items_count(items) == 0) return false;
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
        const Items *items = items_of_input(folder, i);
        if (!items || items->shape.rank != 1) return false;
        for (size_t j = 0; j < items_count(items); j++)
            if (!append(out, items->at[j])) return false;
    }
    return true;
}

static bool fold_squeeze(Folder *folder, Items *out) {
    const Items *items = items_of_input(folder, 0);
    bool adds = onnx_is(folder->node, "Unsqueeze");
    if (!items || items_count(items) != 1 || items->shape.rank != !adds ||
        (adds && onnx_setting(folder->node, "axes", 1).count != 1))
        return false;
    *out = (Items){{adds, {adds}}, {items->at[0]}};
    return true;
}

static bool fold_reshape(Folder *folder, Items *out) {
    const Items *items = items_of_input(folder, 0);
    OnnxInts sizes = onnx_ints(onnx_input(folder->node, 1));
    if (!items || !sizes.items || sizes.count > 2) return false;
    int64_t given = 1, count = (int64_t)items_count(items);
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
    const Items *items = items_of_input(folder, 0);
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
    bool knows_a = item_is_known(left, &a), knows_b = item_is_known(right, &b);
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
        const Items *items = inputs[i] = items_of_input(folder, i);
        if (!items || items->shape.rank > 1) return false;
        if (items->shape.rank && items_count(out) == 1) out->shape = items->shape;
        if (items_count(items) != 1 && items_count(items) != items_count(out)) return false;
    }
    return true;
}

static OnnxValue *item_at(const Items *items, size_t i) {
    return items->at[items_count(items) > 1 ? i : 0];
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
    for (size_t i = 0; i < items_count(out); i++)
        if (!(out->at[i] = combine(folder, sign, item_at(inputs[0], i), item_at(inputs[1], i))))
            return false;
    return true;
}

static bool fold_where(Folder *folder, Items *out) {
    const Items *inputs[3];
    int64_t holds = 0;
    if (!broadcast(folder, inputs, 3, out)) return false;
    for (size_t i = 0; i < items_count(out); i++) {
        if (!item_is_known(item_at(inputs[0], i), &holds)) return false;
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

bool items_fold(Folder *folder, Items *out) {
    const OnnxNode *node = folder->node;
    if (node->outputs.items[0]->type.element != ONNX_I64 && !onnx_is(node, "Equal")) return false;
    for (size_t i = 0; i < COUNT_OF(folds); i++)
        if (onnx_is(node, folds[i].op)) return folds[i].fold(folder, out);
    return false;
}
