// kernels_conv_test.c: convolution and pooling against their definitions in double precision.
#include "kernels/conv.h"
#include "tests/unit/kernels_support.h"

// In, out (to be worked out), kernel, stride, dilation, and the padding at either end.
static const Window windows[][2] = {
    {{1, 0, 1, 1, 1, 0, 0}, {301, 0, 3, 1, 1, 1, 1}},
    {{1, 0, 1, 1, 1, 0, 0}, {300, 0, 3, 2, 1, 1, 1}},
    {{1, 0, 1, 1, 1, 0, 0}, {131, 0, 5, 3, 2, 4, 0}},
    {{9, 0, 1, 1, 1, 0, 0}, {11, 0, 1, 1, 1, 0, 0}},
    {{9, 0, 1, 2, 1, 0, 0}, {35, 0, 1, 2, 1, 0, 0}},
    {{7, 0, 3, 1, 1, 1, 1}, {7, 0, 3, 1, 1, 1, 1}},
    {{4, 0, 3, 1, 1, 1, 1}, {21, 0, 3, 1, 1, 1, 1}},
    {{5, 0, 3, 2, 1, 1, 1}, {37, 0, 3, 2, 1, 1, 1}},
    {{19, 0, 7, 2, 1, 3, 3}, {38, 0, 7, 2, 1, 3, 2}},
    {{12, 0, 2, 3, 3, 0, 2}, {21, 0, 3, 1, 2, 1, 3}},
    {{5, 0, 5, 1, 1, 0, 0}, {6, 0, 6, 1, 1, 0, 0}},
    {{2, 0, 1, 1, 1, 2, 3}, {3, 0, 2, 1, 1, 4, 5}},   // some windows see only padding
    {{70, 0, 2, 1, 1, 1, 0}, {65, 0, 1, 1, 1, 0, 0}}, // more than one band
    {{0, 0, 1, 1, 1, 1, 1}, {4, 0, 2, 1, 1, 0, 0}},   // no input
    {{2, 0, 3, 1, 1, 0, 0}, {4, 0, 2, 1, 1, 0, 0}},   // no output
};

static Window counted(Window window, bool ceil_mode) {
    window.out = window_count(&window, ceil_mode);
    return window;
}

static ptrdiff_t position(const Window *window, size_t out, size_t tap) {
    return (ptrdiff_t)(out * window->stride + tap * window->dilation - window->pad_begin);
}

// The input under one tap of the window of one output pixel, or NULL outside the plane.
static const float *under(const Window *height, const Window *width, const float *plane,
                          size_t pixel, size_t tap) {
    ptrdiff_t i = position(height, pixel / width->out, tap / width->kernel);
    ptrdiff_t j = position(width, pixel % width->out, tap % width->kernel);
    if (i < 0 || j < 0 || i >= (ptrdiff_t)height->in || j >= (ptrdiff_t)width->in) return NULL;
    return plane + i * (ptrdiff_t)width->in + j;
}

static double exact_conv(const Conv *c, size_t index) {
    size_t pixels = c->height.out * c->width.out, taps = c->height.kernel * c->width.kernel;
    size_t out = index / pixels % c->out_channels, depth = c->in_channels / c->groups;
    size_t group = out / (c->out_channels / c->groups);
    size_t first = index / pixels / c->out_channels * c->in_channels + group * depth;
    double sum = 0;
    for (size_t i = 0; i < depth * taps; i++) {
        const float *plane = c->x + (first + i / taps) * c->height.in * c->width.in;
        const float *x = under(&c->height, &c->width, plane, index % pixels, i % taps);
        if (x) sum += (double)*x * c->weight[out * depth * taps + i];
    }
    return exact_epilogue(&c->epilogue, sum, out, index);
}

static void run_conv(const Cpu *cpu, const void *operation, float *y) {
    Conv conv = *(const Conv *)operation;
    conv.y = y;
    ck_assert(cpu_conv(cpu, &conv));
}

static const Conv channels[] = {
    {.batch = 1, .in_channels = 1, .out_channels = 7, .groups = 1},
    {.batch = 1, .in_channels = 13, .out_channels = 4, .groups = 1}, // two slices of 7 by 7 taps
    {.batch = 2, .in_channels = 4, .out_channels = 6, .groups = 2},
    {.batch = 2, .in_channels = 5, .out_channels = 5, .groups = 5},
    {.batch = 1, .in_channels = 2, .out_channels = 6, .groups = 2},
    {.batch = 1, .in_channels = 0, .out_channels = 2, .groups = 1},
    {.batch = 0, .in_channels = 2, .out_channels = 2, .groups = 1},
};

START_TEST(convolves) {
    for (int form = 0; form < LENGTH(channels); form++) {
        Conv c = channels[form];
        c.height = counted(windows[_i][0], false);
        c.width = counted(windows[_i][1], false);
        size_t inputs = c.batch * c.in_channels * c.height.in * c.width.in;
        size_t count = c.batch * c.out_channels * c.height.out * c.width.out;
        size_t k = c.in_channels / c.groups * c.height.kernel * c.width.kernel;
        float *x = random_floats(inputs, 1), *weight = random_floats(c.out_channels * k, 2);
        float *bias = random_floats(c.out_channels, 3), *residual = random_floats(count, 4);
        double *want = allocate(count, sizeof *want);
        if (inputs && c.batch > 1) {
            x[0] = NAN;
            x[inputs - 1] = INFINITY;
        }
        c.x = x;
        c.weight = weight;
        c.epilogue = (Epilogue){bias, ACTIVATION_RELU, 0, 0, residual, _i % 2};
        if (form == _i) c.epilogue = (Epilogue){0};
        for (size_t i = 0; i < count; i++) want[i] = exact_conv(&c, i);
        check_trial((Trial){run_conv, &c, count, NULL, want, 1e-6 + 5e-8 * (double)k});
        free(x);
        free(weight);
        free(bias);
        free(residual);
        free(want);
    }
}
END_TEST

static bool overhangs(const Window *window, size_t out, size_t tap) {
    return position(window, out, tap) >= (ptrdiff_t)(window->in + window->pad_end);
}

static double exact_pooling(const Pooling *p, size_t index) {
    size_t pixels = p->height.out * p->width.out, pixel = index % pixels;
    const float *plane = p->x + index / pixels * p->height.in * p->width.in;
    double sum = 0, max = -INFINITY, inside = 0, padded = 0;
    for (size_t tap = 0; tap < p->height.kernel * p->width.kernel; tap++) {
        padded += !overhangs(&p->height, pixel / p->width.out, tap / p->width.kernel) &&
                  !overhangs(&p->width, pixel % p->width.out, tap % p->width.kernel);
        const float *x = under(&p->height, &p->width, plane, pixel, tap);
        if (!x) continue;
        inside++;
        sum += *x;
        if (*x > max || isnan(*x)) max = *x;
    }
    return p->kind == POOLING_MAX ? max : sum / (p->kind == POOLING_AVERAGE ? inside : padded);
}

static void run_pooling(const Cpu *cpu, const void *operation, float *y) {
    Pooling pooling = *(const Pooling *)operation;
    pooling.y = y;
    ck_assert(cpu_pooling(cpu, &pooling));
}

START_TEST(pools) {
    for (int form = 0; form < 6; form++) {
        Pooling p = {.kind = form / 2,
                     .planes = 5,
                     .height = counted(windows[_i][0], form % 2),
                     .width = counted(windows[_i][1], form % 2)};
        size_t inputs = p.planes * p.height.in * p.width.in;
        size_t count = p.planes * p.height.out * p.width.out;
        float *x = random_floats(inputs, 1);
        double *want = allocate(count, sizeof *want);
        if (inputs) {
            x[inputs / 2] = NAN;
            x[0] = -INFINITY;
        }
        p.x = x;
        for (size_t i = 0; i < count; i++) want[i] = exact_pooling(&p, i);
        check_trial((Trial){run_pooling, &p, count, NULL, want, 3e-7});
        free(x);
        free(want);
    }
}
END_TEST

// PyTorch's averages of 1 to 16 as a square: kernel 3, stride 2, padding 1, ceil_mode.
START_TEST(never_counts_overhang) {
    static const double want[] = {14. / 9, 10. / 3, 2, 19. / 3, 11, 6, 4.5, 7.5, 4};
    float x[16];
    for (int i = 0; i < 16; i++) x[i] = (float)i + 1;
    Window side = counted((Window){4, 0, 3, 2, 1, 1, 1}, true);
    ck_assert_uint_eq(side.out, 3);
    Pooling p = {POOLING_AVERAGE_PADDED, 1, side, side, x, NULL};
    check_trial((Trial){run_pooling, &p, 9, NULL, want, 1e-7});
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
    TCase *tests = tcase_create("conv");
    tcase_add_loop_test(tests, convolves, 0, LENGTH(windows));
    tcase_add_loop_test(tests, pools, 0, LENGTH(windows));
    tcase_add_test(tests, never_counts_overhang);
    tcase_add_test(tests, counts_windows);
    return run_tests("kernels", tests);
}
