// attention_backward.c: the gradients of attention, for a block of queries at a time.
//
// A block's weights are worked out again against all the keys that it sees, so the memory needed
// grows with the keys alone. With s the scores and p the weights, it takes five products:
//
//     s  = q @ k^T        dp = dy @ v^T        ds = the softmax's gradient, from p and dp
//     dq = ds @ k         dk += ds^T @ q       dv += p^T @ dy
//
// A task is one head of keys and values, with all the queries that share it, so nobody else adds to
// its dk and dv.
#include <string.h>

#include "kernels/attention.h"
#include "kernels/product.h"

enum {
    BLOCK_QUERIES = 48,
    TABLE_LENGTH = 192, // rows, and steps along k, in one call of the leaf
};

// A right operand.
typedef struct {
    float *data;
    size_t stride; // from one panel to the next
} Panels;

// A thread's scratch memory. The scale is folded into the panels of keys and queries.
typedef struct {
    const Kernels *kernels;
    const Attention *attention;
    const AttentionGradients *gradients;
    Panels keys_across, values_across, keys, queries, dy; // "across" is transposed
    float *weights, *slopes;                              // p, and dp and then ds
    size_t row;                                           // of those two
} Workspace;

static Matrix head_of(const float *data, HeadStrides strides, size_t batch, size_t head) {
    return (Matrix){data + strided(batch, strides.batch) + strided(head, strides.head), strides.row,
                    1, 0};
}

// Gives the parts their places from `scratch` on, unless that is NULL, and counts their floats.
static size_t lay_out(Workspace *work, float *scratch) {
    const Attention *a = work->attention;
    size_t width = work->kernels->matmul->panel_width, floats = 0;
    Panels *parts[] = {&work->keys_across, &work->values_across, &work->keys, &work->queries,
                       &work->dy};
    const size_t sizes[][2] = {{a->depth, a->keys},
                               {a->value_depth, a->keys},
                               {a->keys, a->depth},
                               {BLOCK_QUERIES, a->depth},
                               {BLOCK_QUERIES, a->value_depth}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        *parts[i] = (Panels){scratch ? scratch + floats : NULL, sizes[i][0] * width};
        floats = capped_sum(floats, capped_product(sizes[i][0], round_up(sizes[i][1], width)));
    }
    work->row = round_up(a->keys, (size_t)2 * LINE_FLOATS) + LINE_FLOATS; // spreads over the cache
    if (scratch) {
        work->weights = scratch + floats;
        work->slopes = work->weights + BLOCK_QUERIES * work->row;
    }
    return capped_sum(floats, work->row * 2 * BLOCK_QUERIES);
}

static void pack(const Workspace *work, Panels panels, size_t k, size_t n, Matrix b, float scale) {
    size_t width = work->kernels->matmul->panel_width;
    float *panel = panels.data;
    for (size_t j = 0; j < n; j += width, panel += panels.stride) {
        panel_fill(work->kernels->matmul, k, smaller(width, n - j), panel, matrix_from(b, 0, 0, j));
        if (scale != 1)
            work->kernels->elementwise->binary[BINARY_MUL][VECTOR_SCALAR](k * width, panel, panel,
                                                                          &scale);
    }
}

// y: [m, n] = a: [m, k] @ b, or else adds that to y.
static void multiply(const Workspace *work, size_t m, size_t k, size_t n, Matrix a, Panels b,
                     Matrix y, bool adds) {
    const MatmulLeaves *leaves = work->kernels->matmul;
    ptrdiff_t a_rows[TABLE_LENGTH], a_columns[TABLE_LENGTH], y_rows[TABLE_LENGTH];
    fill_offsets(a_rows, smaller(m, TABLE_LENGTH), a.row);
    fill_offsets(a_columns, smaller(k, TABLE_LENGTH), a.column);
    fill_offsets(y_rows, smaller(m, TABLE_LENGTH), y.row);
    for (size_t row = 0; row < m; row += TABLE_LENGTH) {
        float *to = (float *)y.data + strided(row, y.row);
        for (size_t done = 0; done == 0 || done < k; done += TABLE_LENGTH)
            leaves->multiply_indexed(&(Indexed){.m = smaller(TABLE_LENGTH, m - row),
                                                .k = smaller(TABLE_LENGTH, k - done),
                                                .n = n,
                                                .a = matrix_from(a, 0, row, done).data,
                                                .a_rows = a_rows,
                                                .a_columns = a_columns,
                                                .panels = b.data + done * leaves->panel_width,
                                                .panel_stride = b.stride,
                                                .y = to,
                                                .y_rows = y_rows,
                                                .finish = finish_adding(adds || done ? to : NULL)});
    }
}

static size_t keys_seen(const Attention *a, size_t query) {
    size_t hidden = a->causal ? a->queries - 1 - query : 0;
    return a->keys - smaller(hidden, a->keys);
}

// Turns one query's scores into weights, and their gradient into that of the scores. Both are zero
// from the last key that it sees up to `keys`.
static void weigh_row(const Workspace *work, size_t seen, size_t keys, const float *mask,
                      float *weights, float *slopes) {
    const Elementwise *elementwise = work->kernels->elementwise;
    const RowLeaves *rows = work->kernels->rows;
    if (mask) elementwise->binary[BINARY_ADD][VECTOR_VECTOR](seen, weights, weights, mask);
    float max = rows->max(seen, weights);
    if (max == -INFINITY) seen = 0;
    if (seen > 0) {
        float share = (float)(1 / rows->exp_sum(seen, weights, weights, max));
        elementwise->binary[BINARY_MUL][VECTOR_SCALAR](seen, weights, weights, &share);
        rows->softmax_backward(seen, slopes, slopes, weights);
    }
    memset(weights + seen, 0, (keys - seen) * sizeof *weights);
    memset(slopes + seen, 0, (keys - seen) * sizeof *slopes);
}

static void run_block(const Workspace *work, size_t batch, size_t head, size_t first, Matrix dk,
                      Matrix dv) {
    const Attention *a = work->attention;
    const AttentionGradients *g = work->gradients;
    size_t count = smaller(BLOCK_QUERIES, a->queries - first),
           keys = keys_seen(a, first + count - 1);
    Matrix q = matrix_from(head_of(a->q, a->q_strides, batch, head), 0, first, 0);
    Matrix dy = matrix_from(head_of(g->dy, g->dy_strides, batch, head), 0, first, 0);
    Matrix dq = matrix_from(head_of(g->dq, g->dq_strides, batch, head), 0, first, 0);
    Matrix weights = {work->weights, (ptrdiff_t)work->row, 1, 0};
    Matrix slopes = {work->slopes, (ptrdiff_t)work->row, 1, 0};

    multiply(work, count, a->depth, keys, q, work->keys_across, weights, false);
    multiply(work, count, a->value_depth, keys, dy, work->values_across, slopes, false);
    for (size_t i = 0; i < count; i++) {
        const float *mask = a->mask ? head_of(a->mask, a->mask_strides, batch, head).data : NULL;
        weigh_row(work, keys_seen(a, first + i), keys,
                  mask ? mask + strided(first + i, a->mask_strides.row) : NULL,
                  work->weights + i * work->row, work->slopes + i * work->row);
    }
    multiply(work, count, keys, a->depth, slopes, work->keys, dq, false);
    pack(work, work->queries, count, a->depth, q, a->scale);
    multiply(work, keys, count, a->depth, transposed(slopes), work->queries, dk, true);
    pack(work, work->dy, count, a->value_depth, dy, 1);
    multiply(work, keys, count, a->value_depth, transposed(weights), work->dy, dv, true);
}

static void run_head(const Workspace *work, size_t batch, size_t kv_head) {
    const Attention *a = work->attention;
    const AttentionGradients *g = work->gradients;
    Matrix k = head_of(a->k, a->k_strides, batch, kv_head);
    Matrix v = head_of(a->v, a->v_strides, batch, kv_head);
    Matrix dk = head_of(g->dk, g->dk_strides, batch, kv_head);
    Matrix dv = head_of(g->dv, g->dv_strides, batch, kv_head);
    pack(work, work->keys_across, a->depth, a->keys, transposed(k), a->scale);
    pack(work, work->values_across, a->value_depth, a->keys, transposed(v), 1);
    pack(work, work->keys, a->keys, a->depth, k, a->scale);
    for (size_t key = 0; key < a->keys; key++) {
        memset((float *)matrix_from(dk, 0, key, 0).data, 0, a->depth * sizeof(float));
        memset((float *)matrix_from(dv, 0, key, 0).data, 0, a->value_depth * sizeof(float));
    }
    size_t group = a->heads / a->kv_heads;
    for (size_t head = kv_head * group; head < (kv_head + 1) * group; head++)
        for (size_t first = 0; first < a->queries; first += BLOCK_QUERIES)
            run_block(work, batch, head, first, dk, dv);
}

typedef struct {
    Pool *pool;
    Workspace work;
} Heads;

static void run_heads(void *context, size_t begin, size_t end, int thread) {
    const Heads *heads = context;
    Workspace work = heads->work;
    lay_out(&work, pool_scratch(heads->pool, thread));
    for (size_t i = begin; i < end; i++)
        run_head(&work, i / work.attention->kv_heads, i % work.attention->kv_heads);
}

bool cpu_attention_backward(const Cpu *cpu, const Attention *a,
                            const AttentionGradients *gradients) {
    Heads heads = {cpu->pool, {.kernels = cpu->kernels, .attention = a, .gradients = gradients}};
    if (!pool_reserve(cpu->pool, capped_product(lay_out(&heads.work, NULL), sizeof(float))))
        return false;
    size_t cost = capped_product(a->queries * (a->depth + a->value_depth), a->keys / 4 + 1);
    pool_for(cpu->pool, a->batch * a->kv_heads, cost, run_heads, &heads);
    return true;
}
