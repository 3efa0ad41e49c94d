// tensors.c: makes params and buffers of the constants that no layer holds and that are too large
// for literals, and lists all the tree's tensors by path.
#include <string.h>

#include "interp/formats/layout.h"
#include "interp/onnx/passes.h"
#include "interp/onnx/spelling.h"

enum {
    LITERAL_FLOATS = 4,
    SMALL = 1024, // elements. An exporter merges tensors up to this size only for being equal.
};

typedef struct {
    OnnxTree *tree;
    OnnxValues held;
} Placer;

static int64_t elements_of(const OnnxValue *value) {
    return shape_elements(&value->constant->shape);
}

// The dynamo exporter names what it has folded after a node, and that is no path.
static bool is_named(const OnnxValue *value, const OnnxNode *reader) {
    return value->is_initializer && is_chosen_path(value->name) &&
           (strchr(value->name, '.') || !reader || !reader->scope->parent || !reader->torch_scopes);
}

static bool stays_literal(const OnnxValue *value, const OnnxNode *reader) {
    if (!value->constant->reals) return false;
    if (value->constant->integers || elements_of(value) == 0) return true;
    return is_named(value, reader) ? elements_of(value) == 1 && !strchr(value->name, '.')
                                   : elements_of(value) <= LITERAL_FLOATS;
}

// A tensor that would lie in a layer goes to the module that holds the layer.
static OnnxScope *outside_layers(OnnxScope *scope) {
    for (OnnxScope *outer = scope; outer; outer = outer->parent)
        if (outer->layer) scope = outer->parent;
    return scope;
}

// The weights of recurrent operators have a layout of ONNX's own, so not PyTorch's names either.
static const char *role_of(const OnnxValue *value, const OnnxNode *reader) {
    static const char *const roles[] = {"input_weight", "recurrent_weight", "bias"};
    bool is_recurrent = onnx_is(reader, "LSTM") || onnx_is(reader, "GRU") || onnx_is(reader, "RNN");
    for (size_t i = 0; is_recurrent && i < COUNT_OF(roles); i++)
        if (onnx_input(reader, i + 1) == value) return roles[i];
    return "";
}

static bool place(Placer *placer, OnnxValue **slot, const OnnxNode *reader) {
    OnnxTree *tree = placer->tree;
    OnnxValue *value = *slot;
    if (!value || !value->constant || (!value->owner && stays_literal(value, reader))) return true;
    if (!value->constant->origin)
        return fail(tree->model->err, "the type %s is not supported, which '%s' has",
                    onnx_element_name(value->type.element), value->name);
    OnnxScope *scope = outside_layers(reader ? reader->scope : tree->root);
    bool has_name = is_named(value, reader);
    if (value->owner && (has_name || value->owner->layer || value->owner == scope)) return true;
    if (value->owner && (value->is_learned || elements_of(value) > SMALL)) {
        value->owner = scope_common(value->owner, scope);
        return true;
    }
    if (value->owner) { // each module gets its own, so that like blocks stay alike
        if (!(*slot = onnx_alloc(tree->model, sizeof **slot))) return false;
        **slot = *value;
        value = *slot;
    }
    const char *dot = has_name ? strrchr(value->name, '.') : NULL;
    if (dot && !(scope = scope_at(tree, tree->root, value->name, (size_t)(dot - value->name))))
        return false;
    value->owner = outside_layers(scope);
    value->member = dot ? dot + 1 : has_name ? value->name : role_of(value, reader);
    value->is_learned = onnx_is_float(value) && value->is_initializer &&
                        !starts_with(value->member, "running_") &&
                        (has_name || !reader || !reader->torch_scopes);
    return onnx_push(tree->model, &placer->held, value);
}

static bool place_outputs(Placer *placer, OnnxGraph *graph, const OnnxNode *reader) {
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (!place(placer, &graph->outputs.items[i], reader)) return false;
    return true;
}

static bool place_inputs(void *context, OnnxNode *node) {
    for (Hole hole = {.end = node->source}; next_hole(hole.end, &hole);)
        if (hole.input < node->inputs.count &&
            !place(context, &node->inputs.items[hole.input], node))
            return false;
    for (size_t i = 0; i < node->attributes.count; i++) {
        OnnxGraph *inner = node->attributes.items[i].graph;
        if (inner && !place_outputs(context, inner, node)) return false;
    }
    return true;
}

// A node may read a layer's weight too, and then it reads it there.
static bool lend_weights(void *context, OnnxNode *node) {
    (void)context;
    for (size_t i = 0; node->layer && node->layer->is_named && i < node->layer->weights.count;
         i++) {
        const OnnxWeight *weight = &node->layer->weights.items[i];
        OnnxValue *value = weight->value;
        size_t length = strlen(node->scope->path);
        if (!starts_with(value->name, node->scope->path) || value->name[length] != '.' ||
            strcmp(value->name + length + 1, weight->name) != 0 || weight->is_transposed ||
            !shape_equal(&weight->shape, &value->constant->shape))
            continue;
        value->owner = node->scope;
        value->member = weight->name;
    }
    return true;
}

// Of "onnx::MatMul_787_scale", only "scale" says anything.
static const char *meaningful_end(const char *name) {
    const char *number = starts_with(name, "onnx::") ? strchr(name, '_') : NULL;
    const char *end = number ? strchr(number + 1, '_') : NULL;
    return end ? end + 1 : "";
}

bool onnx_place_tensors(OnnxTree *tree) {
    Placer placer = {.tree = tree};
    OnnxModel *model = tree->model;
    bool ok = onnx_walk(model->graph, lend_weights, NULL) &&
              onnx_walk(model->graph, place_inputs, &placer) &&
              place_outputs(&placer, model->graph, NULL);
    for (size_t i = 0; ok && i < placer.held.count; i++) {
        OnnxValue *value = placer.held.items[i];
        value->member = scope_new_name(tree, value->owner,
                                       *value->member ? value->member : meaningful_end(value->name),
                                       value->is_learned ? "weight" : "constant");
        ok = value->member && onnx_push(model, &value->owner->tensors, value);
    }
    return ok && onnx_tidy(model);
}

// ---- The list

static Origin *origin_of(const OnnxWeight *weight, Error *err) {
    const OnnxTensor *tensor = weight->value->constant;
    if (!weight->is_transposed && shape_equal(&weight->shape, &tensor->shape))
        return origin_retain(tensor->origin);
    Layout layout = layout_row_major(tensor->offset, DTYPE_F32, &weight->shape);
    if (weight->is_transposed) {
        layout.stride[0] = 1;
        layout.stride[1] = weight->shape.size[0];
    }
    return layout_origin(tensor->input, &layout, err);
}

typedef struct {
    OnnxTree *tree;
    TensorSet *tensors;
    Text *ties;
    Table holders; // the expression of the first that holds each large constant
} Lister;

static bool list_weight(Lister *lister, const OnnxScope *scope, const OnnxWeight *weight) {
    OnnxModel *model = lister->tree->model;
    const char *path =
        onnx_format(model, "%s%s%s", scope->path, scope->parent ? "." : "", weight->name);
    if (!path) return false;
    if (elements_of(weight->value) > SMALL) {
        const char *key = onnx_format(model, "%p %d %d", (void *)weight->value,
                                      weight->is_transposed, weight->shape.rank);
        const char *first = key ? table_get(&lister->holders, key) : NULL;
        if (first) {
            text_format(lister->ties, "model.%s = model.%s\n", path, first);
            return true;
        }
        if (!onnx_set(model, &lister->holders, key, (void *)path)) return false;
    }
    return tensor_set_add(lister->tensors, path, origin_of(weight, model->err), model->err);
}

static bool list_scope(Lister *lister, const OnnxScope *scope) {
    bool ok = true;
    for (size_t i = 0; ok && scope->layer && i < scope->layer->weights.count; i++)
        ok = list_weight(lister, scope, &scope->layer->weights.items[i]);
    for (size_t i = 0; ok && i < scope->tensors.count; i++) {
        OnnxValue *value = scope->tensors.items[i];
        ok = list_weight(lister, scope,
                         &(OnnxWeight){value->member, value, value->constant->shape, false});
    }
    for (size_t i = 0; ok && i < scope->children.count; i++)
        ok = !scope->children.items[i] || list_scope(lister, scope->children.items[i]);
    return ok;
}

bool onnx_list_tensors(OnnxTree *tree, TensorSet *tensors, Text *ties) {
    Lister lister = {tree, tensors, .ties = ties};
    bool ok = list_scope(&lister, tree->root);
    table_free(&lister.holders);
    return ok;
}
