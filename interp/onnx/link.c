// link.c: copies the graph that was read into one whose nodes point at their values.
//
// A subgraph sees the names of the graphs around it, and a function only its own. A call of a
// function gives way to a copy of its body.
#include <string.h>

#include "interp/onnx/graph.h"

enum { MAX_DEPTH = 64, MAX_INLINED = 1000000, INPUTS_OF_NODE = 8, BYTES_OF_NODE = 256 };

typedef struct {
    OnnxModel *model;
    Table functions; // by key_of
    size_t inlined;  // nodes
    int depth;
} Linker;

typedef struct Names {
    Table values;
    const struct Names *outer;
    OnnxGraph *graph; // where the nodes go
    const OnnxOpsets *opsets;
    const OnnxNode *call; // that is being inlined, or NULL
    const OnnxFunction *function;
} Names;

static bool link_graph(Linker *linker, const OnnxGraph *read, Names names, OnnxGraph **graph);
static bool link_nodes(Linker *linker, const OnnxGraph *read, Names *names);

static OnnxValue *find(const Names *names, const char *name) {
    for (; names; names = names->outer) {
        OnnxValue *value = table_get(&names->values, name);
        if (value) return value;
    }
    return NULL;
}

static OnnxValue *declare(Linker *linker, Names *names, OnnxValue like) {
    if (table_get(&names->values, like.name)) {
        fail(linker->model->err, "two values have the name '%s'", like.name);
        return NULL;
    }
    OnnxValue *value = onnx_alloc(linker->model, sizeof *value);
    if (!value || !onnx_set(linker->model, &names->values, like.name, value)) return NULL;
    *value = like;
    if (!value->constant) value->graph = names->graph;
    return value;
}

static bool find_all(Linker *linker, const Names *names, const OnnxNode *node,
                     const OnnxNames *wanted, OnnxValues *values) {
    for (size_t i = 0; i < wanted->count; i++) {
        const char *name = wanted->items[i];
        OnnxValue *value = *name ? find(names, name) : NULL;
        bool is_omitted = !*name || (names->call && table_index(&names->values, name) >= 0);
        for (const Names *outer = names->outer; outer && !value; outer = outer->outer)
            is_omitted = is_omitted || table_index(&outer->values, name) >= 0;
        if (!value && !is_omitted)
            return fail(linker->model->err, "the %s reads '%s', which nothing gives",
                        onnx_label(node).text, name);
        if (!onnx_push(linker->model, values, value)) return false;
    }
    while (values->count && !values->items[values->count - 1]) values->count--;
    return true;
}

static const OnnxAttribute *referent(const Names *names, const char *name) {
    if (!names->call) return NULL;
    const OnnxAttribute *given = onnx_attribute(names->call, name);
    return given ? given
                 : onnx_attribute(&(OnnxNode){.attributes = names->function->defaults}, name);
}

static bool link_attributes(Linker *linker, const OnnxNode *read, const Names *names,
                            OnnxNode *node) {
    for (size_t i = 0; i < read->attributes.count; i++) {
        const OnnxAttribute *own = &read->attributes.items[i];
        const OnnxAttribute *found = own->reference ? referent(names, own->reference) : own;
        if (!found || found->reference) continue;
        OnnxAttribute attribute = *found;
        attribute.name = own->name;
        if (attribute.graph && found != own)
            return fail(linker->model->err,
                        "the %s takes a graph from its function's caller, "
                        "which is not supported",
                        onnx_label(read).text);
        Names inner = *names;
        inner.outer = names;
        if (attribute.graph && !link_graph(linker, own->graph, inner, &attribute.graph))
            return false;
        if (!onnx_push(linker->model, &node->attributes, attribute)) return false;
    }
    return true;
}

static int opset_of(const OnnxOpsets *opsets, const char *domain) {
    for (size_t i = 0; i < opsets->count; i++)
        if (strcmp(opsets->items[i].domain, domain) == 0) return opsets->items[i].version;
    return 0;
}

static const char *key_of(OnnxModel *model, const char *domain, const char *name,
                          const char *overload) {
    return onnx_format(model, "%s\n%s\n%s", domain, name, overload);
}

static bool bind_results(Linker *linker, const OnnxNode *call, const Names *names) {
    const OnnxValues *results = &names->function->body.outputs;
    for (size_t i = 0; i < call->outputs.count; i++) {
        OnnxValue *output = call->outputs.items[i];
        OnnxValue *result = i < results->count ? find(names, results->items[i]->name) : NULL;
        if (!output) continue;
        if (!result)
            return fail(linker->model->err, "the function %s does not give '%s'", call->op,
                        output->name);
        OnnxValue *copy = onnx_derive(linker->model, output, "Identity", NULL, &result, 1);
        if (!copy || !onnx_push(linker->model, &names->graph->nodes, copy->producer)) return false;
        output->producer = copy->producer;
        output->producer->outputs.items[0] = output;
    }
    return true;
}

static bool inline_call(Linker *linker, const OnnxNode *call, OnnxFunction *function,
                        OnnxGraph *graph) {
    Error *err = linker->model->err;
    const OnnxValues *parameters = &function->body.inputs;
    if (function->is_open) return fail(err, "the function %s calls itself", function->name);
    if (call->inputs.count > parameters->count)
        return fail(err, "the %s has more inputs than its function", onnx_label(call).text);
    Names names = {.graph = graph, .opsets = &function->opsets, .call = call, .function = function};
    bool ok = true;
    for (size_t i = 0; ok && i < parameters->count; i++)
        ok =
            onnx_set(linker->model, &names.values, parameters->items[i]->name, onnx_input(call, i));
    function->is_open = true;
    ok = ok && link_nodes(linker, &function->body, &names) && bind_results(linker, call, &names);
    function->is_open = false;
    table_free(&names.values);
    return ok;
}

// Counts what is copied for a call of a function. A large node or subgraph counts as several.
static bool count_inlined(Linker *linker, const Names *names, size_t nodes) {
    if (names->call) linker->inlined += nodes;
    return linker->inlined <= MAX_INLINED ||
           fail(linker->model->err, "its functions come to over %d nodes", MAX_INLINED);
}

static size_t weight_of(const OnnxNode *node) {
    size_t bytes = strlen(node->domain) + strlen(node->op) + strlen(node->overload);
    size_t parts = node->output_names.count + node->attributes.count;
    return (parts ? parts : 1) + node->input_names.count / INPUTS_OF_NODE + bytes / BYTES_OF_NODE;
}

static bool link_node(Linker *linker, const OnnxNode *read, const Names *names) {
    OnnxModel *model = linker->model;
    if (!count_inlined(linker, names, weight_of(read))) return false;
    OnnxNode *node = onnx_alloc(model, sizeof *node);
    if (!node) return false;
    *node = *read;
    node->attributes = (OnnxAttributes){0};
    node->opset = opset_of(names->opsets, node->domain);
    if (!node->opset) node->opset = opset_of(&model->opsets, node->domain);
    if (names->call) { // it stands where the call did
        node->name = names->call->name;
        node->torch_scopes = names->call->torch_scopes;
        node->torch_classes = names->call->torch_classes;
    }
    if (!find_all(linker, names, read, &read->input_names, &node->inputs) ||
        !find_all(linker, names, read, &read->output_names, &node->outputs) ||
        !link_attributes(linker, read, names, node))
        return false;
    for (size_t i = 0; i < node->outputs.count; i++)
        if (node->outputs.items[i]) node->outputs.items[i]->producer = node;

    const char *key =
        linker->functions.count ? key_of(model, node->domain, node->op, node->overload) : "";
    if (!key) return false;
    OnnxFunction *function = table_get(&linker->functions, key);
    return function ? inline_call(linker, node, function, names->graph)
                    : onnx_push(model, &names->graph->nodes, node);
}

// All the outputs come first, so that the nodes may be in any order.
static bool link_nodes(Linker *linker, const OnnxGraph *read, Names *names) {
    if (linker->depth == MAX_DEPTH)
        return fail(linker->model->err, "its functions are nested over %d deep", MAX_DEPTH);
    bool ok = true;
    for (size_t i = 0; i < read->nodes.count; i++) {
        const OnnxNames *outputs = &read->nodes.items[i]->output_names;
        for (size_t j = 0; ok && j < outputs->count; j++)
            ok = !*outputs->items[j] ||
                 declare(linker, names, (OnnxValue){.name = outputs->items[j]});
    }
    linker->depth++;
    for (size_t i = 0; ok && i < read->nodes.count; i++)
        ok = link_node(linker, read->nodes.items[i], names);
    linker->depth--;
    return ok;
}

static bool link_inputs(Linker *linker, const OnnxGraph *read, Names *names) {
    for (size_t i = 0; i < read->initializers.count; i++)
        if (!declare(linker, names, *read->initializers.items[i])) return false;
    for (size_t i = 0; i < read->inputs.count; i++) {
        OnnxValue *input = table_get(&names->values, read->inputs.items[i]->name);
        if (input && input->constant) continue; // an initializer may be listed as an input too
        input = declare(linker, names, *read->inputs.items[i]);
        if (!input || !onnx_push(linker->model, &names->graph->inputs, input)) return false;
    }
    return true;
}

static void describe(const Names *names, const OnnxValues *descriptions) {
    for (size_t i = 0; i < descriptions->count; i++) {
        OnnxValue *value = table_get(&names->values, descriptions->items[i]->name);
        if (value && value->producer) value->type = descriptions->items[i]->type;
    }
}

static bool link_graph(Linker *linker, const OnnxGraph *read, Names names, OnnxGraph **graph) {
    size_t values = read->initializers.count + read->inputs.count + read->outputs.count;
    if (!count_inlined(linker, &names, values)) return false;
    names.values = (Table){0};
    names.graph = *graph = onnx_alloc(linker->model, sizeof **graph);
    bool ok = *graph && link_inputs(linker, read, &names) && link_nodes(linker, read, &names);
    describe(&names, &read->described);
    describe(&names, &read->outputs);
    for (size_t i = 0; ok && i < read->outputs.count; i++) {
        OnnxValue *output = find(&names, read->outputs.items[i]->name);
        ok = output ? onnx_push(linker->model, &(*graph)->outputs, output)
                    : fail(linker->model->err, "nothing gives the output '%s'",
                           read->outputs.items[i]->name);
    }
    table_free(&names.values);
    return ok;
}

bool onnx_link(OnnxModel *model) {
    Linker linker = {.model = model};
    bool ok = true;
    for (size_t i = 0; ok && i < model->functions.count; i++) {
        OnnxFunction *function = &model->functions.items[i];
        ok =
            onnx_set(model, &linker.functions,
                     key_of(model, function->domain, function->name, function->overload), function);
    }
    ok = ok && link_graph(&linker, model->graph, (Names){.opsets = &model->opsets}, &model->graph);
    if (ok) model->graph->is_main = true;
    table_free(&linker.functions);
    return ok;
}
