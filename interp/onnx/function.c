// function.c: statements and signatures.
#include <string.h>

#include "interp/onnx/writer.h"

// ---- Statements

static void write_body(Writer *writer, const OnnxGraph *graph);

static void put(Writer *writer, Text *line) {
    spell_line(writer->out, writer->indent, text_string(line));
    writer->failed |= line->failed;
    text_free(line);
}

static void put_brace(Writer *writer, const char *line) {
    spell_line(writer->out, writer->indent, line);
}

// Adds the names that a node's outputs get, with "_" for those that nothing reads.
static void write_targets(Writer *writer, const OnnxNode *node, size_t count, Text *line) {
    for (size_t i = 0; i < count; i++) {
        OnnxValue *output = i < node->outputs.count ? node->outputs.items[i] : NULL;
        text_format(line, "%s%s", i ? ", " : "",
                    output && writer_local(writer, output)->reads
                        ? writer_assign(writer, output, output->hint)
                        : "_");
    }
}

static void write_results(Writer *writer, const OnnxValues *results, size_t count, Wanted wanted,
                          Text *line) {
    for (size_t i = 0; i < count; i++) {
        if (i) text_add(line, ", ");
        writer_value(writer, results->items[i], wanted, line);
    }
}

static void write_return(Writer *writer, const OnnxGraph *graph, Wanted wanted) {
    Text line = {0};
    text_add(&line, graph->outputs.count ? "return " : "return");
    write_results(writer, &graph->outputs, graph->outputs.count, wanted, &line);
    put(writer, &line);
}

static void write_if(Writer *writer, const OnnxNode *node, Text *condition) {
    Text line = {0}, targets = {0};
    text_format(&line, "if %s {", text_string(condition));
    put(writer, &line);
    write_targets(writer, node, node->outputs.count, &targets);
    for (int side = 0; side < 2; side++) {
        const OnnxGraph *branch = onnx_attribute(node, side ? "else_branch" : "then_branch")->graph;
        writer->indent++;
        write_body(writer, branch);
        text_format(&line, "%s = ", text_string(&targets));
        write_results(writer, &branch->outputs, node->outputs.count, AS_TENSOR, &line);
        put(writer, &line);
        writer->indent--;
        put_brace(writer, side ? "}" : "} else {");
    }
    writer->failed |= targets.failed;
    text_free(&targets);
}

static void release_unread(Writer *writer, const OnnxValues *values) {
    for (size_t i = 0; i < values->count; i++) {
        const Local *local = writer_local(writer, values->items[i]);
        if (!local->reads && local->variable) local->variable->is_held = false;
    }
}

static void write_closure(Writer *writer, const OnnxNode *node) {
    const OnnxGraph *body = node->attributes.items[0].graph;
    Text line = {0};
    write_targets(writer, node, 1, &line);
    text_add(&line, " = fn(");
    for (size_t i = 0; i < body->inputs.count; i++)
        text_format(&line, "%s%s", i ? ", " : "",
                    writer_assign(writer, body->inputs.items[i], body->inputs.items[i]->hint));
    release_unread(writer, &body->inputs);
    text_add(&line, ") {");
    put(writer, &line);
    writer->indent++;
    write_body(writer, body);
    write_return(writer, body, AS_TENSOR);
    writer->indent--;
    put_brace(writer, "}");
}

// Passes a value through each module of a list. The source is that of a call of the list itself.
static void write_each(Writer *writer, const OnnxNode *node) {
    Text first = {0}, line = {0};
    writer_value(writer, node->inputs.items[0], AS_IT_IS, &first);
    const char *carried = writer_assign(writer, node->outputs.items[0], NULL);
    if (strcmp(carried, text_string(&first)) != 0) {
        text_format(&line, "%s = %s", carried, text_string(&first));
        put(writer, &line);
    }
    const char *item = writer_free_variable(writer, "block")->name;
    text_format(&line, "for %s in %.*s {", item, (int)strcspn(node->source, "("), node->source);
    put(writer, &line);
    text_format(&line, "%s = %s(%s", carried, item, carried);
    for (size_t i = 1; i < node->inputs.count; i++) {
        text_add(&line, ", ");
        writer_value(writer, node->inputs.items[i], AS_IT_IS, &line);
        writer_finish_read(writer, node->inputs.items[i]);
    }
    text_add(&line, ")");
    writer->indent++;
    put(writer, &line);
    writer->indent--;
    put_brace(writer, "}");
    writer->failed |= first.failed;
    text_free(&first);
}

static void write_statement(Writer *writer, const OnnxNode *node) {
    Text expression = {0}, line = {0};
    writer->freed = NULL;
    if (onnx_is(node, "Each*")) {
        write_each(writer, node);
        return;
    }
    writer_expression(writer, node, &expression);
    if (onnx_is(node, "If")) {
        write_if(writer, node, &expression);
    } else if (onnx_is(node, "Closure*")) {
        write_closure(writer, node);
    } else {
        write_targets(writer, node, node->results ? (size_t)node->results : 1, &line);
        text_add(&line, " = ");
        spell_operand(&line, &expression, node->results == 1 ? PRECEDENCE_ATOM : 0);
        if (node->results == 1) text_add(&line, "[0]");
        put(writer, &line);
    }
    for (size_t i = 0; i < node->captures.count; i++)
        writer_finish_read(writer, node->captures.items[i]);
    writer->failed |= expression.failed;
    text_free(&expression);
}

static void write_body(Writer *writer, const OnnxGraph *graph) {
    writer_plan(writer, graph);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = graph->nodes.items[i];
        OnnxValue *output = node->outputs.items[0];
        if (!output || !writer_local(writer, output)->is_inlined) write_statement(writer, node);
    }
}

// ---- Signatures

static void write_type(const OnnxType *type, Text *line) {
    DType dtype = DTYPE_F32;
    if (!onnx_dtype(type->element, &dtype)) return;
    text_format(line, ": %s[", dtype == DTYPE_F32 ? "" : dtype_name(dtype));
    if (!type->has_rank) text_add(line, "...");
    for (int axis = 0; axis < type->rank; axis++) {
        const OnnxSize *size = &type->sizes[axis];
        if (axis) text_add(line, ", ");
        if (size->size >= 0)
            spell_integer(line, size->size);
        else
            text_add(line, size->value ? size->value->hint : "_");
    }
    text_add(line, "]");
}

bool onnx_write_method(const OnnxMethod *method, const OnnxGraph *graph, const OnnxValues *sizes,
                       Text *out) {
    Writer writer = {method, method->model, ++method->model->marks, .out = out, .indent = 1};
    Text line = {0};
    writer_count_reads(&writer, graph);
    for (size_t i = 0; sizes && i < sizes->count; i++) {
        writer_assign(&writer, sizes->items[i], sizes->items[i]->hint);
        writer_local(&writer, sizes->items[i])->reads++; // so its variable is never let go
    }
    text_format(&line, "fn %s(", method->name);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        OnnxValue *input = graph->inputs.items[i];
        const char *hint = sizes                             ? input->name
                           : i || input->form != FORM_TENSOR ? input->hint
                                                             : NULL;
        text_format(&line, "%s%s", i ? ", " : "", writer_assign(&writer, input, hint));
        if (sizes) write_type(&input->type, &line);
    }
    text_add(&line, ") {");
    put(&writer, &line);
    writer.indent++;
    write_body(&writer, graph);
    write_return(&writer, graph, sizes ? AS_TENSOR : AS_IT_IS);
    writer.indent--;
    put_brace(&writer, "}");
    table_free(&writer.variables);
    return !(writer.failed || out->failed) || fail_memory(method->model->err);
}
