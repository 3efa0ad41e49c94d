// attention.c: the running softmax of attention, with a query in each lane.
#include "kernels/simd/set.h"
#include "kernels/simd/vec_math.h"

// exp(x) for x <= 0, in fewer steps than vec_exp. It flushes weights below 10^-27 to zero, which
// no sum would notice, and which keeps slow denormals out of the product with the values.
INLINE Vec weight_of(Vec x) {
    static const float c[] = {
        1, 0.693146884F, 0.24022238F, 0.0555085689F, 0.00967170019F, 0.00132289075F};
    Vec log2e = vec_splat((float)M_LOG2E), rounder = vec_splat(ROUNDER + 127);
    Vec exponent = vec_fma(x, log2e, rounder), rest = vec_fma(x, log2e, rounder - exponent);
    Vec y = POLYNOMIAL(rest, c) * (Vec)((Words)exponent << 23);
    return (Vec)((Bits)y & ~(x < -64));
}

static void hide_future(size_t keys, float *scores, ptrdiff_t visible) {
    for (size_t key = 0; key < keys; key++) {
        ptrdiff_t last_blind = (ptrdiff_t)key - visible;
        for (ptrdiff_t j = 0; j <= last_blind && j < PANEL_WIDTH; j += LANES) {
            float *row = scores + key * PANEL_WIDTH + j;
            Mask sees = vec_lane_numbers() > (int32_t)(last_blind - j);
            vec_store(row, vec_select(sees, vec_load(row), vec_splat(-INFINITY)));
        }
    }
}

// A NaN score is passed over by the maximum, and reaches the output through its weight.
static void weigh(size_t keys, float *scores, float *state, size_t depth, float *out) {
    Vec max[TILE_VECTORS], rescale[TILE_VECTORS], sum[TILE_VECTORS];
    float *sums = state + PANEL_WIDTH, *end = scores + keys * PANEL_WIDTH;
    UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) max[j] = vec_load(state + j * LANES);
    for (const float *row = scores; row != end; row += PANEL_WIDTH) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            max[j] = vec_max(vec_load(row + j * LANES), max[j]);
        }
    }
    UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
        Vec before = vec_load(state + j * LANES);
        vec_store(state + j * LANES, max[j]);
        max[j] = vec_max(max[j], vec_splat(-FLT_MAX)); // or a query that sees nothing gives NaN
        rescale[j] = weight_of(before - max[j]);
        sum[j] = vec_splat(0);
    }
    for (float *row = scores; row != end; row += PANEL_WIDTH) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            Vec weight = weight_of(vec_load(row + j * LANES) - max[j]);
            vec_store(row + j * LANES, weight);
            sum[j] += weight;
        }
    }
    UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
        vec_store(sums + j * LANES, vec_fma(vec_load(sums + j * LANES), rescale[j], sum[j]));
    }
    for (float *row = out; row != out + depth * PANEL_WIDTH; row += PANEL_WIDTH) {
        UNROLL for (size_t j = 0; j < TILE_VECTORS; j++) {
            vec_store(row + j * LANES, vec_load(row + j * LANES) * rescale[j]);
        }
    }
}

static void normalize(const float *state, size_t depth, float *out) {
    for (size_t j = 0; j < PANEL_WIDTH; j += LANES) {
        Vec sum = vec_load(state + PANEL_WIDTH + j);
        for (size_t i = 0; i < depth; i++) {
            float *y = out + i * PANEL_WIDTH + j;
            vec_store(y, vec_select(sum == 0, sum, vec_load(y) / sum));
        }
    }
}

const AttentionLeaves EXPORTED(attention) = {
    .hide_future = hide_future,
    .weigh = weigh,
    .normalize = normalize,
    .attend_shared = EXPORTED(attend_shared),
};
