// walk.c: a breadth-first walk, with the list of slots as its queue.
#include "interp/passes/walk.h"

void walk_clear(Walk *walk) { walk->slots.count = walk->key.count = 0; }

bool walk_add(Walk *walk, Node *node) {
    // A slot number left over from another walk points at some other node, or past the end.
    if (node->slot < walk->slots.count && walk->slots.items[node->slot].node == node) return true;
    node->slot = (uint32_t)walk->slots.count;
    return walk->slots.count < UINT32_MAX && array_push(&walk->slots, (Slot){.node = node});
}

static bool visit(Walk *walk, const Node *node) {
    if (!array_reserve(&walk->key, walk->key.count + 2 + node->input_count)) return false;
    uint64_t *key = walk->key.items;
    key[walk->key.count++] = (uint64_t)node->input_count << 32 | node->pattern;
    key[walk->key.count++] = (uintptr_t)node->op;
    for (uint32_t i = 0; i < node->input_count; i++) {
        Node *input = node->inputs[i];
        if (!walk_add(walk, input)) return false;
        walk->slots.items[input->slot].uses++;
        key[walk->key.count++] = input->slot;
    }
    return true;
}

bool walk_finish(Walk *walk) {
    for (size_t i = 0; i < walk->slots.count; i++)
        if (!visit(walk, walk->slots.items[i].node)) return false;

    // All bits set, which starts no node's part of the key, and then the slots that are wanted.
    if (!array_push(&walk->key, UINT64_MAX)) return false;
    for (size_t i = 0; i < walk->slots.count; i++) {
        const Slot *slot = &walk->slots.items[i];
        if (slot->node->op && slot_is_wanted(slot) && !array_push(&walk->key, i)) return false;
    }
    return true;
}

void walk_free(Walk *walk) {
    array_free(&walk->slots);
    array_free(&walk->key);
}
