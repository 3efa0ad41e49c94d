// export_layers.c: the mappings of products, norms, attention and the Fourier transform.
#include <math.h>

#include "interp/onnx/export_mapping.h"

static Term product(Exporter *e) {
    Term a = working(e, ARG(0));
    return EMIT(TERMS(a, working(e, ARG(1))), "%s", e->mapping->text);
}

// The weight is stored as it is. A runtime folds the Transpose when it loads the file.
static Term linear(Exporter *e) {
    Term x = working(e, ARG(0)), weight = working(e, ARG(1)), bias = working(e, ARG(2));
    if (rank_of(e, ARG(0)) == 2 && rank_of(e, ARG(1)) == 2 && rank_of(e, ARG(2)) <= 1 &&
        dtype_is_float(x.dtype))
        return EMIT(TERMS(x, weight, bias), "Gemm{transB=1}(a, b, c)");
    if (rank_of(e, ARG(1)) == 2) weight = EMIT(&weight, "Transpose{perm=[1, 0]}(a)");
    Term y = EMIT(TERMS(x, weight), "MatMul(a, b)");
    return bias.name ? EMIT(TERMS(y, bias), "Add(a, b)") : y;
}

static Term dynamic_matmul(Exporter *e) {
    Term x = working(e, ARG(0)), scale = working(e, ARG(2));
    Term weight = as_it_is(e, ARG(1)), zero = as_it_is(e, ARG(3));
    Term made[] = {{.dtype = DTYPE_U8}, {.dtype = DTYPE_F32}, {.dtype = DTYPE_U8}};
    sketch_node(&e->sketch, "DynamicQuantizeLinear", &x, 1, made, 3);
    Term sums = EMIT(TERMS(made[0], weight, made[2], zero), "MatMulInteger(a, b, c, d)");
    return EMIT(TERMS(sketch_cast(&e->sketch, sums, DTYPE_F32), made[1], scale),
                "Mul(a, Mul(b, c))");
}

static Term rfft(Exporter *e) {
    Term x = working(e, ARG(0));
    Term signals = EMIT(TERMS(x, vector_of(e, size_of(e, ARG(0), -1), 1)),
                        "Reshape(a, Concat{axis=0}([-1], b, [1]))");
    return EMIT(TERMS(signals, shape_term(e, &e->result)), "Reshape(DFT{onesided=1}(a, _, #1), b)");
}

// ---- Norms

static int normalised_axes(const Exporter *e) { return is_given(ARG(1)) ? rank_of(e, ARG(1)) : 1; }

static Term ones(Exporter *e, const Item *count) {
    Term one = sketch_real(&e->sketch, 1, working_dtype(dtype_of(e, &e->result)));
    return EMIT(TERMS(one, vector_of(e, count, 1)), "Expand(a, b)");
}

static Term layer_norm(Exporter *e) {
    Term x = working(e, ARG(0));
    Term gain = is_given(ARG(1)) ? working(e, ARG(1)) : ones(e, size_of(e, ARG(0), -1));
    return EMIT(TERMS(x, gain, working(e, ARG(2))),
                "LayerNormalization{axis=%d, epsilon=%#.9g}(a, b, c)", -normalised_axes(e),
                fixed_real(e, ARG(3)));
}

static Term rms_norm(Exporter *e) {
    Shape axes = {.rank = normalised_axes(e)};
    for (int i = 0; i < axes.rank; i++) axes.size[i] = i - axes.rank;
    Term y = EMIT(TERMS(working(e, ARG(0))), "Div(a, Sqrt(Add(ReduceMean(Pow(a, 2), %s), %.17g)))",
                  shape_show(&axes).text, fixed_real(e, ARG(2)));
    return is_given(ARG(1)) ? EMIT(TERMS(y, working(e, ARG(1))), "Mul(a, b)") : y;
}

// Applies an operator to x and one element for each of its channels, if those are given.
static Term by_channel(Exporter *e, const char *operator_name, Term x, const Item *values) {
    if (!is_given(values)) return x;
    Shape shape = {.rank = rank_of(e, ARG(0)) - 1};
    for (int i = 0; i < shape.rank; i++) shape.size[i] = i ? 1 : -1;
    return EMIT(TERMS(x, working(e, values)), "%s(a, Reshape(b, %s))", operator_name,
                shape_show(&shape).text);
}

static Term standardised(Exporter *e, Term x, const Shape *axes, const Item *epsilon) {
    ShapeText list = shape_show(axes);
    Term apart = EMIT(&x, "Sub(a, ReduceMean(a, %s))", list.text);
    return EMIT(&apart, "Div(a, Sqrt(Add(ReduceMean(Mul(a, a), %s), %.17g)))", list.text,
                fixed_real(e, epsilon));
}

static Term batch_norm(Exporter *e) {
    Term x = working(e, ARG(0));
    if (!is_given(ARG(1))) {
        Shape axes = {.rank = rank_of(e, ARG(0)) - 1};
        for (int i = 1; i < axes.rank; i++) axes.size[i] = i + 1;
        x = by_channel(e, "Mul", standardised(e, x, &axes, ARG(5)), ARG(3));
        return by_channel(e, "Add", x, ARG(4));
    }
    Term mean = working(e, ARG(1)), variance = working(e, ARG(2));
    Term gain = is_given(ARG(3)) ? working(e, ARG(3)) : ones(e, size_of(e, ARG(0), 1));
    Term bias = is_given(ARG(4)) ? working(e, ARG(4)) : EMIT(&mean, "Expand(0, Shape(a))");
    return EMIT(TERMS(x, gain, bias, mean, variance),
                "BatchNormalization{epsilon=%#.9g}(a, b, c, d, e)", fixed_real(e, ARG(5)));
}

static Term group_norm(Exporter *e) {
    Term x = working(e, ARG(0)), gain = ones(e, ARG(1));
    x = EMIT(TERMS(x, vector_of(e, ARG(1), 1), gain),
             "Reshape(InstanceNormalization{epsilon=%#.9g}(Reshape(a, Concat{axis=0}([0], b, "
             "[-1])), c, Sub(c, c)), Shape(a))",
             fixed_real(e, ARG(4)));
    return by_channel(e, "Add", by_channel(e, "Mul", x, ARG(2)), ARG(3));
}

// ---- Attention

// Repeats the heads of the keys or the values for the queries that share them.
static Term heads_for_queries(Exporter *e, const Item *tensor) {
    const Item *own = size_of(e, tensor, -3), *wanted = size_of(e, ARG(0), -3);
    Term x = working(e, tensor);
    if (are_equal(e, own, wanted) || (!own->series && own->integer == 1) ||
        (!wanted->series && wanted->integer == 1))
        return x;
    Term heads = number_term(e, wanted, DTYPE_I64);
    return EMIT(TERMS(heads, number_term(e, own, DTYPE_I64), x),
                "Gather{axis=%d}(c, Div(Range(0, a, 1), Div(a, b)))", rank_of(e, tensor) - 3);
}

static Term attention_scores(Exporter *e) {
    Term q = working(e, ARG(0)), k = heads_for_queries(e, ARG(1));
    int rank = rank_of(e, ARG(1));
    const Item *width = size_of(e, ARG(0), -1);
    Term scale = is_given(ARG(5)) ? working(e, ARG(5))
                 : width->series  ? EMIT(TERMS(working(e, width)), "Reciprocal(Sqrt(a))")
                                  : sketch_real(&e->sketch, 1 / sqrt(item_real(width)), q.dtype);
    k = axis_moved(e, k, rank, rank - 1, rank - 2);
    return EMIT(TERMS(q, k, scale), "Mul(MatMul(a, b), c)");
}

// A query that may look nowhere gives zeros.
static Term attention(Exporter *e) {
    const Item *mask = ARG(3), *queries = size_of(e, ARG(0), -2), *keys = size_of(e, ARG(1), -2);
    bool is_causal = ARG(4)->integer;
    Term scores = attention_scores(e);
    if (is_given(mask) && dtype_of(e, mask) == DTYPE_BOOL)
        scores = EMIT(TERMS(scores, as_it_is(e, mask)), "Where(b, a, -inf)");
    else if (is_given(mask))
        scores = EMIT(TERMS(scores, working(e, mask)), "Add(a, b)");
    if (is_causal) {
        Term rows = number_term(e, queries, DTYPE_I64);
        Term sees = EMIT(TERMS(rows, number_term(e, keys, DTYPE_I64)),
                         "LessOrEqual(Range(0, b, 1), Unsqueeze(Range(Sub(b, a), b, 1), [1]))");
        scores = EMIT(TERMS(scores, sees), "Where(b, a, -inf)");
    }
    Term weights = EMIT(&scores, "Softmax{axis=-1}(a)");
    if (is_given(mask) || (is_causal && !are_equal(e, queries, keys)))
        weights = EMIT(TERMS(scores, weights), "Where(Equal(ReduceMax(a, [-1]), -inf), 0, b)");
    return EMIT(TERMS(weights, heads_for_queries(e, ARG(2))), "MatMul(a, b)");
}

const Mapping layer_mappings[] = {
    {"matmul", product, "MatMul(a, b)"},
    {"outer", product, "Mul(Unsqueeze(a, [1]), b)"},
    {"linear", linear, NULL},
    {"_dynamic_matmul", dynamic_matmul, NULL},
    {"rfft", rfft, NULL},
    {"layer_norm", layer_norm, NULL},
    {"rms_norm", rms_norm, NULL},
    {"batch_norm", batch_norm, NULL},
    {"group_norm", group_norm, NULL},
    {"attention", attention, NULL},
    {0},
};
