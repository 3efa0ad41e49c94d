// fft.c: the passes of the FFT, with a signal in each lane.
#include "kernels/simd/set.h"

typedef struct {
    Vec re, im;
} Point;

INLINE Point load(const float *points, size_t i) {
    return (Point){vec_load(points + 2 * i * LANES), vec_load(points + (2 * i + 1) * LANES)};
}

INLINE void store(float *points, size_t i, Point x) {
    vec_store(points + 2 * i * LANES, x.re);
    vec_store(points + (2 * i + 1) * LANES, x.im);
}

INLINE Point plus(Point a, Point b) { return (Point){a.re + b.re, a.im + b.im}; }
INLINE Point minus(Point a, Point b) { return (Point){a.re - b.re, a.im - b.im}; }
INLINE Point conjugated(Point x) { return (Point){x.re, -x.im}; }
INLINE Point times_i(Point x) { return (Point){-x.im, x.re}; }

INLINE Point times(Point x, Complex w) {
    return (Point){vec_fma(x.re, vec_splat(w.re), x.im * -w.im),
                   vec_fma(x.im, vec_splat(w.re), x.re * w.im)};
}

// x * factor + sum
INLINE Point add_scaled(Point x, float factor, Point sum) {
    return (Point){vec_fma(x.re, vec_splat(factor), sum.re),
                   vec_fma(x.im, vec_splat(factor), sum.im)};
}

// Each butterfly writes the transform of x to the points of `to` that are `step` apart.
INLINE void butterfly_2(const Point *x, float *to, size_t step) {
    store(to, 0, plus(x[0], x[1]));
    store(to, step, minus(x[0], x[1]));
}

INLINE void butterfly_4(const Point *x, float *to, size_t step) {
    Point even_sum = plus(x[0], x[2]), even_difference = minus(x[0], x[2]);
    Point odd_sum = plus(x[1], x[3]), odd_difference = times_i(minus(x[1], x[3]));
    store(to, 0, plus(even_sum, odd_sum));
    store(to, step, minus(even_difference, odd_difference));
    store(to, 2 * step, minus(even_sum, odd_sum));
    store(to, 3 * step, plus(even_difference, odd_difference));
}

// Inputs j and radix - j meet conjugate roots, and so do the outputs, which saves three quarters of
// the products. roots[j * root_step] is exp(-2 pi i j / radix).
INLINE void butterfly_odd(size_t radix, const Point *x, float *to, size_t step,
                          const Complex *roots, size_t root_step) {
    Point total = x[0];
    for (size_t k = 1; k <= radix / 2; k++) {
        Point cosines = x[0], sines = {0};
        for (size_t j = 1; j <= radix / 2; j++) {
            Complex root = roots[j * k % radix * root_step];
            cosines = add_scaled(plus(x[j], x[radix - j]), root.re, cosines);
            sines = add_scaled(minus(x[j], x[radix - j]), root.im, sines);
        }
        store(to, k * step, plus(cosines, times_i(sines)));
        store(to, (radix - k) * step, minus(cosines, times_i(sines)));
        total = plus(total, plus(x[k], x[radix - k]));
    }
    store(to, 0, total);
}

// Joins each `radix` transforms of length `done` into one.
INLINE void run_pass(size_t n, size_t radix, size_t done, const Complex *roots, float *to,
                     const float *from) {
    size_t span = n / radix, groups = span / done;
    Point x[FFT_MAX_RADIX];
    for (size_t group = 0; group < groups; group++) {
        for (size_t k = 0; k < done; k++) {
            size_t first = group * done + k;
            x[0] = load(from, first);
            for (size_t j = 1; j < radix; j++)
                x[j] = times(load(from, first + j * span), roots[j * k * groups]);
            float *out = to + (group * done * radix + k) * 2 * LANES;
            if (radix == 2)
                butterfly_2(x, out, done);
            else if (radix == 4)
                butterfly_4(x, out, done);
            else
                butterfly_odd(radix, x, out, done, roots, span);
        }
    }
}

static void pass(size_t n, size_t radix, size_t done, const Complex *roots, float *to,
                 const float *from) {
    switch (radix) {
    case 2: run_pass(n, 2, done, roots, to, from); break;
    case 3: run_pass(n, 3, done, roots, to, from); break;
    case 4: run_pass(n, 4, done, roots, to, from); break;
    case 5: run_pass(n, 5, done, roots, to, from); break;
    default: run_pass(n, radix, done, roots, to, from);
    }
}

static void modulate(size_t n, float *points, const Complex *factors, bool conjugate) {
    for (size_t i = 0; i < n; i++) {
        Point x = load(points, i);
        store(points, i, times(conjugate ? conjugated(x) : x, factors[i]));
    }
}

// The transforms of the even and of the odd samples are the two symmetric parts of the points.
static void untangle(size_t n, float *points, const Complex *roots) {
    store(points, n, load(points, 0));
    for (size_t k = 0; k <= n / 2; k++) {
        Point x = load(points, k), mirror = conjugated(load(points, n - k));
        Point even = times(plus(x, mirror), (Complex){0.5F, 0});
        Point odd = times(minus(x, mirror), (Complex){roots[k].im / 2, -roots[k].re / 2});
        store(points, k, plus(even, odd));
        store(points, n - k, (Point){even.re - odd.re, odd.im - even.im});
    }
}

const FftLeaves EXPORTED(fft) = {
    .lanes = LANES,
    .pass = pass,
    .modulate = modulate,
    .untangle = untangle,
};
