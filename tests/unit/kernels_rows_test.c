// kernels_rows_test.c: softmax, norms and reductions against their definitions in double precision.
#include "kernels/channels.h"
#include "kernels/rows.h"
#include "tests/unit/kernels_support.h"

typedef enum { SOFTMAX, LOG_SOFTMAX, LAYER_NORM, RMS_NORM, ROW_OP_COUNT } RowOp;

enum { ROWS = 7 };
static const size_t lengths[] = {0, 1, 3, 8, 15, 17, 64, 67, 384, 5001};
static const float epsilon = 1e-5F;

typedef struct {
    RowOp op;
    size_t n;
    const float *gain, *bias;
} RowCase;

static void run_rows(const Cpu *cpu, const void *operation, float *y) {
    const RowCase *c = operation;
    if (c->op == SOFTMAX) cpu_softmax(cpu, ROWS, c->n, y, y);
    if (c->op == LOG_SOFTMAX) cpu_log_softmax(cpu, ROWS, c->n, y, y);
    if (c->op == LAYER_NORM) cpu_layer_norm(cpu, ROWS, c->n, y, y, c->gain, c->bias, epsilon);
    if (c->op == RMS_NORM) cpu_rms_norm(cpu, ROWS, c->n, y, y, c->gain, epsilon);
}

static void exact_row(const RowCase *c, double *y, const float *x) {
    double max = -INFINITY, mean = 0, sum = 0, variance = 0, n = (double)c->n;
    for (size_t i = 0; i < c->n; i++) {
        max = fmax(max, x[i]);
        if (c->op == LAYER_NORM) mean += x[i] / n;
    }
    for (size_t i = 0; i < c->n; i++) {
        sum += exp(x[i] - max);
        variance += (x[i] - mean) * (x[i] - mean) / n;
    }
    for (size_t i = 0; i < c->n; i++) {
        y[i] = (x[i] - mean) / sqrt(variance + epsilon) * (c->gain ? c->gain[i] : 1);
        if (c->op == LAYER_NORM && c->bias) y[i] += c->bias[i];
        if (c->op == SOFTMAX) y[i] = exp(x[i] - max) / sum;
        if (c->op == LOG_SOFTMAX) y[i] = x[i] - max - log(sum);
    }
}

START_TEST(transforms_rows_in_place) {
    size_t n = lengths[_i];
    float *x = random_floats(ROWS * n, 1), *gain = random_floats(n, 2), *bias = random_floats(n, 3);
    double *want = allocate(ROWS * n, sizeof *want);
    for (size_t i = 0; i < n; i++) {
        x[n + i] *= 500;
        x[2 * n + i] = -INFINITY;
        x[3 * n + i] = i % 2 ? -INFINITY : x[3 * n + i];
    }
    if (n) {
        x[5 * n - 1] = NAN;
        x[5 * n] = INFINITY;
    }
    for (RowOp op = 0; op < ROW_OP_COUNT; op++) {
        RowCase c = {op, n, _i % 3 ? gain : NULL, _i % 2 ? bias : NULL};
        for (size_t row = 0; row < ROWS; row++) exact_row(&c, want + row * n, x + row * n);
        check_trial((Trial){run_rows, &c, ROWS * n, x, want, 3e-7});
    }
    free(x);
    free(gain);
    free(bias);
    free(want);
}
END_TEST

typedef struct {
    RowCase row;
    const float *x; // or the result, for a softmax
} BackwardCase;

static void run_backward(const Cpu *cpu, const void *operation, float *dy) {
    const RowCase *c = operation;
    const float *x = ((const BackwardCase *)operation)->x;
    if (c->op == SOFTMAX) cpu_softmax_backward(cpu, ROWS, c->n, dy, dy, x);
    if (c->op == LOG_SOFTMAX) cpu_log_softmax_backward(cpu, ROWS, c->n, dy, dy, x);
    if (c->op == LAYER_NORM) cpu_layer_norm_backward(cpu, ROWS, c->n, dy, dy, x, c->gain, epsilon);
    if (c->op == RMS_NORM) cpu_rms_norm_backward(cpu, ROWS, c->n, dy, dy, x, c->gain, epsilon);
}

// The slope of the sum of y * dy along x[i], by a central difference. It overwrites y.
static double row_slope(const RowCase *c, double *y, float *x, const float *dy, size_t i) {
    float middle = x[i];
    double rise = 0;
    for (int side = -1; side <= 1; side += 2) {
        x[i] = middle + (float)side * 0x1p-20F;
        exact_row(c, y, x);
        for (size_t j = 0; j < c->n; j++) rise += side * y[j] * dy[j];
    }
    x[i] = middle;
    return rise * 0x1p19;
}

START_TEST(gradients_match_differences) {
    size_t n = lengths[_i];
    float *x = random_floats(ROWS * n, 1), *gain = random_floats(n, 2);
    float *dy = random_floats(ROWS * n, 3), *result = allocate(ROWS * n, sizeof *result);
    double *want = allocate(ROWS * n, sizeof *want), *y = allocate(n, sizeof *y);
    for (size_t i = 0; i < ROWS * n; i += 2) x[i] += 2; // a tiny variance would magnify rounding
    for (RowOp op = 0; op < ROW_OP_COUNT; op++) {
        BackwardCase c = {{op, n, _i % 2 ? gain : NULL, NULL}, op < LAYER_NORM ? result : x};
        for (size_t at = 0; at < ROWS * n; at += n) {
            exact_row(&c.row, y, x + at);
            for (size_t i = 0; i < n; i++) result[at + i] = (float)y[i];
            for (size_t i = 0; i < n; i++) want[at + i] = row_slope(&c.row, y, x + at, dy + at, i);
        }
        check_trial((Trial){run_backward, &c, ROWS * n, dy, want, 2e-6});
    }
    free(x);
    free(gain);
    free(dy);
    free(result);
    free(want);
    free(y);
}
END_TEST

typedef struct {
    Channels from;
    ChannelFactors factors;
} ChannelCase;

static void run_channel_sums(const Cpu *cpu, const void *operation, float *sums) {
    ck_assert(cpu_channel_sums(cpu, &((const ChannelCase *)operation)->from, sums));
}

static void run_channel_blend(const Cpu *cpu, const void *operation, float *y) {
    const ChannelCase *c = operation;
    cpu_channel_blend(cpu, &c->from, &c->factors, y);
}

START_TEST(sums_and_blends_channels) {
    size_t n = (size_t[]){0, 1, 301}[_i / 2], channels = 37;
    float *x = random_floats(n * channels, 1), *dy = random_floats(n * channels, 2);
    float *each = random_floats(4 * channels, 3);
    ChannelCase c = {{n, channels, x, _i % 2 ? dy : NULL, each},
                     {each + channels, each + 2 * channels, each + 3 * channels}};
    double *sums = allocate(2 * channels, sizeof *sums), *y = allocate(n * channels, sizeof *y);
    for (size_t i = 0; i < n * channels; i++) {
        size_t j = i % channels;
        double centered = (double)x[i] - each[j], weight = c.from.dy ? dy[i] : centered;
        sums[j] += weight;
        sums[channels + j] += weight * centered;
        y[i] = centered * c.factors.x[j] + c.factors.one[j];
        if (c.from.dy) y[i] += weight * c.factors.dy[j];
    }
    check_trial((Trial){run_channel_sums, &c, 2 * channels, NULL, sums, 3e-6});
    check_trial((Trial){run_channel_blend, &c, n * channels, NULL, y, 3e-7});
    free(x);
    free(dy);
    free(each);
    free(sums);
    free(y);
}
END_TEST

typedef struct {
    size_t outer, n, inner;
} Extent;

static const Extent extents[] = {
    {5, 1, 1},    {5, 7, 1}, {5, 131, 1}, {4, 40000, 1}, {3, 9, 3}, {1, 1100, 17},
    {2, 35, 300}, {2, 0, 3}, {2, 0, 1},   {0, 5, 3},     {3, 5, 0},
};

typedef struct {
    Extent extent;
    Reduction reduction;
    const float *x;
} ReduceCase;

static void run_reduce(const Cpu *cpu, const void *operation, float *y) {
    const ReduceCase *c = operation;
    ck_assert(
        cpu_reduce(cpu, c->reduction, c->extent.outer, c->extent.n, c->extent.inner, y, c->x));
}

static void run_arg_reduce(const Cpu *cpu, const void *operation, float *y) {
    const ReduceCase *c = operation;
    Extent e = c->extent;
    int64_t *indices = allocate(e.outer * e.inner, sizeof *indices);
    cpu_arg_reduce(cpu, c->reduction, e.outer, e.n, e.inner, indices, c->x);
    for (size_t i = 0; i < e.outer * e.inner; i++) y[i] = (float)indices[i];
    free(indices);
}

static double exact_reduce(const ReduceCase *c, size_t at, double *index) {
    Extent e = c->extent;
    double sign = c->reduction == REDUCE_MIN ? -1 : 1, best = -INFINITY, sum = 0;
    *index = 0;
    for (size_t i = 0; i < e.n; i++) {
        double x = c->x[(at / e.inner * e.n + i) * e.inner + at % e.inner];
        sum += x;
        if (isnan(best) || sign * x <= best) continue;
        best = sign * x;
        *index = (double)i;
    }
    if (c->reduction == REDUCE_SUM) return sum;
    return c->reduction == REDUCE_MEAN ? sum / (double)e.n : sign * best;
}

START_TEST(reduces) {
    Extent e = extents[_i];
    size_t count = e.outer * e.inner, total = count * e.n;
    float *x = random_floats(total, 1);
    double *want = allocate(count, sizeof *want), *indices = allocate(count, sizeof *indices);
    for (size_t i = 0; i < total; i++) x[i] = roundf(x[i] * 50) / 100 - 0.6F; // negative, with ties
    if (total) {
        x[total / 2] = INFINITY;
        x[total - 1] = x[total - 1 - e.n / 2 * e.inner] = NAN;
    }
    for (Reduction reduction = REDUCE_SUM; reduction <= REDUCE_MIN; reduction++) {
        ReduceCase c = {e, reduction, x};
        for (size_t i = 0; i < count; i++) want[i] = exact_reduce(&c, i, &indices[i]);
        check_trial((Trial){run_reduce, &c, count, NULL, want, reduction < REDUCE_MAX ? 3e-7 : 0});
        if (reduction >= REDUCE_MAX && e.n)
            check_trial((Trial){run_arg_reduce, &c, count, NULL, indices, 0});
    }
    free(x);
    free(want);
    free(indices);
}
END_TEST

// Added one by one in float, these would be off by a few parts in a thousand.
START_TEST(long_sums_stay_accurate) {
    enum { TOTAL = 600000 };
    size_t inner = (size_t)_i, n = TOTAL / inner;
    float *x = allocate(TOTAL, sizeof *x);
    for (size_t i = 0; i < TOTAL; i++) x[i] = 0.1F;
    double want[] = {0.1F * (double)n, 0.1F * (double)n};
    check_trial(
        (Trial){run_reduce, &(ReduceCase){{1, n, inner}, REDUCE_SUM, x}, inner, NULL, want, 5e-7});
    free(x);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("rows");
    tcase_add_loop_test(tests, transforms_rows_in_place, 0, LENGTH(lengths));
    tcase_add_loop_test(tests, reduces, 0, LENGTH(extents));
    tcase_add_loop_test(tests, long_sums_stay_accurate, 1, 3);
    tcase_add_loop_test(tests, gradients_match_differences, 0, LENGTH(lengths) - 2);
    tcase_add_loop_test(tests, sums_and_blends_channels, 0, 6);
    return run_tests(tests);
}
