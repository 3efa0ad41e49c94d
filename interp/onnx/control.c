// control.c: If becomes a statement, and Loop and Scan calls of stdlib/onnx/control.nnl that are
// given their bodies as functions.
#include "interp/onnx/passes.h"
#include "interp/onnx/spelling.h"

bool onnx_is_control(const OnnxNode *node) {
    return onnx_is(node, "If") || onnx_is(node, "Loop") ||
           (onnx_is(node, "Scan") && node->opset > 8);
}

bool onnx_add_closure(OnnxModel *model, OnnxNode *node, const OnnxAttribute *attribute) {
    OnnxValue *last = node->outputs.items[node->outputs.count - 1];
    OnnxValue *closure = onnx_derive(model, last, "Closure*", "", NULL, 0);
    if (!closure || !onnx_push(model, &closure->producer->attributes, *attribute)) return false;
    closure->hint = "body";
    node->attributes.items[attribute - node->attributes.items].graph = NULL;
    return onnx_push(model, &node->inputs, closure);
}

static bool check_body(OnnxModel *model, const OnnxNode *node, const char *name, size_t inputs,
                       size_t outputs) {
    const OnnxAttribute *body = onnx_attribute(node, name);
    if (!body || !body->graph)
        return fail(model->err, "the %s needs a graph as its '%s'", onnx_label(node).text, name);
    return (body->graph->inputs.count == inputs && body->graph->outputs.count >= outputs) ||
           fail(model->err, "the '%s' of the %s must take %zu values and give %zu", name,
                onnx_label(node).text, inputs, outputs);
}

static void add_inputs(Text *source, size_t first, size_t end) {
    text_add(source, "[");
    for (size_t i = first; i < end; i++) text_format(source, "%s$%zu", i > first ? ", " : "", i);
    text_add(source, "]");
}

static bool write_loop(OnnxModel *model, OnnxNode *node, Text *source) {
    while (node->inputs.count < 2)
        if (!onnx_push(model, &node->inputs, NULL)) return false;
    size_t count = node->inputs.count;
    size_t outputs = node->outputs.count > count - 2 ? node->outputs.count : count - 2;
    if (!check_body(model, node, "body", count, 1 + outputs)) return false;
    OnnxGraph *body = onnx_attribute(node, "body")->graph;
    body->inputs.items[0]->hint = "i";
    body->inputs.items[1]->hint = "going";
    node->results = (int)body->outputs.count - 1;
    text_format(source, "onnx_loop($%zu, $0:number, $1, ", count);
    add_inputs(source, 2, count);
    if ((size_t)node->results > count - 2)
        text_format(source, ", gathered = %zu", (size_t)node->results - (count - 2));
    text_add(source, ")");
    return true;
}

static bool write_scan(OnnxModel *model, OnnxNode *node, Text *source) {
    static const char *const settings[] = {"scan_input_axes", "scan_input_directions",
                                           "scan_output_axes", "scan_output_directions"};
    size_t count = node->inputs.count, scanned = (size_t)onnx_int(node, "num_scan_inputs", 0);
    if (scanned < 1 || scanned > count)
        return fail(model->err, "the 'num_scan_inputs' of the %s must be from 1 to %zu",
                    onnx_label(node).text, count);
    if (!check_body(model, node, "body", count, node->outputs.count)) return false;
    node->results = (int)onnx_attribute(node, "body")->graph->outputs.count;
    text_format(source, "onnx_scan($%zu, ", count);
    add_inputs(source, 0, count - scanned);
    text_add(source, ", ");
    add_inputs(source, count - scanned, count);
    text_format(source, ", gathered = %d", node->results - (int)(count - scanned));
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const OnnxAttribute *setting = onnx_attribute(node, settings[i]);
        if (!setting) continue;
        text_format(source, ", %s = ", settings[i] + sizeof "scan_" - 1);
        spell_integers(source, setting->ints.items, setting->ints.count);
    }
    text_add(source, ")");
    return true;
}

bool onnx_lower_control(OnnxModel *model, OnnxNode *node, Table *files) {
    if (onnx_is(node, "If")) {
        node->source = "$0";
        return (node->inputs.count == 1 ||
                fail(model->err, "the %s takes one input", onnx_label(node).text)) &&
               check_body(model, node, "then_branch", 0, node->outputs.count) &&
               check_body(model, node, "else_branch", 0, node->outputs.count);
    }
    Text source = {0};
    bool ok =
        onnx_is(node, "Loop") ? write_loop(model, node, &source) : write_scan(model, node, &source);
    ok = ok && (node->source = onnx_keep(model, &source)) &&
         onnx_add_closure(model, node, onnx_attribute(node, "body")) &&
         onnx_set(model, files, "control", NULL);
    text_free(&source);
    return ok;
}
