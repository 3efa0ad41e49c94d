// activation.c: the activations that have kernels, and what is built on them.
//
// Where a derivative would take many steps, a second op gives dy * f'(x) in one. That op has a
// gradient too, for second derivatives.
#include <math.h>
#include <string.h>

#include "interp/ops/pointwise.h"
#include "interp/ops/pooling.h"

// The tanh form of gelu is x / 2 * (1 + tanh(ROOT_2_OVER_PI * (x + CUBIC * x^3))).
#define ROOT_2_OVER_PI (M_2_SQRTPI * M_SQRT1_2)
#define CUBIC 0.044715

static double relu(double x) { return x < 0 ? 0 : x; }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double silu(double x) { return x * sigmoid(x); }
static double gelu(double x) { return 0.5 * x * erfc(-x * M_SQRT1_2); }
static double gelu_step(double x) { return tanh(ROOT_2_OVER_PI * (x + CUBIC * x * x * x)); }
static double gelu_tanh(double x) { return 0.5 * x * (1 + gelu_step(x)); }

static int64_t int_relu(int64_t x) { return x < 0 ? 0 : x; }
static int64_t u64_relu(int64_t x) { return x; }

static double gate(double dy, double x) { return x <= 0 ? 0 : dy; }
static double silu_back(double dy, double x) {
    return dy * sigmoid(x) * (1 + x * (1 - sigmoid(x)));
}
static double gelu_back(double dy, double x) {
    return dy * 0.5 * (erfc(-x * M_SQRT1_2) + x * ROOT_2_OVER_PI * exp(-0.5 * x * x));
}
static double gelu_tanh_back(double dy, double x) {
    double t = gelu_step(x), slope = ROOT_2_OVER_PI * (1 + 3 * CUBIC * x * x);
    return dy * 0.5 * (1 + t + x * (1 - t * t) * slope);
}

static const Pointwise op_silu_back, op_gelu_back, op_gelu_tanh_back;

// With the result for a gate, the input of relu need not be kept, and it can fuse with a product.
static Node *relu_grad(Builder *b, At at) { return build_gated_gradient(b, at.dy, at.y); }
static Node *sigmoid_grad(Builder *b, At at) {
    return build_mul(b, at.dy, build_mul(b, at.y, build_minus(b, 1, at.y)));
}
static Node *silu_grad(Builder *b, At at) { return build_binary(b, &op_silu_back, at.dy, at.x); }
static Node *gelu_grad(Builder *b, At at) { return build_binary(b, &op_gelu_back, at.dy, at.x); }
static Node *gelu_tanh_grad(Builder *b, At at) {
    return build_binary(b, &op_gelu_tanh_back, at.dy, at.x);
}

// Each of the second ops is linear in its first operand.
static Node *gate_again(Builder *b, At at) { return build_gate(b, at.dy, at.other); }
static Node *silu_again(Builder *b, At at) {
    return silu_grad(b, (At){.x = at.other, .dy = at.dy});
}
static Node *gelu_again(Builder *b, At at) {
    return gelu_grad(b, (At){.x = at.other, .dy = at.dy});
}
static Node *gelu_tanh_again(Builder *b, At at) {
    return gelu_tanh_grad(b, (At){.x = at.other, .dy = at.dy});
}

static Node *curved(Builder *b, At at, Node *factor, Node *rest) {
    return build_mul(b, build_mul(b, at.dy, at.other), build_mul(b, factor, rest));
}

// s (1 - s) (2 + x (1 - 2 s)), where s is sigmoid(x).
static Node *silu_curve(Builder *b, At at) {
    Node *s = build_unary(b, &op_sigmoid, at.x);
    Node *rest = build_plus(b, 2, build_mul(b, at.x, build_minus(b, 1, build_scale(b, s, 2))));
    return curved(b, at, build_mul(b, s, build_minus(b, 1, s)), rest);
}

// The normal density, times 2 - x^2.
static Node *gelu_curve(Builder *b, At at) {
    Node *squared = build_square(b, at.x);
    Node *bell = build_unary(b, &op_exp, build_scale(b, squared, -0.5));
    return curved(b, at, build_scale(b, bell, ROOT_2_OVER_PI / 2), build_minus(b, 2, squared));
}

// (1 - t^2) (u' + x u'' / 2 - x t u'^2), where t is tanh(u).
static Node *gelu_tanh_curve(Builder *b, At at) {
    Node *bend = build_scale(b, build_square(b, at.x), ROOT_2_OVER_PI * CUBIC);
    Node *t = build_unary(b, &op_tanh, build_mul(b, at.x, build_plus(b, ROOT_2_OVER_PI, bend)));
    Node *slope = build_plus(b, ROOT_2_OVER_PI, build_scale(b, bend, 3));
    Node *rest = build_sub(b, build_add(b, slope, build_scale(b, bend, 3)),
                           build_mul(b, build_mul(b, at.x, t), build_square(b, slope)));
    return curved(b, at, build_minus(b, 1, build_square(b, t)), rest);
}

const Pointwise op_relu = {
    POINTWISE("relu"),  KERNEL(UNARY_RELU),        .activation = ACTIVATION_RELU,
    .unary = relu,      .unary_integer = int_relu, .unary_natural = u64_relu,
    .grad = {relu_grad}};
const Pointwise op_sigmoid = {POINTWISE("sigmoid"), KERNEL(UNARY_SIGMOID),
                              .activation = ACTIVATION_SIGMOID, .unary = sigmoid,
                              .grad = {sigmoid_grad}};
static const Pointwise op_silu = {POINTWISE("silu"), KERNEL(UNARY_SILU),
                                  .activation = ACTIVATION_SILU, .unary = silu,
                                  .grad = {silu_grad}};
static const Pointwise op_gelu = {POINTWISE("gelu"), KERNEL(UNARY_GELU),
                                  .activation = ACTIVATION_GELU, .unary = gelu,
                                  .grad = {gelu_grad}};
static const Pointwise op_gelu_tanh = {POINTWISE("gelu_tanh"), KERNEL(UNARY_GELU_TANH),
                                       .activation = ACTIVATION_GELU_TANH, .unary = gelu_tanh,
                                       .grad = {gelu_tanh_grad}};

static const Pointwise op_gate = {POINTWISE("gate"), KERNEL(BINARY_GATE), .binary = gate,
                                  .grad = {gate_again}};
static const Pointwise op_silu_back = {POINTWISE("silu_back"), KERNEL(BINARY_SILU_GRAD),
                                       .binary = silu_back, .grad = {silu_again, silu_curve}};
static const Pointwise op_gelu_back = {POINTWISE("gelu_back"), KERNEL(BINARY_GELU_GRAD),
                                       .binary = gelu_back, .grad = {gelu_again, gelu_curve}};
static const Pointwise op_gelu_tanh_back = {POINTWISE("gelu_tanh_back"),
                                            KERNEL(BINARY_GELU_TANH_GRAD), .binary = gelu_tanh_back,
                                            .grad = {gelu_tanh_again, gelu_tanh_curve}};

Node *build_gate(Builder *b, Node *x, Node *open) { return build_binary(b, &op_gate, x, open); }

static Node *apply_gelu(Builder *b, Node *x, const Value *args) {
    const char *approximate = args[1].string->bytes;
    if (strcmp(approximate, "none") == 0) return build_unary(b, &op_gelu, x);
    if (strcmp(approximate, "tanh") == 0) return build_unary(b, &op_gelu_tanh, x);
    return build_fail(b, "gelu's approximate is \"none\" or \"tanh\", not '%s'", approximate);
}

// min(x, 0), but with all of the gradient at 0, where relu has none.
static double leak(double x, double zero) { return x > zero ? zero : x; }
static Node *leak_grad(Builder *b, At at) {
    return build_sub(b, at.dy, build_gate(b, at.dy, at.x));
}
static const Pointwise op_leak = {POINTWISE("leak"), KERNEL(BINARY_MIN), .binary = leak,
                                  .grad = {leak_grad}};

static Node *leaky_relu(Builder *b, Node *x, const Value *args) {
    Node *below = build_binary(b, &op_leak, x, build_integer(b, 0));
    return build_add(b, build_unary(b, &op_relu, x), build_scale(b, below, args[1].real));
}

static Node *softplus(Builder *b, Node *x, const Value *args) {
    DType dtype = dtype_floating(x->dtype);
    x = build_cast(b, x, dtype_working(dtype));
    Node *beta = build_real(b, args[1].real), *threshold = build_real(b, args[2].real);
    Node *scaled = build_mul(b, x, beta);
    // An overflow on the side that is not chosen would still make the gradient NaN.
    Node *safe = build_binary(b, &op_at_most, scaled, build_real(b, args[2].real + 1));
    Node *power = build_unary(b, &op_exp, safe);
    Node *soft = build_div(b, build_unary(b, &op_log1p, power), beta);
    Node *linear = build_compare(b, IS_GREATER, scaled, threshold);
    return build_cast(b, build_where(b, linear, x, soft), dtype);
}

#define ONE "(x: " OPERAND ") -> tensor"
#define UNARY(op) ON_TENSOR(apply_unary_op, .variant = &(op))

const Builtin activation_builtins[] = {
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
