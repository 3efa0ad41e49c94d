// dtype.c: names, sizes and conversions. A conversion passes through double or int64_t, a block at
// a time, so that each dtype needs one loop in and one loop out.
#include "lang/graph/dtype.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
} dtypes[DTYPE_COUNT] = {
    [DTYPE_F32] = {"f32", 4},   [DTYPE_F16] = {"f16", 2}, [DTYPE_BF16] = {"bf16", 2},
    [DTYPE_F64] = {"f64", 8},   [DTYPE_I8] = {"i8", 1},   [DTYPE_I16] = {"i16", 2},
    [DTYPE_I32] = {"i32", 4},   [DTYPE_I64] = {"i64", 8}, [DTYPE_U8] = {"u8", 1},
    [DTYPE_U16] = {"u16", 2},   [DTYPE_U32] = {"u32", 4}, [DTYPE_U64] = {"u64", 8},
    [DTYPE_BOOL] = {"bool", 1},
};

const char *dtype_name(DType dtype) { return dtypes[dtype].name; }
size_t dtype_size(DType dtype) { return dtypes[dtype].size; }

bool dtype_from_name(const char *name, DType *dtype) {
    for (int i = 0; i < DTYPE_COUNT; i++) {
        if (strcmp(dtypes[i].name, name) != 0) continue;
        *dtype = (DType)i;
        return true;
    }
    return false;
}

typedef union {
    float real;
    uint32_t bits;
} Float;

static float from_f16(uint16_t half) {
    // Moving the fields into place leaves the value too small by the difference of the biases.
    Float x = {.bits = (uint32_t)(half & 0x7FFF) << 13};
    if ((half & 0x7C00) == 0x7C00)
        x.bits |= 0x7F800000;
    else if ((half & 0x7C00) == 0) // as a float it would be denormal, and might be flushed
        x.real = (float)(half & 0x3FF) * 0x1p-24F;
    else
        x.real *= 0x1p112F;
    x.bits |= (uint32_t)(half & 0x8000) << 16;
    return x.real;
}

// Drops the low bits, rounding to the nearest and ties to even.
static uint32_t round_off(uint32_t bits, int dropped) {
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

static uint16_t to_f16(float value) {
    uint32_t sign = signbit(value) ? 0x8000 : 0;
    Float x = {.real = fabsf(value)};
    if (isnan(value)) return (uint16_t)(sign | 0x7E00);
    if (x.real >= 65520) return (uint16_t)(sign | 0x7C00);
    if (x.real < 0x1p-14F) return (uint16_t)(sign | (uint32_t)rintf(x.real * 0x1p24F));
    return (uint16_t)(sign | round_off(x.bits - (112U << 23), 13));
}

static float from_bf16(uint16_t half) { return (Float){.bits = (uint32_t)half << 16}.real; }

static uint16_t to_bf16(float value) {
    return (uint16_t)(isnan(value) ? 0x7FC0 : round_off((Float){.real = value}.bits, 16));
}

static int64_t to_i64(double value) {
    if (isnan(value)) return 0;
    return value >= 0x1p63 ? INT64_MAX : value < -0x1p63 ? INT64_MIN : (int64_t)value;
}

static uint64_t to_u64(double value) {
    return value >= 0x1p64 ? UINT64_MAX : value > 0 ? (uint64_t)value : (uint64_t)to_i64(value);
}

// For each i below n, stores `convert(in[i])` in out[i], with the two arrays taken as given types.
#define CONVERT(To, From, convert)                                                                 \
    for (size_t i = 0; i < n; i++) ((To *)out)[i] = (To)convert(((const From *)in)[i])

static void widen_float(double *out, DType from, const void *in, size_t n) {
    switch (from) {
    case DTYPE_F32: CONVERT(double, float, +); break;
    case DTYPE_F16: CONVERT(double, uint16_t, from_f16); break;
    case DTYPE_BF16: CONVERT(double, uint16_t, from_bf16); break;
    default: memcpy(out, in, n * sizeof *out); break;
    }
}

static void widen_integer(int64_t *out, DType from, const void *in, size_t n) {
    switch (from) {
    case DTYPE_I8: CONVERT(int64_t, int8_t, +); break;
    case DTYPE_I16: CONVERT(int64_t, int16_t, +); break;
    case DTYPE_I32: CONVERT(int64_t, int32_t, +); break;
    case DTYPE_U8: CONVERT(int64_t, uint8_t, +); break;
    case DTYPE_U16: CONVERT(int64_t, uint16_t, +); break;
    case DTYPE_U32: CONVERT(int64_t, uint32_t, +); break;
    case DTYPE_BOOL: CONVERT(int64_t, uint8_t, 0 !=); break;
    default: memcpy(out, in, n * sizeof *out); break;
    }
}

static void narrow_float(DType to, void *out, const double *in, size_t n) {
    switch (to) {
    case DTYPE_F32: CONVERT(float, double, +); break;
    case DTYPE_F16: CONVERT(uint16_t, double, to_f16); break;
    case DTYPE_BF16: CONVERT(uint16_t, double, to_bf16); break;
    default: memcpy(out, in, n * sizeof *in); break;
    }
}

static void narrow_integer(DType to, void *out, const int64_t *in, size_t n) {
    switch (dtype_size(to)) {
    case 1: CONVERT(uint8_t, int64_t, +); break;
    case 2: CONVERT(uint16_t, int64_t, +); break;
    case 4: CONVERT(uint32_t, int64_t, +); break;
    default: memcpy(out, in, n * sizeof *in); break;
    }
}

static void float_to_integer(DType to, int64_t *out, const double *in, size_t n) {
    if (to == DTYPE_U64)
        CONVERT(uint64_t, double, to_u64);
    else
        CONVERT(int64_t, double, to_i64);
}

static void integer_to_float(double *out, DType from, const int64_t *in, size_t n) {
    if (from == DTYPE_U64)
        CONVERT(double, uint64_t, +);
    else
        CONVERT(double, int64_t, +);
}

enum { BLOCK = 256 };

static void convert_block(DType to, void *out, DType from, const void *source, size_t n) {
    double reals[BLOCK];
    int64_t integers[BLOCK];
    if (dtype_is_float(from)) {
        widen_float(reals, from, source, n);
        if (dtype_is_integer(to)) float_to_integer(to, integers, reals, n);
    } else {
        widen_integer(integers, from, source, n);
        if (!dtype_is_integer(to)) integer_to_float(reals, from, integers, n);
    }
    const double *in = reals;
    if (dtype_is_float(to))
        narrow_float(to, out, reals, n);
    else if (dtype_is_integer(to))
        narrow_integer(to, out, integers, n);
    else
        CONVERT(uint8_t, double, 0 !=);
}

void dtype_convert(DType to, void *out, DType from, const void *in, size_t count) {
    if (to == from) {
        if (count) memmove(out, in, count * dtype_size(to));
        return;
    }
    for (size_t done = 0; done < count; done += BLOCK)
        convert_block(to, (char *)out + done * dtype_size(to), from,
                      (const char *)in + done * dtype_size(from),
                      count - done < BLOCK ? count - done : BLOCK);
}
