// expression.c: fills the holes of a node's source with literals, variables and other expressions.
#include <string.h>

#include "interp/onnx/writer.h"

enum { INLINE_WIDTH = 72, INLINE_DEPTH = 4, NAME_WIDTH = 4 };

// ---- Deciding what is written where it is read

// A node holds what its subgraphs capture until it ends, and a loop what it passes to each module.
// That counts as one more read.
void writer_count_reads(Writer *writer, const OnnxGraph *graph) {
    for (size_t i = 0; i < graph->outputs.count; i++)
        writer_local(writer, graph->outputs.items[i])->reads++;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = graph->nodes.items[i];
        for (Hole hole = {.end = node->source}; next_hole(hole.end, &hole);)
            if (onnx_input(node, hole.input))
                writer_local(writer, node->inputs.items[hole.input])->reads++;
        for (size_t j = 1; onnx_is(node, "Each*") && j < node->inputs.count; j++)
            writer_local(writer, node->inputs.items[j])->reads++;
        for (size_t j = 0; j < node->captures.count; j++)
            writer_local(writer, node->captures.items[j])->reads++;
        for (size_t j = 0; j < node->attributes.count; j++)
            if (node->attributes.items[j].graph)
                writer_count_reads(writer, node->attributes.items[j].graph);
    }
}

static bool is_statement(const OnnxNode *node) {
    return onnx_is(node, "If") || onnx_is(node, "Closure*") || onnx_is(node, "Each*");
}

static size_t width_of(Writer *writer, OnnxValue *value) {
    const Local *local = value ? writer_local(writer, value) : NULL;
    if (local && local->is_inlined) return local->width;
    if (value && value->member) return strlen(value->member) + strlen("self.");
    if (value && value->constant)
        return NAME_WIDTH * (size_t)shape_elements(&value->constant->shape);
    return value && value->hint ? strlen(value->hint) : NAME_WIDTH;
}

// Measures the node's expression, and gives its widest input that is written in place, or NULL.
static Local *measure(Writer *writer, const OnnxNode *node, Local *size) {
    Local *widest = NULL;
    size->width = strlen(node->source);
    size->depth = 0;
    for (Hole hole = {.end = node->source}; next_hole(hole.end, &hole);) {
        OnnxValue *input = onnx_input(node, hole.input);
        Local *local = input ? writer_local(writer, input) : NULL;
        size->width += width_of(writer, input) - (size_t)(hole.end - hole.start);
        if (!local || !local->is_inlined) continue;
        if (!widest || local->width > widest->width) widest = local;
        size_t depth = local->depth + (*hole.end != '.' && input->form == FORM_TENSOR);
        if (depth > size->depth) size->depth = depth;
    }
    return widest;
}

void writer_plan(Writer *writer, const OnnxGraph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = graph->nodes.items[i];
        Local size = {0};
        for (Local *widest = measure(writer, node, &size);
             widest && (size.width > INLINE_WIDTH || size.depth >= INLINE_DEPTH);
             widest = measure(writer, node, &size))
            widest->is_inlined = false;
        OnnxValue *output = node->outputs.items[0];
        if (node->results || is_statement(node) || !output) continue;
        Local *local = writer_local(writer, output);
        local->is_inlined = local->reads == 1 && !output->is_named;
        local->node = node;
        local->width = size.width;
        local->depth = size.depth;
    }
}

// ---- Expressions

void spell_operand(Text *out, Text *operand, int precedence) {
    bool needs_brackets = precedence_of(text_string(operand)) < precedence;
    text_format(out, needs_brackets ? "(%s)" : "%s", text_string(operand));
    out->failed |= operand->failed;
    text_free(operand);
}

static bool is_literal(const OnnxValue *value) { return value->constant && !value->owner; }

static void write_literal(const OnnxValue *value, Wanted wanted, Text *out) {
    if (wanted == AS_IT_IS) wanted = value->form == FORM_TENSOR ? AS_TENSOR : AS_LIST;
    if (wanted == AS_NUMBER && shape_elements(&value->constant->shape) == 1)
        spell_element(out, value->constant, 0);
    else if (wanted == AS_TENSOR)
        spell_tensor(out, value->constant);
    else
        spell_elements(out, value->constant);
}

void writer_value(Writer *writer, OnnxValue *value, Wanted wanted, Text *out) {
    if (!value || is_literal(value)) {
        value ? write_literal(value, wanted, out) : text_add(out, "none");
        return;
    }
    Text held = {0};
    const Local *local = writer_local(writer, value);
    if (local->is_inlined) {
        writer_expression(writer, local->node, &held);
    } else if (local->variable) {
        text_add(&held, local->variable->name);
    } else if (value->owner) {
        scope_spell(&held, "self", writer->method->scope, value->owner);
        text_format(&held, ".%s", value->member);
    }
    writer_finish_read(writer, value);

    const char *before = "", *after = "";
    if (value->form == FORM_TENSOR) {
        after = wanted == AS_LIST ? ".tolist()" : wanted == AS_NUMBER ? ".item()" : "";
    } else if (wanted == AS_TENSOR) {
        before = "tensor(";
        after = value->form == FORM_LIST ? ", i64)" : ")";
    } else if (value->form == FORM_LIST && wanted == AS_NUMBER) {
        after = "[0]";
    }
    text_add(out, before);
    spell_operand(out, &held, *after && !*before ? PRECEDENCE_ATOM : 0);
    text_add(out, after);
}

// Whether a plain number in its place leaves the shape of the result as it is.
static bool can_be_number(const OnnxValue *value, const OnnxValue *other) {
    double number = 0;
    if (value->form == FORM_NUMBER && !value->constant) return true;
    return is_literal(value) && onnx_number(value, &number) &&
           (onnx_rank(value) == 0 || onnx_rank(value) <= onnx_rank(other));
}

// The operand that stays a tensor, and so sets the dtype: the first that is no number, if any.
static const OnnxValue *leading_operand(const OnnxNode *node) {
    const OnnxValue *leader = NULL;
    for (Hole hole = {.end = node->source}; next_hole(hole.end, &hole);) {
        const OnnxValue *input = onnx_input(node, hole.input);
        if (hole.wanted != AS_OPERAND || !input) continue;
        if (!can_be_number(input, input)) return input;
        if (!leader || onnx_rank(input) > onnx_rank(leader)) leader = input;
    }
    return leader;
}

void writer_expression(Writer *writer, const OnnxNode *node, Text *out) {
    const OnnxValue *leader = leading_operand(node);
    const char *rest = node->source;
    for (Hole hole; next_hole(rest, &hole); rest = hole.end) {
        OnnxValue *input = onnx_input(node, hole.input);
        if (hole.wanted == AS_OPERAND)
            hole.wanted =
                input && input != leader && can_be_number(input, leader) ? AS_NUMBER : AS_TENSOR;
        text_add_bytes(out, rest, (size_t)(hole.start - rest));
        const char *before = text_string(out) + (out->length > 8 ? out->length - 8 : 0);
        int precedence = precedence_between(before, hole.end);
        Text operand = {0};
        writer_value(writer, input, hole.wanted, &operand);
        spell_operand(out, &operand, precedence);
    }
    text_add(out, rest);
}
