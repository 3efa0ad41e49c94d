// blocks.c: a block is an f16 scale and then its levels, and each value is a level times the scale.
//
// The layouts are fixed, but the choice of a scale is not. Several are tried, as the one that just
// reaches the largest value seldom leaves the least error.
#include "lang/graph/blocks.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "lang/graph/dtype.h"

enum { HALF_BLOCK = BLOCK_LENGTH / 2, Q4_ZERO = 8, PARTS = 8 };

static float scale_of(const uint8_t *block) {
    uint16_t half;
    float scale;
    memcpy(&half, block, sizeof half);
    dtype_convert(DTYPE_F32, &scale, DTYPE_F16, &half, 1);
    return scale;
}

static void set_scale(uint8_t *block, float scale) {
    uint16_t half;
    dtype_convert(DTYPE_F16, &half, DTYPE_F32, &scale, 1);
    memcpy(block, &half, sizeof half);
}

void q8_decode(float values[restrict BLOCK_LENGTH], const uint8_t *restrict block) {
    float scale = scale_of(block);
    for (int i = 0; i < BLOCK_LENGTH; i++) values[i] = (float)(int8_t)block[2 + i] * scale;
}

void q4_decode(float values[restrict BLOCK_LENGTH], const uint8_t *restrict block) {
    float scale = scale_of(block);
    for (int i = 0; i < HALF_BLOCK; i++) {
        values[i] = (float)((block[2 + i] & 15) - Q4_ZERO) * scale;
        values[HALF_BLOCK + i] = (float)((block[2 + i] >> 4) - Q4_ZERO) * scale;
    }
}

// The levels run from -reach to reach - 1.
typedef struct {
    int reach;
    int level[BLOCK_LENGTH];
} Levels;

static void round_to_levels(Levels *restrict levels, const float *restrict values, float scale) {
    float inverse = fabsf(scale) < FLT_MIN ? 0 : 1 / scale;
    int reach = levels->reach;
    for (int i = 0; i < BLOCK_LENGTH; i++) {
        int level = (int)(values[i] * inverse + 1024.5F) - 1024; // a cast rounds a positive down
        level = level < -reach ? -reach : level;
        levels->level[i] = level < reach ? level : reach - 1;
    }
}

// Finds the scale that suits the levels best, and returns how much of the values' energy it keeps.
static double fit_scale(const Levels *levels, const float *values, float *scale) {
    double products[PARTS] = {0}, product = 0; // in parts, so that the loop can be vectorised
    int square = 0;
    for (int i = 0; i < BLOCK_LENGTH; i += PARTS)
        for (int j = 0; j < PARTS; j++) products[j] += (double)values[i + j] * levels->level[i + j];
    for (int j = 0; j < PARTS; j++) product += products[j];
    for (int i = 0; i < BLOCK_LENGTH; i++) square += levels->level[i] * levels->level[i];
    *scale = square ? (float)(product / square) : 0;
    return product * *scale;
}

// The value that is furthest from zero goes near the lowest level, which has no positive twin, so
// a scale may be negative. The first try cuts nothing off, and each of the others is `step` levels
// finer.
static bool choose_levels(uint8_t *block, Levels *levels, const float *values, int tries,
                          float step) {
    float peak = 0, best = 0;
    for (int i = 0; i < BLOCK_LENGTH; i++) {
        if (!isfinite(values[i])) return false;
        if (fabsf(values[i]) > fabsf(peak)) peak = values[i];
    }
    double most = 0;
    for (int i = 0; i < tries; i++) {
        float scale;
        round_to_levels(levels, values, -peak / ((float)(levels->reach - 1) + step * (float)i));
        double kept = fit_scale(levels, values, &scale);
        if (kept > most) most = kept, best = scale;
    }
    // f16 is coarse near zero, where rounding a scale down would cut off the largest values.
    set_scale(block, fabsf(best) < 0x1p-14F && best != 0 ? best + copysignf(0x1p-25F, best) : best);
    round_to_levels(levels, values, scale_of(block));
    return isfinite(scale_of(block));
}

bool q8_encode(uint8_t *block, const float values[BLOCK_LENGTH]) {
    Levels levels = {.reach = 128};
    if (!choose_levels(block, &levels, values, 3, 0.5F)) return false;
    for (int i = 0; i < BLOCK_LENGTH; i++) block[2 + i] = (uint8_t)levels.level[i];
    return true;
}

bool q4_encode(uint8_t *block, const float values[BLOCK_LENGTH]) {
    Levels levels = {.reach = Q4_ZERO};
    if (!choose_levels(block, &levels, values, 7, 1.0F / 3)) return false;
    for (int i = 0; i < HALF_BLOCK; i++) {
        int low = levels.level[i] + Q4_ZERO, high = levels.level[HALF_BLOCK + i] + Q4_ZERO;
        block[2 + i] = (uint8_t)(high << 4 | low);
    }
    return true;
}
