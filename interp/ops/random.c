// random.c: random tensors. A node takes one seed from the graph's stream when it is made, and its
// element i is a hash of that seed and i (SplitMix64), so no order of running can change it.
#include <inttypes.h>
#include <math.h>

#include "interp/ops/args.h"
#include "lang/base/table.h"

typedef enum { DRAW_UNIFORM, DRAW_NORMAL, DRAW_INTEGER } Distribution;

typedef struct {
    Distribution distribution;
    DType dtype;
    uint64_t seed;
    uint64_t low, range; // of integers
} Draw;

static uint64_t random_bits(uint64_t seed, uint64_t index) {
    return hash_mix(seed + (index + 1) * 0x9E3779B97F4A7C15U);
}

// In [0, 1), with no more digits than the dtype has, so that it cannot round up to 1.
static double uniform(uint64_t bits, DType dtype) {
    int digits = dtype == DTYPE_F64 ? 53 : dtype == DTYPE_F32 ? 24 : dtype == DTYPE_F16 ? 11 : 8;
    return (double)(bits >> (64 - digits)) / (double)((uint64_t)1 << digits);
}

// Box and Muller's transform, which gives two at a time. A block starts at an even index.
static void draw_normal(const Draw *draw, uint64_t first, size_t n, double *out) {
    for (size_t i = 0; i < n; i += 2) {
        double radius = sqrt(-2 * log(1 - uniform(random_bits(draw->seed, first + i), DTYPE_F64)));
        double angle = 2 * M_PI * uniform(random_bits(draw->seed, first + i + 1), DTYPE_F64);
        out[i] = radius * cos(angle);
        out[i + 1] = radius * sin(angle);
    }
}

// Draws again in the uneven last stretch of 64 bits, which would favour the low numbers.
static int64_t draw_integer(const Draw *draw, uint64_t index) {
    uint64_t bits = random_bits(draw->seed, index);
    while (bits - bits % draw->range > 0 - draw->range) bits = random_bits(bits, index);
    return (int64_t)(draw->low + bits % draw->range);
}

static void draw_block(void *context, int64_t first, size_t n, void *out) {
    const Draw *draw = context;
    Block block;
    uint64_t at = (uint64_t)first;
    switch (draw->distribution) {
    case DRAW_UNIFORM:
        for (size_t i = 0; i < n; i++)
            block.real[i] = uniform(random_bits(draw->seed, at + i), draw->dtype);
        break;
    case DRAW_NORMAL: draw_normal(draw, at, n, block.real); break;
    case DRAW_INTEGER:
        for (size_t i = 0; i < n; i++) block.integer[i] = draw_integer(draw, at + i);
        break;
    }
    dtype_convert(draw->dtype, out, draw->distribution == DRAW_INTEGER ? DTYPE_I64 : DTYPE_F64,
                  &block, n);
}

// Dropout draws as many of these as a model has activations, so they skip the way through double.
static void draw_uniform_f32(void *context, int64_t first, size_t n, void *out) {
    uint64_t seed = ((const Draw *)context)->seed;
    for (size_t i = 0; i < n; i++)
        ((float *)out)[i] =
            (float)(int32_t)(random_bits(seed, (uint64_t)first + i) >> 40) * 0x1p-24F;
}

static bool draw_run(Job *job) {
    if (!job_allocate(job)) return false;
    Draw draw = *(const Draw *)job->params;
    bool is_common = draw.distribution == DRAW_UNIFORM && draw.dtype == DTYPE_F32;
    job_blocks(job, is_common ? 8 : 32, is_common ? draw_uniform_f32 : draw_block, &draw);
    return true;
}

static const Op op_draw = {.name = "draw", .params_size = sizeof(Draw), .run = draw_run};

static Node *build_draw(Builder *b, Draw draw, const Shape *shape) {
    if (draw.distribution != DRAW_INTEGER && !dtype_is_float(draw.dtype))
        return build_fail(b, "%s needs a float dtype, got %s", b->name, dtype_name(draw.dtype));
    Random *random = &b->graph->random;
    draw.seed = random_bits(hash_mix(random->key), random->counter++);
    return build_node(b, &op_draw, draw.dtype, shape, NULL, 0, &draw);
}

static Node *draw_floats(Builder *b, const Value *args) {
    Shape shape = arg_shape(b, args[0]);
    Draw draw = {.distribution = *(const Distribution *)b->variant,
                 .dtype = arg_dtype(args[1], DTYPE_F32)};
    return build_draw(b, draw, &shape);
}

static Node *draw_like(Builder *b, Node *x, const Value *args) {
    Draw draw = {.distribution = *(const Distribution *)b->variant,
                 .dtype = arg_dtype(args[1], x->dtype)};
    return build_draw(b, draw, &x->shape);
}

static Node *build_randint(Builder *b, int64_t low, int64_t high, Value sizes, DType dtype) {
    if (low >= high)
        return build_fail(b, "randint needs low < high, got %" PRId64 " and %" PRId64, low, high);
    Shape shape = arg_shape(b, sizes);
    Draw draw = {DRAW_INTEGER, dtype, .low = (uint64_t)low,
                 .range = (uint64_t)high - (uint64_t)low};
    return build_draw(b, draw, &shape);
}

static Node *randint(Builder *b, const Value *args) {
    return build_randint(b, args[0].integer, args[1].integer, args[2],
                         arg_dtype(args[3], DTYPE_I64));
}

static Node *randint_from_zero(Builder *b, const Value *args) {
    return build_randint(b, 0, args[0].integer, args[1], arg_dtype(args[2], DTYPE_I64));
}

static Node *randperm(Builder *b, const Value *args) {
    Node *keys = build_randint(b, 0, INT64_MAX, args[0], DTYPE_I64);
    return build_argsort(b, keys, 0, args[0].integer, false);
}

const Builtin random_builtins[] = {
    {"rand(shape: " INTS ", dtype: dtype = none) -> tensor", "Uniform in [0, 1).",
     ON_VALUES(draw_floats, .variant = &(const Distribution){DRAW_UNIFORM})},
    {"randn(shape: " INTS ", dtype: dtype = none) -> tensor", "Normal, with mean 0 and variance 1.",
     ON_VALUES(draw_floats, .variant = &(const Distribution){DRAW_NORMAL})},
    {"rand_like(x: " TENSOR ", dtype: dtype = none) -> tensor",
     "rand, in the shape and dtype of x.",
     ON_TENSOR(draw_like, .variant = &(const Distribution){DRAW_UNIFORM})},
    {"randn_like(x: " TENSOR ", dtype: dtype = none) -> tensor",
     "randn, in the shape and dtype of x.",
     ON_TENSOR(draw_like, .variant = &(const Distribution){DRAW_NORMAL})},
    {"randint(low: int, high: int, shape: list, dtype: dtype = none) -> tensor",
     "Integers from `low` up to `high` but without it; i64 by default.", ON_VALUES(randint)},
    {"randint(high: int, shape: list, dtype: dtype = none) -> tensor", "The same, from 0.",
     ON_VALUES(randint_from_zero)},
    {"randperm(n: int) -> tensor", "The integers below n in a random order.", ON_VALUES(randperm)},
    {0},
};
