// layers.c: turns nodes with settings or weights into layers of the stdlib.
//
// A node that no layer can stand for, such as a convolution whose weights are computed, is left for
// the table of operators. A scale or a bias that follows a layer joins it.
#include <inttypes.h>
#include <string.h>

#include "interp/onnx/passes.h"
#include "interp/onnx/scope.h"
#include "interp/onnx/spelling.h"

typedef struct {
    OnnxModel *model;
    OnnxNode *node;
    OnnxLayer layer;
    OnnxValue *input;
    bool failed; // for want of memory
} Maker;

static const char BY_NAME[] = ""; // as a default: the argument is always written, with its name

// The shape of a constant of f32 that a layer can hold, if it has that rank; or else NULL.
static const Shape *weight_shape(const OnnxValue *value, int rank) {
    const OnnxTensor *tensor = value ? value->constant : NULL;
    bool fits = tensor && tensor->element == ONNX_F32 && tensor->input &&
                shape_elements(&tensor->shape) > 0;
    return fits && tensor->shape.rank == rank ? &tensor->shape : NULL;
}

static bool is_vector(const OnnxValue *value, int64_t size) {
    return weight_shape(value, 1) && value->constant->shape.size[0] == size;
}

// ---- Arguments

static void add_text(Maker *maker, const char *name, const char *text, const char *otherwise) {
    maker->failed |= !text || !onnx_push(maker->model, &maker->layer.arguments,
                                         (OnnxArgument){name, text, otherwise});
}

static void add_int(Maker *maker, const char *name, int64_t value, const char *otherwise) {
    add_text(maker, name, onnx_format(maker->model, "%" PRId64, value), otherwise);
}

static void add_real(Maker *maker, const char *name, double value, const char *otherwise) {
    Text text = {0};
    spell_real(&text, value, DTYPE_F32);
    add_text(maker, name, onnx_keep(maker->model, &text), otherwise);
}

static void add_list(Maker *maker, const char *name, OnnxInts sizes, const char *otherwise) {
    Text text = {0};
    spell_integers(&text, sizes.items, sizes.count);
    add_text(maker, name, onnx_keep(maker->model, &text), otherwise);
}

// One number stands for equal sizes, and none for the default.
static void add_sizes(Maker *maker, const char *name, OnnxInts sizes, const char *otherwise) {
    size_t equal = 0;
    while (equal < sizes.count && sizes.items[equal] == sizes.items[0]) equal++;
    if (!sizes.count)
        add_text(maker, name, otherwise, otherwise);
    else if (equal == sizes.count)
        add_int(maker, name, sizes.items[0], otherwise);
    else
        add_list(maker, name, sizes, otherwise);
}

static void add_weight(Maker *maker, const char *name, OnnxValue *value, bool is_transposed) {
    if (!value) return;
    OnnxWeight weight = {name, value, value->constant->shape, is_transposed};
    if (is_transposed) weight.shape = (Shape){2, {weight.shape.size[1], weight.shape.size[0]}};
    maker->failed |= !onnx_push(maker->model, &maker->layer.weights, weight);
}

// One number for each channel, whatever axes of size 1 the constant has.
static void add_channels(Maker *maker, const char *name, OnnxValue *value) {
    OnnxWeight weight = {name, value, .shape = {1, {shape_elements(&value->constant->shape)}}};
    maker->failed |= !onnx_push(maker->model, &maker->layer.weights, weight);
}

// It is a layer's last argument, so that a later node can change it.
static void add_bias(Maker *maker, OnnxValue *bias) {
    add_text(maker, "bias", bias ? "true" : "false", "true");
    add_weight(maker, "bias", bias, false);
}

// ---- Convolutions and pooling

static OnnxInts setting(const Maker *maker, const char *name) {
    return onnx_setting(maker->node, name, SIZE_MAX);
}

static bool is_within(OnnxInts sizes, size_t count, int64_t least, int64_t most) {
    for (size_t i = 0; i < sizes.count; i++)
        if (sizes.items[i] < least || sizes.items[i] > most) return false;
    return sizes.count == 0 || sizes.count == count;
}

static bool has_plain_window(const Maker *maker, size_t axes) {
    const char *padding = onnx_string(maker->node, "auto_pad", "NOTSET");
    return axes >= 1 && axes <= 3 && is_within(setting(maker, "strides"), axes, 1, INT32_MAX) &&
           is_within(setting(maker, "dilations"), axes, 1, INT32_MAX) &&
           is_within(setting(maker, "pads"), 2 * axes, 0, INT32_MAX) &&
           (strcmp(padding, "NOTSET") == 0 ||
            (strcmp(padding, "VALID") == 0 && !setting(maker, "pads").count));
}

// Half of the pads, if both sides are alike.
static OnnxInts padding_of(const Maker *maker) {
    OnnxInts pads = setting(maker, "pads");
    size_t axes = pads.count / 2;
    if (axes && memcmp(pads.items, pads.items + axes, axes * sizeof *pads.items) == 0)
        pads.count = axes;
    return pads;
}

static bool make_convolution(Maker *maker) {
    static const char *const kinds[2][3] = {
        {"Conv1d", "Conv2d", "Conv3d"}, {"ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"}};
    OnnxValue *weight = onnx_input(maker->node, 1), *bias = onnx_input(maker->node, 2);
    const Shape *shape = weight_shape(weight, onnx_rank(weight));
    bool is_transposed = onnx_is(maker->node, "ConvTranspose");
    int64_t groups = onnx_int(maker->node, "group", 1);
    if (!shape || !has_plain_window(maker, (size_t)shape->rank - 2) || groups < 1 ||
        shape->size[0] % groups || onnx_attribute(maker->node, "output_shape"))
        return false;
    int64_t channels[] = {shape->size[1] * groups, shape->size[0]};
    if (bias && !is_vector(bias, channels[!is_transposed])) return false;
    maker->layer.kind = kinds[is_transposed][shape->rank - 3];
    add_int(maker, "in_channels", channels[is_transposed], NULL);
    add_int(maker, "out_channels", channels[!is_transposed], NULL);
    add_sizes(maker, "kernel_size", (OnnxInts){shape->size + 2, (size_t)shape->rank - 2}, NULL);
    add_sizes(maker, "stride", setting(maker, "strides"), "1");
    add_sizes(maker, "padding", padding_of(maker), "0");
    if (is_transposed) add_sizes(maker, "output_padding", setting(maker, "output_padding"), "0");
    add_sizes(maker, "dilation", setting(maker, "dilations"), "1");
    add_int(maker, "groups", groups, "1");
    add_weight(maker, "weight", weight, false);
    add_bias(maker, bias);
    return true;
}

static bool make_pooling(Maker *maker) {
    static const char *const kinds[2][3] = {{"AvgPool1d", "AvgPool2d", "AvgPool3d"},
                                            {"MaxPool1d", "MaxPool2d", "MaxPool3d"}};
    static const int64_t ones[] = {1, 1, 1};
    bool is_max = onnx_is(maker->node, "MaxPool");
    OnnxInts kernel = setting(maker, "kernel_shape"), strides = setting(maker, "strides");
    if (!has_plain_window(maker, kernel.count) || !onnx_is_float(maker->input) ||
        (!is_max && !is_within(setting(maker, "dilations"), kernel.count, 1, 1)))
        return false;
    OnnxInts padding = padding_of(maker);
    for (size_t i = 0; i < padding.count; i++)
        if (padding.count > kernel.count || padding.items[i] > kernel.items[i] / 2) return false;
    maker->layer.kind = kinds[is_max][kernel.count - 1];
    add_list(maker, "kernel_size", kernel, BY_NAME);
    add_list(maker, "stride", strides.count ? strides : (OnnxInts){ones, kernel.count}, BY_NAME);
    add_sizes(maker, "padding", padding, "0");
    if (is_max) add_sizes(maker, "dilation", setting(maker, "dilations"), "1");
    add_text(maker, "ceil_mode", onnx_int(maker->node, "ceil_mode", 0) ? "true" : "false", "false");
    if (!is_max)
        add_text(maker, "count_include_pad",
                 onnx_int(maker->node, "count_include_pad", 0) ? "true" : "false", BY_NAME);
    return true;
}

static bool make_global_pooling(Maker *maker) {
    static const char *const kinds[] = {"AdaptiveAvgPool1d", "AdaptiveAvgPool2d",
                                        "AdaptiveAvgPool3d"};
    int rank = onnx_rank(maker->input);
    if (rank < 3 || rank > 5) return false;
    maker->layer.kind = kinds[rank - 3];
    add_int(maker, "output_size", 1, NULL);
    return true;
}

// ---- Tables and linear maps

static bool make_linear(Maker *maker) {
    const OnnxNode *node = maker->node;
    OnnxValue *weight = onnx_input(node, 1), *bias = onnx_input(node, 2);
    bool is_transposed = !onnx_int(node, "transB", 0);
    if (weight && onnx_is(weight->producer, "Transpose")) {
        OnnxInts order = onnx_setting(weight->producer, "perm", 1);
        if (!order.count || order.items[0] == 1) is_transposed = !is_transposed;
        weight = onnx_input(weight->producer, 0);
    }
    const Shape *shape = weight_shape(weight, 2);
    if (!shape || onnx_int(node, "transA", 0) || onnx_float(node, "alpha", 1) != 1 ||
        (bias &&
         (onnx_float(node, "beta", 1) != 1 || !is_vector(bias, shape->size[is_transposed]))))
        return false;
    maker->layer.kind = "Linear";
    add_int(maker, "d_input", shape->size[!is_transposed], NULL);
    add_int(maker, "d_output", shape->size[is_transposed], NULL);
    add_weight(maker, "weight", weight, is_transposed);
    add_bias(maker, bias);
    return true;
}

// Only for a module's `weight`: any other table may be indexed from its end, which ids cannot do.
static bool make_embedding(Maker *maker) {
    OnnxValue *table = maker->input;
    const Shape *shape = weight_shape(table, 2);
    maker->input = onnx_input(maker->node, 1);
    if (!shape || !maker->input || !ends_with(table->name, "weight") ||
        onnx_int(maker->node, "axis", 0) != 0 || onnx_rank(maker->input) == 0)
        return false;
    maker->layer.kind = "Embedding";
    add_int(maker, "n_embedding", shape->size[0], NULL);
    add_int(maker, "d_model", shape->size[1], NULL);
    add_weight(maker, "weight", table, false);
    return true;
}

// ---- Norms

static void add_last_axis_norm(Maker *maker, bool centres, const OnnxNode *norm, OnnxValue *weight,
                               OnnxValue *bias) {
    maker->layer.kind = centres ? "LayerNorm" : "RmsNorm";
    add_int(maker, "d_model", weight->constant->shape.size[0], NULL);
    add_real(maker, "epsilon", onnx_float(norm, "epsilon", 1e-5), centres ? "1e-05" : BY_NAME);
    add_weight(maker, "weight", weight, false);
    if (centres) add_bias(maker, bias);
}

static bool make_last_axis_norm(Maker *maker) {
    OnnxValue *weight = onnx_input(maker->node, 1), *bias = onnx_input(maker->node, 2);
    const Shape *shape = weight_shape(weight, 1);
    int64_t axis = onnx_int(maker->node, "axis", -1);
    if (!shape || shape->size[0] == 1 || (bias && !is_vector(bias, shape->size[0])) ||
        (axis != -1 && (axis < 0 || axis != onnx_rank(maker->input) - 1)) ||
        (maker->input->type.element && maker->input->type.element != ONNX_F32))
        return false;
    add_last_axis_norm(maker, onnx_is(maker->node, "LayerNormalization"), maker->node, weight,
                       bias);
    return true;
}

static bool make_channel_norm(Maker *maker) {
    static const char *const names[] = {"weight", "bias", "running_mean", "running_var"};
    const OnnxNode *node = maker->node;
    const Shape *shape = weight_shape(onnx_input(node, 1), 1);
    bool is_batch = onnx_is(node, "BatchNormalization");
    size_t count = is_batch ? 4 : 2;
    if (!shape) return false;
    for (size_t i = 1; i <= count; i++)
        if (!is_vector(onnx_input(node, i), shape->size[0])) return false;
    if (onnx_int(node, "training_mode", 0) || (is_batch && node->outputs.count > 1)) return false;
    maker->layer.kind = is_batch ? "BatchNorm" : "InstanceNorm";
    add_int(maker, "num_features", shape->size[0], NULL);
    add_real(maker, "epsilon", onnx_float(node, "epsilon", 1e-5), "1e-05");
    for (size_t i = 0; i < count; i++) add_weight(maker, names[i], onnx_input(node, i + 1), false);
    if (!is_batch) {
        add_text(maker, "affine", "true", "false");
        return true;
    }
    OnnxValue *batches = onnx_constant(maker->model, DTYPE_I64, 0, &(int64_t){0}, 1);
    maker->failed |= !batches;
    add_weight(maker, "num_batches_tracked", batches, false);
    add_text(maker, "momentum",
             onnx_format(maker->model, "%.5g", 1 - onnx_float(node, "momentum", 0.9)), "0.1");
    return true;
}

// ---- A scale or a bias after a node that nothing else reads

// Splits `op(x, constant)` or `op(constant, x)`, and gives the node that makes x.
static OnnxNode *before_constant(const OnnxNode *node, const char *op, OnnxValue **constant) {
    if (!node || !onnx_is(node, op)) return NULL;
    OnnxValue *left = onnx_input(node, 0), *right = onnx_input(node, 1);
    if (!left || !right) return NULL;
    const OnnxValue *x = left->constant ? right : left;
    *constant = left->constant ? left : right;
    return (*constant)->constant && x->uses == 1 ? x->producer : NULL;
}

static bool make_scaled_norm(Maker *maker) {
    OnnxValue *weight = NULL;
    const OnnxNode *norm = before_constant(maker->node, "Mul", &weight);
    if ((!onnx_is(norm, "LayerNorm*") && !onnx_is(norm, "RmsNorm*")) || !weight_shape(weight, 1) ||
        is_vector(weight, 1))
        return false;
    maker->input = norm->inputs.items[0];
    add_last_axis_norm(maker, onnx_is(norm, "LayerNorm*"), norm, weight, NULL);
    return true;
}

static bool make_group_norm(Maker *maker, const OnnxNode *scaling, OnnxValue *bias) {
    OnnxValue *weight = NULL;
    const OnnxNode *norm = before_constant(scaling, "Mul", &weight);
    if (!onnx_is(norm, "GroupNorm*")) return false;
    maker->input = norm->inputs.items[0];
    int rank = onnx_rank(maker->input) - 1;
    const Shape *shape = rank > 0 ? weight_shape(weight, rank) : NULL;
    if (!shape || !weight_shape(bias, rank) || !shape_equal(shape, &bias->constant->shape) ||
        shape_elements(shape) != shape->size[0] || shape->size[0] == 1)
        return false;
    maker->layer.kind = "GroupNorm";
    add_int(maker, "num_groups", (int64_t)onnx_float(norm, "groups", 1), NULL);
    add_int(maker, "num_channels", shape->size[0], NULL);
    add_real(maker, "epsilon", onnx_float(norm, "epsilon", 1e-5), "1e-05");
    add_channels(maker, "weight", weight);
    add_channels(maker, "bias", bias);
    return true;
}

static bool make_biased(Maker *maker) {
    OnnxValue *bias = NULL;
    OnnxNode *before = before_constant(maker->node, "Add", &bias);
    const OnnxLayer *layer = before ? before->layer : NULL;
    if (!layer) return make_group_norm(maker, before, bias);
    if ((strcmp(layer->kind, "Linear") != 0 && strcmp(layer->kind, "LayerNorm") != 0) ||
        layer->weights.count != 1 || !is_vector(bias, layer->weights.items[0].shape.size[0]))
        return false;
    maker->input = before->inputs.items[0];
    maker->layer = *layer;
    maker->layer.arguments.count--;
    maker->node->name = before->name;
    maker->node->torch_scopes = before->torch_scopes;
    maker->node->torch_classes = before->torch_classes;
    add_bias(maker, bias);
    return true;
}

static const struct {
    const char *op;
    bool (*make)(Maker *maker); // false if it does not apply
} makers[] = {
    {"Conv", make_convolution},
    {"ConvTranspose", make_convolution},
    {"AveragePool", make_pooling},
    {"MaxPool", make_pooling},
    {"GlobalAveragePool", make_global_pooling},
    {"Gemm", make_linear},
    {"MatMul", make_linear},
    {"Gather", make_embedding},
    {"LayerNormalization", make_last_axis_norm},
    {"RMSNormalization", make_last_axis_norm},
    {"BatchNormalization", make_channel_norm},
    {"InstanceNormalization", make_channel_norm},
    {"Mul", make_scaled_norm},
    {"Add", make_biased},
};

static bool make_layer(void *context, OnnxNode *node) {
    Maker maker = {context, node, .input = onnx_input(node, 0)};
    if (node->source || !maker.input || onnx_outputs_used(node) != 1 || node->opset < 7)
        return true;
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        if (!onnx_is(node, makers[i].op) || !makers[i].make(&maker)) continue;
        if (maker.failed || !(node->layer = onnx_alloc(maker.model, sizeof *node->layer)))
            return false;
        *node->layer = maker.layer;
        const char *op = strcmp(maker.layer.kind, "Linear") == 0 ? "Linear*" : "Layer*";
        return onnx_rewrite(maker.model, node, op, "$0", &maker.input, 1);
    }
    return true;
}

bool onnx_make_layers(OnnxModel *model) {
    return onnx_walk(model->graph, make_layer, model) && onnx_tidy(model);
}
