// export_images.c: the mappings of convolution, pooling and resampling.
#include <stdio.h>
#include <string.h>

#include "interp/onnx/export_mapping.h"

enum { OPSET_WITH_CEIL_RULE = 22 }; // which drops a last window that starts in the padding

// The number of an image's own axes, from a name such as conv2d.
static int dimensions_of(const Exporter *e) { return *strpbrk(e->step->name, "123") - '0'; }

static bool lacks_batch(const Exporter *e) { return rank_of(e, ARG(0)) == dimensions_of(e) + 1; }

static Term batched(Exporter *e) {
    Term x = working(e, ARG(0));
    return lacks_batch(e) ? EMIT(&x, "Unsqueeze(a, [0])") : x;
}

static Term unbatched(Exporter *e, Term y) {
    return lacks_batch(e) ? EMIT(&y, "Squeeze(a, [0])") : y;
}

static Shape per_axis(Exporter *e, const Item *ints) {
    return fixed_integers(e, ints, dimensions_of(e));
}

// The attributes that convolution and pooling share.
typedef struct {
    char text[4 * sizeof(ShapeText) + 64];
} Window;

static Window window_of(Exporter *e, const Shape *kernel, const Item *stride, const Item *padding,
                        const Item *dilation) {
    int count = dimensions_of(e);
    Shape strides = is_given(stride) ? per_axis(e, stride) : *kernel;
    Shape dilations = per_axis(e, dilation), pads = {.rank = 2 * count};
    if (padding->type != VALUE_STR) {
        Shape given = per_axis(e, padding);
        for (int i = 0; i < pads.rank; i++) pads.size[i] = given.size[i % given.rank];
    } else if (strcmp(padding->text, "same") == 0) {
        for (int i = 0; i < count; i++) {
            int64_t total = (kernel->size[i] - 1) * dilations.size[i];
            pads.size[i] = total / 2;
            pads.size[count + i] = total - total / 2;
        }
    }
    Window window;
    (void)snprintf(window.text, sizeof window.text,
                   "kernel_shape=%s, strides=%s, pads=%s, dilations=%s", shape_show(kernel).text,
                   shape_show(&strides).text, shape_show(&pads).text, shape_show(&dilations).text);
    return window;
}

// ---- Convolution

static Term convolved(Exporter *e, const Item *dilation, const char *more) {
    Shape kernel = {.rank = dimensions_of(e)};
    for (int i = 0; i < kernel.rank; i++)
        kernel.size[i] = fixed_integer(e, size_of(e, ARG(1), 2 + i));
    Window window = window_of(e, &kernel, ARG(3), ARG(4), dilation);
    Term x = batched(e), weight = working(e, ARG(1)), bias = working(e, ARG(2));
    return unbatched(e, EMIT(TERMS(x, weight, bias), "%s{%s, group=%d%s}(a, b, c)",
                             e->mapping->text, window.text, (int)fixed_integer(e, ARG(6)), more));
}

static Term conv(Exporter *e) { return convolved(e, ARG(5), ""); }

static Term conv_transpose(Exporter *e) {
    char more[sizeof(ShapeText) + 32];
    Shape padding = per_axis(e, ARG(5));
    (void)snprintf(more, sizeof more, ", output_padding=%s", shape_show(&padding).text);
    return convolved(e, ARG(7), more);
}

// ---- Pooling

typedef struct {
    char text[sizeof(Window) + 64];
} Head;

static Head pool_head(Exporter *e, const char *start, const Item *dilation, const Item *ceil_mode) {
    Shape kernel = per_axis(e, ARG(1));
    Window window = window_of(e, &kernel, ARG(2), ARG(3), dilation);
    if (ceil_mode->integer) e->sketch.opset = OPSET_WITH_CEIL_RULE;
    Head head;
    (void)snprintf(head.text, sizeof head.text, "%s%s, ceil_mode=%d}", start, window.text,
                   (int)ceil_mode->integer);
    return head;
}

static Term pooled(Exporter *e, Head head) {
    return unbatched(e, EMIT(TERMS(batched(e)), "%s(a)", head.text));
}

static Term max_pool(Exporter *e) { return pooled(e, pool_head(e, "MaxPool{", ARG(4), ARG(5))); }

// ONNX counts places through the whole batch, and we within one channel of one image.
static Term max_pool_with_indices(Exporter *e) {
    Term x = batched(e), both[] = {{.dtype = x.dtype}, {.dtype = DTYPE_I64}};
    sketch_node(&e->sketch, pool_head(e, "MaxPool{", ARG(4), ARG(5)).text, &x, 1, both, 2);
    Term places = EMIT(TERMS(both[1], x), "Mod(a, ReduceProd{keepdims=0}(Shape{start=2}(b)))");
    e->results[1] = unbatched(e, places);
    return unbatched(e, both[0]);
}

static Term avg_pool(Exporter *e) {
    const char *start = ARG(5)->integer ? "AveragePool{count_include_pad=1, " : "AveragePool{";
    return pooled(e, pool_head(e, start, ARG(6), ARG(4)));
}

// Window i of n is [floor(i * length / n), ceil((i + 1) * length / n)): a row of a mask.
static Term shared_out(Exporter *e, Term x, int axis, bool is_max) {
    int rank = rank_of(e, ARG(0));
    Term length = size_term(e, ARG(0), axis), count = size_term(e, &e->result, axis);
    Term starts = EMIT(TERMS(length, count), "Mul(Unsqueeze(Range(0, b, 1), [1]), a)");
    Term places = EMIT(TERMS(length, count), "Mul(Range(0, a, 1), b)");
    Term mask = EMIT(TERMS(length, count, starts, places),
                     "And(Greater(Add(d, b), c), Less(d, Add(c, a)))");
    x = EMIT(TERMS(axis_moved(e, x, rank, axis, rank - 1)), "Unsqueeze(a, [-2])");
    x = EMIT(TERMS(x, mask), "%s",
             is_max ? "ReduceMax{keepdims=0}(Where(b, a, -inf), [-1])"
                    : "Div(ReduceSum{keepdims=0}(Where(b, a, 0), [-1]), "
                      "ReduceSum{keepdims=0}(Where(b, 1, 0), [-1]))");
    return axis_moved(e, x, rank, rank - 1, axis);
}

static Term adapted(Exporter *e, int first, bool is_max) {
    int rank = rank_of(e, ARG(0));
    Term x = working(e, ARG(0));
    bool is_global = first == 2;
    for (int axis = first; axis < rank; axis++) {
        const Item *size = size_of(e, &e->result, axis);
        is_global &= !size->series && size->integer == 1;
    }
    if (is_global) return EMIT(&x, "Global%sPool(a)", is_max ? "Max" : "Average");
    for (int axis = first; axis < rank; axis++)
        if (!are_equal(e, size_of(e, ARG(0), axis), size_of(e, &e->result, axis)))
            x = shared_out(e, x, axis, is_max);
    return x;
}

static Term adaptive_pool(Exporter *e) {
    return adapted(e, rank_of(e, ARG(0)) - dimensions_of(e), strstr(e->step->name, "max") != NULL);
}

// ---- Resampling

static Term scales_of(Exporter *e, const Item *factors, int rank) {
    Item list[1 + MAX_RANK] = {{VALUE_LIST, (uint32_t)rank, (uint32_t)rank + 1, {0}, NULL}};
    for (int axis = 0; axis < rank; axis++)
        list[1 + axis] = axis < 2 ? (Item){VALUE_INT, .extent = 1, .integer = 1}
                                  : ints_begin(factors)[(axis - 2) % ints_count(factors)];
    return operand(e, list, DTYPE_F32);
}

static Term interpolate(Exporter *e) {
    const char *mode = ARG(3)->text, *how = NULL;
    bool aligns = ARG(4)->integer;
    if (strcmp(mode, "area") == 0) return adapted(e, 2, false);
    if (strcmp(mode, "nearest") == 0)
        how = "coordinate_transformation_mode='asymmetric', nearest_mode='floor'";
    else if (strcmp(mode, "nearest-exact") == 0)
        how = "nearest_mode='round_prefer_ceil'";
    else
        how = strcmp(mode, "bicubic") == 0 ? "mode='cubic'" : "mode='linear'";
    Term terms[3] = {working(e, ARG(0))};
    if (is_given(ARG(2)) && !aligns)
        terms[1] = scales_of(e, ARG(2), rank_of(e, ARG(0)));
    else
        terms[2] = shape_term(e, &e->result);
    return EMIT(terms, "Resize{%s%s}(a, _, b, c)", how,
                aligns ? ", coordinate_transformation_mode='align_corners'" : "");
}

static Term grid_sample(Exporter *e) {
    const char *mode = ARG(2)->text;
    Term x = working(e, ARG(0));
    return EMIT(TERMS(x, working(e, ARG(1))),
                "GridSample{mode='%s', padding_mode='%s', align_corners=%d}(a, b)",
                starts_with(mode, "bi") ? mode + 2 : mode, ARG(3)->text, (int)ARG(4)->integer);
}

#define IN_1_TO_3_AXES(name, map, text)                                                            \
    {name "1d", map, text}, {name "2d", map, text}, { name "3d", map, text }

const Mapping image_mappings[] = {
    IN_1_TO_3_AXES("conv", conv, "Conv"),
    IN_1_TO_3_AXES("conv_transpose", conv_transpose, "ConvTranspose"),
    IN_1_TO_3_AXES("max_pool", max_pool, NULL),
    {"max_pool1d_with_indices", max_pool_with_indices, NULL},
    {"max_pool2d_with_indices", max_pool_with_indices, NULL},
    {"max_pool3d_with_indices", max_pool_with_indices, NULL},
    IN_1_TO_3_AXES("avg_pool", avg_pool, NULL),
    IN_1_TO_3_AXES("adaptive_max_pool", adaptive_pool, NULL),
    IN_1_TO_3_AXES("adaptive_avg_pool", adaptive_pool, NULL),
    {"interpolate", interpolate, NULL},
    {"grid_sample", grid_sample, NULL},
    {0},
};
