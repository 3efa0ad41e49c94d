// elementwise.c: functions of one or two runs of floats, and conversions to and from 16 bits.
//
// The end of a run goes through the same vector code as the rest, so an element's result does not
// depend on where it stands.
#include "kernels/simd/set.h"
#include "kernels/simd/vec_math.h"

INLINE Vec vec_neg(Vec x) { return -x; }
INLINE Vec vec_sign(Vec x) { return __builtin_convertvector((x < 0) - (x > 0), Vec); }
INLINE Vec vec_square(Vec x) { return x * x; }
INLINE Vec vec_reciprocal(Vec x) { return 1 / x; }
INLINE Vec vec_rsqrt(Vec x) { return 1 / vec_sqrt(x); }
INLINE Vec vec_relu(Vec x) { return vec_max(vec_splat(0), x); }

// Defines the kernel unary_NAME from vec_NAME.
#define UNARY(name)                                                                                \
    static void unary_##name(size_t n, float *y, const float *x) {                                 \
        size_t i = 0;                                                                              \
        for (; i + LANES <= n; i += LANES) vec_store(y + i, vec_##name(vec_load(x + i)));          \
        if (i < n) vec_store_part(y + i, n - i, vec_##name(vec_load_part(x + i, n - i)));          \
    }

UNARY(neg)
UNARY(abs)
UNARY(sign)
UNARY(square)
UNARY(reciprocal)
UNARY(sqrt)
UNARY(rsqrt)
UNARY(floor)
UNARY(ceil)
UNARY(round)
UNARY(trunc)
UNARY(exp)
UNARY(expm1)
UNARY(log)
UNARY(log1p)
UNARY(log2)
UNARY(log10)
UNARY(sin)
UNARY(cos)
UNARY(tanh)
UNARY(erf)
UNARY(sigmoid)
UNARY(relu)
UNARY(gelu)
UNARY(gelu_tanh)
UNARY(silu)

INLINE Vec vec_add(Vec a, Vec b) { return a + b; }
INLINE Vec vec_sub(Vec a, Vec b) { return a - b; }
INLINE Vec vec_mul(Vec a, Vec b) { return a * b; }
INLINE Vec vec_div(Vec a, Vec b) { return a / b; }
INLINE Vec vec_gate(Vec a, Vec b) { return (Vec)((Bits)a & ~(b <= 0)); }
INLINE Vec vec_gelu_grad(Vec a, Vec b) { return a * gelu_slope(b); }
INLINE Vec vec_gelu_tanh_grad(Vec a, Vec b) { return a * gelu_tanh_slope(b); }
INLINE Vec vec_silu_grad(Vec a, Vec b) { return a * silu_slope(b); }

// Squares and cubes are what models use. The rest is left to libm.
INLINE Vec vec_pow(Vec a, Vec b) {
    Vec y = vec_select(b == 2, a * a, a * a * a);
    Mask other = (b != 2) & (b != 3);
    if (vec_any(other))
        for (int i = 0; i < LANES; i++) y[i] = other[i] ? powf(a[i], b[i]) : y[i];
    return y;
}

// Defines a kernel from vec_NAME. `a_is_run` and `b_is_run` are constants.
#define BINARY_FORM(kernel, name, a_is_run, b_is_run)                                              \
    static void kernel(size_t n, float *y, const float *a, const float *b) {                       \
        if (n == 0) return;                                                                        \
        Vec left = vec_splat(*a), right = vec_splat(*b);                                           \
        size_t i = 0;                                                                              \
        for (; i + LANES <= n; i += LANES) {                                                       \
            if (a_is_run) left = vec_load(a + i);                                                  \
            if (b_is_run) right = vec_load(b + i);                                                 \
            vec_store(y + i, vec_##name(left, right));                                             \
        }                                                                                          \
        if (i == n) return;                                                                        \
        if (a_is_run) left = vec_load_part(a + i, n - i);                                          \
        if (b_is_run) right = vec_load_part(b + i, n - i);                                         \
        vec_store_part(y + i, n - i, vec_##name(left, right));                                     \
    }

#define BINARY(name)                                                                               \
    BINARY_FORM(name##_runs, name, true, true)                                                     \
    BINARY_FORM(name##_run_scalar, name, true, false)                                              \
    BINARY_FORM(name##_scalar_run, name, false, true)

BINARY(add)
BINARY(sub)
BINARY(mul)
BINARY(div)
BINARY(maximum)
BINARY(minimum)
BINARY(pow)
BINARY(gate)
BINARY(gelu_grad)
BINARY(gelu_tanh_grad)
BINARY(silu_grad)

// A formula takes PIECE vectors through all its terms in registers. That is enough to pay for
// choosing each term's code, and so few that waits for memory and for the divider overlap the rest.
enum { PIECE = 8, AHEAD = 256 }; // and how far along a run to prefetch

// The part of the runs that is in registers: `vectors` of them, a constant, each of n elements.
typedef struct {
    const FormulaRun *runs;
    size_t at, vectors, n;
} Piece;

#define EACH(statement) UNROLL for (size_t i = 0; i < piece.vectors; i++) statement

// Sets each x[i] to an expression of it and of y, which is the same part of a run times a factor.
#define COMBINE(index, factor, expression)                                                         \
    if (piece.runs[index].single) {                                                                \
        Vec y = vec_splat(*piece.runs[index].data * (factor));                                     \
        EACH(x[i] = (expression));                                                                 \
    } else {                                                                                       \
        const float *from = piece.runs[index].data + piece.at;                                     \
        EACH({                                                                                     \
            if (i * LANES % LINE_FLOATS == 0) prefetch(from + i * LANES, AHEAD);                   \
            Vec y = vec_load_upto(from + i * LANES, piece.n) * (factor);                           \
            x[i] = (expression);                                                                   \
        })                                                                                         \
    }

INLINE void apply_term(Piece piece, const FormulaTerm *term, Vec x[PIECE]) {
    if (term->x >= 0) {
        COMBINE(term->x, term->x_factor, y)
    } else if (term->x_factor != 1) {
        EACH(x[i] *= term->x_factor);
    }
    switch (term->op) {
    case FORMULA_ADD: COMBINE(term->y, term->y_factor, x[i] + y) break;
    case FORMULA_SUB: COMBINE(term->y, term->y_factor, x[i] - y) break;
    case FORMULA_SUB_FROM: COMBINE(term->y, term->y_factor, y - x[i]) break;
    case FORMULA_MUL: COMBINE(term->y, term->y_factor, x[i] * y) break;
    case FORMULA_DIV: COMBINE(term->y, term->y_factor, x[i] / y) break;
    case FORMULA_DIV_INTO: COMBINE(term->y, term->y_factor, y / x[i]) break;
    case FORMULA_SQUARE: EACH(x[i] = vec_square(x[i])); break;
    case FORMULA_SQRT: EACH(x[i] = vec_sqrt(x[i])); break;
    }
    if (term->out < 0) return;
    float *to = piece.runs[term->out].data + piece.at;
    EACH(vec_store_upto(to + i * LANES, piece.n, x[i]));
}

static void formula(size_t n, const FormulaRun *runs, size_t count, const FormulaTerm *terms) {
    Vec x[PIECE] = {0};
    size_t at = 0, whole = (size_t)PIECE * LANES;
    for (; at + whole <= n; at += whole)
        for (const FormulaTerm *term = terms; term != terms + count; term++)
            apply_term((Piece){runs, at, PIECE, LANES}, term, x);
    for (; at < n; at += LANES)
        for (const FormulaTerm *term = terms; term != terms + count; term++)
            apply_term((Piece){runs, at, 1, n - at}, term, x);
}

INLINE Halves load_halves(const uint16_t *x, size_t n) {
    Halves halves = {0};
    if (n >= LANES)
        memcpy(&halves, x, sizeof halves);
    else
        memcpy(&halves, x, n * sizeof *x);
    return halves;
}

INLINE void store_halves(uint16_t *y, size_t n, Halves halves) {
    if (n >= LANES)
        memcpy(y, &halves, sizeof halves);
    else
        memcpy(y, &halves, n * sizeof *y);
}

static void from_f16(size_t n, float *y, const uint16_t *x) {
    for (size_t i = 0; i < n; i += LANES)
        vec_store_upto(y + i, n - i, vec_from_f16(load_halves(x + i, n - i)));
}

static void to_f16(size_t n, uint16_t *y, const float *x) {
    for (size_t i = 0; i < n; i += LANES)
        store_halves(y + i, n - i, vec_to_f16(vec_load_upto(x + i, n - i)));
}

static void from_bf16(size_t n, float *y, const uint16_t *x) {
    for (size_t i = 0; i < n; i += LANES) {
        Words words = __builtin_convertvector(load_halves(x + i, n - i), Words);
        vec_store_upto(y + i, n - i, (Vec)(words << 16));
    }
}

static void to_bf16(size_t n, uint16_t *y, const float *x) {
    for (size_t i = 0; i < n; i += LANES) {
        Words words = (Words)vec_load_upto(x + i, n - i);
        Words rounded = words + 0x7fff + (words >> 16 & 1), quiet = words | 0x400000;
        words = (Words)vec_select(vec_is_nan((Vec)words), (Vec)quiet, (Vec)rounded);
        store_halves(y + i, n - i, __builtin_convertvector(words >> 16, Halves));
    }
}

const Elementwise EXPORTED(elementwise) = {
    .unary[UNARY_NEG] = unary_neg,
    .unary[UNARY_ABS] = unary_abs,
    .unary[UNARY_SIGN] = unary_sign,
    .unary[UNARY_SQUARE] = unary_square,
    .unary[UNARY_RECIPROCAL] = unary_reciprocal,
    .unary[UNARY_SQRT] = unary_sqrt,
    .unary[UNARY_RSQRT] = unary_rsqrt,
    .unary[UNARY_FLOOR] = unary_floor,
    .unary[UNARY_CEIL] = unary_ceil,
    .unary[UNARY_ROUND] = unary_round,
    .unary[UNARY_TRUNC] = unary_trunc,
    .unary[UNARY_EXP] = unary_exp,
    .unary[UNARY_EXPM1] = unary_expm1,
    .unary[UNARY_LOG] = unary_log,
    .unary[UNARY_LOG1P] = unary_log1p,
    .unary[UNARY_LOG2] = unary_log2,
    .unary[UNARY_LOG10] = unary_log10,
    .unary[UNARY_SIN] = unary_sin,
    .unary[UNARY_COS] = unary_cos,
    .unary[UNARY_TANH] = unary_tanh,
    .unary[UNARY_ERF] = unary_erf,
    .unary[UNARY_SIGMOID] = unary_sigmoid,
    .unary[UNARY_RELU] = unary_relu,
    .unary[UNARY_GELU] = unary_gelu,
    .unary[UNARY_GELU_TANH] = unary_gelu_tanh,
    .unary[UNARY_SILU] = unary_silu,
    .binary[BINARY_ADD] = {add_runs, add_run_scalar, add_scalar_run},
    .binary[BINARY_SUB] = {sub_runs, sub_run_scalar, sub_scalar_run},
    .binary[BINARY_MUL] = {mul_runs, mul_run_scalar, mul_scalar_run},
    .binary[BINARY_DIV] = {div_runs, div_run_scalar, div_scalar_run},
    .binary[BINARY_MAX] = {maximum_runs, maximum_run_scalar, maximum_scalar_run},
    .binary[BINARY_MIN] = {minimum_runs, minimum_run_scalar, minimum_scalar_run},
    .binary[BINARY_POW] = {pow_runs, pow_run_scalar, pow_scalar_run},
    .binary[BINARY_GATE] = {gate_runs, gate_run_scalar, gate_scalar_run},
    .binary[BINARY_GELU_GRAD] = {gelu_grad_runs, gelu_grad_run_scalar, gelu_grad_scalar_run},
    .binary[BINARY_GELU_TANH_GRAD] = {gelu_tanh_grad_runs, gelu_tanh_grad_run_scalar,
                                      gelu_tanh_grad_scalar_run},
    .binary[BINARY_SILU_GRAD] = {silu_grad_runs, silu_grad_run_scalar, silu_grad_scalar_run},
    .formula = formula,
    .from_f16 = from_f16,
    .to_f16 = to_f16,
    .from_bf16 = from_bf16,
    .to_bf16 = to_bf16,
};
