// export_math.c: the mappings of elementwise functions, reductions and sorts.
#include <math.h>
#include <stdio.h>

#include "interp/onnx/export_mapping.h"

enum { MOST_ARGUMENTS = 3 };

// The mapping's formula, on all the arguments in one dtype.
static Term apply(Exporter *e, DType dtype, const char *text) {
    Term terms[MOST_ARGUMENTS] = {0};
    for (uint32_t i = 0; i < e->arguments->count; i++) terms[i] = operand(e, ARG(i), dtype);
    return EMIT(terms, "%s", text);
}

static DType result_dtype(const Exporter *e) { return dtype_of(e, &e->result); }

static Term elementwise(Exporter *e) {
    return apply(e, working_dtype(result_dtype(e)), e->mapping->text);
}

static Term logical(Exporter *e) { return apply(e, DTYPE_BOOL, e->mapping->text); }

static Term rounding(Exporter *e) {
    return dtype_is_float(result_dtype(e)) ? elementwise(e) : as_it_is(e, ARG(0));
}

static Term testing(Exporter *e) {
    return apply(e, dtype_of(e, ARG(0)) == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32, e->mapping->text);
}

// Tensors with axes decide a dtype before those without, and those before numbers.
static int weight_in_promotion(const Exporter *e, const Item *x) {
    return x->type != VALUE_TENSOR ? 0 : rank_of(e, x) == 0 ? 1 : 2;
}

// Floats are rounded to the dtype that they are compared in, and integers fit in an i64.
static Term comparison(Exporter *e) {
    DType a = dtype_of(e, ARG(0)), b = dtype_of(e, ARG(1));
    int lead = weight_in_promotion(e, ARG(0)) - weight_in_promotion(e, ARG(1));
    DType dtype = a == DTYPE_U64 || b == DTYPE_U64 ? DTYPE_U64 : DTYPE_I64;
    if (dtype_is_float(a) != dtype_is_float(b))
        dtype = dtype_is_float(a) ? a : b;
    else if (dtype_is_float(a) && (lead != 0 || a == b))
        dtype = lead > 0 ? a : b;
    else if (dtype_is_float(a))
        dtype = a == DTYPE_F64 || b == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
    Term terms[2];
    for (size_t i = 0; i < 2; i++)
        terms[i] = sketch_cast(&e->sketch, operand(e, ARG(i), dtype), working_dtype(dtype));
    return EMIT(terms, "%s", e->mapping->text);
}

static Term bitwise(Exporter *e) {
    bool is_logical = result_dtype(e) == DTYPE_BOOL;
    char text[32];
    (void)snprintf(text, sizeof text, "%s%s", is_logical ? "" : "Bitwise", e->mapping->text);
    return apply(e, result_dtype(e), text);
}

// Both round down, and ONNX rounds an integer towards zero.
static Term floor_divide(Exporter *e) {
    bool is_real = dtype_is_float(result_dtype(e));
    return apply(e, working_dtype(result_dtype(e)),
                 is_real ? "Round(Div(Sub(a, Mod{fmod=1}(Add(Mod{fmod=1}(a, b), b), b)), b))"
                         : "Div(Sub(a, Mod(a, b)), b)");
}

static Term floor_remainder(Exporter *e) {
    Term a = working(e, ARG(0)), b = working(e, ARG(1));
    if (!dtype_is_float(a.dtype)) return EMIT(TERMS(a, b), "Mod(a, b)");
    Term left = EMIT(TERMS(a, b), "Mod{fmod=1}(a, b)");
    return EMIT(TERMS(left, b), "Where(Less(Mul(a, Sign(b)), 0), Add(a, b), a)");
}

static Term clamp(Exporter *e) {
    Term x = working(e, ARG(0)), low = working(e, ARG(1)), high = working(e, ARG(2));
    if (rank_of(e, ARG(1)) == 0 && rank_of(e, ARG(2)) == 0)
        return EMIT(TERMS(x, low, high), "Clip(a, b, c)");
    if (low.name) x = EMIT(TERMS(x, low), "Max(a, b)");
    return high.name ? EMIT(TERMS(x, high), "Min(a, b)") : x;
}

static Term chosen(Exporter *e, const Item *condition, const Item *yes, const Item *no) {
    Term terms[3] = {operand(e, condition, DTYPE_BOOL)};
    terms[1] = working(e, yes);
    terms[2] = working(e, no);
    return EMIT(terms, "Where(a, b, c)");
}
static Term where(Exporter *e) { return chosen(e, ARG(0), ARG(1), ARG(2)); }
static Term masked_fill(Exporter *e) { return chosen(e, ARG(1), ARG(2), ARG(0)); }

static Term converted(Exporter *e) { return operand(e, ARG(0), result_dtype(e)); }

static Term gelu(Exporter *e) {
    return EMIT(TERMS(working(e, ARG(0))), "Gelu{approximate='%s'}(a)", ARG(1)->text);
}

static Term leaky_relu(Exporter *e) {
    return EMIT(TERMS(working(e, ARG(0))), "LeakyRelu{alpha=%#.9g}(a)", fixed_real(e, ARG(1)));
}

// ---- Reductions. `at` is the index of the argument `axis`, which `keepdims` follows.

static Term reduced(Exporter *e, const char *operator_name, Term x, size_t at, bool keeps) {
    Shape axes = axes_of(e, ARG(at), rank_of(e, ARG(0)));
    if (axes.rank == 0) return x;
    return EMIT(&x, "%s{keepdims=%d}(a, %s)", operator_name, keeps || ARG(at + 1)->integer,
                shape_show(&axes).text);
}

static Term reduction(Exporter *e) {
    return reduced(e, e->mapping->text, working(e, ARG(0)), 1, false);
}

static Term any_or_all(Exporter *e) {
    Term flags = sketch_cast(&e->sketch, operand(e, ARG(0), DTYPE_BOOL), DTYPE_I32);
    Term found = reduced(e, e->mapping->text, flags, 1, false);
    return EMIT(&found, "Greater(a, 0)");
}

// max and min take two tensors, or reduce one.
static Term extreme(Exporter *e) {
    char text[32];
    bool is_pair = e->arguments->count == 2;
    (void)snprintf(text, sizeof text, is_pair ? "%s(a, b)" : "Reduce%s", e->mapping->text);
    return is_pair ? apply(e, working_dtype(result_dtype(e)), text)
                   : reduced(e, text, working(e, ARG(0)), 1, false);
}

static Term variance(Exporter *e) {
    Term x = working(e, ARG(0)), count = EMIT(&x, "1");
    Term apart = EMIT(TERMS(x, reduced(e, "ReduceMean", x, 1, true)), "Sub(a, b)");
    Term total = reduced(e, "ReduceSum", EMIT(&apart, "Mul(a, a)"), 1, false);
    Shape axes = axes_of(e, ARG(1), rank_of(e, ARG(0)));
    for (int i = 0; i < axes.rank; i++) {
        Term size = number_term(e, size_of(e, ARG(0), (int)axes.size[i]), x.dtype);
        count = i ? EMIT(TERMS(count, size), "Mul(a, b)") : size;
    }
    Term result = EMIT(TERMS(total, count, working(e, ARG(3))), "Div(a, Max(Sub(b, c), 0))");
    return EMIT(&result, "%s", e->mapping->text);
}

static Term norm(Exporter *e) {
    double p = fixed_real(e, ARG(1));
    Term x = working(e, ARG(0));
    if (p == 2)
        return EMIT(TERMS(reduced(e, "ReduceSum", EMIT(&x, "Mul(a, a)"), 2, false)), "Sqrt(a)");
    x = EMIT(&x, "%s", p == 0 ? "Abs(Sign(a))" : "Abs(a)");
    if (isinf(p)) return reduced(e, p > 0 ? "ReduceMax" : "ReduceMin", x, 2, false);
    if (p == 0 || p == 1) return reduced(e, "ReduceSum", x, 2, false);
    x = reduced(e, "ReduceSum", EMIT(&x, "Pow(a, %.17g)", p), 2, false);
    return EMIT(&x, "Pow(a, %.17g)", 1 / p);
}

static Term along_axis(Exporter *e) {
    int axis = axis_of(e, ARG(1), rank_of(e, ARG(0)));
    return EMIT(TERMS(working(e, ARG(0))), "%s{axis=%d}(a)", e->mapping->text, axis);
}

static Term cumsum(Exporter *e) {
    return EMIT(TERMS(working(e, ARG(0))), "CumSum(a, #%d)",
                axis_of(e, ARG(1), rank_of(e, ARG(0))));
}

// ---- Sorts

static Term comparable(Exporter *e) {
    return operand(e, ARG(0), working_dtype(dtype_of(e, ARG(0))));
}

static Term arg_extreme(Exporter *e) {
    int rank = rank_of(e, ARG(0));
    Shape axes = axes_of(e, ARG(1), rank);
    Term x = comparable(e);
    if (axes.rank == 1)
        return EMIT(&x, "%s{axis=%d, keepdims=%d}(a)", e->mapping->text, (int)axes.size[0],
                    (int)ARG(2)->integer);
    if (axes.rank < rank) return refuse(e, "over several axes but not all");
    return EMIT(TERMS(x, shape_term(e, &e->result)), "Reshape(%s{axis=0}(Reshape(a, [-1])), b)",
                e->mapping->text);
}

static void top(Exporter *e, const Item *count, int axis, bool largest, Term *both) {
    Term inputs[2] = {comparable(e)};
    inputs[1] = vector_of(e, count, 1);
    char head[48];
    (void)snprintf(head, sizeof head, "TopK{axis=%d, largest=%d}", axis, largest);
    both[0] = (Term){.dtype = inputs[0].dtype};
    both[1] = (Term){.dtype = DTYPE_I64};
    sketch_node(&e->sketch, head, inputs, 2, both, 2);
}

static Term topk(Exporter *e) {
    top(e, ARG(1), axis_of(e, ARG(2), rank_of(e, ARG(0))), ARG(3)->integer, e->results);
    return e->results[0];
}

static Term sort(Exporter *e) {
    Term both[2];
    int axis = axis_of(e, ARG(1), rank_of(e, ARG(0)));
    top(e, size_of(e, ARG(0), axis), axis, ARG(2)->integer, both);
    return EMIT(both, "%s", e->mapping->text);
}

const Mapping math_mappings[] = {
    {"add", elementwise, "Add(a, b)"},
    {"sub", elementwise, "Sub(a, b)"},
    {"mul", elementwise, "Mul(a, b)"},
    {"div", elementwise, "Div(a, b)"},
    {"pow", elementwise, "Pow(a, b)"},
    {"floor_divide", floor_divide, NULL},
    {"remainder", floor_remainder, NULL},
    {"atan2", elementwise,
     "Where(Less(b, 0), Add(Atan(Div(a, b)), Where(Less(a, 0), -3.141592653589793, "
     "3.141592653589793)), Where(Equal(a, 0), a, Atan(Div(a, Abs(b)))))"},
    {"max", extreme, "Max"},
    {"min", extreme, "Min"},
    {"clamp", clamp, NULL},
    {"bitwise_and", bitwise, "And(a, b)"},
    {"bitwise_or", bitwise, "Or(a, b)"},
    {"bitwise_xor", bitwise, "Xor(a, b)"},
    {"bitwise_not", bitwise, "Not(a)"},

    {"neg", elementwise, "Neg(a)"},
    {"abs", elementwise, "Abs(a)"},
    {"sign", elementwise, "Sign(a)"},
    {"square", elementwise, "Mul(a, a)"},
    {"reciprocal", elementwise, "Reciprocal(a)"},
    {"sqrt", elementwise, "Sqrt(a)"},
    {"rsqrt", elementwise, "Reciprocal(Sqrt(a))"},
    {"floor", rounding, "Floor(a)"},
    {"ceil", rounding, "Ceil(a)"},
    {"round", rounding, "Round(a)"},
    {"trunc", rounding, "Where(Less(a, 0), Ceil(a), Floor(a))"},
    {"exp", elementwise, "Exp(a)"},
    {"expm1", elementwise,
     "Where(Less(a, 1), Mul(Tanh(Mul(a, 0.5)), Add(Exp(a), 1)), Sub(Exp(a), 1))"},
    {"log", elementwise, "Log(a)"},
    {"log2", elementwise, "Div(Log(a), 0.6931471805599453)"},
    {"log10", elementwise, "Div(Log(a), 2.302585092994046)"},
    {"log1p", elementwise,
     "Where(Less(Abs(a), 0.01), Mul(a, Add(1, Mul(a, Sub(Div(a, 3), 0.5)))), Log(Add(a, 1)))"},
    {"sin", elementwise, "Sin(a)"},
    {"cos", elementwise, "Cos(a)"},
    {"tan", elementwise, "Tan(a)"},
    {"asin", elementwise, "Asin(a)"},
    {"acos", elementwise, "Acos(a)"},
    {"atan", elementwise, "Atan(a)"},
    {"sinh", elementwise, "Sinh(a)"},
    {"cosh", elementwise, "Cosh(a)"},
    {"tanh", elementwise, "Tanh(a)"},
    {"asinh", elementwise, "Asinh(a)"},
    {"acosh", elementwise, "Acosh(a)"},
    {"atanh", elementwise, "Atanh(a)"},
    {"erf", elementwise, "Erf(a)"},
    {"erfc", elementwise, "Sub(1, Erf(a))"},

    {"relu", elementwise, "Relu(a)"},
    {"sigmoid", elementwise, "Sigmoid(a)"},
    {"silu", elementwise, "Mul(a, Sigmoid(a))"},
    {"softplus", elementwise, "Where(Greater(Mul(a, b), c), a, Div(Softplus(Mul(a, b)), b))"},
    {"gelu", gelu, NULL},
    {"leaky_relu", leaky_relu, NULL},

    {"eq", comparison, "Equal(a, b)"},
    {"ne", comparison, "Not(Equal(a, b))"},
    {"lt", comparison, "Less(a, b)"},
    {"le", comparison, "LessOrEqual(a, b)"},
    {"gt", comparison, "Greater(a, b)"},
    {"ge", comparison, "GreaterOrEqual(a, b)"},
    {"isnan", testing, "IsNaN(a)"},
    {"isinf", testing, "IsInf(a)"},
    {"isfinite", testing, "Less(Abs(a), inf)"},
    {"logical_not", logical, "Not(a)"},
    {"logical_and", logical, "And(a, b)"},
    {"logical_or", logical, "Or(a, b)"},
    {"logical_xor", logical, "Xor(a, b)"},
    {"where", where, NULL},
    {"masked_fill", masked_fill, NULL},
    {"cast", converted, NULL},
    {"tensor", converted, NULL},
    {"stop_gradient", converted, NULL},

    {"sum", reduction, "ReduceSum"},
    {"mean", reduction, "ReduceMean"},
    {"prod", reduction, "ReduceProd"},
    {"logsumexp", reduction, "ReduceLogSumExp"},
    {"any", any_or_all, "ReduceMax"},
    {"all", any_or_all, "ReduceMin"},
    {"var", variance, "a"},
    {"std", variance, "Sqrt(a)"},
    {"norm", norm, NULL},
    {"cumsum", cumsum, NULL},
    {"softmax", along_axis, "Softmax"},
    {"log_softmax", along_axis, "LogSoftmax"},

    {"argmax", arg_extreme, "ArgMax"},
    {"argmin", arg_extreme, "ArgMin"},
    {"topk", topk, NULL},
    {"sort", sort, "a"},
    {"argsort", sort, "b"},
    {0},
};
