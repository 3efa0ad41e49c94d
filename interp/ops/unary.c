// unary.c: pointwise functions of one operand, and activations.
#include <math.h>
#include <string.h>

#include "interp/ops/pointwise.h"

static double negate(double x) { return -x; }
static double sign(double x) { return (x > 0) - (x < 0); }
static double square(double x) { return x * x; }
static double reciprocal(double x) { return 1 / x; }
static double reciprocal_root(double x) { return 1 / sqrt(x); }
static double relu(double x) { return x < 0 ? 0 : x; }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double silu(double x) { return x * sigmoid(x); }
static double gelu(double x) { return 0.5 * x * erfc(-x * M_SQRT1_2); }
static double gelu_tanh(double x) {
    return 0.5 * x * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x)));
}

static int64_t int_same(int64_t x) { return x; }
static int64_t int_negate(int64_t x) { return (int64_t)(0 - (uint64_t)x); }
static int64_t int_abs(int64_t x) { return x < 0 ? int_negate(x) : x; }
static int64_t int_sign(int64_t x) { return (x > 0) - (x < 0); }
static int64_t u64_sign(int64_t x) { return x != 0; }
static int64_t int_square(int64_t x) { return (int64_t)((uint64_t)x * (uint64_t)x); }
static int64_t int_relu(int64_t x) { return x < 0 ? 0 : x; }

const Pointwise op_abs = {POINTWISE("abs"), KERNEL(UNARY_ABS), .unary = fabs,
                          .unary_integer = int_abs, .unary_natural = int_same};
const Pointwise op_square = {POINTWISE("square"), KERNEL(UNARY_SQUARE), .unary = square,
                             .unary_integer = int_square};
const Pointwise op_reciprocal = {POINTWISE("reciprocal"), KERNEL(UNARY_RECIPROCAL),
                                 .unary = reciprocal};
const Pointwise op_sqrt = {POINTWISE("sqrt"), KERNEL(UNARY_SQRT), .unary = sqrt};
const Pointwise op_rsqrt = {POINTWISE("rsqrt"), KERNEL(UNARY_RSQRT), .unary = reciprocal_root};
const Pointwise op_exp = {POINTWISE("exp"), KERNEL(UNARY_EXP), .unary = exp};
const Pointwise op_log = {POINTWISE("log"), KERNEL(UNARY_LOG), .unary = log};

static const Pointwise op_neg = {POINTWISE("neg"), KERNEL(UNARY_NEG), .unary = negate,
                                 .unary_integer = int_negate, .refuses_bool = true};
static const Pointwise op_sign = {POINTWISE("sign"), KERNEL(UNARY_SIGN), .unary = sign,
                                  .unary_integer = int_sign, .unary_natural = u64_sign};
static const Pointwise op_floor = {POINTWISE("floor"), KERNEL(UNARY_FLOOR), .unary = floor,
                                   .unary_integer = int_same};
static const Pointwise op_ceil = {POINTWISE("ceil"), KERNEL(UNARY_CEIL), .unary = ceil,
                                  .unary_integer = int_same};
static const Pointwise op_round = {POINTWISE("round"), KERNEL(UNARY_ROUND), .unary = rint,
                                   .unary_integer = int_same};
static const Pointwise op_trunc = {POINTWISE("trunc"), KERNEL(UNARY_TRUNC), .unary = trunc,
                                   .unary_integer = int_same};
static const Pointwise op_log2 = {POINTWISE("log2"), KERNEL(UNARY_LOG2), .unary = log2};
static const Pointwise op_log10 = {POINTWISE("log10"), KERNEL(UNARY_LOG10), .unary = log10};
static const Pointwise op_log1p = {POINTWISE("log1p"), .unary = log1p};
static const Pointwise op_expm1 = {POINTWISE("expm1"), .unary = expm1};
static const Pointwise op_sin = {POINTWISE("sin"), KERNEL(UNARY_SIN), .unary = sin};
static const Pointwise op_cos = {POINTWISE("cos"), KERNEL(UNARY_COS), .unary = cos};
static const Pointwise op_tan = {POINTWISE("tan"), .unary = tan};
static const Pointwise op_asin = {POINTWISE("asin"), .unary = asin};
static const Pointwise op_acos = {POINTWISE("acos"), .unary = acos};
static const Pointwise op_atan = {POINTWISE("atan"), .unary = atan};
static const Pointwise op_sinh = {POINTWISE("sinh"), .unary = sinh};
static const Pointwise op_cosh = {POINTWISE("cosh"), .unary = cosh};
static const Pointwise op_erf = {POINTWISE("erf"), KERNEL(UNARY_ERF), .unary = erf};

static const Pointwise op_tanh = {POINTWISE("tanh"), KERNEL(UNARY_TANH),
                                  .activation = ACTIVATION_TANH, .unary = tanh};
static const Pointwise op_sigmoid = {POINTWISE("sigmoid"), KERNEL(UNARY_SIGMOID),
                                     .activation = ACTIVATION_SIGMOID, .unary = sigmoid};
static const Pointwise op_silu = {POINTWISE("silu"), KERNEL(UNARY_SILU),
                                  .activation = ACTIVATION_SILU, .unary = silu};
static const Pointwise op_gelu = {POINTWISE("gelu"), KERNEL(UNARY_GELU),
                                  .activation = ACTIVATION_GELU, .unary = gelu};
static const Pointwise op_gelu_tanh = {POINTWISE("gelu_tanh"), KERNEL(UNARY_GELU_TANH),
                                       .activation = ACTIVATION_GELU_TANH, .unary = gelu_tanh};
static const Pointwise op_relu = {
    POINTWISE("relu"), KERNEL(UNARY_RELU),        .activation = ACTIVATION_RELU,
    .unary = relu,     .unary_integer = int_relu, .unary_natural = int_same};

static Node *apply_gelu(Builder *b, Node *x, const Value *args) {
    const char *approximate = args[1].string->bytes;
    if (strcmp(approximate, "none") == 0) return build_unary(b, &op_gelu, x);
    if (strcmp(approximate, "tanh") == 0) return build_unary(b, &op_gelu_tanh, x);
    return build_fail(b, "gelu's approximate is \"none\" or \"tanh\", not '%s'", approximate);
}

static Node *leaky_relu(Builder *b, Node *x, const Value *args) {
    Node *below = build_binary(b, &op_min, x, build_integer(b, 0));
    below = build_binary(b, &op_mul, below, build_real(b, args[1].real));
    return build_binary(b, &op_add, build_unary(b, &op_relu, x), below);
}

static Node *softplus(Builder *b, Node *x, const Value *args) {
    DType dtype = dtype_floating(x->dtype);
    x = build_cast(b, x, dtype_working(dtype));
    Node *beta = build_real(b, args[1].real), *scaled = build_binary(b, &op_mul, x, beta);
    Node *soft = build_unary(b, &op_log1p, build_unary(b, &op_exp, scaled));
    soft = build_binary(b, &op_div, soft, beta);
    Node *linear = build_compare(b, IS_GREATER, scaled, build_real(b, args[2].real));
    return build_cast(b, build_where(b, linear, x, soft), dtype);
}

#define ONE "(x: " OPERAND ") -> tensor"
#define UNARY(op) ON_TENSOR(apply_unary_op, .variant = &(op))

const Builtin unary_builtins[] = {
    {"neg" ONE, "-x", UNARY(op_neg)},
    {"abs" ONE, "The absolute value.", UNARY(op_abs)},
    {"sign" ONE, "-1, 0 or 1.", UNARY(op_sign)},
    {"square" ONE, "x * x", UNARY(op_square)},
    {"reciprocal" ONE, "1 / x", UNARY(op_reciprocal)},
    {"sqrt" ONE, "The square root.", UNARY(op_sqrt)},
    {"rsqrt" ONE, "1 / sqrt(x)", UNARY(op_rsqrt)},
    {"floor" ONE, "Rounds down, keeping the dtype.", UNARY(op_floor)},
    {"ceil" ONE, "Rounds up, keeping the dtype.", UNARY(op_ceil)},
    {"round" ONE, "Rounds to the nearest, and halves to even, keeping the dtype.", UNARY(op_round)},
    {"trunc" ONE, "Rounds towards zero, keeping the dtype.", UNARY(op_trunc)},
    {"exp" ONE, "e ** x", UNARY(op_exp)},
    {"expm1" ONE, "exp(x) - 1, accurate near 0.", UNARY(op_expm1)},
    {"log" ONE, "The natural logarithm.", UNARY(op_log)},
    {"log2" ONE, "The logarithm to base 2.", UNARY(op_log2)},
    {"log10" ONE, "The logarithm to base 10.", UNARY(op_log10)},
    {"log1p" ONE, "log(1 + x), accurate near 0.", UNARY(op_log1p)},
    {"sin" ONE, "The sine.", UNARY(op_sin)},
    {"cos" ONE, "The cosine.", UNARY(op_cos)},
    {"tan" ONE, "The tangent.", UNARY(op_tan)},
    {"asin" ONE, "The inverse sine.", UNARY(op_asin)},
    {"acos" ONE, "The inverse cosine.", UNARY(op_acos)},
    {"atan" ONE, "The inverse tangent.", UNARY(op_atan)},
    {"sinh" ONE, "The hyperbolic sine.", UNARY(op_sinh)},
    {"cosh" ONE, "The hyperbolic cosine.", UNARY(op_cosh)},
    {"tanh" ONE, "The hyperbolic tangent.", UNARY(op_tanh)},
    {"erf" ONE, "The error function.", UNARY(op_erf)},
    {"relu" ONE, "max(x, 0)", UNARY(op_relu)},
    {"sigmoid" ONE, "1 / (1 + exp(-x))", UNARY(op_sigmoid)},
    {"silu" ONE, "x * sigmoid(x)", UNARY(op_silu)},
    {"gelu(x: " OPERAND ", approximate: str = \"none\") -> tensor",
     "x times the normal distribution function of x: exact, or by the \"tanh\" formula.",
     ON_TENSOR(apply_gelu)},
    {"leaky_relu(x: " OPERAND ", negative_slope: float = 0.01) -> tensor",
     "x, times the slope where it is negative.", ON_TENSOR(leaky_relu)},
    {"softplus(x: " OPERAND ", beta: float = 1.0, threshold: float = 20.0) -> tensor",
     "log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold.",
     ON_TENSOR(softplus)},
    {0},
};
