// fold.c: remembers expressions of weights by spelling them out as bytes.
#include "interp/passes/fold.h"

#include <string.h>

#include "interp/ops/op.h"

enum { MAX_TERMS = 32 };

typedef struct Folded {
    Derived derived;
    Text spelling;
    Node *result;
    Node *weight; // held only until the result is computed
} Folded;

static void folded_destroy(Derived *derived) {
    Folded *folded = (Folded *)derived;
    text_free(&folded->spelling);
    node_release(folded->result);
    free(folded);
}

typedef struct {
    Node *terms[MAX_TERMS];
    size_t count;
    Node *weight; // the first
} Expression;

static bool is_weight(const Node *node) { return node->weight || node->origin; }

// Succeeds for a small expression of weights and numbers that is more than a view.
static bool gather_terms(Expression *expression) {
    bool computes = false;
    for (size_t i = 0; i < expression->count; i++) {
        Node *node = expression->terms[i];
        if (is_weight(node)) {
            if (!expression->weight) expression->weight = node;
            continue;
        }
        if ((!node->op && node->shape.rank > 0) ||
            node->input_count > MAX_TERMS - expression->count)
            return false;
        computes |= node->op && node->op->kind != OP_VIEW;
        for (uint32_t j = 0; j < node->input_count; j++)
            expression->terms[expression->count++] = node->inputs[j];
    }
    return computes && expression->weight;
}

// A weight is known by its serial number, as a weight that is written becomes another node.
static void spell(const Node *node, Text *out) {
    uint64_t head[] = {is_weight(node) ? node->serial : 0, 0, 0, node->pattern};
    if (!is_weight(node)) {
        head[1] = (uintptr_t)node->op;
        head[2] = node->input_count;
    }
    text_add_bytes(out, head, sizeof head);
    if (is_weight(node)) return;
    text_add_bytes(out, node->shape.size, (size_t)node->shape.rank * sizeof(int64_t));
    if (node->op)
        text_add_bytes(out, node->params, node->op->params_size);
    else
        text_add_bytes(out, node->value.data, dtype_size(node->dtype));
}

static bool same_text(const Text *a, const Text *b) {
    return a->length == b->length && (a->length == 0 || memcmp(a->bytes, b->bytes, a->length) == 0);
}

// Takes the spelling if it succeeds.
static bool note_fresh(Folding *folding, const Expression *expression, Text *spelling) {
    Folded *folded = malloc(sizeof *folded);
    if (!folded || !array_push(&folding->fresh, folded)) {
        free(folded);
        return false;
    }
    *folded = (Folded){{.destroy = folded_destroy},
                       *spelling,
                       node_retain(expression->terms[0]),
                       node_retain(expression->weight)};
    *spelling = (Text){0};
    return true;
}

static bool fold_operand(Folding *folding, Node **operand) {
    Expression expression = {.terms = {*operand}, .count = 1};
    if (!gather_terms(&expression)) return false;
    Text spelling = {0};
    for (size_t i = 0; i < expression.count; i++) spell(expression.terms[i], &spelling);
    const Folded *known = (const Folded *)node_derived(expression.weight, folded_destroy);
    bool changed = false;
    if (!spelling.failed && known && same_text(&known->spelling, &spelling)) {
        changed = array_push(&folding->replaced, *operand);
        if (changed) *operand = node_retain(known->result);
    } else if (!spelling.failed) {
        changed = note_fresh(folding, &expression, &spelling);
    }
    text_free(&spelling);
    return changed;
}

bool fold_weights(Folding *folding, const Walk *walk) {
    bool changed = false;
    for (size_t i = 0; i < walk->slots.count; i++) {
        Node *node = walk->slots.items[i].node;
        if (node->op && node->op->kind == OP_PRODUCT && node->inputs[1]->op &&
            !node_is_traced(node))
            changed |= fold_operand(folding, &node->inputs[1]);
    }
    return changed;
}

void fold_finish(Folding *folding) {
    for (size_t i = 0; i < folding->fresh.count; i++) {
        Folded *folded = folding->fresh.items[i];
        Node *weight = folded->weight;
        if (folded->result->op) {
            folded_destroy(&folded->derived);
        } else {
            node_forget(weight, folded_destroy);
            folded->result->is_folded = true;
            folded->derived.next = weight->derived;
            weight->derived = &folded->derived;
        }
        node_release(weight);
    }
    for (size_t i = 0; i < folding->replaced.count; i++) node_release(folding->replaced.items[i]);
    array_free(&folding->fresh);
    array_free(&folding->replaced);
}
