// outline.c: cuts the graph into calls of modules, and writes the method for each.
//
// Within a scope, the nodes of one child gather in a group until some other node reads from it.
// Then the group closes and becomes a call. So nodes that an optimiser has shuffled come together
// again, and no call can depend on itself. It recurses on the depth of scopes alone.
#include <string.h>

#include "interp/onnx/function.h"
#include "interp/onnx/passes.h"

typedef struct OnnxGroup {
    OnnxScope *scope;
    OnnxGraph body;
    bool is_closed;
} Group;

typedef struct {
    OnnxTree *tree;
    OnnxModel *model;
    const Table *reserved;
    Table methods; // their names, by the path of the scope and their text
} Outliner;

static bool outline(Outliner *outliner, OnnxScope *scope, OnnxGraph *body);

static OnnxValue *read_at(const OnnxNode *node, size_t index) {
    size_t inputs = node->inputs.count;
    return index < inputs ? node->inputs.items[index] : node->captures.items[index - inputs];
}

static size_t read_count(const OnnxNode *node) { return node->inputs.count + node->captures.count; }

// ---- What a group takes and gives

static int argument_rank(const OnnxValue *value) {
    return value->form != FORM_TENSOR ? 2 : value->hint != NULL;
}

static bool find_inputs(OnnxModel *model, Group *group, size_t inside) {
    OnnxValues found = {0};
    size_t taken = ++model->marks;
    for (size_t i = 0; i < group->body.nodes.count; i++) {
        const OnnxNode *node = group->body.nodes.items[i];
        for (size_t j = 0; j < read_count(node); j++) {
            OnnxValue *value = read_at(node, j);
            if (value && value->mark == inside) value->tally++;
            if (!value || value->mark == inside || value->mark == taken ||
                (value->constant && (!value->owner || scope_contains(group->scope, value->owner))))
                continue;
            value->mark = taken;
            if (!onnx_push(model, &found, value)) return false;
        }
    }
    for (int rank = 0; rank <= 2; rank++) // plain tensors, then those such as masks, then sizes
        for (size_t i = 0; i < found.count; i++)
            if (argument_rank(found.items[i]) == rank &&
                !onnx_push(model, &group->body.inputs, found.items[i]))
                return false;
    return true;
}

static bool find_signature(OnnxModel *model, Group *group) {
    OnnxValues made = {0};
    size_t inside = ++model->marks;
    bool ok = true;
    for (size_t i = 0; i < group->body.nodes.count; i++) {
        const OnnxValues *outputs = &group->body.nodes.items[i]->outputs;
        for (size_t j = 0; ok && j < outputs->count; j++) {
            if (!outputs->items[j]) continue;
            outputs->items[j]->mark = inside;
            outputs->items[j]->tally = 0;
            ok = array_push(&made, outputs->items[j]) || fail_memory(model->err);
        }
    }
    ok = ok && find_inputs(model, group, inside);
    for (size_t i = 0; ok && i < made.count; i++)
        ok = made.items[i]->tally == made.items[i]->uses ||
             onnx_push(model, &group->body.outputs, made.items[i]);
    array_free(&made);
    return ok;
}

// ---- Calls

// A call's `scope` is the module that it calls, and its `name` is the method's.
static bool is_call(const OnnxNode *node) {
    return node->layer || onnx_is(node, "Call*") || onnx_is(node, "Each*");
}

static bool calls_forward(const OnnxNode *node) {
    return node->layer || strcmp(node->name, "forward") == 0;
}

static bool spell_call(void *context, OnnxNode *node) {
    const OnnxMethod *method = context;
    if (!is_call(node)) return true;
    Text source = {0};
    scope_spell(&source, "self", method->scope, node->scope);
    text_format(&source, "%s%s(", calls_forward(node) ? "" : ".",
                calls_forward(node) ? "" : node->name);
    for (size_t i = 0; i < node->inputs.count; i++)
        text_format(&source, "%s$%zu%s", i ? ", " : "", i, node->layer ? "" : ":plain");
    text_add(&source, ")");
    return (node->source = onnx_keep(method->model, &source)) != NULL;
}

// Gives the name of the scope's method that does this, which it adds if there is none yet.
static const char *add_method(Outliner *outliner, OnnxScope *scope, OnnxGraph *body) {
    OnnxModel *model = outliner->model;
    OnnxMethod method = {model, outliner->reserved, scope, "forward"};
    Text text = {0};
    text_format(&text, "%s\n", scope->path);
    bool ok = onnx_walk(body, spell_call, &method) &&
              onnx_write_method(&method, body, scope->parent ? NULL : &model->sizes, &text);
    const char *name = ok ? table_get(&outliner->methods, text_string(&text)) : NULL;
    if (!ok || name) {
        text_free(&text);
        return name;
    }
    const char *key = onnx_keep(model, &text);
    name = scope->methods.count ? onnx_format(model, "forward_%zu", scope->methods.count + 1)
                                : "forward";
    ok = key && name && onnx_set(model, &outliner->methods, key, (void *)name) &&
         onnx_push(model, &scope->methods, strchr(key + strlen(scope->path), '('));
    return ok ? name : NULL;
}

static bool add_call(OnnxModel *model, const Group *group, const char *op, const char *method,
                     OnnxGraph *into) {
    OnnxNode *call = method ? onnx_alloc(model, sizeof *call) : NULL;
    if (!call) return false;
    *call = (OnnxNode){method,
                       op,
                       "",
                       .inputs = group->body.inputs,
                       .outputs = group->body.outputs,
                       .scope = group->scope};
    if (call->outputs.count > 1) call->results = (int)call->outputs.count;
    return onnx_push(model, &into->nodes, call);
}

// Whether the body passes one value through all the scope's children, with the same other inputs.
static bool is_chain(const OnnxScope *scope, const OnnxGraph *body) {
    size_t next = 0, count = body->inputs.count;
    if (!count || body->outputs.count != 1) return false;
    const OnnxValue *carried = body->inputs.items[0];
    for (size_t i = 0; i < scope->children.count; i++) {
        if (!scope->children.items[i] && count == 1) continue;
        const OnnxNode *node = next < body->nodes.count ? body->nodes.items[next++] : NULL;
        if (!node || !is_call(node) || onnx_is(node, "Each*") || !calls_forward(node) ||
            node->scope != scope->children.items[i] || node->inputs.count != count ||
            node->results || node->inputs.items[0] != carried)
            return false;
        for (size_t j = 1; j < count; j++)
            if (node->inputs.items[j] != body->inputs.items[j]) return false;
        carried = node->outputs.items[0];
    }
    return next == body->nodes.count && carried && carried == body->outputs.items[0] &&
           carried->form == FORM_TENSOR && body->inputs.items[0]->form == FORM_TENSOR &&
           (count == 1 || next > 1);
}

// Whether the body only calls children side by side, as the user of a ModuleDict would.
static bool is_container(const OnnxGraph *body) {
    for (size_t i = 0; i < body->nodes.count; i++)
        if (!is_call(body->nodes.items[i])) return false;
    return body->nodes.count > 1 && body->outputs.count >= body->nodes.count;
}

// A list has no methods: it is called whole, or in a loop, or else its caller calls its items.
static bool close_group(Outliner *outliner, Group *group, OnnxGraph *into) {
    OnnxModel *model = outliner->model;
    OnnxGraph *body = &group->body;
    group->is_closed = true;
    if (!find_signature(model, group) || !outline(outliner, group->scope, body)) return false;
    if (!group->scope->is_list && !is_container(body))
        return add_call(model, group, "Call*", add_method(outliner, group->scope, body), into);
    if (group->scope->is_list && is_chain(group->scope, body))
        return add_call(model, group, body->inputs.count > 1 ? "Each*" : "Call*", "forward", into);
    for (size_t i = 0; i < body->nodes.count; i++)
        if (!onnx_push(model, &into->nodes, body->nodes.items[i])) return false;
    return true;
}

// The open group of this scope that the value comes from, or NULL.
static Group *group_of(const OnnxScope *scope, const OnnxValue *value) {
    const OnnxNode *maker = value ? value->producer : NULL;
    Group *group = maker ? maker->group : NULL;
    return group && group->scope->parent == scope && !group->is_closed ? group : NULL;
}

static bool gather(Outliner *outliner, OnnxScope *scope, OnnxNode *node, OnnxGraph *into) {
    OnnxModel *model = outliner->model;
    OnnxScope *child = scope_towards(scope, node->scope);
    bool is_own = child == scope || child->layer;
    Group *group = !is_own && child->group && !child->group->is_closed ? child->group : NULL;
    for (size_t i = 0; i < read_count(node); i++) {
        Group *other = group_of(scope, read_at(node, i));
        if (other && other != group && !close_group(outliner, other, into)) return false;
    }
    if (is_own) return onnx_push(model, &into->nodes, node);
    if (!group && !(group = child->group = onnx_alloc(model, sizeof *group))) return false;
    group->scope = child;
    node->group = group;
    return onnx_push(model, &group->body.nodes, node);
}

// Leaves in the body the scope's own nodes, and calls in place of the others.
static bool outline(Outliner *outliner, OnnxScope *scope, OnnxGraph *body) {
    OnnxGraph own = {0};
    for (size_t i = 0; i < body->nodes.count; i++)
        if (!gather(outliner, scope, body->nodes.items[i], &own)) return false;
    for (size_t i = 0; i < body->outputs.count; i++) {
        Group *group = group_of(scope, body->outputs.items[i]);
        if (group && !close_group(outliner, group, &own)) return false;
    }
    body->nodes = own.nodes;
    return true;
}

// The model itself is a list if it does no more than call its numbered children in turn.
static bool outline_root(Outliner *outliner) {
    OnnxScope *root = outliner->tree->root, plain = *root;
    OnnxGraph *graph = outliner->model->graph;
    if (!outline(outliner, root, graph) || !scope_make_list(outliner->model, root)) return false;
    if (root->is_list && graph->inputs.count == 1 && is_chain(root, graph)) return true;
    root->is_list = false;
    root->children = plain.children;
    return add_method(outliner, root, graph) != NULL;
}

bool onnx_outline(OnnxTree *tree, const Table *reserved) {
    Outliner outliner = {tree, tree->model, .reserved = reserved};
    bool ok = outline_root(&outliner);
    table_free(&outliner.methods);
    return ok;
}
