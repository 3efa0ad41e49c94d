// vec_math.h: functions of a vector, good to a few units in the last place, and with libm's results
// for NaN, infinities, zeros and denormals.
//
// Each polynomial is a least-squares fit of the relative error at Chebyshev points of its range,
// with the coefficients rounded to float one by one and the rest fitted again.
#ifndef KERNELS_SIMD_VEC_MATH_H
#define KERNELS_SIMD_VEC_MATH_H

#include <float.h>
#include <math.h>

#include "kernels/simd/vec.h"

// Adding this to a small float rounds it to an integer, which is then the low bits of the sum.
#define ROUNDER 0x1.8p23F

// log(2) and log10(2), each as a short part whose multiples are exact and the rest.
#define LN2_HIGH 0.693359375F
#define LN2_LOW (-2.12194440e-4F)
#define LOG10_2_HIGH 0.30078125F
#define LOG10_2_LOW 2.48745664e-4F

// c[0] + c[1] x + ..., for an array c.
#define POLYNOMIAL(x, c) polynomial(x, c, sizeof(c) / sizeof *(c))
INLINE Vec polynomial(Vec x, const float *c, size_t count) {
    Vec y = vec_splat(c[count - 1]);
    UNROLL for (size_t i = 2; i <= count; i++) y = vec_fma(y, x, vec_splat(c[count - i]));
    return y;
}

INLINE Vec vec_round(Vec x) {
    Vec size = vec_abs(x);
    return vec_select(size < 0x1p23F, vec_copysign(size + 0x1p23F - 0x1p23F, x), x);
}

INLINE Vec vec_floor(Vec x) {
    Vec nearest = vec_round(x);
    return vec_select(nearest > x, nearest - 1, nearest);
}

INLINE Vec vec_ceil(Vec x) { return -vec_floor(-x); }
INLINE Vec vec_trunc(Vec x) { return vec_copysign(vec_floor(vec_abs(x)), x); }

// exp(x) * 2^shift, for an x that makes that a normal number.
INLINE Vec shifted_exp(Vec x, Vec shift) {
    static const float c[] = {
        1, 1, 0.499999881F, 0.166665182F, 0.0416696519F, 0.00836895593F, 0.00137450919F};
    Vec rounder = shift + (ROUNDER + 127);
    Vec exponent = vec_fma(x, vec_splat((float)M_LOG2E), rounder), n = exponent - rounder;
    Vec rest = vec_fma(n, vec_splat(-LN2_LOW), vec_fma(n, vec_splat(-LN2_HIGH), x));
    return POLYNOMIAL(rest, c) * (Vec)((Words)exponent << 23);
}

// exp(x) for x <= 0. Scaling in two steps rounds denormal results just once. Past those, the second
// factor is zero, since an underflow is slow on some CPUs and masked scores are full of them.
INLINE Vec vec_exp_negative(Vec x) {
    Vec unshift = (Vec)((Bits)vec_splat(0x1p-32F) & (x > -104));
    return shifted_exp(vec_max(vec_splat(-104), x), vec_splat(32)) * unshift;
}

INLINE Vec vec_exp(Vec x) {
    Mask negative = x < 0;
    Vec clamped = vec_min(vec_splat(89), vec_max(vec_splat(-104), x));
    return shifted_exp(clamped, vec_select(negative, vec_splat(32), vec_splat(-32))) *
           vec_select(negative, vec_splat(0x1p-32F), vec_splat(0x1p32F));
}

// Splits x into 2^exponent * m, with m between sqrt(1/2) and sqrt(2), and returns log(m).
INLINE Vec log_of_mantissa(Vec x, Vec *exponent) {
    static const float c[] = {-0.499999881F, 0.333333373F,  -0.250016004F,
                              0.200012371F,  -0.166081786F, 0.14195393F,
                              -0.1326361F,   0.128275156F,  -0.0747935176F};
    Mask denormal = x < FLT_MIN;
    Bits bits = (Bits)vec_abs(vec_select(denormal, x * 0x1p23F, x));
    Bits root_half = (Bits)vec_splat((float)M_SQRT1_2), above = bits - root_half;
    *exponent = __builtin_convertvector((above >> 23) - (denormal & 23), Vec);
    Vec f = (Vec)((above & 0x7fffff) + root_half) - 1;
    Vec special = vec_select(x == 0, vec_splat(-INFINITY), vec_select(x < 0, vec_splat(NAN), x));
    return vec_select((x > 0) & (x < INFINITY), vec_fma(f * f, POLYNOMIAL(f, c), f), special);
}

// The logarithm to a base in which log(e) is `scale`, and log(2) is high + low.
INLINE Vec scaled_log(Vec x, float scale, float high, float low) {
    Vec exponent, mantissa = log_of_mantissa(x, &exponent);
    return vec_fma(exponent, vec_splat(high), vec_fma(mantissa, vec_splat(scale), exponent * low));
}

INLINE Vec vec_log(Vec x) { return scaled_log(x, 1, LN2_HIGH, LN2_LOW); }
INLINE Vec vec_log2(Vec x) { return scaled_log(x, (float)M_LOG2E, 1, 0); }
INLINE Vec vec_log10(Vec x) { return scaled_log(x, (float)M_LOG10E, LOG10_2_HIGH, LOG10_2_LOW); }

// Near zero, Taylor's series.
INLINE Vec vec_expm1(Vec x) {
    static const float c[] = {1 / 2.F,   1 / 6.F,    1 / 24.F,    1 / 120.F,
                              1 / 720.F, 1 / 5040.F, 1 / 40320.F, 1 / 362880.F};
    Vec near = vec_copysign(vec_fma(x * x, POLYNOMIAL(x, c), x), x);
    return vec_select(vec_abs(x) < 0.7F, near, vec_exp(x) - 1);
}

// What rounding took from the sum is made up for by the slope of the logarithm.
INLINE Vec vec_log1p(Vec x) {
    Vec sum = 1 + x, y = vec_log(sum);
    y = vec_select(vec_abs(y) < INFINITY, y + (x - (sum - 1)) / sum, y);
    return vec_select(sum == 1, x, y);
}

// sin(x + quarters * pi / 2). Whole quarter turns are taken off in double precision, which is exact
// enough up to 10^5; `exact` does the rare lanes beyond.
INLINE Vec turned_sin(Vec x, uint32_t quarters, float exact(float)) {
    static const float sine[] = {1, -0.166666508F, 0.00833192188F, -0.000194834996F};
    static const float cosine[] = {1, -0.5F, 0.0416666381F, -0.00138869649F, 2.43946179e-05F};
    Vec rounded = vec_fma(x, vec_splat((float)M_2_PI), vec_splat(ROUNDER));
    Doubles turns = __builtin_convertvector(rounded - ROUNDER, Doubles);
    Doubles wide = __builtin_convertvector(x, Doubles) - turns * 0x1.921fb544p0;
    Vec rest = __builtin_convertvector(wide - turns * 0x1.0b4611a626331p-34, Vec);
    Words quadrant = (Words)rounded + quarters;
    Vec y = vec_select((quadrant & 1) != 0, POLYNOMIAL(rest * rest, cosine),
                       rest * POLYNOMIAL(rest * rest, sine));
    y = (Vec)((Words)y ^ (quadrant & 2) << 30);
    Mask far = vec_abs(x) > 1e5F;
    if (vec_any(far))
        for (int i = 0; i < LANES; i++) y[i] = far[i] ? exact(x[i]) : y[i];
    return y;
}

INLINE Vec vec_sin(Vec x) { return turned_sin(x, 0, sinf); }
INLINE Vec vec_cos(Vec x) { return turned_sin(x, 1, cosf); }

INLINE Vec vec_sigmoid(Vec x) {
    Vec small = vec_exp_negative(-vec_abs(x));
    return vec_select(x < 0, small, vec_splat(1)) / (1 + small);
}

INLINE Vec vec_tanh(Vec x) {
    static const float c[] = {-0.333332807F, 0.133314192F, -0.0537382923F, 0.0206354298F,
                              -0.00570163503F};
    Vec size = vec_min(vec_splat(10), vec_abs(x)), square = size * size;
    Vec near = vec_fma(size * square, POLYNOMIAL(square, c), size);
    Vec far = 1 - 2 / (shifted_exp(size + size, vec_splat(0)) + 1);
    return vec_copysign(vec_select(size < 0.625F, near, far), x);
}

// The chance that a standard normal variable is above x >= 0.
INLINE Vec normal_tail(Vec x) {
    static const float c[] = {0.124729306F,  0.123899043F, 0.115722075F,  0.0862802118F,
                              0.0299745928F, 0.104611494F, -0.115998894F, 0.0307822078F};
    Vec t = 1 / vec_fma(x, vec_splat(0.3125F), vec_splat(1));
    return vec_exp_negative(x * x * -0.5F) * (t * POLYNOMIAL(t, c));
}

INLINE Vec vec_erf(Vec x) {
    static const float c[] = {0.128379166F,  -0.376126289F,    0.112836182F,   -0.0268551242F,
                              0.0051907259F, -0.000803065428F, 7.91990169e-05F};
    Vec size = vec_abs(x), near = vec_fma(size, POLYNOMIAL(x * x, c), size);
    Vec far = vec_fma(normal_tail(size * (float)M_SQRT2), vec_splat(-2), vec_splat(1));
    return vec_copysign(vec_select(size < 1, near, far), x);
}

// These three are x times a weight, so they are NaN at -infinity, as PyTorch's are.
INLINE Vec vec_silu(Vec x) { return x * vec_sigmoid(x); }

INLINE Vec vec_gelu(Vec x) {
    Vec tail = normal_tail(vec_abs(x));
    return x * vec_select(x < 0, tail, 1 - tail);
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
#define GELU_LINEAR ((float)(M_2_SQRTPI * M_SQRT2))
#define GELU_CUBIC ((float)(M_2_SQRTPI * M_SQRT2 * 0.044715))
INLINE Vec vec_gelu_tanh(Vec x) {
    return x * vec_sigmoid(x * vec_fma(x * x, vec_splat(GELU_CUBIC), vec_splat(GELU_LINEAR)));
}

// The slopes of those three, good to about 10^-6 in absolute terms.
INLINE Vec silu_slope(Vec x) {
    Vec weight = vec_sigmoid(x);
    return vec_fma(x * weight, 1 - weight, weight);
}

INLINE Vec gelu_slope(Vec x) {
    Vec tail = normal_tail(vec_abs(x));
    Vec density = vec_exp_negative(x * x * -0.5F) * (float)(M_2_SQRTPI * M_SQRT2 / 4);
    return vec_fma(x, density, vec_select(x < 0, tail, 1 - tail));
}

INLINE Vec gelu_tanh_slope(Vec x) {
    Vec cubic = x * x * GELU_CUBIC, weight = vec_sigmoid(x * (cubic + GELU_LINEAR));
    return vec_fma(x * weight * (1 - weight), 3 * cubic + GELU_LINEAR, weight);
}

#endif
