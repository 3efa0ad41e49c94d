// arrange.c: decides which scopes become modules, which layers and which lists.
#include <ctype.h>
#include <string.h>

#include "interp/onnx/passes.h"
#include "interp/onnx/spelling.h"

enum { FEW_NODES = 5 }; // a scope with no weights and no more nodes is not worth a module

// ---- Work that blocks share
//
// An exporter computes a mask once, in the first block that wants it, and the others read it from
// there. Such work moves out to their common scope, so that the first block is like the rest.

typedef struct {
    int highest;      // the least depth that the node may move to without parting from a layer
    int farthest;     // the least depth of a scope that holds it and a reader
    int nearest;      // and the greatest
    bool is_followed; // a reader has moved
} Reach;

static void find_highest(const OnnxNode *node, Reach *reaches) {
    Reach *reach = &reaches[node->mark];
    *reach = (Reach){node->layer || node->captures.count ? node->scope->depth : 0,
                     node->scope->depth, .nearest = -1};
    for (size_t i = 0; i < node->inputs.count; i++) {
        const OnnxValue *input = node->inputs.items[i];
        int depth =
            input && input->is_initializer && !input->constant->reals ? node->scope->depth : 0;
        if (input && input->producer) {
            depth = scope_common(input->producer->scope, node->scope)->depth;
            if (reaches[input->producer->mark].highest < depth)
                depth = reaches[input->producer->mark].highest;
        }
        if (depth > reach->highest) reach->highest = depth;
    }
}

static void move_out(OnnxNode *node, Reach *reaches) {
    const Reach *own = &reaches[node->mark];
    bool moves = own->highest <= own->farthest && own->farthest < node->scope->depth &&
                 (own->nearest > own->farthest || own->is_followed);
    OnnxScope *old = node->scope;
    for (bool is_item = false;
         moves && node->scope->parent && (node->scope->depth > own->farthest || is_item);
         node->scope = node->scope->parent)
        is_item = is_index(node->scope->name); // a list can do no work of its own
    for (size_t i = 0; i < node->inputs.count; i++) {
        OnnxNode *maker = node->inputs.items[i] ? node->inputs.items[i]->producer : NULL;
        if (!maker) continue;
        Reach *reach = &reaches[maker->mark];
        int depth = scope_common(maker->scope, node->scope)->depth;
        if (depth < reach->farthest) reach->farthest = depth;
        if (depth > reach->nearest) reach->nearest = depth;
        reach->is_followed |= scope_common(maker->scope, old)->depth > depth;
    }
}

static bool move_shared_work(OnnxModel *model) {
    OnnxGraph *graph = model->graph;
    Reach *reaches = calloc(graph->nodes.count + 1, sizeof *reaches);
    if (!reaches) return fail_memory(model->err);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        graph->nodes.items[i]->mark = i;
        find_highest(graph->nodes.items[i], reaches);
    }
    for (size_t i = graph->nodes.count; i-- > 0;) move_out(graph->nodes.items[i], reaches);
    for (size_t i = 0; i < graph->nodes.count; i++) graph->nodes.items[i]->mark = 0;
    free(reaches);
    return true;
}

// ---- Layers

static bool are_same_layer(const OnnxLayer *a, const OnnxLayer *b) {
    bool is_same = strcmp(a->kind, b->kind) == 0 && a->arguments.count == b->arguments.count &&
                   a->weights.count == b->weights.count;
    for (size_t i = 0; is_same && i < a->arguments.count; i++)
        is_same = strcmp(a->arguments.items[i].text, b->arguments.items[i].text) == 0;
    for (size_t i = 0; is_same && i < a->weights.count; i++) {
        const OnnxWeight *x = &a->weights.items[i], *y = &b->weights.items[i];
        is_same = !x->shape.rank || (x->value->constant == y->value->constant &&
                                     x->is_transposed == y->is_transposed);
    }
    return is_same;
}

static void keep(OnnxScope *scope) {
    for (scope->is_kept = true; scope->parent; scope = scope->parent)
        scope->parent->is_kept = scope->parent->has_kept_child = true;
}

static bool holds_weights(const OnnxNode *node) {
    for (size_t i = 0; !node->layer && i < node->inputs.count; i++) {
        const OnnxValue *input = node->inputs.items[i];
        if (input && input->is_initializer && !input->constant->reals) return true;
    }
    return false;
}

static void survey(OnnxNode *node) {
    OnnxScope *scope = node->scope;
    const OnnxValue *output = node->outputs.items[0];
    if (!output || output->form == FORM_TENSOR)
        for (OnnxScope *outer = scope; outer; outer = outer->parent)
            if (++outer->nodes > FEW_NODES && !outer->is_kept) keep(outer);
    if (node->layer || holds_weights(node) || (is_index(scope->name) && scope->nodes)) keep(scope);
    if (holds_weights(node) ||
        (node->layer && scope->layer && !are_same_layer(scope->layer, node->layer)))
        scope->is_disputed = true;
    if (node->layer) scope->layer = node->layer;
}

// How each source starts. The layer's one argument, if it has one, is the rest of the call.
static const struct {
    const char *start, *kind, *argument;
} activations[] = {
    {"relu($0)", "Relu", NULL},
    {"gelu($0)", "Gelu", NULL},
    {"silu($0)", "Silu", NULL},
    {"tanh($0)", "Tanh", NULL},
    {"sigmoid($0)", "Sigmoid", NULL},
    {"mish($0)", "Mish", NULL},
    {"hardswish($0)", "Hardswish", NULL},
    {"softplus($0)", "Softplus", NULL},
    {"softmax($0)", "Softmax", NULL},
    {"log_softmax($0)", "LogSoftmax", NULL},
    {"$0.flatten(1)", "Flatten", NULL},
    {"elu($0)", "Elu", NULL},
    {"elu($0, ", "Elu", "alpha"},
    {"leaky_relu($0, ", "LeakyRelu", "negative_slope"},
    {"softmax($0, axis = ", "Softmax", "axis"},
    {"log_softmax($0, axis = ", "LogSoftmax", "axis"},
};

static bool is_relu6(const OnnxNode *node) {
    double least = 1, most = 0;
    return onnx_is(node, "Clip") && onnx_number(onnx_input(node, 1), &least) &&
           onnx_number(onnx_input(node, 2), &most) && least == 0 && most == 6;
}

// An item of a list has to be a module, and the stdlib has one for most activations.
static bool make_activation(OnnxModel *model, OnnxNode *node) {
    if (node->scope->nodes != 1 || !is_index(node->scope->name)) return true;
    OnnxLayer layer = {.kind = is_relu6(node) ? "Relu6" : NULL};
    for (size_t i = 0; !layer.kind && i < COUNT_OF(activations); i++) {
        if (!starts_with(node->source, activations[i].start)) continue;
        const char *rest = node->source + strlen(activations[i].start);
        int length = (int)strspn(rest, "0123456789.e+-");
        if (activations[i].argument ? strcmp(rest + length, ")") != 0 : *rest != '\0') continue;
        layer.kind = activations[i].kind;
        if (!activations[i].argument) break;
        OnnxArgument argument = {activations[i].argument, onnx_format(model, "%.*s", length, rest),
                                 NULL};
        if (!argument.text || !onnx_push(model, &layer.arguments, argument)) return false;
    }
    if (!layer.kind) return true;
    if (!(node->scope->layer = node->layer = onnx_alloc(model, sizeof layer))) return false;
    *node->layer = layer;
    return onnx_rewrite(model, node, "Layer*", "$0", node->inputs.items, 1);
}

// Its node's name if that looks chosen, or else its kind: "conv2d".
static const char *name_for_layer(OnnxTree *tree, const OnnxNode *node) {
    char kind[40] = "";
    size_t length = 0;
    for (const char *c = node->layer->kind; *c; c++) {
        if (length && isupper((unsigned char)*c)) kind[length++] = '_';
        kind[length++] = (char)tolower((unsigned char)*c);
    }
    bool is_chosen = !node->torch_scopes && *node->name != '/' && !node->scope->parent;
    return scope_new_name(tree, node->scope, is_chosen ? node->name : "", kind);
}

static bool settle_node(OnnxTree *tree, OnnxNode *node) {
    while (!node->scope->is_kept || (node->scope->layer && !node->layer))
        node->scope = node->scope->parent;
    if (!node->layer || node->scope->layer) return true;
    if (!(node->scope = scope_child(tree, node->scope, name_for_layer(tree, node)))) return false;
    node->scope->layer = node->layer;
    return node->scope->is_kept = true;
}

typedef struct {
    OnnxTree *tree;
    OnnxScope *scope;
} Inside;

// What is in a subgraph belongs to the module of the node that has it.
static bool settle_inside(void *context, OnnxNode *node) {
    const Inside *inside = context;
    node->scope = inside->scope;
    return settle_node(inside->tree, node);
}

bool onnx_arrange_scopes(OnnxTree *tree) {
    OnnxGraph *graph = tree->model->graph;
    bool ok = move_shared_work(tree->model);
    for (size_t i = 0; ok && i < graph->nodes.count; i++) survey(graph->nodes.items[i]);
    for (size_t i = 0; ok && i < graph->nodes.count; i++)
        ok = make_activation(tree->model, graph->nodes.items[i]);
    for (size_t i = 0; i < tree->by_path.count; i++) {
        OnnxScope *scope = tree->by_path.entries[i].value;
        if (scope->layer &&
            (!scope->parent || scope->is_disputed || scope->has_kept_child ||
             (scope->nodes > 1 && !scope->layer->is_named && !scope->layer->weights.count)))
            scope->layer = NULL;
    }
    for (size_t i = 0; ok && i < graph->nodes.count; i++) {
        OnnxNode *node = graph->nodes.items[i];
        ok = settle_node(tree, node);
        for (size_t j = 0; ok && j < node->attributes.count; j++) {
            OnnxGraph *inner = node->attributes.items[j].graph;
            ok = !inner || onnx_walk(inner, settle_inside, &(Inside){tree, node->scope});
        }
    }
    return ok;
}

// ---- The tree itself

static bool attach(OnnxModel *model, OnnxScope *scope) {
    for (; !scope->is_attached; scope = scope->parent) {
        scope->is_attached = true;
        if (!onnx_push(model, &scope->parent->children, scope)) return false;
    }
    return true;
}

static bool attach_node(void *context, OnnxNode *node) {
    for (size_t i = 0; i < node->inputs.count; i++) {
        const OnnxValue *input = node->inputs.items[i];
        if (input && input->owner && !attach(context, input->owner)) return false;
    }
    return attach(context, node->scope);
}

// The modules that an exporter leaves out, such as Dropout, leave gaps.
bool scope_make_list(OnnxModel *model, OnnxScope *scope) {
    size_t length = 0, count = scope->children.count;
    for (size_t i = 0; i < count; i++) {
        const char *name = scope->children.items[i]->name;
        if (!is_index(name)) return true;
        if (strtoul(name, NULL, 10) >= length) length = strtoul(name, NULL, 10) + 1;
    }
    if (!count || scope->tensors.count || length > 4 * count + 4) return true;
    OnnxScope **items = (OnnxScope **)onnx_alloc(model, length * sizeof(OnnxScope *));
    if (!items) return false;
    for (size_t i = 0; i < count; i++)
        items[strtoul(scope->children.items[i]->name, NULL, 10)] = scope->children.items[i];
    scope->children.items = items;
    scope->children.count = scope->children.capacity = length;
    return scope->is_list = true;
}

bool onnx_build_tree(OnnxTree *tree) {
    bool ok = onnx_walk(tree->model->graph, attach_node, tree->model);
    for (size_t i = 0; ok && i < tree->by_path.count; i++) {
        OnnxScope *scope = tree->by_path.entries[i].value;
        ok = !scope->tensors.count || attach(tree->model, scope);
    }
    for (size_t i = 1; ok && i < tree->by_path.count; i++)
        ok = scope_make_list(tree->model, tree->by_path.entries[i].value);
    return ok;
}
