// weights.c: loading and packing.
#include "interp/exec/weights.h"

#include <stdlib.h>

#include "interp/exec/narrowing.h"
#include "interp/ops/conv.h"
#include "interp/ops/dynamic.h"
#include "interp/ops/index.h"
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

// Takes over `packed`, which may be NULL. Gives NULL if it is, or if memory runs out.
static Packing *keep(Job *job, Node *weight, Packed *packed, bool transposed) {
    Packing *packing = packed ? malloc(sizeof *packing) : NULL;
    if (!packing) {
        packed_free(packed);
        return NULL;
    }
    *packing = (Packing){
        {weight->derived, packing_destroy}, packed, job->cpu->kernels, transposed, job->heap};
    weight->derived = &packing->derived;
    heap_charge(job->heap, packed_bytes(packed));
    return packing;
}

static Packing *pack(Job *job, const Node *product) {
    Node *weight = product->inputs[1];
    if (conv_takes_packed(product))
        return keep(job, weight, conv_pack_weight(product, job->cpu), false);
    if (dynamic_takes_packed(product))
        return keep(job, weight, dynamic_pack(product, job->cpu), false);
    return keep(job, weight, matmul_pack(product, job->cpu), matmul_is_transposed(product));
}

static bool use_packed(Job *job, Node *weight, const Packing *packing) {
    if (weight->origin && weight->value.buffer) tensor_clear(&weight->value);
    job->packed = packing->packed;
    return true;
}

// Gives an [out, in] weight its narrow form, if it can have one and has no other.
static bool try_narrow(Job *job, Node *weight) {
    if (!weight->origin || weight->read_plain || node_derived(weight, packing_destroy)) return true;
    Packed *packed;
    return pack_narrow(job, weight, &packed) &&
           (!packed || keep(job, weight, packed, true) || fail_memory(job->err));
}

static bool use_table(Job *job, Node *table) {
    if (!try_narrow(job, table)) return false;
    Packing *packing = (Packing *)node_derived(table, packing_destroy);
    bool serves = packing && packing->transposed && packed_is_narrow(packing->packed);
    return serves ? use_packed(job, table, packing) : use_plain(job, table);
}

static bool use_right_operand(Job *job, const Node *product) {
    Node *weight = product->inputs[1];
    if (matmul_is_transposed(product) && !try_narrow(job, weight)) return false;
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
    return use_packed(job, weight, packing);
}

// A convolution, or a product of integers, always reads a packed weight, so it keeps any that it
// meets again. An image of another size may need its filters packed in another way.
static bool use_always_packed(Job *job, const Node *product) {
    Node *weight = product->inputs[1];
    Packing *packing = (Packing *)node_derived(weight, packing_destroy);
    if (!packing || packing->kernels != job->cpu->kernels ||
        (conv_takes_packed(product) && !conv_can_use(product, packing->packed))) {
        node_forget(weight, packing_destroy);
        if (!load_leaf(weight, job->heap, job->err)) return false;
        bool lasts = weight->origin ? !weight->read_plain : weight->multiplied;
        weight->multiplied = true;
        packing = lasts ? pack(job, product) : NULL;
        if (!packing) return true;
    }
    return use_packed(job, weight, packing);
}

bool weights_prepare(Job *job, const Node *node) {
    if (take_reads_rows(node))
        return use_plain(job, node->inputs[1]) && use_table(job, node->inputs[0]);
    bool always = conv_takes_packed(node) || dynamic_takes_packed(node);
    bool packs = always || matmul_takes_packed(node);
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!(packs && i == 1) && !use_plain(job, node->inputs[i])) return false;
    return !packs || (always ? use_always_packed : use_right_operand)(job, node);
}
