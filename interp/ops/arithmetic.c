// arithmetic.c: pointwise ops of two operands. Integers wrap, and division rounds down as in
// Python.
#include <math.h>

#include "interp/ops/pointwise.h"

static double add(double x, double y) { return x + y; }
static double subtract(double x, double y) { return x - y; }
static double multiply(double x, double y) { return x * y; }
static double divide(double x, double y) { return x / y; }
static double larger(double x, double y) { return x > y || isnan(x) ? x : y; }
static double smaller(double x, double y) { return x < y || isnan(x) ? x : y; }

static double modulo(double x, double y) {
    double rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

// The quotient itself may round up to a whole number, so this takes the remainder off first.
static double floor_divide(double x, double y) {
    if (y == 0) return x / y;
    double rest = fmod(x, y), quotient = rint((x - rest) / y);
    if (rest != 0 && (rest < 0) != (y < 0)) quotient--;
    return quotient == 0 ? copysign(0, x / y) : quotient;
}

static int64_t int_add(int64_t x, int64_t y) { return (int64_t)((uint64_t)x + (uint64_t)y); }
static int64_t int_subtract(int64_t x, int64_t y) { return (int64_t)((uint64_t)x - (uint64_t)y); }
static int64_t int_multiply(int64_t x, int64_t y) { return (int64_t)((uint64_t)x * (uint64_t)y); }
static int64_t int_larger(int64_t x, int64_t y) { return x > y ? x : y; }
static int64_t int_smaller(int64_t x, int64_t y) { return x < y ? x : y; }
static int64_t int_and(int64_t x, int64_t y) { return x & y; }
static int64_t int_or(int64_t x, int64_t y) { return x | y; }
static int64_t int_xor(int64_t x, int64_t y) { return x ^ y; }
static int64_t int_left(int64_t x, int64_t y) {
    return (uint64_t)y < 64 ? (int64_t)((uint64_t)x << y) : 0;
}
static int64_t int_right(int64_t x, int64_t y) { return x >> ((uint64_t)y < 64 ? y : 63); }

static int64_t int_modulo(int64_t x, int64_t y) {
    int64_t rest = y == -1 ? 0 : x % y;
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

static int64_t int_divide(int64_t x, int64_t y) {
    return y == -1 ? int_subtract(0, x) : x / y - (x % y != 0 && (x < 0) != (y < 0));
}

static int64_t u64_larger(int64_t x, int64_t y) { return (uint64_t)x > (uint64_t)y ? x : y; }
static int64_t u64_smaller(int64_t x, int64_t y) { return (uint64_t)x < (uint64_t)y ? x : y; }
static int64_t u64_modulo(int64_t x, int64_t y) { return (int64_t)((uint64_t)x % (uint64_t)y); }
static int64_t u64_divide(int64_t x, int64_t y) { return (int64_t)((uint64_t)x / (uint64_t)y); }
static int64_t u64_right(int64_t x, int64_t y) {
    return (uint64_t)y < 64 ? (int64_t)((uint64_t)x >> y) : 0;
}

static int64_t u64_power(int64_t x, int64_t y) {
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)y; bits; bits >>= 1, x = int_multiply(x, x))
        if (bits & 1) result = int_multiply(result, x);
    return result;
}

static int64_t int_power(int64_t x, int64_t y) {
    return y < 0 && x != 1 && x != -1 ? 0 : u64_power(x, y);
}

static const Pointwise op_floor_divide;

static Node *same_grad(Builder *b, At at) {
    (void)b;
    return at.dy;
}
static Node *opposite_grad(Builder *b, At at) { return build_unary(b, &op_neg, at.dy); }
static Node *factor_grad(Builder *b, At at) { return build_mul(b, at.dy, at.other); }
static Node *dividend_grad(Builder *b, At at) { return build_div(b, at.dy, at.other); }
static Node *divisor_grad(Builder *b, At at) {
    return build_mul(b, opposite_grad(b, at), build_div(b, at.y, at.x));
}
static Node *modulus_grad(Builder *b, At at) {
    return build_mul(b, opposite_grad(b, at), build_binary(b, &op_floor_divide, at.other, at.x));
}

// dy where x > y, half of it where they are equal, and 0 where x < y.
static Node *share(Builder *b, Node *dy, Node *x, Node *y) {
    Node *halves = build_plus(b, 1, build_unary(b, &op_sign, build_sub(b, x, y)));
    return build_gate(b, build_mul(b, dy, build_scale(b, halves, 0.5)), halves);
}
static Node *max_grad(Builder *b, At at) { return share(b, at.dy, at.x, at.other); }
static Node *min_grad(Builder *b, At at) { return share(b, at.dy, at.other, at.x); }
static Node *raised_grad(Builder *b, At at) {
    return build_gate(b, at.dy, build_sub(b, at.y, at.other));
}
static Node *lowered_grad(Builder *b, At at) {
    return build_gate(b, at.dy, build_sub(b, at.other, at.y));
}

// Where the exponent is 0 the result is constant, even at a base of 0.
static Node *base_grad(Builder *b, At at) {
    Node *one_or_zero = build_unary(b, &op_abs, build_unary(b, &op_sign, at.other));
    Node *lower = build_pow(b, at.x, build_sub(b, at.other, one_or_zero));
    return build_mul(b, at.dy, build_mul(b, at.other, lower));
}
static Node *exponent_grad(Builder *b, At at) {
    Node *is_zero = build_compare(b, IS_EQUAL, at.other, build_integer(b, 0));
    Node *base = build_where(b, is_zero, build_integer(b, 1), at.other);
    return build_mul(b, at.dy, build_mul(b, at.y, build_unary(b, &op_log, base)));
}

static Node *rise_grad(Builder *b, At at) {
    Node *radius_squared = build_add(b, build_square(b, at.x), build_square(b, at.other));
    return build_div(b, build_mul(b, at.dy, at.other), radius_squared);
}
static Node *run_grad(Builder *b, At at) { return build_unary(b, &op_neg, rise_grad(b, at)); }

const Pointwise op_add = {POINTWISE("add"), KERNEL(BINARY_ADD), .binary = add, .integer = int_add,
                          .grad = {same_grad, same_grad}};
const Pointwise op_sub = {POINTWISE("sub"),
                          KERNEL(BINARY_SUB),
                          .binary = subtract,
                          .integer = int_subtract,
                          .grad = {same_grad, opposite_grad},
                          .refuses_bool = true};
const Pointwise op_mul = {POINTWISE("mul"), KERNEL(BINARY_MUL), .binary = multiply,
                          .integer = int_multiply, .grad = {factor_grad, factor_grad}};
const Pointwise op_div = {POINTWISE("div"), KERNEL(BINARY_DIV), .binary = divide,
                          .grad = {dividend_grad, divisor_grad}};
const Pointwise op_max = {POINTWISE("max"),      KERNEL(BINARY_MAX),
                          .binary = larger,      .integer = int_larger,
                          .natural = u64_larger, .grad = {max_grad, max_grad}};
const Pointwise op_min = {POINTWISE("min"),       KERNEL(BINARY_MIN),
                          .binary = smaller,      .integer = int_smaller,
                          .natural = u64_smaller, .grad = {min_grad, min_grad}};
const Pointwise op_at_least = {POINTWISE("clamp"),    KERNEL(BINARY_MAX),    .binary = larger,
                               .integer = int_larger, .natural = u64_larger, .grad = {raised_grad}};
const Pointwise op_at_most = {POINTWISE("clamp"),     KERNEL(BINARY_MIN),
                              .binary = smaller,      .integer = int_smaller,
                              .natural = u64_smaller, .grad = {lowered_grad}};
const Pointwise op_and = {POINTWISE("bitwise_and"), .integer = int_and};
const Pointwise op_or = {POINTWISE("bitwise_or"), .integer = int_or};

static const Pointwise op_xor = {POINTWISE("bitwise_xor"), .integer = int_xor};
static const Pointwise op_left = {POINTWISE("bitwise_left_shift"), .integer = int_left,
                                  .refuses_bool = true};
static const Pointwise op_right = {POINTWISE("bitwise_right_shift"), .integer = int_right,
                                   .natural = u64_right, .refuses_bool = true};
static const Pointwise op_pow = {POINTWISE("pow"),     KERNEL(BINARY_POW),
                                 .binary = pow,        .integer = int_power,
                                 .natural = u64_power, .grad = {base_grad, exponent_grad}};
static const Pointwise op_floor_divide = {POINTWISE("floor_divide"), .binary = floor_divide,
                                          .integer = int_divide, .natural = u64_divide,
                                          .divides = true};
static const Pointwise op_remainder = {POINTWISE("remainder"),
                                       .binary = modulo,
                                       .integer = int_modulo,
                                       .natural = u64_modulo,
                                       .grad = {same_grad, modulus_grad},
                                       .divides = true};
static const Pointwise op_atan2 = {POINTWISE("atan2"), .binary = atan2,
                                   .grad = {rise_grad, run_grad}};

// The common exponents have cheaper kernels.
Node *build_pow(Builder *b, Node *x, Node *exponent) {
    if (b->failed) return NULL;
    double power = NAN;
    if (exponent->is_literal && exponent->shape.rank == 0 && dtype_is_float(x->dtype))
        dtype_convert(DTYPE_F64, &power, exponent->dtype, exponent->value.data, 1);
    if (power == 2) return build_unary(b, &op_square, x);
    if (power == 3) return build_binary(b, &op_mul, build_unary(b, &op_square, x), x);
    if (power == 0.5) return build_unary(b, &op_sqrt, x);
    if (power == -0.5) return build_unary(b, &op_rsqrt, x);
    if (power == -1) return build_unary(b, &op_reciprocal, x);
    return build_binary(b, &op_pow, x, exponent);
}

static Node *power(Builder *b, const Value *args) {
    Node *x = arg_operand(b, args[0]), *exponent = arg_operand(b, args[1]);
    return build_pow(b, x, exponent);
}

// A bound that wrapped to fit the other's dtype would choose the wrong elements.
static Node *build_extreme(Builder *b, const Pointwise *op, Node *x, Node *y) {
    build_check_fit(b, x, y);
    return build_binary(b, op, x, y);
}

static Node *extreme(Builder *b, const Value *args) {
    Node *x = arg_operand(b, args[0]), *y = arg_operand(b, args[1]);
    return build_extreme(b, b->variant, x, y);
}

// As in PyTorch, an element that equals its bound gets no gradient, or half if the bound is a
// tensor.
static Node *clamp(Builder *b, Node *x, const Value *args) {
    const Pointwise *const ops[2][2] = {{&op_max, &op_at_least}, {&op_min, &op_at_most}};
    for (int side = 0; side < 2; side++) {
        Node *bound = args[1 + side].type == VALUE_NONE ? NULL : arg_operand(b, args[1 + side]);
        if (bound) x = build_extreme(b, ops[side][bound->is_literal], x, bound);
    }
    return x;
}

static Node *bitwise_not(Builder *b, Node *x, const Value *args) {
    (void)args;
    return build_binary(b, &op_xor, x, build_cast(b, build_integer(b, -1), x->dtype));
}

#define TWO "(a: " OPERAND ", b: " OPERAND ") -> tensor"
#define BINARY(op) ON_VALUES(apply_binary_op, .variant = &(op))

const Builtin arithmetic_builtins[] = {
    {"add" TWO, "a + b", BINARY(op_add)},
    {"sub" TWO, "a - b", BINARY(op_sub)},
    {"mul" TWO, "a * b", BINARY(op_mul)},
    {"div" TWO, "a / b, which is a float even for integers.", BINARY(op_div)},
    {"floor_divide" TWO, "a // b", BINARY(op_floor_divide)},
    {"remainder" TWO, "a % b, which has the sign of b.", BINARY(op_remainder)},
    {"pow" TWO, "a ** b", ON_VALUES(power)},
    {"max" TWO, "The larger of each pair of elements. NaN wins.",
     ON_VALUES(extreme, .variant = &op_max)},
    {"min" TWO, "The smaller of each pair of elements. NaN wins.",
     ON_VALUES(extreme, .variant = &op_min)},
    {"atan2(y: " OPERAND ", x: " OPERAND ") -> tensor", "The angle of the point (x, y).",
     BINARY(op_atan2)},
    {"clamp(x: " OPERAND ", min: " OPERAND " = none, max: " OPERAND " = none) -> tensor",
     "Raises the elements to `min`, then lowers them to `max`.", ON_TENSOR(clamp)},
    {"bitwise_and" TWO, "a & b", BINARY(op_and)},
    {"bitwise_or" TWO, "a | b", BINARY(op_or)},
    {"bitwise_xor" TWO, "a ^ b", BINARY(op_xor)},
    {"bitwise_left_shift" TWO, "a << b", BINARY(op_left)},
    {"bitwise_right_shift" TWO, "a >> b", BINARY(op_right)},
    {"bitwise_not(x: " OPERAND ") -> tensor", "~x", ON_TENSOR(bitwise_not)},
    {0},
};
