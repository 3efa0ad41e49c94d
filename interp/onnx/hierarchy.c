// hierarchy.c: gives each node the scope of the PyTorch module that it came from.
//
// The dynamo exporter notes that on the node, and the older one puts it in the node's name. But
// only the names of weights are true paths, so where they disagree with a scope, they move it.
#include <ctype.h>
#include <string.h>

#include "interp/onnx/passes.h"

// ---- What a node says of itself

// Takes the next string of a Python list such as ['', 'encoder', 'encoder.0'].
static const char *next_quoted(const char **list, size_t *length) {
    const char *open = *list ? strchr(*list, '\'') : NULL,
               *close = open ? strchr(open + 1, '\'') : NULL;
    if (!close) return NULL;
    *list = close + 1;
    *length = (size_t)(close - open - 1);
    return open + 1;
}

// Each entry is a whole path, but for the last, which names the node.
static OnnxScope *scope_by_notes(OnnxTree *tree, const OnnxNode *node) {
    const char *paths = node->torch_scopes, *classes = node->torch_classes, *path = NULL;
    OnnxScope *scope = tree->root;
    for (size_t length = 0; (path = next_quoted(&paths, &length)) && strchr(paths, '\'');) {
        size_t size = 0;
        const char *class = next_quoted(&classes, &size);
        const char *call = memchr(path, '@', length); // "block@1" is a second call
        if (!(scope = scope_at(tree, tree->root, path, call ? (size_t)(call - path) : length)))
            return NULL;
        if (!class || scope->kind) continue;
        const char *dot = memrchr(class, '.', size), *name = dot ? dot + 1 : class;
        if (!(scope->kind = onnx_format(tree->model, "%.*s", (int)(class + size - name), name)))
            return NULL;
    }
    return scope;
}

// The length of a part without the mark of a later call on an index, as in "stem.0_1".
static size_t without_call(const char *part, size_t length) {
    size_t mark = length, index = 0;
    while (mark && isdigit((unsigned char)part[mark - 1])) mark--;
    if (mark == length || mark < 2 || part[--mark] != '_') return length;
    for (index = mark; index && isdigit((unsigned char)part[index - 1]);) index--;
    return index < mark && (!index || part[index - 1] == '.') ? mark : length;
}

// In "/stem/stem.0/Conv", the item of a list repeats the list's name.
static OnnxScope *scope_by_name(OnnxTree *tree, const char *name) {
    OnnxScope *scope = tree->root;
    const char *part = name + 1, *last = part;
    size_t last_length = 0;
    for (const char *end = NULL; scope && (end = strchr(part, '/')); part = end + 1) {
        size_t length = without_call(part, (size_t)(end - part));
        bool repeats = last_length && last_length < length && part[last_length] == '.' &&
                       memcmp(part, last, last_length) == 0;
        size_t skipped = repeats ? last_length + 1 : 0;
        scope = scope_at(tree, scope, part + skipped, length - skipped);
        last = part;
        last_length = length;
    }
    return scope;
}

// ---- What its weights say

// Whether `name` is `stem`, or that of a later call of it: "relu_1".
static bool is_call_of(const char *name, const char *stem) {
    size_t length = strlen(stem);
    return starts_with(name, stem) &&
           (!name[length] || (name[length] == '_' && name[length + 1] &&
                              !name[length + 1 + strspn(name + length + 1, "0123456789")]));
}

static void move_scope(OnnxScope *scope, OnnxScope *place) {
    for (; scope->parent && place->parent && scope != place && is_call_of(scope->name, place->name);
         scope = scope->parent, place = place->parent)
        if (!scope->alias) scope->alias = place;
}

// An exporter may store equal tensors once, so a name counts only if it agrees with the scope.
static bool follow_weights(OnnxTree *tree, OnnxNode *node) {
    for (size_t i = 0; node->layer && i < node->layer->weights.count; i++) {
        const OnnxWeight *weight = &node->layer->weights.items[i];
        const char *name = weight->value->name, *dot = strrchr(name, '.');
        if (!dot || !is_chosen_path(name) || strcmp(dot + 1, weight->name) != 0) continue;
        OnnxScope *place = scope_at(tree, tree->root, name, (size_t)(dot - name));
        if (!place) return false;
        bool is_shared = weight->value->tally > 1, has_scope = node->scope && node->scope->parent;
        if (has_scope && is_shared && node->scope != place &&
            (strcmp(node->scope->name, place->name) == 0 ||
             !is_call_of(node->scope->name, place->name)))
            continue;
        if (has_scope) move_scope(node->scope, place);
        node->scope = place;
        node->layer->is_named = true;
        break;
    }
    return true;
}

static bool count_holders(void *context, OnnxNode *node) {
    (void)context;
    for (size_t i = 0; node->layer && i < node->layer->weights.count; i++)
        node->layer->weights.items[i].value->tally++;
    return true;
}

static bool read_scope(OnnxTree *tree, OnnxNode *node) {
    if (node->torch_scopes || *node->name == '/') {
        node->scope =
            node->torch_scopes ? scope_by_notes(tree, node) : scope_by_name(tree, node->name);
        if (!node->scope) return false;
    }
    return follow_weights(tree, node);
}

// A scope goes where its alias is, or else follows its parent.
static OnnxScope *moved(OnnxTree *tree, OnnxScope *scope) {
    if (scope->alias || !scope->parent) return scope->alias ? scope->alias : scope;
    OnnxScope *parent = moved(tree, scope->parent);
    return parent == scope->parent ? scope : scope_child(tree, parent, scope->name);
}

// A node that says nothing lies in the scope that holds the nodes before and after it.
static void fill_gaps(OnnxTree *tree, OnnxGraph *graph) {
    OnnxScope *before = tree->root;
    size_t gap = 0;
    for (size_t i = 0; i <= graph->nodes.count; i++) {
        const OnnxNode *node = i < graph->nodes.count ? graph->nodes.items[i] : NULL;
        if (node && !node->scope) continue;
        OnnxScope *after = !node ? tree->root : node->scope;
        for (; gap < i; gap++) graph->nodes.items[gap]->scope = scope_common(before, after);
        before = after;
        gap = i + 1;
    }
}

bool onnx_find_scopes(OnnxTree *tree) {
    OnnxGraph *graph = tree->model->graph;
    onnx_walk(graph, count_holders, NULL);
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!read_scope(tree, graph->nodes.items[i])) return false;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        OnnxNode *node = graph->nodes.items[i];
        if (node->scope && !(node->layer && node->layer->is_named) &&
            !(node->scope = moved(tree, node->scope)))
            return false;
    }
    fill_gaps(tree, graph);
    return true;
}
