// attention_head.h: what the two methods of attention share. For the files of kernels/ alone.
#ifndef KERNELS_ATTENTION_HEAD_H
#define KERNELS_ATTENTION_HEAD_H

#include "kernels/attention.h"
#include "kernels/product.h"

enum { FEW_QUERIES = 8 };

bool attend_few(const Cpu *cpu, const Attention *a); // for 1 to FEW_QUERIES queries

// Where one head's tensors start.
typedef struct {
    Matrix q, k, v, mask;
    float *y;
} Head;

static inline Matrix head_matrix(const float *data, HeadStrides strides, size_t batch,
                                 size_t head) {
    if (data) data += strided(batch, strides.batch) + strided(head, strides.head);
    return (Matrix){.data = data, .row = strides.row, .column = 1};
}

static inline Head find_head(const Attention *a, size_t batch, size_t head) {
    size_t kv_head = head / (a->heads / a->kv_heads);
    return (Head){head_matrix(a->q, a->q_strides, batch, head),
                  head_matrix(a->k, a->k_strides, batch, kv_head),
                  head_matrix(a->v, a->v_strides, batch, kv_head),
                  head_matrix(a->mask, a->mask_strides, batch, head),
                  a->y + strided(batch, a->y_strides.batch) + strided(head, a->y_strides.head)};
}

// How many of the keys [first, first + count) a query sees.
static inline size_t visible_keys(const Attention *a, size_t query, size_t first, size_t count) {
    size_t hidden = a->causal ? a->queries - 1 - query : 0;
    return first + hidden < a->keys ? smaller(count, a->keys - hidden - first) : 0;
}

static inline size_t floats_per_query(const Attention *a) { return a->depth + a->value_depth + 2; }

#endif
