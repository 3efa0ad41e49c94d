// kernels_conv_test.c: convolution and its gradients against their definitions in double precision.
#include "kernels/conv_method.h"
#include "tests/unit/kernels_windows.h"

typedef enum { X, WEIGHT, Y, PARTS } Part;

typedef struct {
    Conv conv;
    Part makes;
    bool packs, in_place; // the residual starts out in the result
    float *parts[PARTS];
} Case;

// Each part as the other two make it.
static void exact_parts(const Case *c, double *const *want) {
    const Conv *conv = &c->conv;
    size_t in = conv->in_channels / conv->groups, out = conv->out_channels / conv->groups;
    size_t taps = kernel_taps(conv->axes);
    for (size_t step = 0; step < conv->batch * pixels_out(conv->axes) * taps; step++) {
        ptrdiff_t under = pixel_under(conv->axes, step / taps, step % taps);
        for (size_t filter = 0; under >= 0 && filter < conv->out_channels; filter++) {
            size_t y = step / taps * conv->out_channels + filter;
            size_t x = (size_t)under * conv->in_channels + filter / out * in;
            for (size_t i = 0, w = filter * in * taps + step % taps; i < in; i++, x++, w += taps) {
                want[Y][y] += (double)c->parts[X][x] * c->parts[WEIGHT][w];
                want[X][x] += (double)c->parts[Y][y] * c->parts[WEIGHT][w];
                want[WEIGHT][w] += (double)c->parts[X][x] * c->parts[Y][y];
            }
        }
    }
}

static void run_case(const Cpu *cpu, const void *operation, float *result) {
    const Case *c = operation;
    const float *x = c->parts[X], *weight = c->parts[WEIGHT], *y = c->parts[Y];
    Conv conv = c->conv;
    if (c->in_place) conv.epilogue.residual = result;
    if (c->makes == WEIGHT) {
        ck_assert(cpu_conv_weight_gradient(cpu, &conv, result, x, y));
        return;
    }
    Packed *packed = c->packs ? conv_pack(cpu, &conv, c->makes == X, weight) : NULL;
    ck_assert(!c->packs || conv_suits(&conv, c->makes == X, packed));
    ck_assert(!c->packs || !conv_suits(&conv, c->makes != X, packed));
    conv.packed = packed;
    if (packed) weight = NULL;
    ck_assert(c->makes == X ? cpu_conv_transposed(cpu, &conv, result, y, weight)
                            : cpu_conv(cpu, &conv, result, x, weight));
    packed_free(packed);
}

// `turn` picks the epilogue. `rounding` is the error allowed for each term of a sum.
static void check_conv(Conv conv, int turn, double rounding) {
    static const Activation activations[] = {ACTIVATION_RELU, ACTIVATION_NONE, ACTIVATION_TANH,
                                             ACTIVATION_CLAMP, ACTIVATION_RELU};
    size_t pixels = conv.batch * pixels_out(conv.axes), taps = kernel_taps(conv.axes);
    size_t channels[] = {conv.in_channels, 1, conv.out_channels};
    size_t terms[] = {channels[Y] / conv.groups * taps, pixels, channels[X] / conv.groups * taps};
    size_t counts[] = {conv.batch * pixels_in(conv.axes) * channels[X], channels[Y] * terms[Y],
                       pixels * channels[Y]};
    Case c = {.conv = conv, .packs = turn % 2};
    double *want[PARTS];
    for (Part part = 0; part < PARTS; part++) {
        c.parts[part] = random_floats(counts[part], part);
        want[part] = allocate(counts[part], sizeof(double));
    }
    if (counts[X] && conv.batch == 2) {
        c.parts[X][0] = NAN;
        c.parts[X][counts[X] - 1] = INFINITY;
    }
    exact_parts(&c, want);
    for (c.makes = 0; c.makes < PARTS; c.makes++) {
        size_t count = counts[c.makes];
        float *bias = random_floats(channels[c.makes], 3), *residual = random_floats(count, 4);
        Epilogue *epilogue = &c.conv.epilogue;
        *epilogue = (Epilogue){bias,     activations[turn % 5], -0.5F, 2, residual,
                               turn % 2, turn % 4 ? bias : NULL};
        if (c.makes == WEIGHT || turn % 3 == 2) *epilogue = (Epilogue){0};
        c.in_place = epilogue->residual && !epilogue_adds_last(epilogue) && turn % 3 == 0;
        for (size_t i = 0; i < count; i++)
            want[c.makes][i] = exact_epilogue(epilogue, want[c.makes][i], i % channels[c.makes], i);
        check_trial((Trial){run_case, &c, count, c.in_place ? residual : NULL, want[c.makes],
                            1e-6 + rounding * (double)terms[c.makes]});
        free(bias);
        free(residual);
    }
    for (Part part = 0; part < PARTS; part++) {
        free(c.parts[part]);
        free(want[part]);
    }
}

static const Conv forms[] = {
    {.batch = 1, .in_channels = 1, .out_channels = 7, .groups = 1},
    {.batch = 1, .in_channels = 17, .out_channels = 19, .groups = 1}, // two slices of 7 by 7 taps
    {.batch = 2, .in_channels = 4, .out_channels = 6, .groups = 2},
    {.batch = 2, .in_channels = 69, .out_channels = 69, .groups = 69},
    {.batch = 1, .in_channels = 2, .out_channels = 6, .groups = 2},
    {.batch = 1, .in_channels = 0, .out_channels = 2, .groups = 1},
    {.batch = 0, .in_channels = 2, .out_channels = 2, .groups = 1},
};

START_TEST(convolves_any_window) {
    for (int form = 0; form < LENGTH(forms); form++) {
        Conv conv = forms[form];
        set_axes(conv.axes, windows[_i], false);
        check_conv(conv, _i + form, 5e-8);
    }
}
END_TEST

// Sizes that take several blocks, slices or chunks. A row holds the batch, the channels in and out,
// the groups, the height and width, and the kernel and padding of both.
static const size_t direct_sizes[][8] = {
    {3, 3, 33, 1, 27, 29, 3, 1},    {3, 5, 5, 5, 40, 37, 3, 1},   {1, 90, 270, 1, 3, 3, 3, 1},
    {1, 46, 115, 23, 15, 14, 3, 1}, {1, 4, 140, 2, 15, 14, 3, 1},
};
static const size_t winograd_sizes[][8] = {
    {1, 24, 25, 1, 13, 14, 3, 1},
    {3, 27, 24, 1, 29, 30, 3, 0},
    {3, 99, 67, 1, 5, 6, 3, 2},
};

static Conv sized(const size_t *size) {
    Conv conv = {size[0], size[1], size[2], size[3], .axes = {WINDOW_UNIT}};
    set_axes(conv.axes,
             (Window[WINDOW_AXES]){{size[5], 0, size[6], 1, 1, size[7], size[7]},
                                   {size[4], 0, size[6], 1, 1, size[7], size[7]}},
             false);
    return conv;
}

START_TEST(convolves_in_blocks) {
    Conv conv = sized(direct_sizes[_i]);
    ck_assert(!winograd_pays(&conv));
    check_conv(conv, 3 + _i * 3, 5e-8);
}
END_TEST

START_TEST(convolves_by_winograd) {
    Conv conv = sized(winograd_sizes[_i]);
    ck_assert(winograd_pays(&conv));
    check_conv(conv, (int[]){7, 3, 5}[_i], 2e-7);
}
END_TEST

// ---- Series

typedef struct {
    size_t count;
    Conv convs[MAX_SERIES];
    float *x, *weights[MAX_SERIES];
    bool joins;
} Series;

static size_t outputs_of(const Conv *conv) {
    return conv->batch * pixels_out(conv->axes) * conv->out_channels;
}

static void run_series(const Cpu *cpu, const void *operation, float *result) {
    const Series *s = operation;
    float *between[MAX_SERIES] = {0};
    const float *x = s->x;
    for (size_t i = 0, count; i < s->count; i += count) {
        count = s->joins ? conv_series_length(cpu, &s->convs[i], s->count - i) : 1;
        ck_assert(!s->joins || pool_threads(cpu->pool) > 1 || count == s->count);
        if (i + count < s->count)
            between[i] = allocate(outputs_of(&s->convs[i + count - 1]), sizeof(float));
        float *y = between[i] ? between[i] : result;
        ck_assert(
            cpu_conv_series(cpu, &s->convs[i], count, y, x, (const float *const *)&s->weights[i]));
        x = y;
    }
    for (size_t i = 0; i < MAX_SERIES; i++) free(between[i]);
}

// The channels before, in and after a depthwise convolution, where 0 leaves a convolution out; the
// kernel of the first; and the windows of the depthwise one.
static const struct {
    size_t batch, channels[3], kernel;
    Window windows[WINDOW_AXES];
} series_sizes[] = {
    {1, {5, 75, 19}, 1, {{37, 0, 3, 1, 1, 1, 1}, {35, 0, 3, 1, 1, 1, 1}}},
    {2, {3, 40, 8}, 3, {{70, 0, 3, 2, 1, 0, 1}, {33, 0, 3, 2, 1, 0, 1}}},
    {1, {7, 133, 0}, 1, {{9, 0, 5, 1, 1, 2, 2}, {10, 0, 5, 2, 1, 2, 2}}},
    {3, {0, 21, 70}, 1, {{13, 0, 3, 1, 2, 2, 2}, {11, 0, 2, 1, 1, 0, 0}}},
    {1, {2, 33, 3}, 1, {{2500, 0, 7, 1, 1, 6, 0}}},
    {1, {2, 9, 3}, 1, {{12, 0, 3, 1, 1, 4, 5}, {2, 0, 3, 1, 1, 9, 9}}}, // patches of just padding
};

// Each convolution alone has been held to its definition above.
START_TEST(joins_a_series) {
    static const Activation activations[] = {ACTIVATION_CLAMP, ACTIVATION_SILU, ACTIVATION_NONE};
    const size_t *channels = series_sizes[_i].channels, kernel = series_sizes[_i].kernel;
    Conv middle = {series_sizes[_i].batch, channels[1], channels[1], channels[1], .axes = {{0}}};
    set_axes(middle.axes, series_sizes[_i].windows, false);
    Conv before = {middle.batch, channels[0], channels[1], 1, .axes = {WINDOW_UNIT}};
    Conv after = {middle.batch, channels[1], channels[2], 1, .axes = {WINDOW_UNIT}};
    for (int i = HEIGHT; i <= WIDTH; i++) {
        size_t in = middle.axes[i].in, out = middle.axes[i].out;
        before.axes[i] = (Window){in, in, kernel, 1, 1, kernel / 2, kernel / 2};
        after.axes[i] = (Window){out, out, 1, 1, 1, 0, 0};
    }
    Series s = {0};
    if (channels[0]) s.convs[s.count++] = before;
    s.convs[s.count++] = middle;
    if (channels[2]) s.convs[s.count++] = after;
    size_t count = outputs_of(&s.convs[s.count - 1]);
    float *terms = random_floats(channels[1] + channels[2] + 1, 1),
          *residual = random_floats(count, 2);
    s.x = random_floats(middle.batch * pixels_in(middle.axes) * s.convs[0].in_channels, 3);
    for (size_t i = 0; i < s.count; i++) {
        Conv *conv = &s.convs[i];
        size_t depth = conv->in_channels / conv->groups * kernel_taps(conv->axes);
        s.weights[i] = random_floats(conv->out_channels * depth, 4 + i);
        conv->epilogue = (Epilogue){terms, activations[(i + (size_t)_i) % 3],  -0.5F,
                                    2,     i + 1 == s.count ? residual : NULL, .scale = terms + 1};
    }
    Cpu plain = {kernels_find("portable"), pool_create(1)};
    float *apart = allocate(count, sizeof *apart);
    double *want = allocate(count, sizeof *want);
    run_series(&plain, &s, apart);
    for (size_t i = 0; i < count; i++) want[i] = apart[i];
    s.joins = true;
    check_trial((Trial){run_series, &s, count, NULL, want, 1e-5});
    pool_free(plain.pool);
    void *owned[] = {terms, residual, apart, want, s.x, s.weights[0], s.weights[1], s.weights[2]};
    for (int i = 0; i < LENGTH(owned); i++) free(owned[i]);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("conv");
    tcase_add_loop_test(tests, convolves_any_window, 0, LENGTH(windows));
    tcase_add_loop_test(tests, convolves_in_blocks, 0, LENGTH(direct_sizes));
    tcase_add_loop_test(tests, convolves_by_winograd, 0, LENGTH(winograd_sizes));
    tcase_add_loop_test(tests, joins_a_series, 0, LENGTH(series_sizes));
    return run_tests(tests);
}
