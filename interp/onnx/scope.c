// scope.c: makes scopes, and finds the way between them.
#include "interp/onnx/scope.h"

#include <string.h>

#include "interp/onnx/spelling.h"

enum { MAX_SCOPE_DEPTH = 24 }; // deeper names are ignored

bool onnx_tree_start(OnnxTree *tree, OnnxModel *model) {
    *tree = (OnnxTree){model, .root = onnx_alloc(model, sizeof *tree->root)};
    if (tree->root) *tree->root = (OnnxScope){"", "", .is_kept = true, .is_attached = true};
    return tree->root && onnx_set(model, &tree->by_path, "", tree->root);
}

void onnx_tree_free(OnnxTree *tree) {
    table_free(&tree->by_path);
    table_free(&tree->taken);
}

// No member may have the name of a method.
static const char *member_name(OnnxModel *model, const char *name, const char *otherwise) {
    if (is_index(name) || strcmp(name, "self") == 0) return name;
    name = onnx_identifier(model, name, otherwise);
    size_t stem = strlen("forward");
    bool is_method = name && starts_with(name, "forward") &&
                     (!name[stem] || (name[stem] == '_' && is_index(name + stem + 1)));
    return is_method ? onnx_format(model, "%s_", name) : name;
}

static const char *path_of(OnnxModel *model, const OnnxScope *parent, const char *name) {
    return name ? onnx_format(model, "%s%s%s", parent->path, parent->parent ? "." : "", name)
                : NULL;
}

OnnxScope *scope_child(OnnxTree *tree, OnnxScope *parent, const char *name) {
    OnnxModel *model = tree->model;
    Text path = {0};
    if (!parent || !name || !(name = member_name(model, name, "block"))) return NULL;
    text_format(&path, "%s%s%s", parent->path, parent->parent ? "." : "", name);
    OnnxScope *child = path.failed ? NULL : table_get(&tree->by_path, path.bytes);
    if (child || !(child = onnx_alloc(model, sizeof *child))) {
        text_free(&path);
        return child;
    }
    *child =
        (OnnxScope){.path = onnx_keep(model, &path), .parent = parent, .depth = parent->depth + 1};
    if (!onnx_set(model, &tree->by_path, child->path, child) ||
        !onnx_set(model, &tree->taken, child->path, NULL))
        return NULL;
    child->name = child->path + strlen(child->path) - strlen(name);
    return child;
}

OnnxScope *scope_at(OnnxTree *tree, OnnxScope *from, const char *path, size_t length) {
    for (const char *end = path + length; from && path < end && from->depth < MAX_SCOPE_DEPTH;
         path++) {
        char name[128] = "";
        const char *dot = memchr(path, '.', (size_t)(end - path));
        size_t size = (size_t)((dot ? dot : end) - path);
        memcpy(name, path, size < sizeof name ? size : sizeof name - 1);
        if (size) from = scope_child(tree, from, name);
        path += size;
    }
    return from;
}

const char *scope_new_name(OnnxTree *tree, const OnnxScope *scope, const char *name,
                           const char *otherwise) {
    OnnxModel *model = tree->model;
    const char *member = is_index(name) ? otherwise : member_name(model, name, otherwise);
    const char *path = onnx_unique(model, &tree->taken, path_of(model, scope, member));
    return path ? path + strlen(scope->path) + (scope->parent != NULL) : NULL;
}

OnnxScope *scope_common(OnnxScope *a, OnnxScope *b) {
    while (a != b) {
        if (a->depth > b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return a;
}

OnnxScope *scope_towards(const OnnxScope *outer, OnnxScope *inner) {
    while (inner->depth > outer->depth + 1) inner = inner->parent;
    return inner;
}

bool scope_contains(const OnnxScope *outer, const OnnxScope *inner) {
    while (inner->depth > outer->depth) inner = inner->parent;
    return inner == outer;
}

void scope_spell(Text *out, const char *start, const OnnxScope *from, const OnnxScope *to) {
    if (to == from) {
        text_add(out, start);
        return;
    }
    scope_spell(out, start, from, to->parent);
    text_format(out, to->parent->is_list ? "[%s]" : ".%s", to->name);
}

bool is_chosen_path(const char *name) {
    return *name && !strpbrk(name, ":/") && !is_index(name) && !ends_with(name, ".") &&
           !(starts_with(name, "val_") && is_index(name + strlen("val_")));
}
