// backward.c: gathers the nodes between the sources and a value, and visits them from the newest to
// the oldest. A node is younger than its inputs, so by its turn all its uses have added to its
// gradient.
#include "interp/ops/backward.h"

#include "lang/base/array.h"

typedef struct {
    Node *node;
    Node *gradient; // so far; NULL for zero
    bool depends;   // on a source
} Entry;

typedef struct {
    Builder *b;
    ARRAY(Entry) entries; // Node.entry is the index
    ARRAY(bool) wanted;   // these two serve one node at a time
    ARRAY(Node *) dx;
} Pass;

static Entry *entry_of(const Pass *pass, const Node *node) {
    Entry *entry = node->entry < pass->entries.count ? &pass->entries.items[node->entry] : NULL;
    return entry && entry->node == node ? entry : NULL;
}

static bool add_entry(Pass *pass, Node *node, bool is_source) {
    if (entry_of(pass, node)) return true;
    node->entry = (uint32_t)pass->entries.count;
    return array_push(&pass->entries, (Entry){.node = node, .depends = is_source});
}

static bool is_recorded(const Node *node) {
    return node_is_traced(node) && node->serial > node->graph->trace_start;
}

// How many of a node's inputs the pass looks at.
static uint32_t inputs_followed(const Node *node) {
    if (!is_recorded(node)) return 0;
    return node->op ? node->input_count : node->past_input_count;
}

static int compare_ages(const void *left, const void *right) {
    uint64_t x = ((const Entry *)left)->node->serial, y = ((const Entry *)right)->node->serial;
    return (x > y) - (x < y);
}

// The sources have their entries already.
static bool gather(Pass *pass, Node *value) {
    if (!add_entry(pass, value, false)) return false;
    for (size_t i = 0; i < pass->entries.count; i++) {
        const Node *node = pass->entries.items[i].node;
        for (uint32_t j = 0; j < inputs_followed(node); j++)
            if (is_recorded(node->inputs[j]) && !add_entry(pass, node->inputs[j], false))
                return false;
    }
    qsort(pass->entries.items, pass->entries.count, sizeof(Entry), compare_ages);
    for (size_t i = 0; i < pass->entries.count; i++) {
        Entry *entry = &pass->entries.items[i];
        entry->node->entry = (uint32_t)i;
        for (uint32_t j = 0; j < inputs_followed(entry->node); j++) {
            const Entry *input = entry_of(pass, entry->node->inputs[j]);
            entry->depends |= input && input->depends;
        }
    }
    return true;
}

// Gives a gradient the shape and the dtype of the input that it is for.
static Node *fit_gradient(Builder *b, Node *dx, const Node *input) {
    unsigned broadcast = 0;
    for (int axis = 0; axis < dx->shape.rank; axis++)
        if (dx->shape.size[axis] != 1 && size_at(&input->shape, axis - dx->shape.rank) == 1)
            broadcast |= 1U << axis;
    if (broadcast) dx = build_reduce(b, &reduce_sum, dx, (Axes){broadcast, true});
    return build_cast(b, build_reshape(b, dx, &input->shape), input->dtype);
}

static void add_gradient(Pass *pass, const Node *input, Node *dx) {
    Entry *entry = entry_of(pass, input);
    dx = fit_gradient(pass->b, dx, input);
    entry->gradient = entry->gradient ? build_add(pass->b, entry->gradient, dx) : dx;
}

static void step_back(Pass *pass, const Entry *entry) {
    Builder *b = pass->b;
    Node *node = entry->node, *nothing = NULL;
    uint32_t count = inputs_followed(node);
    if (!array_reserve(&pass->wanted, count) || !array_reserve(&pass->dx, count)) {
        build_check(b, fail_memory(b->err));
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        const Entry *input = entry_of(pass, node->inputs[i]);
        pass->wanted.items[i] = input && input->depends;
        pass->dx.items[i] = NULL;
    }
    Entry *first = entry_of(pass, node->inputs[0]);
    Backward back = {.op = node->op ? node->op : node->past_op,
                     .params = node->params,
                     .inputs = node->inputs,
                     .input_count = count,
                     .y = node,
                     .dy = entry->gradient,
                     .wanted = pass->wanted.items,
                     .dx = pass->dx.items,
                     .earlier = first ? &first->gradient : &nothing};
    b->name = back.op->name;
    if (back.op->grad)
        back.op->grad(b, &back);
    else
        build_fail(b, "%s has no gradient; put its result in stop_gradient() to do without",
                   back.op->name);
    for (uint32_t i = 0; i < count && !b->failed; i++)
        if (back.wanted[i] && back.dx[i]) add_gradient(pass, node->inputs[i], back.dx[i]);
}

// The nodes of each step take the site of the node that they are for.
static void sweep(Pass *pass) {
    Builder *b = pass->b;
    Site site = b->graph->site;
    b->is_backward = true;
    for (size_t i = pass->entries.count; i-- > 0 && !b->failed;) {
        const Entry *entry = &pass->entries.items[i];
        const Node *node = entry->node;
        if (!entry->gradient || !entry->depends || inputs_followed(node) == 0 ||
            shape_elements(&node->shape) == 0)
            continue;
        b->graph->site = node->site;
        step_back(pass, entry);
        if (b->failed) error_locate(b->err, node->site);
    }
    b->graph->site = site;
}

void build_gradients(Builder *b, Node *value, Node *const *sources, size_t count,
                     Node **gradients) {
    Pass pass = {.b = b};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) ok = add_entry(&pass, sources[i], true);
    if (build_check(b, (ok && gather(&pass, value)) || fail_memory(b->err))) {
        entry_of(&pass, value)->gradient =
            build_full(b, build_integer(b, 1), value->dtype, &value->shape);
        sweep(&pass);
    }
    for (size_t i = 0; i < count && !b->failed; i++) {
        Node *gradient = entry_of(&pass, sources[i])->gradient;
        gradients[i] = gradient ? build_adopt(b, gradient) : build_zeros_like(b, sources[i]);
        // No flush may leave it waiting, nor the update of a weight that is made from it.
        if (gradients[i]) gradients[i]->depth = UINT8_MAX;
    }
    array_free(&pass.entries);
    array_free(&pass.wanted);
    array_free(&pass.dx);
}
