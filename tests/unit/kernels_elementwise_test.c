// kernels_elementwise_test.c: elementwise kernels against libm in double precision.
#include <float.h>

#include "tests/unit/kernels_support.h"

static double negated(double x) { return -x; }
static double sign(double x) { return (x > 0) - (x < 0); }
static double square(double x) { return x * x; }
static double reciprocal(double x) { return 1 / x; }
static double reciprocal_root(double x) { return 1 / sqrt(x); }

// The error allowed is in units in the last place. In the tails of the GELUs it also gets what
// two units of error in x itself would cause. Those and SiLU lose what is below `least`, where the
// weight of x is denormal.
static const struct {
    double (*exact)(double);
    double ulps;
    bool steep;
    double least;
} unary[UNARY_COUNT] = {
    [UNARY_NEG] = {.exact = negated, .ulps = 0},
    [UNARY_ABS] = {.exact = fabs, .ulps = 0},
    [UNARY_SIGN] = {.exact = sign, .ulps = 0},
    [UNARY_SQUARE] = {.exact = square, .ulps = 0.5},
    [UNARY_RECIPROCAL] = {.exact = reciprocal, .ulps = 0.5},
    [UNARY_SQRT] = {.exact = sqrt, .ulps = 0.5},
    [UNARY_RSQRT] = {.exact = reciprocal_root, .ulps = 1.5},
    [UNARY_FLOOR] = {.exact = floor, .ulps = 0},
    [UNARY_CEIL] = {.exact = ceil, .ulps = 0},
    [UNARY_ROUND] = {.exact = nearbyint, .ulps = 0},
    [UNARY_TRUNC] = {.exact = trunc, .ulps = 0},
    [UNARY_EXP] = {.exact = exp, .ulps = 1.5},
    [UNARY_EXPM1] = {.exact = expm1, .ulps = 3},
    [UNARY_LOG] = {.exact = log, .ulps = 1.5},
    [UNARY_LOG1P] = {.exact = log1p, .ulps = 2.5},
    [UNARY_LOG2] = {.exact = log2, .ulps = 2.5},
    [UNARY_LOG10] = {.exact = log10, .ulps = 2.5},
    [UNARY_SIN] = {.exact = sin, .ulps = 2.5},
    [UNARY_COS] = {.exact = cos, .ulps = 2.5},
    [UNARY_TANH] = {.exact = tanh, .ulps = 2},
    [UNARY_ERF] = {.exact = erf, .ulps = 2.5},
    [UNARY_SIGMOID] = {.exact = exact_sigmoid, .ulps = 3},
    [UNARY_RELU] = {.exact = exact_relu, .ulps = 0},
    [UNARY_GELU] = {.exact = exact_gelu, .ulps = 7, .steep = true, .least = 1e-42},
    [UNARY_GELU_TANH] = {.exact = exact_gelu_tanh, .ulps = 7, .steep = true, .least = 1e-42},
    [UNARY_SILU] = {.exact = exact_silu, .ulps = 4, .least = 1e-42},
};

static const float special[] = {
    0,       -0.0F,   INFINITY, -INFINITY,    NAN,           1,       -1,    2,
    3,       0.5F,    -0.5F,    2.5F,         -3.5F,         88.7F,   88.8F, -103.9F,
    -104.1F, FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -FLT_TRUE_MIN, FLT_MIN, 1e5F,  8388607.5F,
};

static float from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static bool is_within(float got, double want, double ulps, double least) {
    float nearest = (float)want;
    if (isnan(want)) return isnan(got);
    if (isinf(nearest)) return got == nearest;
    double ulp = ldexp(1, fabs(want) < FLT_MIN ? -149 : ilogb(want) - 23);
    return !signbit(got) == !signbit(want) && fabs(got - want) <= ulps * ulp + least;
}

START_TEST(unary_kernels_are_accurate) {
    enum { COUNT = 60001 };
    float *x = random_floats(COUNT, 1), *y = allocate(COUNT, sizeof *y);
    for (uint32_t i = 0; i < COUNT; i++) // a third each: small, moderate and any bits at all
        x[i] = i % 3 == 0 ? x[i] * 3 : i % 3 == 1 ? x[i] * 110 : from_bits(i * 71581);
    memcpy(x, special, sizeof special);
    const Kernels *kernels;
    for (size_t set = 0; (kernels = tested_set(set)); set++) {
        kernels->elementwise->unary[_i](COUNT, y, x);
        for (size_t i = 0; i < COUNT; i++) {
            double want = unary[_i].exact(x[i]), ulps = unary[_i].ulps;
            if (unary[_i].steep && x[i] < 0 && want < 0)
                ulps += fabs(unary[_i].exact(x[i] * (1 - 0x1p-24)) / want - 1) * 0x1p25;
            EXPECT(is_within(y[i], want, ulps, unary[_i].least), "%s: f(%.9g) is %.9g, not %.9g",
                   kernels->name, x[i], y[i], want);
        }
    }
    free(x);
    free(y);
}
END_TEST

START_TEST(short_runs_in_place_give_the_same_bits) {
    enum { COUNT = 35 };
    float *x = random_floats(COUNT, 2), whole[COUNT], part[COUNT];
    const Kernels *kernels;
    for (size_t i = 0; i < COUNT; i++) x[i] += 1;
    for (size_t set = 0; (kernels = tested_set(set)); set++) {
        kernels->elementwise->unary[_i](COUNT, whole, x);
        for (size_t n = 0; n < COUNT; n++) {
            memcpy(part, x, sizeof part);
            kernels->elementwise->unary[_i](n, part, part);
            ck_assert(same_bits(part, whole, n * sizeof *x));
            ck_assert(same_bits(part + n, x + n, (COUNT - n) * sizeof *x));
        }
    }
    free(x);
}
END_TEST

START_TEST(logarithms_of_powers_are_whole) {
    const Kernels *kernels;
    for (size_t set = 0; (kernels = tested_set(set)); set++) {
        for (int i = -10; i <= 10; i++) {
            float ten = (float)pow(10, i), two = ldexpf(1, i * 12);
            kernels->elementwise->unary[UNARY_LOG10](1, &ten, &ten);
            kernels->elementwise->unary[UNARY_LOG2](1, &two, &two);
            ck_assert_float_eq(ten, i);
            ck_assert_float_eq(two, i * 12);
        }
    }
}
END_TEST

static double exact_binary(Binary op, double a, double b) {
    switch (op) {
    case BINARY_ADD: return a + b;
    case BINARY_SUB: return a - b;
    case BINARY_MUL: return a * b;
    case BINARY_DIV: return a / b;
    case BINARY_MAX: return a > b || isnan(a) ? a : b;
    case BINARY_MIN: return a < b || isnan(a) ? a : b;
    case BINARY_GATE: return b <= 0 ? 0 : a;
    default: return pow(a, b);
    }
}

START_TEST(binary_kernels_meet_every_pair) {
    enum { COUNT = LENGTH(special) };
    Binary op = _i / OPERANDS_COUNT;
    Operands operands = _i % OPERANDS_COUNT;
    const Kernels *kernels;
    for (size_t set = 0; (kernels = tested_set(set)); set++) {
        for (size_t turn = 0; turn < (size_t)COUNT * (COUNT + 1); turn++) {
            size_t n = turn / COUNT;
            float turned[COUNT], y[COUNT];
            for (size_t i = 0; i < COUNT; i++) turned[i] = special[(i + turn) % COUNT];
            const float *a = operands == SCALAR_VECTOR ? turned : special;
            const float *b = operands == SCALAR_VECTOR ? special : turned;
            memcpy(y, special, sizeof y);
            kernels->elementwise->binary[op][operands](n, y, a == special ? y : a,
                                                       b == special ? y : b);
            for (size_t i = 0; i < n; i++) {
                float left = a[operands == SCALAR_VECTOR ? 0 : i];
                float right = b[operands == VECTOR_SCALAR ? 0 : i];
                EXPECT(
                    is_within(y[i], exact_binary(op, left, right), op == BINARY_POW ? 1.5 : 0.5, 0),
                    "%s: f(%g, %g) is %.9g", kernels->name, left, right, y[i]);
            }
            EXPECT(same_bits(y + n, special + n, (COUNT - n) * sizeof *y), "wrote past the end");
        }
    }
}
END_TEST

START_TEST(slopes_match_differences) {
    enum { COUNT = 2003 };
    double (*const functions[])(double) = {exact_gelu, exact_gelu_tanh, exact_silu};
    double (*exact)(double) = functions[_i - BINARY_GELU_GRAD];
    float *dy = random_floats(COUNT, 1), *x = random_floats(COUNT, 2), dx[COUNT];
    for (size_t i = 0; i < COUNT; i++) x[i] *= i % 2 ? 4 : 200;
    const Kernels *kernels;
    for (size_t set = 0; (kernels = tested_set(set)); set++) {
        kernels->elementwise->binary[_i][VECTOR_VECTOR](COUNT, dx, dy, x);
        for (size_t i = 0; i < COUNT; i++) {
            double want = dy[i] * (exact(x[i] + 1e-5) - exact(x[i] - 1e-5)) / 2e-5;
            EXPECT(is_close(dx[i], want, 2e-6), "%s: wrong slope at %g", kernels->name, x[i]);
        }
    }
    free(dy);
    free(x);
}
END_TEST

// The value of a 16-bit float with that many bits of fraction, taking infinity as the next step up.
static double half_value(unsigned bits, int fraction_bits) {
    int exponent = (int)(bits & 0x7fff) >> fraction_bits, bias = (0x4000 >> fraction_bits) - 1;
    unsigned fraction = bits % (1U << fraction_bits) + (exponent ? 1U << fraction_bits : 0);
    double size = ldexp(fraction, (exponent ? exponent : 1) - bias - fraction_bits);
    return bits & 0x8000 ? -size : size;
}

static void check_halves(const Elementwise *kernels, bool brain) {
    int fraction_bits = brain ? 7 : 10;
    unsigned infinity = brain ? 0x7f80 : 0x7c00;
    void (*widen)(size_t, float *, const uint16_t *) =
        brain ? kernels->from_bf16 : kernels->from_f16;
    void (*narrow)(size_t, uint16_t *, const float *) = brain ? kernels->to_bf16 : kernels->to_f16;
    enum { COUNT = 65536 };
    uint16_t *all = allocate(COUNT, sizeof *all), *back = allocate(COUNT, sizeof *back), near[3];
    float *wide = allocate(COUNT, sizeof *wide);
    for (unsigned i = 0; i < COUNT; i++) all[i] = (uint16_t)i;
    widen(COUNT - 1, wide, all);
    widen(1, wide + COUNT - 1, all + COUNT - 1);
    narrow(COUNT, back, wide);
    for (unsigned i = 0; i < COUNT; i++) {
        if ((i & 0x7fff) > infinity) {
            EXPECT(isnan(wide[i]) && (back[i] & 0x7fffU) > infinity, "%#x is NaN", i);
            continue;
        }
        double value = half_value(i, fraction_bits);
        if ((i & 0x7fff) == infinity) value *= INFINITY;
        EXPECT(is_within(wide[i], value, 0, 0) && back[i] == i, "%#x became %g", i, wide[i]);
        if (isinf(value)) continue;
        float tie = (float)((value + half_value(i + 1, fraction_bits)) / 2);
        narrow(3, near, (float[]){nextafterf(tie, 0), tie, nextafterf(tie, 2 * tie)});
        EXPECT(near[0] == i && near[1] == i + i % 2 && near[2] == i + 1, "%a rounds wrongly", tie);
    }
    narrow(2, near, (float[]){FLT_MAX, from_bits(0x7f800001)});
    ck_assert(near[0] == infinity && near[1] > infinity);
    free(all);
    free(back);
    free(wide);
}

START_TEST(converts_every_half) {
    const Kernels *kernels;
    for (size_t set = 0; (kernels = tested_set(set)); set++) check_halves(kernels->elementwise, _i);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("elementwise");
    tcase_add_loop_test(tests, unary_kernels_are_accurate, 0, UNARY_COUNT);
    tcase_add_loop_test(tests, short_runs_in_place_give_the_same_bits, 0, UNARY_COUNT);
    tcase_add_test(tests, logarithms_of_powers_are_whole);
    tcase_add_loop_test(tests, binary_kernels_meet_every_pair, 0,
                        (BINARY_GATE + 1) * OPERANDS_COUNT);
    tcase_add_loop_test(tests, slopes_match_differences, BINARY_GELU_GRAD, BINARY_COUNT);
    tcase_add_loop_test(tests, converts_every_half, 0, 2);
    return run_tests(tests);
}
