// numbers.c: conversions to numbers, rounding, and the functions of Python's math module.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "interp/builtins/plain.h"
#include "lang/syntax/number.h"

static bool fail_overflow(Call *call) {
    return fail(call->err, "the result of %s is too large for an int", call->name);
}

// `whole` has no fraction.
static bool give_whole(Call *call, double whole) {
    if (whole >= -0x1p63 && whole < 0x1p63) return give(call, value_int((int64_t)whole));
    return fail_about(call, "", value_float(whole), " does not fit in an int");
}

// Conversions

static bool check_reading(Call *call, NumberStatus status, const char *malformed) {
    if (status == NUMBER_OK) return true;
    if (status == NUMBER_NO_MEMORY) return fail_memory(call->err);
    return fail_about(call, "", call->args[0],
                      status == NUMBER_MALFORMED ? malformed : " does not fit in an int");
}

static bool int_of_text(Call *call) {
    const char *start = call->args[0].string->bytes, *end = start + call->args[0].string->length;
    int64_t base = value_integer(call->args[1]), integer = 0;
    if (base < 0 || base == 1 || base > 36)
        return fail(call->err, "a base is from 2 to 36, or 0; got %" PRId64, base);
    trim_spaces(&start, &end);
    NumberStatus status = read_integer(start, (size_t)(end - start), (int)base, &integer);
    return check_reading(call, status, " is not an integer") && give(call, value_int(integer));
}

static bool int_of_number(Call *call) {
    Value x = value_none();
    if (!vm_scalar(call->vm, call->args[0], &x)) return false;
    if (x.type == VALUE_FLOAT) return give_whole(call, trunc(x.real));
    return give(call, value_int(value_integer(x)));
}

static bool to_float(Call *call) {
    Value x = value_none();
    if (!vm_scalar(call->vm, call->args[0], &x)) return false;
    if (!value_is_text(x)) return give(call, value_float(value_real(x)));
    const char *start = x.string->bytes, *end = start + x.string->length;
    double real = 0;
    trim_spaces(&start, &end);
    NumberStatus status = read_real(start, (size_t)(end - start), &real);
    return check_reading(call, status, " is not a number") && give(call, value_float(real));
}

// Rounding

typedef struct {
    double (*apply)(double);
} RealFunction;

static bool round_by(Call *call) {
    const RealFunction *function = call->data;
    Value x = call->args[0];
    if (x.type != VALUE_FLOAT) return give(call, value_int(value_integer(x)));
    return give_whole(call, function->apply(x.real));
}

static bool round_integer(Call *call, int64_t x, int64_t digits) {
    if (digits < -19) return give(call, value_int(0));
    uint64_t unit = 1, magnitude = x < 0 ? 0 - (uint64_t)x : (uint64_t)x;
    for (; digits < 0; digits++) unit *= 10;
    uint64_t count = magnitude / unit, rest = magnitude % unit;
    if (rest > unit - rest || (rest == unit - rest && count % 2)) count++;
    int64_t rounded = 0;
    if (__builtin_mul_overflow(x < 0 ? (int64_t)(0 - count) : (int64_t)count, unit, &rounded))
        return fail_overflow(call);
    return give(call, value_int(rounded));
}

// Goes through decimal text, which rounds the exact value: 2.675 is a little under that.
static double round_real(double x, int64_t digits) {
    enum { MOST_DIGITS = 330 }; // on either side of the point
    if (!isfinite(x) || digits > MOST_DIGITS) return x;
    if (digits < -MOST_DIGITS) return 0 * x;
    char text[2 * MOST_DIGITS + 16];
    if (digits >= 0) {
        snprintf(text, sizeof text, "%.*f", (int)digits, x);
        return strtod(text, NULL);
    }
    int kept = snprintf(NULL, 0, "%.0f", trunc(fabs(x))) + (int)digits;
    if (kept <= 0) {
        double unit = pow(10, (double)-digits);
        return copysign(fabs(x) > unit / 2 ? unit : 0, x);
    }
    snprintf(text, sizeof text, "%.*e", kept - 1, x);
    return strtod(text, NULL);
}

static bool round_number(Call *call) {
    Value x = call->args[0];
    bool has_digits = call->args[1].type != VALUE_NONE;
    int64_t digits = has_digits ? value_integer(call->args[1]) : 0;
    if (x.type != VALUE_FLOAT) return round_integer(call, value_integer(x), digits);
    if (!has_digits) return give_whole(call, nearbyint(x.real));
    return give(call, value_float(round_real(x.real, digits)));
}

// Arithmetic

static bool absolute(Call *call) {
    Value x = call->args[0];
    if (x.type == VALUE_FLOAT) return give(call, value_float(fabs(x.real)));
    if (value_integer(x) == INT64_MIN) return fail_overflow(call);
    return give(call, value_int(imaxabs(value_integer(x))));
}

static bool divide_with_remainder(Call *call) {
    static const Operator operators[] = {OPERATOR_FLOOR_DIVIDE, OPERATOR_REMAINDER};
    if (!list_new(2, &call->result, call->err)) return false;
    for (size_t i = 0; i < 2; i++) {
        Value part = value_none();
        if (!apply_binary(call->vm, operators[i], call->args[0], call->args[1], &part) ||
            !list_push(call->result.list, part, call->err))
            return false;
    }
    return true;
}

static bool power(Call *call) {
    return apply_binary(call->vm, OPERATOR_POWER, call->args[0], call->args[1], &call->result);
}

static uint64_t magnitude_of(Value x) {
    int64_t integer = value_integer(x);
    return integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) { return b ? common_divisor(b, a % b) : a; }

static bool gcd(Call *call) {
    uint64_t divisor = common_divisor(magnitude_of(call->args[0]), magnitude_of(call->args[1]));
    return divisor > INT64_MAX ? fail_overflow(call) : give(call, value_int((int64_t)divisor));
}

static bool lcm(Call *call) {
    uint64_t a = magnitude_of(call->args[0]), b = magnitude_of(call->args[1]);
    int64_t multiple = 0;
    if (a && b && __builtin_mul_overflow(a / common_divisor(a, b), b, &multiple))
        return fail_overflow(call);
    return give(call, value_int(multiple));
}

// Real functions

// As in Python, it is an error to get a NaN or an infinity out of an ordinary number.
static bool give_real(Call *call, double x, double y) {
    if (!(isnan(y) && !isnan(x)) && !(isinf(y) && isfinite(x))) return give(call, value_float(y));
    char opening[32];
    snprintf(opening, sizeof opening, "%s(", call->name);
    return fail_about(call, opening, value_float(x), ") has no finite value");
}

static bool real_function(Call *call) {
    const RealFunction *function = call->data;
    double x = value_real(call->args[0]);
    return give_real(call, x, function->apply(x));
}

static bool logarithm(Call *call) {
    double x = value_real(call->args[0]);
    if (!give_real(call, x, log(x))) return false;
    if (call->args[1].type == VALUE_NONE) return true;
    double base = value_real(call->args[1]);
    if (base <= 0 || base == 1)
        return fail_about(call, "", call->args[1], " cannot be the base of a logarithm");
    return give(call, value_float(log(x) / log(base)));
}

static bool angle(Call *call) {
    return give(call, value_float(atan2(value_real(call->args[0]), value_real(call->args[1]))));
}

static bool hypotenuse(Call *call) {
    return give(call, value_float(hypot(value_real(call->args[0]), value_real(call->args[1]))));
}

static bool is_nan(Call *call) { return give(call, value_bool(isnan(value_real(call->args[0])))); }
static bool is_inf(Call *call) { return give(call, value_bool(isinf(value_real(call->args[0])))); }
static bool is_finite(Call *call) {
    return give(call, value_bool(isfinite(value_real(call->args[0]))));
}

const Builtin number_builtins[] = {
    {"int(x: bool | int | float | tensor) -> int",
     "Drops the fraction of a number or a one-element tensor.", int_of_number, NULL},
    {"int(text: str, base: int = 10) -> int",
     "Reads an integer. Base 0 goes by a prefix such as `0x`.", int_of_text, NULL},
    {"float(x: bool | int | float | str | tensor) -> float",
     "Converts a number or a one-element tensor, or reads text.", to_float, NULL},
    {"abs(x: int | float)", "The absolute value.", absolute, NULL},
    {"round(x: int | float, ndigits: int = none)",
     "Rounds to an int, or to `ndigits` decimals. A half goes to the even side.", round_number,
     NULL},
    {"floor(x: int | float) -> int", "Rounds down.", round_by, &(const RealFunction){floor}},
    {"ceil(x: int | float) -> int", "Rounds up.", round_by, &(const RealFunction){ceil}},
    {"trunc(x: int | float) -> int", "Rounds towards zero.", round_by,
     &(const RealFunction){trunc}},
    {"divmod(a: int | float, b: int | float) -> list", "`[a // b, a % b]`.", divide_with_remainder,
     NULL},
    {"pow(base: int | float, exponent: int | float)", "`base ** exponent`.", power, NULL},
    {"gcd(a: int, b: int) -> int", "The greatest common divisor.", gcd, NULL},
    {"lcm(a: int, b: int) -> int", "The least common multiple.", lcm, NULL},
    {"log(x: float, base: float = none) -> float",
     "The logarithm: natural, unless a base is given.", logarithm, NULL},
    {"sqrt(x: float) -> float", "The square root.", real_function, &(const RealFunction){sqrt}},
    {"exp(x: float) -> float", "e to the power of x.", real_function, &(const RealFunction){exp}},
    {"expm1(x: float) -> float", "`exp(x) - 1`, accurate near 0.", real_function,
     &(const RealFunction){expm1}},
    {"log2(x: float) -> float", "The logarithm to base 2.", real_function,
     &(const RealFunction){log2}},
    {"log10(x: float) -> float", "The logarithm to base 10.", real_function,
     &(const RealFunction){log10}},
    {"log1p(x: float) -> float", "`log(1 + x)`, accurate near 0.", real_function,
     &(const RealFunction){log1p}},
    {"sin(x: float) -> float", "The sine of x radians.", real_function, &(const RealFunction){sin}},
    {"cos(x: float) -> float", "The cosine of x radians.", real_function,
     &(const RealFunction){cos}},
    {"tan(x: float) -> float", "The tangent of x radians.", real_function,
     &(const RealFunction){tan}},
    {"asin(x: float) -> float", "The inverse sine.", real_function, &(const RealFunction){asin}},
    {"acos(x: float) -> float", "The inverse cosine.", real_function, &(const RealFunction){acos}},
    {"atan(x: float) -> float", "The inverse tangent.", real_function, &(const RealFunction){atan}},
    {"sinh(x: float) -> float", "The hyperbolic sine.", real_function, &(const RealFunction){sinh}},
    {"cosh(x: float) -> float", "The hyperbolic cosine.", real_function,
     &(const RealFunction){cosh}},
    {"tanh(x: float) -> float", "The hyperbolic tangent.", real_function,
     &(const RealFunction){tanh}},
    {"asinh(x: float) -> float", "The inverse hyperbolic sine.", real_function,
     &(const RealFunction){asinh}},
    {"acosh(x: float) -> float", "The inverse hyperbolic cosine.", real_function,
     &(const RealFunction){acosh}},
    {"atanh(x: float) -> float", "The inverse hyperbolic tangent.", real_function,
     &(const RealFunction){atanh}},
    {"erf(x: float) -> float", "The error function.", real_function, &(const RealFunction){erf}},
    {"erfc(x: float) -> float", "`1 - erf(x)`, accurate for large x.", real_function,
     &(const RealFunction){erfc}},
    {"atan2(y: float, x: float) -> float", "The angle of the point (x, y).", angle, NULL},
    {"hypot(x: float, y: float) -> float", "The distance of the point (x, y) from the origin.",
     hypotenuse, NULL},
    {"isnan(x: float) -> bool", "Whether x is NaN.", is_nan, NULL},
    {"isinf(x: float) -> bool", "Whether x is infinite.", is_inf, NULL},
    {"isfinite(x: float) -> bool", "Whether x is neither infinite nor NaN.", is_finite, NULL},
    {0},
};
