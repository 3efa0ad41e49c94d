// kernels_fft_test.c: the real FFT against the sums that define it, in double precision.
#include "kernels/fft.h"
#include "tests/unit/kernels_support.h"

typedef struct {
    size_t frames, n, hop;
} Signal;

static const Signal signals[] = {
    {1, 1, 1},    {3, 2, 2},    {2, 3, 3},      {5, 4, 1},     {9, 6, 6},   {4, 15, 20},
    {17, 64, 64}, {2, 98, 98},  {35, 400, 160}, {3, 62, 62},   {2, 37, 37}, {18, 74, 10},
    {2, 1009, 5}, {1, 1001, 0}, {1, 2048, 0},   {0, 400, 160},
};

typedef struct {
    Signal signal;
    const float *x;
} Case;

static void run_rfft(const Cpu *cpu, const void *operation, float *y) {
    const Case *c = operation;
    ck_assert(cpu_rfft(cpu, c->signal.frames, c->signal.n, y, c->x, (ptrdiff_t)c->signal.hop));
}

START_TEST(transforms) {
    Signal s = signals[_i];
    size_t bins = s.n / 2 + 1;
    float *x = random_floats(s.frames ? (s.frames - 1) * s.hop + s.n : 0, 1);
    double *want = allocate(s.frames * bins * 2, sizeof *want);
    for (size_t i = 0; i < s.frames * bins; i++) {
        for (size_t j = 0; j < s.n; j++) {
            double angle = -2 * M_PI * (double)(i % bins * j % s.n) / (double)s.n;
            want[2 * i] += x[i / bins * s.hop + j] * cos(angle);
            want[2 * i + 1] += x[i / bins * s.hop + j] * sin(angle);
        }
    }
    check_trial((Trial){run_rfft, &(Case){s, x}, s.frames * bins * 2, NULL, want,
                        5e-7 * sqrt((double)s.n)});
    free(x);
    free(want);
}
END_TEST

START_TEST(keeps_nan_to_its_frame) {
    static const float x[] = {1, 0, 0, 0, NAN, NAN, NAN, NAN, 1, 1, 1, 1};
    static const double want[] = {1, 0, 1, 0, 1, 0, NAN, NAN, NAN, NAN, NAN, NAN, 4, 0, 0, 0, 0, 0};
    check_trial((Trial){run_rfft, &(Case){{3, 4, 4}, x}, LENGTH(want), NULL, want, 1e-7});
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("fft");
    tcase_add_loop_test(tests, transforms, 0, LENGTH(signals));
    tcase_add_test(tests, keeps_nan_to_its_frame);
    return run_tests(tests);
}
