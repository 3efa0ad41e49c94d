// statistics.c: mean and spread without cancellation.
//
// A block that fits the cache is widened to doubles and walked twice: once for its mean, and once
// for its scatter about that mean. Blocks are merged by the formula of Chan, Golub and LeVeque.
// The loops keep several running values side by side, which the compiler turns into vectors.
#include "interp/store/statistics.h"

#include <math.h>

enum { BLOCK = 2048, LANES = 8 };

typedef struct {
    double min, max, sum, zeros;
} Survey;

static double lesser(double a, double b) { return a < b ? a : b; }
static double greater(double a, double b) { return a > b ? a : b; }

static Survey survey(const double *x, size_t n) {
    double min[LANES], max[LANES], sum[LANES] = {0}, zeros[LANES] = {0};
    for (int lane = 0; lane < LANES; lane++) min[lane] = INFINITY, max[lane] = -INFINITY;
    size_t i = 0;
    for (; i + LANES <= n; i += LANES) {
        for (int lane = 0; lane < LANES; lane++) {
            min[lane] = lesser(min[lane], x[i + lane]);
            max[lane] = greater(max[lane], x[i + lane]);
            sum[lane] += x[i + lane];
            zeros[lane] += x[i + lane] == 0 ? 1.0 : 0.0;
        }
    }
    Survey all = {.min = INFINITY, .max = -INFINITY};
    for (; i < n; i++)
        all = (Survey){lesser(all.min, x[i]), greater(all.max, x[i]), all.sum + x[i],
                       all.zeros + (x[i] == 0)};
    for (int lane = 0; lane < LANES; lane++)
        all = (Survey){lesser(all.min, min[lane]), greater(all.max, max[lane]), all.sum + sum[lane],
                       all.zeros + zeros[lane]};
    return all;
}

static double scatter_about(double mean, const double *x, size_t n) {
    double sum[LANES] = {0}, total = 0;
    size_t i = 0;
    for (; i + LANES <= n; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sum[lane] += (x[i + lane] - mean) * (x[i + lane] - mean);
    for (; i < n; i++) total += (x[i] - mean) * (x[i] - mean);
    for (int lane = 0; lane < LANES; lane++) total += sum[lane];
    return total;
}

// Counts the values that are not finite, closes the gaps that they leave, and says how many remain.
static size_t keep_finite(Statistics *statistics, double *x, size_t n) {
    size_t kept = 0;
    for (size_t i = 0; i < n; i++) {
        if (isnan(x[i]))
            statistics->nans++;
        else if (isinf(x[i]))
            statistics->infs++;
        else
            x[kept++] = x[i];
    }
    return kept;
}

static void merge(Statistics *statistics, size_t n, long double mean, long double scatter) {
    long double before = statistics->finite, share = n / (before + n);
    long double shift = mean - statistics->mean;
    statistics->mean += shift * share;
    statistics->scatter += scatter + shift * shift * before * share;
    statistics->finite += (int64_t)n;
}

static void add_block(Statistics *statistics, double *x, size_t n) {
    Survey block = survey(x, n);
    if (!isfinite(block.sum)) {
        n = keep_finite(statistics, x, n);
        if (n == 0) return;
        block = survey(x, n);
    }
    statistics->zeros += (int64_t)block.zeros;
    statistics->min = statistics->finite ? lesser(statistics->min, block.min) : block.min;
    statistics->max = statistics->finite ? greater(statistics->max, block.max) : block.max;

    double largest = greater(-block.min, block.max);
    if (block.min == block.max) {
        merge(statistics, n, block.min, 0);
    } else if (largest > 1e100 || largest < 1e-100) { // the squares need a long double's range
        for (size_t i = 0; i < n; i++) merge(statistics, 1, x[i], 0);
    } else {
        double mean = block.sum / (double)n;
        merge(statistics, n, mean, scatter_about(mean, x, n));
    }
}

void statistics_add(Statistics *statistics, DType dtype, const void *elements, size_t count) {
    double block[BLOCK];
    for (size_t done = 0; done < count; done += BLOCK) {
        size_t n = count - done < BLOCK ? count - done : BLOCK;
        dtype_convert(DTYPE_F64, block, dtype, (const char *)elements + done * dtype_size(dtype),
                      n);
        add_block(statistics, block, n);
    }
}

Summary statistics_summary(const Statistics *statistics) {
    if (statistics->finite == 0) return (Summary){NAN, NAN, NAN, NAN, 0};
    long double n = statistics->finite, mean = statistics->mean;
    return (Summary){
        .min = statistics->min,
        .max = statistics->max,
        .mean = (double)mean,
        .std = (double)sqrtl(statistics->scatter / n),
        .l2 = (double)sqrtl(statistics->scatter + n * mean * mean),
    };
}
