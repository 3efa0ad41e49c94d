// kernels_dynamic_test.c: the product of dynamic.h against the formulas of ONNX's operators.
#include "kernels/dynamic.h"
#include "tests/unit/kernels_support.h"

typedef struct {
    Matmul matmul;
    Levels weight, zeros;
    Matrix scales;
} Case;

static void run_product(const Cpu *cpu, const void *operation, float *y) {
    const Case *c = operation;
    Matmul matmul = c->matmul;
    Packed *packed = levels_pack(cpu, matmul.k, matmul.n, c->weight);
    matmul.packed = packed;
    matmul.y = y;
    ck_assert(packed && cpu_dynamic_matmul(cpu, &matmul, c->scales, c->zeros));
    packed_free(packed);
}

static int level_at(Levels levels, size_t i, size_t j) {
    int byte = ((const uint8_t *)levels.data)[i * levels.row + j * levels.column];
    return levels.is_signed && byte > 127 ? byte - 256 : byte;
}

static void check_bits(const Case *c) {
    size_t m = c->matmul.m, k = c->matmul.k, n = c->matmul.n;
    Matrix a = c->matmul.a;
    float low = 0, high = 0;
    for (size_t i = 0; i < m * k; i++) low = fminf(low, a.data[i]), high = fmaxf(high, a.data[i]);
    float scale = high > low ? (high - low) / 255 : 1, zero = rintf(-low / scale);
    double *want = allocate(m * n, sizeof *want);
    for (size_t at = 0; at < m * n; at++) {
        size_t i = at / n, j = at % n;
        int64_t sum = 0;
        for (size_t l = 0; l < k; l++) {
            float level = rintf(a.data[i * a.row + l * a.column] / scale) + zero;
            sum += (int64_t)(fminf(fmaxf(level, 0), 255) - zero) *
                   (level_at(c->weight, l, j) - level_at(c->zeros, 0, j));
        }
        want[at] = (float)sum * (scale * c->scales.data[j * c->scales.column]);
    }
    check_trial((Trial){run_product, c, m * n, NULL, want, 0});
    free(want);
}

// Levels from `low` to low + span, of which half are at one end or the other.
static uint8_t *random_levels(size_t count, int low, int span) {
    uint8_t *levels = allocate(count, 1);
    float *noise = random_floats(count, count);
    for (size_t i = 0; i < count; i++)
        levels[i] = (uint8_t)(low + (int)(fminf(fmaxf(noise[i] + 0.5F, 0), 1) * (float)span));
    free(noise);
    return levels;
}

static const struct {
    size_t m, k, n;
} shapes[] = {{1, 1, 1},   {1, 70, 600}, {2, 33, 330}, {3, 96, 65},
              {5, 31, 17}, {7, 530, 70}, {140, 9, 70}, {2, 0, 3}};

static const struct {
    int low, span;
} ranges[] = {{-64, 128}, {-64, 129}, {-128, 255}, {0, 255}, {127, 128}};

START_TEST(is_exact) {
    size_t m = shapes[_i].m, k = shapes[_i].k, n = shapes[_i].n;
    float *a = random_floats(m * k, 1), *scales = random_floats(n, 2);
    for (size_t i = 0; i < m * k; i++) a[i] = fminf(fmaxf(2 * a[i], -1), 0.6F);
    for (int i = 0; i < LENGTH(ranges); i++) {
        uint8_t *weight = random_levels(k * n, ranges[i].low, ranges[i].span);
        uint8_t *zeros = random_levels(n, 0, 255);
        bool is_signed = ranges[i].low < 0, turns = i % 2;
        ptrdiff_t row = turns ? 1 : (ptrdiff_t)k, column = turns ? (ptrdiff_t)m : 1;
        check_bits(&(Case){{1, m, k, n, .a = {a, row, column}, .y_row = (ptrdiff_t)n},
                           {weight, is_signed, turns ? 1 : (ptrdiff_t)n, turns ? (ptrdiff_t)k : 1},
                           {zeros, is_signed, 0, !turns},
                           {scales, .column = !turns}});
        free(weight);
        free(zeros);
    }
    free(a);
    free(scales);
}
END_TEST

// 255 * 255 * 1001 is odd and above 2^24, so floats could not add it up.
START_TEST(sums_beyond_floats_and_passes_on_nan) {
    enum { K = 1001 };
    static const float values[] = {2, -2, 0};
    float a[K], one = 1;
    uint8_t weight[K], zero = 0;
    memset(weight, 255, sizeof weight);
    for (size_t i = 0; i < K; i++) a[i] = values[_i];
    Case c = {{1, 1, K, 1, .a = {a, K, 1}}, {weight, .row = 1}, {.data = &zero}, {.data = &one}};
    check_bits(&c);
    a[K / 2] = NAN;
    check_trial((Trial){run_product, &c, 1, NULL, &(double){NAN}, 0});
}
END_TEST

int main(void) {
    tests_vnni = true;
    TCase *tests = tcase_create("dynamic");
    tcase_add_loop_test(tests, is_exact, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, sums_beyond_floats_and_passes_on_nan, 0, 3);
    return run_tests(tests);
}
