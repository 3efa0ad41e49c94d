// fuse.c: decides which nodes run as one step.
#include "interp/passes/fuse.h"

#include "interp/ops/conv.h"
#include "interp/ops/pointwise.h"

_Static_assert((int)MAX_CHAIN <= (int)MAX_STEP, "a chain is one step");

// Whether it has one element for each channel of the product, and no other axes.
static bool is_bias(const Node *x, const Node *product) {
    int rank = product->shape.rank, bias_axis = product->op->bias_axis;
    if (bias_axis >= 0) bias_axis -= rank;
    for (int axis = -rank; axis < 0; axis++)
        if (size_at(&x->shape, axis) != (axis == bias_axis ? size_at(&product->shape, axis) : 1))
            return false;
    return true;
}

static bool extend_by_sum(Tail *tail, const Node *product, Node *term) {
    if (tail->residual) return false;
    bool has_bias = tail->bias || (product->input_count == 3 && !tail->scale);
    if (!has_bias && !tail->activation && is_bias(term, product))
        tail->bias = term;
    else if (term->pattern == product->pattern)
        tail->residual = term;
    else
        return false;
    return true;
}

// As a batch norm with given moments starts.
static bool extend_by_factor(Tail *tail, const Node *product, Node *factor) {
    bool is_first = !tail->scale && !tail->bias && !tail->residual && !tail->activation;
    if (!is_first || product->op->bias_axis != 1 || !is_bias(factor, product)) return false;
    tail->scale = factor;
    return true;
}

bool tail_extend(Tail *tail, const Node *product, const Node *last, const Node *next) {
    const Pointwise *op = chainable(next);
    if (!op || next->pattern != product->pattern) return false;
    Node *other = next->inputs[next->inputs[0] == last ? next->input_count - 1 : 0];
    if (op == &op_add) return extend_by_sum(tail, product, other);
    if (op == &op_mul) return extend_by_factor(tail, product, other);

    bool raises = op == &op_max || op == &op_at_least, lowers = op == &op_min || op == &op_at_most;
    bool clamps = (raises || lowers) && other->shape.rank == 0;
    if (clamps && lowers && tail->low && (last->op == &op_max.op || last->op == &op_at_least.op)) {
        tail->high = other;
        return true;
    }
    if (tail->activation || (!clamps && !op->activation)) return false;
    tail->activation = clamps ? ACTIVATION_CLAMP : op->activation;
    tail->residual_first = tail->residual != NULL;
    if (clamps) *(raises ? &tail->low : &tail->high) = other;
    return true;
}

// What is known of a node that has an op.
typedef struct Place {
    const Slot *slot;
    struct Place *user;       // one of the nodes that use it
    struct Place *step;       // the last node of its step, once it has one
    struct Place *users_step; // the chain that its users are in, unless `scattered`
    bool scattered;
    int chain_length;     // in the last node of a chain
    struct Place *before; // in a convolution, the one before it in its step
} Place;

static bool only_feeds_its_user(const Place *place) {
    return place->slot->uses == 1 && !slot_is_wanted(place->slot) && !place->user->step;
}

// The step also takes in the convolutions before the product, and offers itself to the next.
static void fuse_tail(Place *product) {
    const Node *node = product->slot->node;
    Tail tail = {0};
    Place *last = product, *first = product;
    while (only_feeds_its_user(last) &&
           tail_extend(&tail, node, last->slot->node, last->user->slot->node))
        last = last->user;
    while (first->before) first = first->before;
    for (Place *place = first; place != last; place = place->user) place->step = last;
    last->step = last;
    if (tail.residual || !only_feeds_its_user(last)) return;
    const Node *next = last->user->slot->node;
    if (conv_may_follow(node, next, product->before) && next->inputs[0] == last->slot->node)
        last->user->before = product;
}

// Joins the chain that all its users are in, if it can. They have been placed already.
static void fuse_chain(Place *places, Place *place) {
    const Node *node = place->slot->node;
    if (!place->step && chainable(node)) {
        Place *chain = place->users_step;
        bool joins = chain && !place->scattered && chain->slot->node->pattern == node->pattern &&
                     chain->chain_length < MAX_CHAIN;
        place->step = joins ? chain : place;
        place->step->chain_length++;
    }
    Place *chain = place->step && place->step->chain_length > 0 ? place->step : NULL;
    for (uint32_t i = 0; i < node->input_count; i++) {
        Place *input = &places[node->inputs[i]->slot];
        input->scattered |= !chain || (input->users_step && input->users_step != chain);
        input->users_step = chain;
    }
}

static int compare_serials(const Place *a, const Place *b) {
    uint64_t x = a->slot->node->serial, y = b->slot->node->serial;
    return (x > y) - (x < y);
}

// By the age of their steps, and then their own. A node is younger than its inputs.
static int compare_places(const void *left, const void *right) {
    const Place *a = *(Place *const *)left, *b = *(Place *const *)right;
    int order = compare_serials(a->step ? a->step : a, b->step ? b->step : b);
    return order ? order : compare_serials(a, b);
}

static void fuse_places(Place *places, Place **order, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Node *node = order[i]->slot->node;
        if (node->op->kind == OP_PRODUCT && node->dtype == DTYPE_F32) fuse_tail(order[i]);
    }
    for (size_t i = count; i-- > 0;) fuse_chain(places, order[i]);
    qsort((void *)order, count, sizeof(Place *), compare_places);
}

bool fuse_steps(const Walk *walk, bool fuse, Member *members, size_t *count) {
    Place *places = calloc(walk->slots.count, sizeof *places);
    Place **order = (Place **)calloc(walk->slots.count, sizeof(Place *));
    bool ok = places && order;
    *count = 0;
    for (size_t i = 0; ok && i < walk->slots.count; i++) {
        const Node *node = walk->slots.items[i].node;
        places[i].slot = &walk->slots.items[i];
        if (node->op) order[(*count)++] = &places[i];
        for (uint32_t j = 0; j < node->input_count; j++)
            places[node->inputs[j]->slot].user = &places[i];
    }
    if (ok) qsort((void *)order, *count, sizeof(Place *), compare_places);
    if (ok && fuse) fuse_places(places, order, *count);
    for (size_t i = 0; i < *count; i++)
        members[i] =
            (Member){(uint32_t)(order[i] - places), !order[i]->step || order[i]->step == order[i]};
    free(places);
    free((void *)order);
    return ok;
}
