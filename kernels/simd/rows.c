// rows.c: sums, extremes and the passes of softmax and the norms, over one row.
//
// A sum runs in float only for a short stretch, and the stretches are added in double.
#include "kernels/simd/set.h"
#include "kernels/simd/vec_math.h"

enum {
    CHAINS = 4, // independent sums, to hide the latency of an addition
    STEP = CHAINS * LANES,
    STRETCH = 16 * STEP,
    COLUMN_STRETCH = 16, // rows
    CHANNEL_STRETCH = 8, // rows
};

// The sum of x - center, or of its squares.
INLINE double sum_of(size_t n, const float *x, float center, bool squares) {
    double total = 0;
    for (size_t i = 0; i < n;) {
        Vec sums[CHAINS] = {0};
        size_t end = smaller(n, i + STRETCH);
        for (; i + STEP <= end; i += STEP) {
            UNROLL for (size_t j = 0; j < CHAINS; j++) {
                Vec term = vec_load(x + i + j * LANES) - center;
                sums[j] = squares ? vec_fma(term, term, sums[j]) : sums[j] + term;
            }
        }
        for (; i < end; i += LANES) {
            Vec term = vec_first(end - i, vec_load_upto(x + i, end - i) - center, 0);
            sums[0] += squares ? term * term : term;
        }
        total += vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
    return total;
}

static double sum(size_t n, const float *x) { return sum_of(n, x, 0, false); }

// The largest of sign * x, times sign, which is 1 or -1.
INLINE float extreme(size_t n, const float *x, float sign) {
    Vec best[CHAINS];
    Mask nan = {0};
    size_t i = 0;
    UNROLL for (size_t j = 0; j < CHAINS; j++) best[j] = vec_splat(-INFINITY);
    for (; i + STEP <= n; i += STEP) {
        UNROLL for (size_t j = 0; j < CHAINS; j++) {
            Vec next = vec_load(x + i + j * LANES) * sign;
            nan |= vec_is_nan(next);
            best[j] = vec_max(next, best[j]);
        }
    }
    Vec all = vec_max(vec_max(best[0], best[1]), vec_max(best[2], best[3]));
    for (; i < n; i += LANES) {
        Vec next = vec_first(n - i, vec_load_upto(x + i, n - i) * sign, -INFINITY);
        nan |= vec_is_nan(next);
        all = vec_max(next, all);
    }
    float result = all[0];
    UNROLL for (int lane = 1; lane < LANES; lane++) result =
        all[lane] > result ? all[lane] : result;
    return vec_any(nan) ? NAN : result * sign;
}

static float max(size_t n, const float *x) { return extreme(n, x, 1); }
static float min(size_t n, const float *x) { return extreme(n, x, -1); }

static size_t find(size_t n, const float *x, float value) {
    size_t i = 0;
    for (; i + LANES <= n; i += LANES)
        if (vec_any((vec_load(x + i) == value) | vec_is_nan(vec_load(x + i)))) break;
    while (i < n && x[i] != value && !isnan(x[i])) i++;
    return i;
}

static double exp_sum(size_t n, float *y, const float *x, float shift) {
    double total = 0;
    for (size_t i = 0; i < n;) {
        Vec sums = vec_splat(0);
        for (size_t end = smaller(n, i + STRETCH / CHAINS); i < end; i += LANES) {
            Vec shifted = vec_first(n - i, vec_load_upto(x + i, n - i) - shift, -INFINITY);
            Vec term = vec_exp_negative(shifted);
            if (y) vec_store_upto(y + i, n - i, term);
            sums += term;
        }
        total += vec_sum(sums);
    }
    return total;
}

static void normalize(size_t n, float *y, const float *x, float mean, const float *gain,
                      const float *bias, float epsilon) {
    float scale = 1 / sqrtf((float)(sum_of(n, x, mean, true) / (double)n) + epsilon);
    for (size_t i = 0; i < n; i += LANES) {
        Vec result = (vec_load_upto(x + i, n - i) - mean) * scale;
        if (gain) result *= vec_load_upto(gain + i, n - i);
        if (bias) result += vec_load_upto(bias + i, n - i);
        vec_store_upto(y + i, n - i, result);
    }
}

static void sum_columns(size_t n, size_t width, float *y, const float *x, size_t x_row) {
    Doubles totals[REDUCE_MAX_WIDTH / LANES];
    memset(totals, 0, divide_up(width, LANES) * sizeof *totals);
    for (size_t first = 0; first < n; first += COLUMN_STRETCH) {
        for (size_t j = 0; j < width; j += LANES) {
            Vec sums = vec_splat(0);
            for (size_t i = first; i < smaller(n, first + COLUMN_STRETCH); i++) {
                prefetch(x + i * x_row + j, (ptrdiff_t)(2 * x_row * COLUMN_STRETCH));
                sums += vec_load_upto(x + i * x_row + j, width - j);
            }
            totals[j / LANES] += __builtin_convertvector(sums, Doubles);
        }
    }
    for (size_t j = 0; j < width; j += LANES)
        vec_store_upto(y + j, width - j, __builtin_convertvector(totals[j / LANES], Vec));
}

static void softmax_backward(size_t n, float *dx, const float *dy, const float *y) {
    double total = 0;
    for (size_t i = 0; i < n;) {
        Vec sums = vec_splat(0);
        for (size_t end = smaller(n, i + STRETCH / CHAINS); i < end; i += LANES)
            sums = vec_fma(vec_load_upto(dy + i, n - i), vec_load_upto(y + i, n - i), sums);
        total += vec_sum(sums);
    }
    for (size_t i = 0; i < n; i += LANES) {
        Vec excess = vec_load_upto(dy + i, n - i) - (float)total;
        vec_store_upto(dx + i, n - i, excess * vec_load_upto(y + i, n - i));
    }
}

static void log_softmax_backward(size_t n, float *dx, const float *dy, const float *y) {
    float total = (float)sum(n, dy);
    for (size_t i = 0; i < n; i += LANES) {
        Vec share = vec_exp_negative(vec_load_upto(y + i, n - i));
        vec_store_upto(dx + i, n - i, vec_load_upto(dy + i, n - i) - share * total);
    }
}

// With g = dy * gain and u the normalized x, dx = (g - mean(g) - u * mean(g * u)) * scale.
static void normalize_backward(size_t n, float *dx, const float *dy, const float *x, bool centers,
                               const float *gain, float epsilon) {
    float mean = centers ? (float)(sum(n, x) / (double)n) : 0;
    float scale = 1 / sqrtf((float)(sum_of(n, x, mean, true) / (double)n) + epsilon);
    double products = 0;
    for (size_t i = 0; i < n;) {
        Vec sums = vec_splat(0);
        for (size_t end = smaller(n, i + STRETCH / CHAINS); i < end; i += LANES) {
            Vec g = vec_load_upto(dy + i, n - i);
            if (gain) g *= vec_load_upto(gain + i, n - i);
            vec_store_upto(dx + i, n - i, g);
            sums = vec_fma(g, vec_load_upto(x + i, n - i) - mean, sums);
        }
        products += vec_sum(sums);
    }
    float shift = centers ? (float)(sum(n, dx) / (double)n) : 0;
    float slope = (float)(products / (double)n * scale * scale);
    for (size_t i = 0; i < n; i += LANES) {
        Vec along = (vec_load_upto(x + i, n - i) - mean) * slope;
        vec_store_upto(dx + i, n - i, (vec_load_upto(dx + i, n - i) - shift - along) * scale);
    }
}

// Adds some rows to the sums of one vector of channels.
INLINE void add_channel_rows(Channels from, size_t first, size_t end, size_t channel, float *sums) {
    size_t n = from.channels - channel;
    Vec center = vec_load_upto(from.center + channel, n), plain = vec_splat(0), weighed = plain;
    for (size_t at = first * from.channels + channel; at < end * from.channels;
         at += from.channels) {
        ptrdiff_t ahead = (ptrdiff_t)(4 * from.channels * CHANNEL_STRETCH);
        prefetch(from.x + at, ahead);
        if (from.dy) prefetch(from.dy + at, ahead);
        Vec x = vec_load_upto(from.x + at, n) - center;
        Vec dy = from.dy ? vec_load_upto(from.dy + at, n) : x;
        plain += dy;
        weighed = vec_fma(dy, x, weighed);
    }
    vec_store_upto(sums + channel, n, vec_load_upto(sums + channel, n) + plain);
    sums += from.channels;
    vec_store_upto(sums + channel, n, vec_load_upto(sums + channel, n) + weighed);
}

static void channel_sums(const Channels *from, float *sums) {
    memset(sums, 0, 2 * from->channels * sizeof *sums);
    for (size_t first = 0; first < from->n; first += CHANNEL_STRETCH)
        for (size_t channel = 0; channel < from->channels; channel += LANES)
            add_channel_rows(*from, first, smaller(from->n, first + CHANNEL_STRETCH), channel,
                             sums);
}

static void channel_blend(const Channels *from, const ChannelFactors *factors, float *y) {
    Channels in = *from;
    ChannelFactors by = *factors;
    for (size_t row = 0; row < in.n * in.channels; row += in.channels) {
        for (size_t i = 0; i < in.channels; i += LANES) {
            size_t n = in.channels - i;
            Vec x = vec_load_upto(in.x + row + i, n) - vec_load_upto(in.center + i, n);
            Vec sum = vec_fma(x, vec_load_upto(by.x + i, n), vec_load_upto(by.one + i, n));
            if (in.dy)
                sum = vec_fma(vec_load_upto(in.dy + row + i, n), vec_load_upto(by.dy + i, n), sum);
            vec_store_upto(y + row + i, n, sum);
        }
    }
}

const RowLeaves EXPORTED(rows) = {
    .sum = sum,
    .max = max,
    .min = min,
    .find = find,
    .exp_sum = exp_sum,
    .normalize = normalize,
    .sum_columns = sum_columns,
    .channel_sums = channel_sums,
    .channel_blend = channel_blend,
    .softmax_backward = softmax_backward,
    .log_softmax_backward = log_softmax_backward,
    .normalize_backward = normalize_backward,
};
