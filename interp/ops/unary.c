// unary.c: pointwise functions of one operand.
#include <math.h>

#include "interp/ops/pointwise.h"

static double negate(double x) { return -x; }
static double sign(double x) { return (x > 0) - (x < 0); }
static double square(double x) { return x * x; }
static double reciprocal(double x) { return 1 / x; }
static double reciprocal_root(double x) { return 1 / sqrt(x); }

static int64_t int_same(int64_t x) { return x; }
static int64_t int_negate(int64_t x) { return (int64_t)(0 - (uint64_t)x); }
static int64_t int_abs(int64_t x) { return x < 0 ? int_negate(x) : x; }
static int64_t int_sign(int64_t x) { return (x > 0) - (x < 0); }
static int64_t u64_sign(int64_t x) { return x != 0; }
static int64_t int_square(int64_t x) { return (int64_t)((uint64_t)x * (uint64_t)x); }

static const Pointwise op_sin, op_cos, op_sinh, op_cosh;

static Node *times(Builder *b, At at, const Pointwise *slope) {
    return build_mul(b, at.dy, build_unary(b, slope, at.x));
}

static Node *neg_grad(Builder *b, At at) { return build_unary(b, &op_neg, at.dy); }
static Node *abs_grad(Builder *b, At at) { return times(b, at, &op_sign); }
static Node *square_grad(Builder *b, At at) { return build_mul(b, at.dy, build_scale(b, at.x, 2)); }
static Node *reciprocal_grad(Builder *b, At at) {
    return build_mul(b, neg_grad(b, at), build_square(b, at.y));
}
static Node *sqrt_grad(Builder *b, At at) { return build_div(b, at.dy, build_scale(b, at.y, 2)); }
static Node *rsqrt_grad(Builder *b, At at) {
    return build_mul(b, build_scale(b, at.dy, -0.5), build_pow(b, at.y, build_real(b, 3)));
}
static Node *exp_grad(Builder *b, At at) { return build_mul(b, at.dy, at.y); }
static Node *expm1_grad(Builder *b, At at) { return build_mul(b, at.dy, build_plus(b, 1, at.y)); }
static Node *log_grad(Builder *b, At at) { return build_div(b, at.dy, at.x); }
static Node *log2_grad(Builder *b, At at) { return build_scale(b, log_grad(b, at), M_LOG2E); }
static Node *log10_grad(Builder *b, At at) { return build_scale(b, log_grad(b, at), M_LOG10E); }
static Node *log1p_grad(Builder *b, At at) { return build_div(b, at.dy, build_plus(b, 1, at.x)); }
static Node *sin_grad(Builder *b, At at) { return times(b, at, &op_cos); }
static Node *cos_grad(Builder *b, At at) { return build_unary(b, &op_neg, times(b, at, &op_sin)); }
static Node *tan_grad(Builder *b, At at) {
    return build_mul(b, at.dy, build_plus(b, 1, build_square(b, at.y)));
}
static Node *asin_grad(Builder *b, At at) {
    return build_mul(b, at.dy, build_unary(b, &op_rsqrt, build_minus(b, 1, build_square(b, at.x))));
}
static Node *acos_grad(Builder *b, At at) { return build_unary(b, &op_neg, asin_grad(b, at)); }
static Node *atan_grad(Builder *b, At at) {
    return build_div(b, at.dy, build_plus(b, 1, build_square(b, at.x)));
}
static Node *sinh_grad(Builder *b, At at) { return times(b, at, &op_cosh); }
static Node *cosh_grad(Builder *b, At at) { return times(b, at, &op_sinh); }
static Node *tanh_grad(Builder *b, At at) {
    return build_mul(b, at.dy, build_minus(b, 1, build_square(b, at.y)));
}
static Node *asinh_grad(Builder *b, At at) {
    return build_div(b, at.dy, build_unary(b, &op_cosh, at.y));
}
static Node *acosh_grad(Builder *b, At at) {
    return build_div(b, at.dy, build_unary(b, &op_sinh, at.y));
}
static Node *atanh_grad(Builder *b, At at) {
    return build_div(b, at.dy, build_minus(b, 1, build_square(b, at.x)));
}
static Node *erf_grad(Builder *b, At at) {
    Node *bell = build_unary(b, &op_exp, build_unary(b, &op_neg, build_square(b, at.x)));
    return build_mul(b, at.dy, build_scale(b, bell, M_2_SQRTPI));
}
static Node *erfc_grad(Builder *b, At at) { return build_unary(b, &op_neg, erf_grad(b, at)); }

const Pointwise op_abs = {POINTWISE("abs"),         KERNEL(UNARY_ABS),         .unary = fabs,
                          .unary_integer = int_abs, .unary_natural = int_same, .grad = {abs_grad}};
const Pointwise op_square = {POINTWISE("square"), KERNEL(UNARY_SQUARE), .unary = square,
                             .unary_integer = int_square, .grad = {square_grad}};
const Pointwise op_reciprocal = {POINTWISE("reciprocal"), KERNEL(UNARY_RECIPROCAL),
                                 .unary = reciprocal, .grad = {reciprocal_grad}};
const Pointwise op_sqrt = {POINTWISE("sqrt"), KERNEL(UNARY_SQRT), .unary = sqrt,
                           .grad = {sqrt_grad}};
const Pointwise op_rsqrt = {POINTWISE("rsqrt"), KERNEL(UNARY_RSQRT), .unary = reciprocal_root,
                            .grad = {rsqrt_grad}};
const Pointwise op_exp = {POINTWISE("exp"), KERNEL(UNARY_EXP), .unary = exp, .grad = {exp_grad}};
const Pointwise op_log = {POINTWISE("log"), KERNEL(UNARY_LOG), .unary = log, .grad = {log_grad}};

const Pointwise op_neg = {POINTWISE("neg"),     KERNEL(UNARY_NEG),
                          .unary = negate,      .unary_integer = int_negate,
                          .refuses_bool = true, .grad = {neg_grad}};
const Pointwise op_sign = {POINTWISE("sign"), KERNEL(UNARY_SIGN), .unary = sign,
                           .unary_integer = int_sign, .unary_natural = u64_sign};
static const Pointwise op_floor = {POINTWISE("floor"), KERNEL(UNARY_FLOOR), .unary = floor,
                                   .unary_integer = int_same};
static const Pointwise op_ceil = {POINTWISE("ceil"), KERNEL(UNARY_CEIL), .unary = ceil,
                                  .unary_integer = int_same};
static const Pointwise op_round = {POINTWISE("round"), KERNEL(UNARY_ROUND), .unary = rint,
                                   .unary_integer = int_same};
static const Pointwise op_trunc = {POINTWISE("trunc"), KERNEL(UNARY_TRUNC), .unary = trunc,
                                   .unary_integer = int_same};
static const Pointwise op_log2 = {POINTWISE("log2"), KERNEL(UNARY_LOG2), .unary = log2,
                                  .grad = {log2_grad}};
static const Pointwise op_log10 = {POINTWISE("log10"), KERNEL(UNARY_LOG10), .unary = log10,
                                   .grad = {log10_grad}};
const Pointwise op_log1p = {POINTWISE("log1p"), KERNEL(UNARY_LOG1P), .unary = log1p,
                            .grad = {log1p_grad}};
static const Pointwise op_expm1 = {POINTWISE("expm1"), KERNEL(UNARY_EXPM1), .unary = expm1,
                                   .grad = {expm1_grad}};
static const Pointwise op_sin = {POINTWISE("sin"), KERNEL(UNARY_SIN), .unary = sin,
                                 .grad = {sin_grad}};
static const Pointwise op_cos = {POINTWISE("cos"), KERNEL(UNARY_COS), .unary = cos,
                                 .grad = {cos_grad}};
static const Pointwise op_tan = {POINTWISE("tan"), .unary = tan, .grad = {tan_grad}};
static const Pointwise op_asin = {POINTWISE("asin"), .unary = asin, .grad = {asin_grad}};
static const Pointwise op_acos = {POINTWISE("acos"), .unary = acos, .grad = {acos_grad}};
static const Pointwise op_atan = {POINTWISE("atan"), .unary = atan, .grad = {atan_grad}};
static const Pointwise op_sinh = {POINTWISE("sinh"), .unary = sinh, .grad = {sinh_grad}};
static const Pointwise op_cosh = {POINTWISE("cosh"), .unary = cosh, .grad = {cosh_grad}};
static const Pointwise op_asinh = {POINTWISE("asinh"), .unary = asinh, .grad = {asinh_grad}};
static const Pointwise op_acosh = {POINTWISE("acosh"), .unary = acosh, .grad = {acosh_grad}};
static const Pointwise op_atanh = {POINTWISE("atanh"), .unary = atanh, .grad = {atanh_grad}};
static const Pointwise op_erfc = {POINTWISE("erfc"), .unary = erfc, .grad = {erfc_grad}};
static const Pointwise op_erf = {POINTWISE("erf"), KERNEL(UNARY_ERF), .unary = erf,
                                 .grad = {erf_grad}};

const Pointwise op_tanh = {POINTWISE("tanh"), KERNEL(UNARY_TANH), .activation = ACTIVATION_TANH,
                           .unary = tanh, .grad = {tanh_grad}};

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
    {"asinh" ONE, "The inverse hyperbolic sine.", UNARY(op_asinh)},
    {"acosh" ONE, "The inverse hyperbolic cosine.", UNARY(op_acosh)},
    {"atanh" ONE, "The inverse hyperbolic tangent.", UNARY(op_atanh)},
    {"erf" ONE, "The error function.", UNARY(op_erf)},
    {"erfc" ONE, "1 - erf(x), accurate for large x.", UNARY(op_erfc)},
    {0},
};
