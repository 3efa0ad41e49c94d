// weights.c: loading and packing.
#include "interp/exec/weights.h"

#include <stdlib.h>

#include "interp/ops/conv.h"
#include "interp/ops/matmul.h"

typedef struct {
    Derived derived;
    Packed *packed;
    const Kernels *kernels; // that it was packed for
    bool transposed;
    Heap *heap; // that it is charged to
} Packing;

static void packing_destroy(Derived *derived) {
    Packing *packing = (Packing *)derived;
    heap_refund(packing->heap, packed_bytes(packing->packed));
    packed_free(packing->packed);
    free(packing);
}

bool load_leaf(Node *leaf, Heap *heap, Error *err) {
    if (leaf->value.buffer) return true;
    if (!tensor_allocate(&leaf->value, heap, err)) return false;
    size_t size = tensor_bytes(&leaf->value);
    if (size == 0 || leaf->origin->read(leaf->origin, 0, size, leaf->value.data, err)) return true;
    tensor_clear(&leaf->value);
    return false;
}

static bool use_plain(Job *job, Node *input) {
    if (!input->origin) return true;
    input->read_plain = true;
    if (input->derived) node_forget(input, packing_destroy);
    return load_leaf(input, job->heap, job->err);
}

static Packing *pack(Job *job, const Node *product) {
    Node *weight = product->inputs[1];
    Packing *packing = malloc(sizeof *packing);
    bool convolves = conv_takes_packed(product);
    Packed *packed =
        packing ? (convolves ? conv_pack_weight : matmul_pack)(product, job->cpu) : NULL;
    if (!packed) {
        free(packing);
        return NULL;
    }
    *packing = (Packing){{weight->derived, packing_destroy},
                         packed,
                         job->cpu->kernels,
                         !convolves && matmul_is_transposed(product),
                         job->heap};
    weight->derived = &packing->derived;
    heap_charge(job->heap, packed_bytes(packed));
    return packing;
}

static bool use_right_operand(Job *job, const Node *product) {
    Node *weight = product->inputs[1];
    Packing *packing = (Packing *)node_derived(weight, packing_destroy);
    if (!packing) {
        if (!load_leaf(weight, job->heap, job->err)) return false;
        if (weight->read_plain || !matmul_has_many_rows(product)) return true;
        // Without the memory to pack it, the kernel can still read it as it is.
        bool lasts = weight->origin || weight->is_folded || (weight->weight && weight->multiplied);
        if (lasts) packing = pack(job, product);
        weight->multiplied = true;
        if (!packing) return true;
    }
    if (packing->kernels != job->cpu->kernels ||
        packing->transposed != matmul_is_transposed(product))
        return use_plain(job, weight);
    if (weight->origin && weight->value.buffer) tensor_clear(&weight->value);
    job->packed = packing->packed;
    return true;
}

// A convolution always reads packed filters, so it keeps them for any weight that it meets again.
// An image of another size may need them packed in another way.
static bool use_filters(Job *job, const Node *conv) {
    Node *weight = conv->inputs[1];
    Packing *packing = (Packing *)node_derived(weight, packing_destroy);
    if (!packing || packing->kernels != job->cpu->kernels || !conv_can_use(conv, packing->packed)) {
        node_forget(weight, packing_destroy);
        if (!load_leaf(weight, job->heap, job->err)) return false;
        bool lasts = weight->origin ? !weight->read_plain : weight->multiplied;
        weight->multiplied = true;
        packing = lasts ? pack(job, conv) : NULL;
        if (!packing) return true;
    }
    if (weight->origin && weight->value.buffer) tensor_clear(&weight->value);
    job->packed = packing->packed;
    return true;
}

bool weights_prepare(Job *job, const Node *node) {
    bool convolves = conv_takes_packed(node), packs = convolves || matmul_takes_packed(node);
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!(packs && i == 1) && !use_plain(job, node->inputs[i])) return false;
    return !packs || (convolves ? use_filters : use_right_operand)(job, node);
}
