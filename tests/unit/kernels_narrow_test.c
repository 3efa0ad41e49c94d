// kernels_narrow_test.c: narrow weights against a decoder written from docs/file-format.md.
#include "kernels/narrow.h"
#include "tests/unit/kernels_support.h"

typedef struct {
    Narrow narrow;
    size_t k, n, row_bytes;
    uint8_t *bytes; // [n, row_bytes]
} Weight;

static double half_at(const uint8_t *bytes, int fraction_bits) {
    int bits = bytes[0] | bytes[1] << 8, bias = fraction_bits == 10 ? 15 : 127;
    int exponent = (bits & 0x7fff) >> fraction_bits, one = 1 << fraction_bits;
    double size = exponent ? ldexp(one + bits % one, exponent - bias - fraction_bits)
                           : ldexp(bits % one, 1 - bias - fraction_bits);
    return bits >> 15 ? -size : size;
}

static size_t block_bytes(Narrow narrow) {
    return narrow == NARROW_Q8 ? 34 : narrow == NARROW_Q4 ? 18 : 2;
}

static double weight_at(const Weight *w, size_t out, size_t in) {
    const uint8_t *row = w->bytes + out * w->row_bytes;
    if (w->narrow < NARROW_Q8) return half_at(row + 2 * in, w->narrow == NARROW_F16 ? 10 : 7);
    const uint8_t *block = row + in / 32 * block_bytes(w->narrow);
    int level = w->narrow == NARROW_Q8 ? (int8_t)block[2 + in % 32]
                                       : (block[2 + in % 16] >> (in % 32 < 16 ? 0 : 4) & 15) - 8;
    return level * half_at(block, 10);
}

// Any bytes, padding included, but that no value reaches 2. Some of the halves are denormal.
static Weight random_weight(Narrow narrow, size_t k, size_t n) {
    size_t step = block_bytes(narrow), row_bytes = step * (step == 2 ? k : (k + 31) / 32);
    Weight w = {narrow, k, n, row_bytes, allocate(n, row_bytes)};
    float *noise = random_floats(n * row_bytes, k);
    for (size_t i = 0; i < n * row_bytes; i++) w.bytes[i] = (uint8_t)((noise[i] + 1) * 128);
    for (size_t i = 1; i < n * row_bytes; i += step) {
        w.bytes[i] &= step == 2 ? 0xbf : 0x9f;
        if (narrow == NARROW_BF16) w.bytes[i] |= 0x3c;
    }
    free(noise);
    return w;
}

static Packed *pack(const Cpu *cpu, const Weight *w) {
    Packed *packed = narrow_create(cpu, w->narrow, w->k, w->n);
    ck_assert(packed && packed_is_narrow(packed));
    size_t first = w->n > NARROW_COLUMNS ? NARROW_COLUMNS : 0;
    narrow_fill(cpu, packed, first, w->n - first, w->bytes + first * w->row_bytes);
    narrow_fill(cpu, packed, 0, first, w->bytes);
    return packed;
}

typedef struct {
    Matmul matmul;
    Weight weight;
} Case;

static void run_product(const Cpu *cpu, const void *operation, float *y) {
    const Case *c = operation;
    Matmul matmul = c->matmul;
    Packed *packed = pack(cpu, &c->weight);
    matmul.packed = packed;
    matmul.y = y;
    ck_assert(cpu_matmul(cpu, &matmul));
    packed_free(packed);
}

static const struct {
    size_t batch, m, k, n;
} shapes[] = {
    {1, 1, 1, 1},   {1, 1, 64, 1100}, {1, 1, 383, 131}, {1, 2, 33, 330}, {1, 3, 96, 65},
    {1, 4, 31, 17}, {1, 5, 130, 64},  {1, 6, 47, 15},   {1, 7, 530, 17}, {1, 13, 1030, 35},
    {3, 2, 40, 70}, {1, 200, 9, 70},  {1, 9, 64, 600},
};

// Makes a row one that a product with q8 or q4 rounds without loss: whole steps of a power of two,
// where in each group of 32 one value has 126 of them, and its three partners have the other sign.
static void make_whole_steps(float *row, size_t k) {
    for (size_t i = 0; i < k; i++) {
        size_t group = i / 32, peak = group * 32 + group * 5 % 32;
        if (peak >= k) peak = group * 32;
        float steps = roundf(row[i] * 31);
        if (i % 16 / 2 == peak % 16 / 2) steps = i == peak ? 126 : -fabsf(steps);
        row[i] = ldexpf(group % 2 ? -steps : steps, -7 - (int)(group % 3));
    }
}

// Rows of a and of y have a gap after them, and so do the products of a batch.
START_TEST(multiplies) {
    size_t batch = shapes[_i].batch, m = shapes[_i].m, k = shapes[_i].k, n = shapes[_i].n;
    size_t a_row = k + 1, a_batch = m * a_row + 1, y_row = n + 2, count = batch * m * y_row;
    float *a = random_floats(batch * a_batch, 1), *bias = random_floats(n, 2);
    float *start = random_floats(count, 3);
    double *want = allocate(count, sizeof *want);
    for (Narrow narrow = NARROW_F16; narrow <= NARROW_Q4; narrow++) {
        for (size_t i = 0; narrow == NARROW_Q8 && i < batch * m; i++)
            make_whole_steps(a + i / m * a_batch + i % m * a_row, k);
        Case c = {{batch, m, k, n, .a = {a, (ptrdiff_t)a_row, 1, (ptrdiff_t)a_batch},
                   .y_row = (ptrdiff_t)y_row, .y_batch = (ptrdiff_t)(m * y_row),
                   .epilogue = {.bias = bias, .residual = start}},
                  random_weight(narrow, k, n)};
        for (size_t at = 0; at < count; at++) {
            size_t j = at % y_row;
            const float *row = a + at / y_row / m * a_batch + at / y_row % m * a_row;
            double sum = 0;
            for (size_t l = 0; l < k && j < n; l++) sum += row[l] * weight_at(&c.weight, j, l);
            want[at] = j < n ? exact_epilogue(&c.matmul.epilogue, sum, j, at) : start[at];
        }
        check_trial((Trial){run_product, &c, count, start, want, 1e-6 + 5e-8 * (double)k});
        free(c.weight.bytes);
    }
    free(a);
    free(bias);
    free(start);
    free(want);
}
END_TEST

// With a weight that copies each input, and one that adds them all at its largest level, which
// would overflow 16 bits if rounding left no room. a is transposed.
START_TEST(rounds_each_group_within_half_a_step) {
    enum { M = 8, K = 64, N = K + 1 };
    Weight w = {NARROW_Q8, K, N, 68, allocate(N, 68)};
    for (size_t j = 0; j < N; j++) {
        uint8_t *row = w.bytes + j * w.row_bytes;
        row[1] = row[35] = 0x3c; // scales of 1
        for (size_t i = 0; i < K; i++) row[2 + i + i / 32 * 2] = j == K ? 127 : j == i;
    }
    float *a = random_floats((size_t)K * M, 4);
    for (size_t i = 0; i < K; i++) {
        a[i * M] = 0;
        a[i * M + 1] = i < 32 ? 3 : -3; // four of these round up from 31.5 steps
    }
    a[2] = 1e30F;
    a[5 * M + 3] = NAN;
    a[40 * M + 4] = -INFINITY;
    Case c = {{1, M, K, N, .a = {a, 1, M}, .y_row = N}, w};
    for (size_t set = 0; tested_set(set); set++) {
        float *y = run_trial(&(Trial){run_product, &c, .count = (size_t)M * N}, tested_set(set), 1);
        for (size_t i = 0; i < M; i++) {
            const float *got = y + i * N;
            double sum = 0, size = 0;
            for (size_t j = 0; j < K; j++) {
                double largest = 0;
                for (size_t l = j - j % 32; l < j - j % 32 + 32; l++)
                    largest = fmax(largest, fabsf(a[l * M + i]));
                bool is_near = fabsf(got[j] - a[j * M + i]) <= 1.0001 * 4 * largest / 126 / 2;
                EXPECT(i == 3 || i == 4 ? !isfinite(got[j]) : is_near, "%s: [%zu, %zu] is %g",
                       tested_set(set)->name, i, j, got[j]);
                sum += 127.0 * got[j];
                size += 127.0 * fabsf(got[j]);
            }
            ck_assert(i == 3 || i == 4 || fabs(got[K] - sum) <= 1e-6 * size);
        }
        free(y);
    }
    free(a);
    free(w.bytes);
}
END_TEST

// One of 16 groups has an outlier in every other row. Rounded once, its other values would be lost.
START_TEST(keeps_the_values_beside_an_outlier) {
    enum { M = 9, K = 500, N = 70 };
    Weight w = random_weight(_i, K, N);
    float *a = random_floats((size_t)M * K, 5);
    double *want = allocate((size_t)M * N, sizeof *want);
    for (size_t i = 0; i < M; i++) {
        float *row = a + i * K, *group = row + (i < 6 ? 32 * i : 480);
        make_whole_steps(row, K);
        if (i % 2 == 0) { // steps of 1, which leave over just what was there
            for (size_t j = 0; j < 32 && group + j < row + K; j++)
                group[j] = j % 16 < 2 ? 0 : 0x1p-9F * (float)(j % 7);
            group[0] = 126;
            group[1] = -126 * 0x1p-9F;
        }
        for (size_t at = 0; at < (size_t)N * K; at++)
            want[i * N + at / K] += row[at % K] * weight_at(&w, at / K, at % K);
    }
    Case c = {{1, M, K, N, .a = {a, K, 1}, .y_row = N}, w};
    check_trial((Trial){run_product, &c, (size_t)M * N, NULL, want, 2e-5});
    free(a);
    free(want);
    free(w.bytes);
}
END_TEST

START_TEST(gives_back_exact_columns_even_while_denormals_are_flushed) {
    enum { K = 75, N = 70 };
    Weight w = random_weight(_i, K, N);
    float *column = allocate(K, sizeof *column);
    Cpu cpu = {NULL, pool_create(1)};
    bool before = pool_flush_denormals(true);
    for (size_t set = 0; (cpu.kernels = tested_set(set)); set++) {
        Packed *packed = pack(&cpu, &w);
        for (size_t j = 0; j < N; j++) {
            packed_column(packed, j, column);
            for (size_t i = 0; i < K; i++)
                EXPECT(column[i] == weight_at(&w, j, i), "%s: [%zu, %zu]", cpu.kernels->name, j, i);
        }
        packed_free(packed);
        ck_assert_ptr_null(narrow_create(&cpu, _i, SIZE_MAX / 8, N));
    }
    pool_flush_denormals(before);
    pool_free(cpu.pool);
    free(column);
    free(w.bytes);
}
END_TEST

static const struct {
    float value;
    bool in_f16, in_bf16;
} exact[] = {{1.5F, true, true},      {0x1.004p0F, true, false},    {0x1p20F, false, true},
             {0x1p-24F, true, true},  {0x1p-25F, false, true},      {0.1F, false, false},
             {-INFINITY, true, true}, {0x1.000002p0F, false, false}};

static void check_exact(const Cpu *cpu, Narrow narrow, const float *x, size_t k, size_t n,
                        bool is_exact) {
    ck_assert_int_eq(narrow_may_hold(cpu, narrow, 1, x + k * n - 1), is_exact);
    Packed *packed = narrow_create(cpu, narrow, k, n);
    size_t first = NARROW_COLUMNS;
    ck_assert(packed && narrow_fill_exactly(cpu, packed, 0, first, x));
    ck_assert_int_eq(narrow_fill_exactly(cpu, packed, first, n - first, x + first * k), is_exact);
    float *column = allocate(k, sizeof *column);
    for (size_t j = 0; is_exact && j < n; j++) {
        packed_column(packed, j, column);
        ck_assert_mem_eq(column, x + j * k, k * sizeof *x);
    }
    free(column);
    packed_free(packed);
}

START_TEST(packs_floats_if_halves_are_exact) {
    enum { K = 205, N = 171 };
    float *x = allocate((size_t)K * N, sizeof *x);
    for (int i = 0; i < K * N; i++) x[i] = (float)(i % 251 - 125);
    x[K * N - 1] = exact[_i].value;
    Cpu cpu = {NULL, pool_create(2)};
    for (size_t set = 0; (cpu.kernels = tested_set(set)); set++) {
        check_exact(&cpu, NARROW_F16, x, K, N, exact[_i].in_f16);
        check_exact(&cpu, NARROW_BF16, x, K, N, exact[_i].in_bf16);
    }
    pool_free(cpu.pool);
    free(x);
}
END_TEST

int main(void) {
    tests_vnni = true;
    TCase *tests = tcase_create("narrow");
    tcase_add_loop_test(tests, multiplies, 0, LENGTH(shapes));
    tcase_add_test(tests, rounds_each_group_within_half_a_step);
    tcase_add_loop_test(tests, keeps_the_values_beside_an_outlier, NARROW_Q8, NARROW_Q4 + 1);
    tcase_add_loop_test(tests, gives_back_exact_columns_even_while_denormals_are_flushed,
                        NARROW_F16, NARROW_Q4 + 1);
    tcase_add_loop_test(tests, packs_floats_if_halves_are_exact, 0, LENGTH(exact));
    return run_tests(tests);
}
