// attention.h: y = softmax(scale * q @ k^T + mask) @ v, without holding the matrix of scores.
#ifndef KERNELS_ATTENTION_H
#define KERNELS_ATTENTION_H

#include "kernels/kernels.h"

// The strides of a [batch, head, row, column] tensor whose rows are contiguous. 0 broadcasts.
typedef struct {
    ptrdiff_t batch, head, row;
} HeadStrides;

typedef struct {
    size_t batch, heads;
    size_t kv_heads; // divides `heads`; query head h uses key head h / (heads / kv_heads)
    size_t queries, keys, depth, value_depth;
    const float *q;    // [batch, heads, queries, depth]
    const float *k;    // [batch, kv_heads, keys, depth]
    const float *v;    // [batch, kv_heads, keys, value_depth]
    const float *mask; // [batch, heads, queries, keys], added to the scores; or NULL
    float *y;          // [batch, heads, queries, value_depth]
    HeadStrides q_strides, k_strides, v_strides, mask_strides, y_strides;
    float scale;
    bool causal; // query i sees the keys up to i + keys - queries
} Attention;

// A query that sees no key, or only scores of -infinity, gives zeros.
bool cpu_attention(const Cpu *cpu, const Attention *attention);

// Each has the shape of its namesake above.
typedef struct {
    const float *dy;
    float *dq, *dk, *dv;
    HeadStrides dy_strides, dq_strides, dk_strides, dv_strides;
} AttentionGradients;

// Fills in dq, dk and dv. It does not use y.
bool cpu_attention_backward(const Cpu *cpu, const Attention *attention,
                            const AttentionGradients *gradients);

#endif
