// kernels_attention_test.c: attention against its definition in double precision.
#include <float.h>

#include "kernels/attention.h"
#include "tests/unit/kernels_support.h"

static const struct {
    size_t batch, heads, kv_heads, queries, keys, depth, value_depth;
} shapes[] = {
    {1, 1, 1, 1, 1, 1, 1},      {1, 6, 6, 1, 300, 64, 64},  {2, 4, 2, 3, 129, 17, 9},
    {1, 2, 1, 4, 2, 8, 70},     {1, 1, 1, 9, 193, 33, 7},   {1, 2, 2, 8, 131, 5, 17},
    {2, 4, 2, 17, 17, 8, 8},    {1, 2, 2, 70, 200, 5, 13},  {1, 1, 1, 270, 400, 4, 3},
    {1, 9, 3, 35, 20, 3, 2},    {2, 21, 7, 2, 140, 3, 5},   {1, 2, 2, 1, 0, 4, 4},
    {1, 2, 2, 9, 0, 4, 4},      {1, 2, 2, 0, 5, 4, 4},      {1, 1, 1, 2, 5, 0, 4},
    {1, 1, 1, 9, 5, 0, 4},      {0, 2, 2, 3, 5, 4, 4},      {2, 9, 3, 1, 260, 64, 64},
    {2, 8, 1, 1, 200, 96, 96},  {1, 22, 2, 1, 130, 19, 83}, {1, 5, 1, 1, 2, 4, 4},
    {1, 13, 1, 1, 50, 33, 130},
};

typedef enum { PLAIN, CAUSAL, MASKED, CAUSAL_PADDED, SHARP, WITH_NAN, FORM_COUNT } Form;

// Heads as views of [batch, time, heads * depth], or else as [batch, heads, time, depth].
static HeadStrides strides_of(bool interleaved, size_t heads, size_t rows, size_t depth) {
    return (HeadStrides){(ptrdiff_t)(heads * rows * depth),
                         (ptrdiff_t)(interleaved ? depth : rows * depth),
                         (ptrdiff_t)(interleaved ? heads * depth : depth)};
}

static ptrdiff_t at(HeadStrides strides, size_t batch, size_t head, size_t row) {
    return (ptrdiff_t)batch * strides.batch + (ptrdiff_t)head * strides.head +
           (ptrdiff_t)row * strides.row;
}

// One query's weights, for the caller to free.
static double *exact_weights(const Attention *a, size_t batch, size_t head, size_t query) {
    size_t kv_head = head / (a->heads / a->kv_heads);
    const float *q = a->q + at(a->q_strides, batch, head, query);
    double *scores = allocate(a->keys, sizeof *scores), max = -DBL_MAX, sum = 0;
    for (size_t key = 0; key < a->keys; key++) {
        const float *k = a->k + at(a->k_strides, batch, kv_head, key);
        for (size_t i = 0; i < a->depth; i++) scores[key] += (double)q[i] * k[i] * a->scale;
        if (a->mask) scores[key] += a->mask[at(a->mask_strides, batch, head, query) + key];
        if (a->causal && key + a->queries > query + a->keys) scores[key] = -INFINITY;
        max = fmax(max, scores[key]);
    }
    for (size_t key = 0; key < a->keys; key++) sum += scores[key] = exp(scores[key] - max);
    for (size_t key = 0; key < a->keys && sum != 0; key++) scores[key] /= sum;
    return scores;
}

static void exact_query(const Attention *a, size_t batch, size_t head, size_t query, double *y) {
    size_t kv_head = head / (a->heads / a->kv_heads);
    double *weights = exact_weights(a, batch, head, query);
    for (size_t key = 0; key < a->keys; key++)
        for (size_t i = 0; i < a->value_depth; i++)
            y[i] += weights[key] * a->v[at(a->v_strides, batch, kv_head, key) + i];
    free(weights);
}

// The three gradients lie end to end, each as its namesake does.
typedef struct {
    const Attention *attention;
    const float *dy;
    size_t dk, dv, count;
} Backward;

static void exact_backward(const Backward *back, size_t batch, size_t head, size_t query,
                           const double *y, double *gradients) {
    const Attention *a = back->attention;
    size_t kv_head = head / (a->heads / a->kv_heads);
    ptrdiff_t q = at(a->q_strides, batch, head, query), row = at(a->y_strides, batch, head, query);
    double *weights = exact_weights(a, batch, head, query);
    for (size_t key = 0; key < a->keys; key++) {
        ptrdiff_t k = at(a->k_strides, batch, kv_head, key);
        ptrdiff_t v = at(a->v_strides, batch, kv_head, key);
        double slope = 0;
        for (size_t i = 0; i < a->value_depth; i++) {
            slope += back->dy[row + i] * (a->v[v + i] - y[row + i]) * weights[key] * a->scale;
            gradients[back->dv + v + i] += weights[key] * back->dy[row + i];
        }
        for (size_t i = 0; i < a->depth; i++) {
            gradients[q + i] += slope * a->k[k + i];
            gradients[back->dk + k + i] += slope * a->q[q + i];
        }
    }
    free(weights);
}

static void run_backward(const Cpu *cpu, const void *operation, float *y) {
    const Backward *back = operation;
    const Attention *a = back->attention;
    AttentionGradients gradients = {
        back->dy,     y,           y + back->dk, y + back->dv, a->y_strides, a->q_strides,
        a->k_strides, a->v_strides};
    ck_assert(cpu_attention_backward(cpu, a, &gradients));
}

static void check_backward(const Attention *a, const double *y) {
    size_t rows = a->batch * a->heads * a->queries, kv_rows = a->batch * a->kv_heads * a->keys;
    float *dy = random_floats(rows * a->value_depth, 5);
    Backward back = {a, dy, .dk = rows * a->depth, .dv = (rows + kv_rows) * a->depth};
    back.count = back.dv + kv_rows * a->value_depth;
    double *want = allocate(back.count, sizeof *want);
    for (size_t i = 0; i < rows; i++)
        exact_backward(&back, i / a->queries / a->heads, i / a->queries % a->heads, i % a->queries,
                       y, want);
    check_trial((Trial){run_backward, &back, back.count, NULL, want, 2e-6});
    free(dy);
    free(want);
}

// The first query sees nothing, the second only late keys, and the third has the least float added
// to every score, which levels them.
static float *make_mask(size_t rows, size_t keys, bool special_rows) {
    float *mask = random_floats(rows * keys, 4);
    for (size_t i = 0; i < rows * keys; i++) {
        size_t row = special_rows ? i / keys : SIZE_MAX;
        if (mask[i] < -0.5F || row == 0 || (row == 1 && i % keys + 1 < keys)) mask[i] = -INFINITY;
        if (row == 2) mask[i] = -FLT_MAX;
    }
    return mask;
}

static void run_attention(const Cpu *cpu, const void *operation, float *y) {
    Attention attention = *(const Attention *)operation;
    attention.y = y;
    ck_assert(cpu_attention(cpu, &attention));
}

static void check_attention(Attention a, Form form) {
    size_t rows = a.batch * a.heads * a.queries, kv_rows = a.batch * a.kv_heads * a.keys;
    float *q = random_floats(rows * a.depth, 1), *k = random_floats(kv_rows * a.depth, 2);
    float *v = random_floats(kv_rows * a.value_depth, 3), *mask = NULL;
    a.q = q;
    a.k = k;
    a.v = v;
    a.q_strides = strides_of(form % 2, a.heads, a.queries, a.depth);
    a.k_strides = strides_of(form % 2, a.kv_heads, a.keys, a.depth);
    a.v_strides = strides_of(form % 3, a.kv_heads, a.keys, a.value_depth);
    a.y_strides = strides_of(form % 3, a.heads, a.queries, a.value_depth);
    a.scale = form == SHARP ? 30 : 0.4F;
    a.causal = form == CAUSAL || form == CAUSAL_PADDED;
    if (form == MASKED) {
        a.mask = mask = make_mask(a.heads * a.queries, a.keys, true);
        a.mask_strides = (HeadStrides){0, (ptrdiff_t)(a.queries * a.keys), (ptrdiff_t)a.keys};
    } else if (form == CAUSAL_PADDED) {
        a.mask = mask = make_mask(a.batch, a.keys, false);
        a.mask_strides.batch = (ptrdiff_t)a.keys;
    } else if (form == WITH_NAN && rows && kv_rows && a.depth) {
        q[0] = NAN;
        if (a.kv_heads > 1) k[kv_rows * a.depth - 1] = INFINITY;
    }
    double *want = allocate(rows * a.value_depth, sizeof *want);
    for (size_t i = 0; i < rows; i++) {
        size_t batch = i / a.queries / a.heads, head = i / a.queries % a.heads;
        exact_query(&a, batch, head, i % a.queries,
                    want + at(a.y_strides, batch, head, i % a.queries));
    }
    check_trial((Trial){run_attention, &a, rows * a.value_depth, NULL, want, 2e-6 * a.scale});
    if (form < SHARP) check_backward(&a, want);
    free(q);
    free(k);
    free(v);
    free(mask);
    free(want);
}

START_TEST(attends) {
    Attention a = {.batch = shapes[_i].batch,
                   .heads = shapes[_i].heads,
                   .kv_heads = shapes[_i].kv_heads,
                   .queries = shapes[_i].queries,
                   .keys = shapes[_i].keys,
                   .depth = shapes[_i].depth,
                   .value_depth = shapes[_i].value_depth};
    for (Form form = 0; form < FORM_COUNT; form++) check_attention(a, form);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("attention");
    tcase_add_loop_test(tests, attends, 0, LENGTH(shapes));
    return run_tests(tests);
}
