// kernels_pooling_test.c: pooling and its gradient against their definitions in double precision.
#include "kernels/pooling.h"
#include "tests/unit/kernels_windows.h"

typedef struct {
    Pooling pooling;
    const float *x, *dy;
} Case;

// Sets one element of y, and adds its share to dx.
static void exact_pooling(const Case *c, size_t index, double *y, double *dx) {
    const Pooling *p = &c->pooling;
    size_t pixel = index / p->channels, channel = index % p->channels;
    double sum = 0, divisor = 0;
    const float *best = NULL;
    for (size_t tap = 0; tap < kernel_taps(p->axes); tap++) {
        ptrdiff_t at = pixel_under(p->axes, pixel, tap);
        divisor += at >= (p->kind == POOLING_AVERAGE_PADDED ? ON_PADDING : 0);
        if (at < 0) continue;
        const float *x = c->x + (size_t)at * p->channels + channel;
        sum += *x;
        if (!best || *x > *best || isnan(*x)) best = x;
    }
    if (p->kind == POOLING_MAX) {
        y[index] = best ? *best : -INFINITY;
        if (best) dx[best - c->x] += c->dy[index];
        return;
    }
    y[index] = sum / divisor;
    for (size_t tap = 0; tap < kernel_taps(p->axes); tap++) {
        ptrdiff_t at = pixel_under(p->axes, pixel, tap);
        if (at >= 0) dx[(size_t)at * p->channels + channel] += c->dy[index] / divisor;
    }
}

static void run_pooling(const Cpu *cpu, const void *operation, float *y) {
    const Case *c = operation;
    ck_assert(cpu_pooling(cpu, &c->pooling, y, c->x));
}

static void run_backward(const Cpu *cpu, const void *operation, float *dx) {
    const Case *c = operation;
    ck_assert(cpu_pooling_backward(cpu, &c->pooling, dx, c->dy, c->x, NULL));
}

START_TEST(pools_and_spreads) {
    for (int form = 0; form < 6; form++) {
        Pooling p = {.kind = form / 2, .batch = 2, .channels = (form + _i) % 2 ? 3 : 69};
        set_axes(p.axes, windows[_i], form % 2);
        size_t inputs = p.batch * p.channels * pixels_in(p.axes);
        size_t count = p.batch * p.channels * pixels_out(p.axes);
        float *x = random_floats(inputs, 1), *dy = random_floats(count, 2);
        double *y = allocate(count, sizeof *y), *dx = allocate(inputs, sizeof *dx);
        for (size_t i = 0; i < inputs; i++) x[i] = roundf(x[i] * 8) / 8; // so that some tie
        if (inputs) {
            x[inputs / 2] = NAN;
            x[0] = -INFINITY;
        }
        Case c = {p, x, dy};
        for (size_t i = 0; i < count; i++) exact_pooling(&c, i, y, dx);
        check_trial((Trial){run_pooling, &c, count, NULL, y, 3e-7});
        check_trial((Trial){run_backward, &c, inputs, NULL, dx, 3e-7});
        free(x);
        free(dy);
        free(y);
        free(dx);
    }
}
END_TEST

// PyTorch's averages of 1 to 16 as a square: kernel 3, stride 2, padding 1, ceil_mode.
START_TEST(never_counts_overhang) {
    static const double want[] = {14. / 9, 10. / 3, 2, 19. / 3, 11, 6, 4.5, 7.5, 4};
    float x[16];
    for (int i = 0; i < 16; i++) x[i] = (float)i + 1;
    Window side = {4, 3, 3, 2, 1, 1, 1};
    ck_assert_uint_eq(window_count(&side, true), side.out);
    Case c = {{POOLING_AVERAGE_PADDED, false, 1, 1, {WINDOW_UNIT, side, side}}, x, NULL};
    check_trial((Trial){run_pooling, &c, 9, NULL, want, 1e-7});
}
END_TEST

START_TEST(adaptive_windows_may_overlap) {
    static const float x[] = {1, 2, 4, 8, 16}, dy[] = {2, 3, 4};
    Window width = {5, 3, 5, 1, 1, 0, 0};
    Case c = {{POOLING_AVERAGE, true, 1, 1, {WINDOW_UNIT, WINDOW_UNIT, width}}, x, dy};
    check_trial((Trial){run_pooling, &c, 3, NULL, (double[]){1.5, 14. / 3, 12}, 1e-7});
    check_trial((Trial){run_backward, &c, 5, NULL, (double[]){1, 2, 1, 3, 2}, 1e-7});
}
END_TEST

START_TEST(counts_windows) {
    ck_assert_uint_eq(window_count(&(Window){5, 0, 2, 2, 1, 0, 0}, false), 2);
    ck_assert_uint_eq(window_count(&(Window){5, 0, 2, 2, 1, 0, 0}, true), 3);
    ck_assert_uint_eq(window_count(&(Window){5, 0, 2, 2, 1, 1, 1}, true), 3); // a 4th starts past
    ck_assert_uint_eq(window_count(&(Window){9, 0, 4, 4, 1, 2, 2}, true), 3);
    ck_assert_uint_eq(window_count(&(Window){9, 0, 3, 1, 4, 0, 0}, false), 1);
    ck_assert_uint_eq(window_count(&(Window){9, 0, 3, 1, SIZE_MAX / 2 + 1, 0, 0}, false), 0);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("pooling");
    tcase_add_loop_test(tests, pools_and_spreads, 0, LENGTH(windows));
    tcase_add_test(tests, never_counts_overhang);
    tcase_add_test(tests, adaptive_windows_may_overlap);
    tcase_add_test(tests, counts_windows);
    return run_tests(tests);
}
