// kernels_matmul_test.c: matrix products against a triple loop in double precision.
#include "kernels/matmul.h"
#include "tests/unit/kernels_support.h"

typedef enum { BY_ROWS, BY_COLUMNS, SCATTERED, LAYOUT_COUNT } Layout;

typedef struct {
    Matmul matmul;
    bool prepack;
} Case;

static Matrix lay_out(Layout layout, size_t batch, size_t rows, size_t columns, float **memory) {
    ptrdiff_t size = (ptrdiff_t)(rows * columns), width = (ptrdiff_t)columns;
    *memory = random_floats(batch * rows * columns * (layout == SCATTERED ? 3 : 1), rows);
    if (layout == BY_ROWS || size == 0) return (Matrix){*memory, width, 1, size};
    if (layout == BY_COLUMNS) return (Matrix){*memory, 1, (ptrdiff_t)rows, size};
    return (Matrix){*memory + 3 * (size - width), -3 * width, 3, 3 * size}; // last row first
}

static double element(Matrix x, size_t batch, size_t i, size_t j) {
    return x.data[(ptrdiff_t)batch * x.batch + (ptrdiff_t)i * x.row + (ptrdiff_t)j * x.column];
}

// The residual, if there is one, is what y starts with.
static void run_matmul(const Cpu *cpu, const void *operation, float *y) {
    const Case *c = operation;
    Matmul matmul = c->matmul;
    Packed *packed = c->prepack ? packed_create(cpu, matmul.k, matmul.n, matmul.b) : NULL;
    ck_assert(packed || !c->prepack);
    matmul.packed = packed;
    matmul.y = y;
    if (matmul.epilogue.residual && c->prepack) matmul.epilogue.residual = y;
    ck_assert(cpu_matmul(cpu, &matmul));
    packed_free(packed);
}

// `gap` floats lie between the rows of y, and must be left alone.
static void check_matmul(Case c, size_t gap, bool residual) {
    Matmul *p = &c.matmul;
    size_t row = p->n + gap, count = p->batch * p->m * row;
    p->y_row = (ptrdiff_t)row;
    p->y_batch = (ptrdiff_t)(p->m * row);
    float *start = random_floats(count, 7);
    double *want = allocate(count, sizeof *want);
    if (residual) p->epilogue.residual = start;
    for (size_t at = 0; at < count; at++) {
        size_t batch = at / row / p->m, i = at / row % p->m, j = at % row;
        double sum = 0;
        for (size_t l = 0; l < p->k && j < p->n; l++)
            sum += element(p->a, batch, i, l) * element(p->b, batch, l, j);
        want[at] = j < p->n ? exact_epilogue(&p->epilogue, sum, j, at) : start[at];
    }
    check_trial((Trial){run_matmul, &c, count, start, want, 1e-6 + 5e-8 * (double)p->k});
    free(start);
    free(want);
}

static const struct {
    size_t batch, m, k, n;
} shapes[] = {
    {1, 1, 1, 1},      {1, 1, 383, 131}, {1, 2, 17, 1100},  {1, 3, 9000, 5}, {1, 4, 64, 64},
    {1, 5, 33, 65},    {1, 6, 7, 15},    {1, 7, 530, 17},   {1, 8, 100, 90}, {1, 9, 1, 63},
    {1, 13, 1030, 35}, {1, 200, 9, 270}, {1, 790, 5, 18},   {1, 70, 45, 1},  {3, 1, 40, 33},
    {2, 11, 23, 19},   {3, 4, 300, 70},  {0, 3, 3, 3},      {1, 0, 3, 3},    {2, 9, 0, 20},
    {1, 64, 530, 141}, {2, 15, 40, 50},  {1, 101, 70, 200}, {1, 1, 0, 3},    {1, 3, 3, 0},
};

START_TEST(multiplies_in_every_layout) {
    for (int form = 0; form < LAYOUT_COUNT * 2; form++) {
        size_t batch = shapes[_i].batch, m = shapes[_i].m, k = shapes[_i].k, n = shapes[_i].n;
        Case c = {{.batch = batch, .m = m, .k = k, .n = n}, .prepack = form >= LAYOUT_COUNT};
        float *a, *b;
        c.matmul.a = lay_out((form + _i + c.prepack) % LAYOUT_COUNT, batch, m, k, &a);
        c.matmul.b = lay_out(form % LAYOUT_COUNT, batch + (batch == 0), k, n, &b);
        if (c.prepack) c.matmul.b.batch = 0;
        check_matmul(c, form == SCATTERED ? 3 : 0, form % 2);
        free(a);
        free(b);
    }
}
END_TEST

START_TEST(applies_the_epilogue) {
    static const size_t heights[] = {2, 10, 16}; // few rows, many, and many that are turned
    for (int trial = 0; trial < 18; trial++) {
        size_t m = heights[trial / 6], k = _i == ACTIVATION_GELU ? 520 : 33, n = 70;
        int form = trial % 6;
        float *a, *b, *bias = random_floats(n, 3);
        Case c = {{.batch = 1, .m = m, .k = k, .n = n}, .prepack = form % 3 == 1};
        c.matmul.a = lay_out(BY_ROWS, 1, m, k, &a);
        c.matmul.b = lay_out(BY_COLUMNS, 1, k, n, &b);
        c.matmul.epilogue =
            (Epilogue){form < 4 ? bias : NULL, _i, -0.25F, 0.5F, NULL, form % 4 > 1, NULL};
        check_matmul(c, 1, form > 0 && form < 5);
        free(a);
        free(b);
        free(bias);
    }
}
END_TEST

START_TEST(keeps_nan_and_infinity_to_their_rows_and_columns) {
    size_t m = _i % 2 ? 3 : 14, k = 21, n = 19;
    float *a, *b;
    Case c = {{.batch = 1, .m = m, .k = k, .n = n}, .prepack = _i >= 4};
    c.matmul.a = lay_out(BY_ROWS, 1, m, k, &a);
    c.matmul.b = lay_out(_i / 2 % 2, 1, k, n, &b);
    c.matmul.epilogue.activation = ACTIVATION_RELU;
    a[k] = NAN;
    a[m * k - 1] = INFINITY;
    b[k * n - 2] = -INFINITY;
    check_matmul(c, 0, false);
    free(a);
    free(b);
}
END_TEST

START_TEST(gives_back_packed_columns) {
    enum { K = 11, N = 70 };
    float *weight = random_floats((size_t)K * N, 1), column[K];
    Cpu cpu = {NULL, pool_create(1)};
    for (size_t set = 0; (cpu.kernels = tested_set(set)); set++) {
        Packed *packed = packed_create(&cpu, K, N, (Matrix){weight, 1, K, 0});
        ck_assert_uint_ge(packed_bytes(packed), sizeof(float) * K * N);
        for (size_t j = 0; j < N; j++) {
            packed_column(packed, j, column);
            ck_assert_mem_eq(column, weight + j * K, sizeof column);
        }
        packed_free(packed);
        ck_assert_ptr_null(packed_create(&cpu, SIZE_MAX / 8, N, (Matrix){weight, 0, 0, 0}));
    }
    pool_free(cpu.pool);
    free(weight);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("matmul");
    tcase_add_loop_test(tests, multiplies_in_every_layout, 0, LENGTH(shapes));
    tcase_add_loop_test(tests, applies_the_epilogue, 0, ACTIVATION_COUNT);
    tcase_add_loop_test(tests, keeps_nan_and_infinity_to_their_rows_and_columns, 0, 6);
    tcase_add_test(tests, gives_back_packed_columns);
    return run_tests(tests);
}
