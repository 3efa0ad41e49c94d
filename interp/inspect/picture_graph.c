// picture_graph.c: the forward graph for Graphviz. Each call of a module is a cluster around what
// it did, or one box if it is closed. Constants are left out.
#include <stdio.h>
#include <string.h>

#include "interp/inspect/flow.h"
#include "interp/ops/op.h"
#include "lang/base/utf8.h"

typedef struct {
    const Subject *subject;
    const ForwardFlow *flow;
    Table edges; // a set of their statements
    Arena arena;
    Text text;
} Drawing;

// For use between quotes, where Graphviz reads `\N` and `&lt;` as well as `\"`.
static void add_escaped(Text *out, const char *string) {
    Text line = {0};
    text_add_one_line(&line, string);
    for (size_t at = 0, size = 0; at < line.length; at += size ? size : 1) {
        uint32_t character = 0;
        size = utf8_decode(line.bytes + at, line.length - at, &character);
        if (character == '"' || character == '\\') text_add(out, "\\");
        text_add_code_point(out, size ? character : REPLACEMENT_CHARACTER);
        if (character == '&') text_add(out, "amp;");
    }
    out->failed |= line.failed;
    text_free(&line);
}

static void add_label(Text *out, const char *first, const char *between, const char *second) {
    text_add(out, "label=\"");
    add_escaped(out, first);
    text_add(out, *first && *second ? between : "");
    add_escaped(out, second);
    text_add(out, "\"");
}

// The end of an entry's path, below that of the module whose cluster it is in.
static const char *name_within(const Drawing *drawing, size_t entry, size_t call) {
    const TreeEntry *outer =
        subject_entry(drawing->subject, drawing->flow->calls.items[call].entry);
    const char *path = subject_entry(drawing->subject, entry)->path;
    size_t length = strlen(outer->path);
    return length && starts_with(path, outer->path) && path[length] == '.' ? path + length + 1
                                                                           : path;
}

static void add_id(const Drawing *drawing, const Node *node, Text *out) {
    if (flow_is_hidden(drawing->flow, node))
        text_format(out, "call%zu", flow_call_of(drawing->flow, node));
    else
        text_format(out, "node%llu", (unsigned long long)node->serial);
}

// Keeps each edge once, for the end of the file: within a cluster it would draw its ends in.
static void add_edge(Drawing *drawing, const Node *value, const char *to) {
    Text edge = {0};
    add_id(drawing, flow_source_of(drawing->flow, value), &edge);
    bool is_loop = strcmp(text_string(&edge), to) == 0;
    text_format(&edge, " -> %s [label=\" %s\"]", to, shape_show(&value->shape).text);
    if (!is_loop && !edge.failed && table_index(&drawing->edges, edge.bytes) < 0) {
        const char *key = arena_string(&drawing->arena, edge.bytes);
        edge.failed = !key || !table_set(&drawing->edges, key, NULL);
    }
    drawing->text.failed |= edge.failed;
    text_free(&edge);
}

// A weight is drawn beside each op that reads it.
static void draw_weight(Drawing *drawing, const Node *weight, size_t call, const char *reader) {
    const Tree *tree = drawing->subject->tree;
    for (size_t i = 0; i < tree->entries.count; i++) {
        const TreeEntry *entry = &tree->entries.items[i];
        if (!entry_is_tensor(entry) || entry_node(entry) != weight) continue;
        text_format(&drawing->text, "%s_%zu [fillcolor=\"#fde7c4\", color=\"#d9912b\", ", reader,
                    i);
        add_label(&drawing->text, name_within(drawing, i, call), "\\n",
                  shape_show(&weight->shape).text);
        text_format(&drawing->text, "]\n%s_%zu -> %s\n", reader, i, reader);
        return;
    }
}

static void draw_node(Drawing *drawing, const Node *node, size_t call) {
    Text id = {0};
    add_id(drawing, node, &id);
    bool is_op = !flow_is_hidden(drawing->flow, node);
    if (is_op) text_format(&drawing->text, "%s [label=\"%s\"]\n", text_string(&id), node->op->name);
    for (uint32_t i = 0; i < node->input_count; i++) {
        const Node *source = flow_source_of(drawing->flow, node->inputs[i]);
        if (source->is_unknown)
            add_edge(drawing, node->inputs[i], text_string(&id));
        else if (source->weight && is_op)
            draw_weight(drawing, source, call, text_string(&id));
    }
    drawing->text.failed |= id.failed;
    text_free(&id);
}

static void begin_call(Drawing *drawing, size_t index) {
    const ModuleCall *call = &drawing->flow->calls.items[index];
    const TreeEntry *entry = subject_entry(drawing->subject, call->entry);
    Text *out = &drawing->text;
    if (call->is_closed) {
        text_format(out, "call%zu [fillcolor=\"#d6e8fb\", color=\"#3f83c9\", ", index);
        add_label(out, name_within(drawing, call->entry, call->parent), "\\n", entry_kind(entry));
        text_add(out, "]\n");
    } else if (index > 0) {
        text_format(out, "subgraph cluster%zu {\n", index);
        add_label(out, entry->path, ": ", entry_kind(entry));
        text_add(out, "\n");
    }
}

// Draws a call, and all the nodes from `*next` on that were made during it.
static void draw_call(Drawing *drawing, size_t index, size_t *next) {
    const ModuleCall *calls = drawing->flow->calls.items;
    begin_call(drawing, index);
    while (*next < drawing->flow->nodes.count &&
           drawing->flow->nodes.items[*next]->serial <= calls[index].last) {
        size_t inner = flow_call_of(drawing->flow, drawing->flow->nodes.items[*next]);
        while (inner != index && calls[inner].parent != index) inner = calls[inner].parent;
        if (inner == index)
            draw_node(drawing, drawing->flow->nodes.items[(*next)++], index);
        else
            draw_call(drawing, inner, next);
    }
    if (index > 0 && !calls[index].is_closed) text_add(&drawing->text, "}\n");
}

static void draw_ends(Drawing *drawing) {
    static const char style[] = "fillcolor=\"#2b3140\", color=\"#2b3140\", fontcolor=white, ";
    const Code *forward = drawing->flow->forward.function->code;
    const List *inputs = drawing->flow->inputs.list, *results = drawing->flow->results.list;
    Text *out = &drawing->text;
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i].type != VALUE_TENSOR) continue;
        const Node *node = inputs->items[i].node;
        add_id(drawing, node, out);
        text_format(out, " [%s", style);
        add_label(out, (int)i < forward->parameter_count ? forward->parameters[i].name : "input",
                  ": ", dtype_name(node->dtype));
        text_add(out, "]\n");
    }
    for (size_t i = 0; i < results->count; i++) {
        const Node *node = results->items[i].node;
        char id[32];
        snprintf(id, sizeof id, "result%zu", i);
        text_format(out, "%s [%s", id, style);
        add_label(out, results->count > 1 ? id : "result", ": ", dtype_name(node->dtype));
        text_add(out, "]\n");
        if (node->is_unknown) add_edge(drawing, node, id);
    }
}

static void draw_graph(Drawing *drawing) {
    Text *out = &drawing->text;
    text_add(out, "digraph model {\n"
                  "graph [fontname=Helvetica, fontsize=11, labelloc=t, labeljust=l, ranksep=0.2, "
                  "style=\"rounded,filled\", color=\"#b4bccb\", fillcolor=\"#5a78a00e\", ");
    add_label(out, drawing->subject->title, "", "");
    text_add(out, "]\nnode [fontname=Helvetica, fontsize=11, shape=box, style=\"rounded,filled\", "
                  "height=0.3, color=\"#7d8799\", fillcolor=white]\n"
                  "edge [fontname=Helvetica, fontsize=9, arrowsize=0.6, color=\"#7d8799\", "
                  "fontcolor=\"#566074\"]\n");
    size_t next = 0;
    draw_call(drawing, 0, &next);
    draw_ends(drawing);
    for (size_t i = 0; i < drawing->edges.count; i++)
        text_format(out, "%s\n", drawing->edges.entries[i].key);
    text_add(out, "}\n");
}

bool picture_graph(const Subject *subject, Output *out) {
    ForwardFlow flow = {0};
    Drawing drawing = {.subject = subject, .flow = &flow};
    bool ok = flow_follow(subject, &flow);
    if (ok) draw_graph(&drawing);
    ok = ok && output_text(out, &drawing.text, subject->model->err);
    flow_free(&flow);
    table_free(&drawing.edges);
    arena_free(&drawing.arena);
    return ok;
}
