// function.c: statements, expressions and the names of variables.
#include "interp/onnx/function.h"

#include <stdio.h>
#include <string.h>

#include "interp/onnx/spelling.h"

enum { INLINE_WIDTH = 72, INLINE_DEPTH = 4, NAME_WIDTH = 4 };

typedef struct {
    const char *name;
    bool is_held, is_plain; // plain: it says nothing of what it holds
} Variable;

// A value, while one function is written.
typedef struct OnnxLocal {
    size_t function; // that the rest is about
    size_t reads;    // that are still to be written
    bool is_inlined;
    size_t width, depth; // of its expression
    Variable *variable;
} Local;

typedef struct {
    const OnnxMethod *method;
    OnnxModel *model;
    size_t function;
    Table variables;
    size_t numbered; // variables that took the next number for want of a free name
    Variable *freed; // the first that the present statement has let go
    Text *out;
    int indent;
    bool failed; // for want of memory; the rest is then written to no purpose
    Local spare_local;
    Variable spare_variable;
} Writer;

typedef enum { AS_TENSOR, AS_NUMBER, AS_LIST, AS_OPERAND, AS_IT_IS } Wanted;

typedef struct {
    const char *start, *end;
    size_t input;
    Wanted wanted;
} Hole;

static bool next_hole(const char *source, Hole *hole) {
    static const char *const suffixes[] = {[AS_NUMBER] = ":number",
                                           [AS_LIST] = ":list",
                                           [AS_OPERAND] = ":operand",
                                           [AS_IT_IS] = ":plain"};
    char *end = NULL;
    if (!(hole->start = strchr(source, '$'))) return false;
    hole->input = strtoul(hole->start + 1, &end, 10);
    hole->end = end;
    hole->wanted = AS_TENSOR;
    for (Wanted wanted = AS_NUMBER; wanted <= AS_IT_IS; wanted++) {
        if (!starts_with(end, suffixes[wanted])) continue;
        hole->wanted = wanted;
        hole->end += strlen(suffixes[wanted]);
    }
    return true;
}

static Local *local_of(Writer *writer, OnnxValue *value) {
    if (!value->local) value->local = onnx_alloc(writer->model, sizeof *value->local);
    if (!value->local) {
        writer->failed = true;
        return &writer->spare_local;
    }
    if (value->local->function != writer->function)
        *value->local = (Local){.function = writer->function};
    return value->local;
}

// ---- Variables

static Variable *try_name(Writer *writer, const char *name) {
    if (table_index(writer->method->reserved, name) >= 0) return NULL;
    Variable *variable = table_get(&writer->variables, name);
    if (variable) return variable->is_held ? NULL : variable;
    variable = onnx_alloc(writer->model, sizeof *variable);
    if (variable && (variable->name = onnx_format(writer->model, "%s", name)) &&
        onnx_set(writer->model, &writer->variables, variable->name, variable))
        return variable;
    writer->failed = true;
    writer->spare_variable.name = "";
    return &writer->spare_variable;
}

static Variable *free_variable(Writer *writer, const char *stem) {
    enum { TRIES = 20 };
    char name[96];
    Variable *variable = try_name(writer, stem);
    if (!variable && strcmp(stem, "x") == 0 && !(variable = try_name(writer, "y")))
        variable = try_name(writer, "z");
    for (size_t i = 2; !variable; i++) {
        snprintf(name, sizeof name, "%.64s%s%zu", stem, strlen(stem) > 1 ? "_" : "",
                 i <= TRIES ? i : TRIES + ++writer->numbered);
        variable = try_name(writer, name);
    }
    return variable;
}

static const char *assign(Writer *writer, OnnxValue *value, const char *hint) {
    static const char *const stems[] = {
        [FORM_TENSOR] = "x", [FORM_NUMBER] = "n", [FORM_LIST] = "sizes"};
    bool is_plain = !hint && value->form == FORM_TENSOR;
    Variable *variable = is_plain && writer->freed && !writer->freed->is_held
                             ? writer->freed
                             : free_variable(writer, hint ? hint : stems[value->form]);
    variable->is_held = true;
    variable->is_plain = is_plain;
    local_of(writer, value)->variable = variable;
    return variable->name;
}

static void finish_read(Writer *writer, OnnxValue *value) {
    Local *local = local_of(writer, value);
    if (--local->reads > 0 || !local->variable) return;
    local->variable->is_held = false;
    if (local->variable->is_plain && (!writer->freed || strcmp(local->variable->name, "x") == 0))
        writer->freed = local->variable;
}

// ---- Deciding what is written where it is read

// A node holds what its subgraphs capture until it ends, which counts as one more read.
static void count_reads(Writer *writer, const OnnxGraph *graph) {
    for (size_t i = 0; i < graph->outputs.count; i++)
        local_of(writer, graph->outputs.items[i])->reads++;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = graph->nodes.items[i];
        for (Hole hole = {.end = node->source}; next_hole(hole.end, &hole);)
            if (onnx_input(node, hole.input))
                local_of(writer, node->inputs.items[hole.input])->reads++;
        for (size_t j = 0; j < node->captures.count; j++)
            local_of(writer, node->captures.items[j])->reads++;
        for (size_t j = 0; j < node->attributes.count; j++)
            if (node->attributes.items[j].graph)
                count_reads(writer, node->attributes.items[j].graph);
    }
}

static bool is_statement(const OnnxNode *node) {
    return onnx_is(node, "If") || onnx_is(node, "Closure") || onnx_is(node, "Each");
}

static size_t width_of(Writer *writer, OnnxValue *value) {
    const Local *local = value ? local_of(writer, value) : NULL;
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
        Local *local = input ? local_of(writer, input) : NULL;
        size->width += width_of(writer, input) - (size_t)(hole.end - hole.start);
        if (!local || !local->is_inlined) continue;
        if (!widest || local->width > widest->width) widest = local;
        size_t depth = local->depth + (*hole.end != '.' && input->form == FORM_TENSOR);
        if (depth > size->depth) size->depth = depth;
    }
    return widest;
}

static void plan(Writer *writer, const OnnxGraph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = graph->nodes.items[i];
        Local size = {0};
        for (Local *widest = measure(writer, node, &size);
             widest && (size.width > INLINE_WIDTH || size.depth >= INLINE_DEPTH);
             widest = measure(writer, node, &size))
            widest->is_inlined = false;
        OnnxValue *output = node->outputs.items[0];
        if (node->results || is_statement(node) || !output) continue;
        Local *local = local_of(writer, output);
        local->is_inlined = local->reads == 1 && !output->is_named;
        local->width = size.width;
        local->depth = size.depth;
    }
}

// ---- Expressions

static void write_expression(Writer *writer, const OnnxNode *node, Text *out);

static void add_operand(Text *out, Text *operand, int precedence) {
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

static void write_value(Writer *writer, OnnxValue *value, Wanted wanted, Text *out) {
    if (!value || is_literal(value)) {
        value ? write_literal(value, wanted, out) : text_add(out, "none");
        return;
    }
    Text held = {0};
    const Local *local = local_of(writer, value);
    if (local->is_inlined) {
        write_expression(writer, value->producer, &held);
    } else if (local->variable) {
        text_add(&held, local->variable->name);
    } else if (value->owner) {
        scope_spell(&held, writer->method->scope, value->owner);
        text_format(&held, ".%s", value->member);
    }
    finish_read(writer, value);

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
    add_operand(out, &held, *after && !*before ? PRECEDENCE_ATOM : 0);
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

static void write_expression(Writer *writer, const OnnxNode *node, Text *out) {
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
        write_value(writer, input, hole.wanted, &operand);
        add_operand(out, &operand, precedence);
    }
    text_add(out, rest);
}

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

static bool is_read(Writer *writer, OnnxValue *value) {
    return value && local_of(writer, value)->reads;
}

// Adds the names that a node's outputs get, with "_" for those that nothing reads.
static void write_targets(Writer *writer, const OnnxNode *node, size_t count, Text *line) {
    for (size_t i = 0; i < count; i++) {
        OnnxValue *output = i < node->outputs.count ? node->outputs.items[i] : NULL;
        text_format(line, "%s%s", i ? ", " : "",
                    is_read(writer, output) ? assign(writer, output, output->hint) : "_");
    }
}

static void write_results(Writer *writer, const OnnxValues *results, size_t count, Wanted wanted,
                          Text *line) {
    for (size_t i = 0; i < count; i++) {
        if (i) text_add(line, ", ");
        write_value(writer, results->items[i], wanted, line);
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
        const Local *local = local_of(writer, values->items[i]);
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
                    assign(writer, body->inputs.items[i], body->inputs.items[i]->hint));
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
    for (size_t i = 1; i < node->inputs.count; i++)
        local_of(writer, node->inputs.items[i])->reads++;
    write_value(writer, node->inputs.items[0], AS_IT_IS, &first);
    const char *carried = assign(writer, node->outputs.items[0], NULL);
    if (strcmp(carried, text_string(&first)) != 0) {
        text_format(&line, "%s = %s", carried, text_string(&first));
        put(writer, &line);
    }
    const char *item = free_variable(writer, "block")->name;
    text_format(&line, "for %s in %.*s {", item, (int)strcspn(node->source, "("), node->source);
    put(writer, &line);
    text_format(&line, "%s = %s(%s", carried, item, carried);
    for (size_t i = 1; i < node->inputs.count; i++) {
        text_add(&line, ", ");
        write_value(writer, node->inputs.items[i], AS_IT_IS, &line);
        finish_read(writer, node->inputs.items[i]);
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
    if (onnx_is(node, "Each")) {
        write_each(writer, node);
        return;
    }
    write_expression(writer, node, &expression);
    if (onnx_is(node, "If")) {
        write_if(writer, node, &expression);
    } else if (onnx_is(node, "Closure")) {
        write_closure(writer, node);
    } else {
        write_targets(writer, node, node->results ? (size_t)node->results : 1, &line);
        text_add(&line, " = ");
        add_operand(&line, &expression, node->results == 1 ? PRECEDENCE_ATOM : 0);
        if (node->results == 1) text_add(&line, "[0]");
        put(writer, &line);
    }
    for (size_t i = 0; i < node->captures.count; i++) finish_read(writer, node->captures.items[i]);
    writer->failed |= expression.failed;
    text_free(&expression);
}

static void write_body(Writer *writer, const OnnxGraph *graph) {
    plan(writer, graph);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = graph->nodes.items[i];
        OnnxValue *output = node->outputs.items[0];
        if (!output || !local_of(writer, output)->is_inlined) write_statement(writer, node);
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
    count_reads(&writer, graph);
    for (size_t i = 0; sizes && i < sizes->count; i++) {
        assign(&writer, sizes->items[i], sizes->items[i]->hint);
        local_of(&writer, sizes->items[i])->reads++; // so its variable is never let go
    }
    text_format(&line, "fn %s(", method->name);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        OnnxValue *input = graph->inputs.items[i];
        const char *hint = sizes                             ? input->name
                           : i || input->form != FORM_TENSOR ? input->hint
                                                             : NULL;
        text_format(&line, "%s%s", i ? ", " : "", assign(&writer, input, hint));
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
