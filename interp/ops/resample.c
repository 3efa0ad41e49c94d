// resample.c: reading an image between its pixels, at evenly spaced places or at any.
//
// Both functions pick pixels and weigh them with other ops, which gives them their gradients. They
// work with the channels last, so that each pick copies a whole run.
#include <math.h>
#include <string.h>

#include "interp/ops/pooling.h"
#include "interp/ops/sliding.h"

enum { MAX_TAPS = 4 };

typedef struct {
    const char *name;
    int taps;       // pixels along each axis that a value comes from; 0 averages an area
    int dimensions; // of the images that it is for, or 0 for any
    bool centers;   // a pixel stands for its middle, not its corner
} Mode;

static const Mode modes[] = {
    {"nearest", 1, 0, false}, {"nearest-exact", 1, 0, true}, {"linear", 2, 1, true},
    {"bilinear", 2, 2, true}, {"trilinear", 2, 3, true},     {"bicubic", 4, 2, true},
    {"area", 0, 0, false},
};

static const Mode *find_mode(const char *name) {
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(modes[i].name, name) == 0) return &modes[i];
    return NULL;
}

// The weight of each tap as a polynomial in how far a place lies past the pixel before it, from the
// constant up. The cubic is Keys's with a = -0.75.
static const double tap_weights[MAX_TAPS + 1][MAX_TAPS][MAX_TAPS] = {
    [2] = {{1, -1}, {0, 1}},
    [4] = {{0, -0.75, 1.5, -0.75}, {1, 0, -2.25, 1.25}, {0, 0.75, 1.5, -1.25}, {0, 0, -0.75, 0.75}},
};

static Node *tap_weight(Builder *b, Node *past, int taps, int tap) {
    const double *terms = tap_weights[taps][tap];
    Node *weight = build_real(b, terms[taps - 1]);
    for (int i = taps - 2; i >= 0; i--)
        weight = build_add(b, build_mul(b, past, weight), build_real(b, terms[i]));
    return weight;
}

static Node *clamp_between(Builder *b, Node *x, Node *low, Node *high) {
    return build_binary(b, &op_at_most, build_binary(b, &op_at_least, x, low), high);
}

static Node *clamp_index(Builder *b, Node *index, int64_t size) {
    return clamp_between(b, index, build_integer(b, 0), build_integer(b, size - 1));
}

// As an i64.
static Node *round_down(Builder *b, Node *x) {
    Node *whole = build_cast(b, x, DTYPE_I64);
    return build_sub(b, whole, build_cast(b, build_compare(b, IS_LESS, x, whole), DTYPE_I64));
}

// Moves axis 1 to the end, or back.
static Node *move_channels(Builder *b, Node *x, bool to_end) {
    if (b->failed) return NULL;
    int last = x->shape.rank - 1;
    View view = {0};
    for (int axis = 0; axis <= last; axis++) {
        int source = to_end ? (axis == last ? 1 : axis + 1) : (axis == 1 ? last : axis - 1);
        if (axis == 0) source = 0;
        view_add_axis(b, &view, source, x->shape.size[source], 1);
    }
    return build_view(b, x, &view);
}

// ---- interpolate

typedef struct {
    const Mode *mode;
    bool aligns_corners;
    Shape shape;               // of the result
    double steps[WINDOW_AXES]; // from one output to the next, in input pixels
} Resizing;

// Where each output lies along an axis of the input, as [out, 1, ...]. It is worked out in the
// dtype of the image, as PyTorch's is, so that the nearest pixels are the same ones.
static Node *source_places(Builder *b, const Resizing *r, int axis, DType dtype) {
    int64_t out = r->shape.size[2 + axis];
    bool centers = r->mode->centers && !r->aligns_corners;
    Node *at = build_reshape(b, build_cast(b, build_arange(b, out), dtype),
                             &(Shape){r->shape.rank - 1 - axis, {out, 1, 1, 1}});
    at = build_scale(b, centers ? build_add(b, at, build_real(b, 0.5)) : at, r->steps[axis]);
    return centers && r->mode->taps > 1 ? build_sub(b, at, build_real(b, 0.5)) : at;
}

// x has its channels last.
static Node *resize_axis(Builder *b, Node *x, const Resizing *r, int axis) {
    int taps = r->mode->taps;
    int64_t in = x->shape.size[1 + axis], out = r->shape.size[2 + axis];
    if (in == out && r->steps[axis] == 1) return x;
    Node *at = source_places(b, r, axis, dtype_working(x->dtype));
    Node *before = round_down(b, at), *past = build_sub(b, at, before), *sum = NULL;
    for (int tap = 0; tap < taps; tap++) {
        Node *index = clamp_index(b, build_add(b, before, build_integer(b, tap - (taps > 2))), in);
        index = build_reshape(b, index, &(Shape){1, {out}});
        Node *term = build_take(b, x, &(Indices){.axis = 1 + axis, .count = 1, .index = {index}});
        if (taps > 1) term = build_mul(b, term, tap_weight(b, past, taps, tap));
        sum = tap == 0 ? term : build_add(b, sum, term);
    }
    return sum;
}

static double scale_along(Builder *b, Value value, int axis, int dimensions) {
    if (value.type == VALUE_LIST && value.list->count == (size_t)dimensions)
        value = value.list->items[axis];
    double scale = value.type == VALUE_INT ? (double)value.integer : value.real;
    if ((value.type != VALUE_INT && value.type != VALUE_FLOAT) || !(scale > 0))
        build_fail(b, "interpolate needs a positive scale_factor, or one for each of %d axes",
                   dimensions);
    return b->failed ? 1 : scale;
}

static void read_sizes(Builder *b, Resizing *r, Value size, Value scale_factor) {
    int dimensions = r->shape.rank - 2;
    int32_t sizes[WINDOW_AXES] = {0};
    bool has_size = size.type != VALUE_NONE;
    if (has_size == (scale_factor.type != VALUE_NONE))
        build_fail(b, "interpolate needs either a size or a scale_factor");
    if (has_size) arg_per_axis(b, size, "size", 1, dimensions, sizes);
    for (int i = 0; i < dimensions && !b->failed; i++) {
        double in = (double)r->shape.size[2 + i];
        double scale = has_size ? 0 : scale_along(b, scale_factor, i, dimensions);
        double out = has_size ? sizes[i] : floor(in * scale);
        if (in < 1 || in > INT32_MAX || out < 1 || out > INT32_MAX) {
            build_fail(b, "interpolate cannot resize an axis of %.0f to %.0f", in, out);
            return;
        }
        r->shape.size[2 + i] = (int64_t)out;
        r->steps[i] = has_size ? in / out : 1 / scale;
        if (r->aligns_corners) r->steps[i] = out > 1 ? (in - 1) / (out - 1) : 0;
    }
}

static Node *interpolate(Builder *b, Node *x, const Value *args) {
    const char *name = args[3].string->bytes;
    Resizing r = {.mode = find_mode(name), .aligns_corners = args[4].boolean, .shape = x->shape};
    int dimensions = x->shape.rank - 2;
    if (!r.mode)
        return build_fail(b,
                          "interpolate has no mode '%s'; it has nearest, nearest-exact, linear, "
                          "bilinear, trilinear, bicubic and area",
                          name);
    if (dimensions < 1 || dimensions > WINDOW_AXES)
        return build_fail(b, "interpolate needs [batch, channels] and 1 to 3 more axes, got %s",
                          shape_show(&x->shape).text);
    if (r.mode->dimensions && r.mode->dimensions != dimensions)
        return build_fail(b, "the mode '%s' needs an input of %d axes, got %s", name,
                          2 + r.mode->dimensions, shape_show(&x->shape).text);
    if (r.aligns_corners && r.mode->taps < 2)
        return build_fail(b, "align_corners has no meaning for the mode '%s'", name);
    read_sizes(b, &r, args[1], args[2]);
    if (b->failed || !build_check(b, shape_check(&r.shape, b->err))) return NULL;
    if (r.mode->taps == 0) return build_adaptive_average(b, x, &r.shape);

    bool blends = r.mode->taps > 1;
    Node *y = move_channels(b, blends ? build_cast(b, x, dtype_working(x->dtype)) : x, true);
    for (int axis = dimensions; axis-- > 0 && y;) y = resize_axis(b, y, &r, axis);
    return build_cast(b, move_channels(b, y, false), blends ? dtype_floating(x->dtype) : x->dtype);
}

// ---- grid_sample

typedef enum { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION, OUTSIDE_COUNT } Outside;

typedef struct {
    int taps;
    Outside outside;
    bool aligns_corners;
} Sampling;

// The pixels along one axis that each place reads, and their weights.
typedef struct {
    Node *index[MAX_TAPS], *weight[MAX_TAPS];
} AxisTaps;

// Moves places that lie outside an axis to where the border or a mirror image would show them.
static Node *bring_inside(Builder *b, const Sampling *s, Node *at, int64_t size) {
    if (b->failed || s->outside == OUTSIDE_ZEROS) return at;
    double edge = s->aligns_corners ? 0 : -0.5, span = (double)(size - s->aligns_corners);
    if (s->outside == OUTSIDE_REFLECTION && span > 0) {
        DType dtype = at->dtype;
        at = build_sub(b, at, build_real(b, edge));
        Node *turns =
            round_down(b, build_add(b, build_scale(b, at, 0.5 / span), build_real(b, 0.5)));
        at = build_sub(b, at, build_scale(b, build_cast(b, turns, dtype), 2 * span));
        at = build_add(b, build_unary(b, &op_abs, at), build_real(b, edge));
    }
    return clamp_between(b, at, build_real(b, 0), build_real(b, (double)size - 1));
}

// As an i64, with halves going to the even side.
static Node *round_nearest(Builder *b, Node *x) {
    Node *half = build_real(b, 0.5), *before = round_down(b, x), *past = build_sub(b, x, before);
    Node *odd = build_binary(b, &op_and, before, build_integer(b, 1));
    Node *up = build_where(b, build_compare(b, IS_EQUAL, past, half), odd,
                           build_cast(b, build_compare(b, IS_GREATER, past, half), DTYPE_I64));
    return build_add(b, before, up);
}

// `at` runs from -1 to 1 across the axis.
static AxisTaps find_taps(Builder *b, const Sampling *s, Node *at, int64_t size) {
    AxisTaps taps = {0};
    if (b->failed) return taps;
    DType dtype = at->dtype;
    at = build_add(b, build_scale(b, at, (double)(size - s->aligns_corners) / 2),
                   build_real(b, (double)(size - 1) / 2));
    bool cubic = s->taps > 2; // it brings each tap inside, and the others the place itself
    if (!cubic) at = bring_inside(b, s, at, size);
    Node *before = s->taps == 1 ? round_nearest(b, at) : round_down(b, at);
    Node *past = build_sub(b, at, before);
    for (int tap = 0; tap < s->taps; tap++) {
        Node *index = build_add(b, before, build_integer(b, tap - cubic));
        if (cubic)
            index = build_cast(b, bring_inside(b, s, build_cast(b, index, dtype), size), DTYPE_I64);
        taps.index[tap] = clamp_index(b, index, size);
        Node *weight = build_cast(b, build_compare(b, IS_EQUAL, index, taps.index[tap]), dtype);
        if (s->taps > 1) weight = build_mul(b, weight, tap_weight(b, past, s->taps, tap));
        taps.weight[tap] = weight;
    }
    return taps;
}

// x has its channels last.
static Node *sample(Builder *b, const Sampling *s, Node *x, Node *grid) {
    if (b->failed) return NULL;
    int last = x->shape.rank - 1, dimensions = last - 1, corners = 1;
    AxisTaps axes[WINDOW_AXES];
    for (int i = 0; i < dimensions; i++, corners *= s->taps) {
        Node *at = build_squeeze(b, build_slice(b, grid, last, dimensions - 1 - i, 1, 1), last);
        axes[i] = find_taps(b, s, at, x->shape.size[1 + i]);
    }
    Indices pixel = {.axis = 0, .count = last};
    pixel.index[0] = build_reshape(b, build_arange(b, x->shape.size[0]),
                                   &(Shape){last, {x->shape.size[0], 1, 1, 1}});
    Node *sum = NULL;
    for (int corner = 0; corner < corners; corner++) {
        Node *weight = NULL;
        for (int i = 0, rest = corner; i < dimensions; i++, rest /= s->taps) {
            pixel.index[1 + i] = axes[i].index[rest % s->taps];
            Node *own = axes[i].weight[rest % s->taps];
            weight = i == 0 ? own : build_mul(b, weight, own);
        }
        Node *term = build_mul(b, build_take(b, x, &pixel), build_unsqueeze(b, weight, last));
        sum = corner == 0 ? term : build_add(b, sum, term);
    }
    return sum;
}

static Node *grid_sample(Builder *b, Node *x, const Value *args) {
    static const char *const outsides[] = {"zeros", "border", "reflection"};
    const char *name = args[2].string->bytes, *outside = args[3].string->bytes;
    const Mode *mode = find_mode(name);
    Node *grid = arg_tensor(b, args[1]);
    if (!mode || mode->taps == 0 || (mode->taps == 1 && mode->centers))
        return build_fail(b, "grid_sample has no mode '%s'; it has nearest, bilinear and bicubic",
                          name);
    Sampling s = {.taps = mode->taps, .aligns_corners = args[4].boolean};
    while (s.outside < OUTSIDE_COUNT && strcmp(outsides[s.outside], outside) != 0) s.outside++;
    if (s.outside == OUTSIDE_COUNT)
        build_fail(b, "grid_sample has no padding_mode '%s'; it has zeros, border and reflection",
                   outside);
    if (b->failed) return NULL;
    int dimensions = x->shape.rank - 2;
    Shape pixels = shape_axes(&x->shape, 2, x->shape.rank);
    if (dimensions < 1 || dimensions > WINDOW_AXES || grid->shape.rank != x->shape.rank ||
        grid->shape.size[0] != x->shape.size[0] || size_at(&grid->shape, -1) != dimensions ||
        shape_elements(&pixels) == 0)
        return build_fail(b,
                          "grid_sample needs an input [batch, channels, height, width] and a grid "
                          "[batch, rows, columns, 2], or the like in 1 or 3 axes, got %s and %s",
                          shape_show(&x->shape).text, shape_show(&grid->shape).text);
    DType dtype = dtype_floating(dtype_promoted((Node *[]){x, grid}, 2));
    Node *y = sample(b, &s, move_channels(b, build_cast(b, x, dtype_working(dtype)), true),
                     build_cast(b, grid, dtype_working(dtype)));
    return build_cast(b, move_channels(b, y, false), dtype);
}

const Builtin resample_builtins[] = {
    {"interpolate(x: " TENSOR ", size: " INTS " = none, scale_factor: int | float | list = none, "
     "mode: str = \"nearest\", align_corners: bool = false) -> tensor",
     "Resizes the axes after [batch, channels]. The modes are nearest, nearest-exact, linear, "
     "bilinear, trilinear, bicubic and area. With align_corners the first and last pixels keep "
     "their places.",
     ON_TENSOR(interpolate)},
    {"grid_sample(x: " TENSOR ", grid: " TENSOR ", mode: str = \"bilinear\", padding_mode: str = "
     "\"zeros\", align_corners: bool = false) -> tensor",
     "Reads [batch, channels, height, width] at the places [batch, rows, columns, 2], each an x "
     "and a y from -1 to 1; or the like in 1 or 3 axes. The modes are nearest, bilinear and "
     "bicubic, and what lies outside is zeros, border or reflection.",
     ON_TENSOR(grid_sample)},
    {0},
};
