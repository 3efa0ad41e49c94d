// patterns.c: finds the functions that an exporter has spelt out: gelu, silu, norms and attention.
//
// A pattern is matched backwards from its last node, which it rewrites. The others then go, unless
// something else reads them. Every helper accepts NULL, so a match is a plain chain of calls.
#include <math.h>
#include <string.h>

#include "interp/onnx/passes.h"
#include "interp/onnx/spelling.h"

static OnnxNode *made_by(const OnnxValue *value, const char *op) {
    return value && onnx_is(value->producer, op) ? value->producer : NULL;
}

static OnnxValue *argument_of(const OnnxValue *value, const char *op) {
    return made_by(value, op) ? onnx_input(value->producer, 0) : NULL;
}

static bool is_scalar(const OnnxValue *value, double *number) {
    return onnx_rank(value) == 0 && onnx_number(value, number);
}

static bool is_near(double a, double b) { return fabs(a - b) <= 1e-6 * fabs(b); }

// Whether an input is one number, which leaves the shape of the other input as it is.
static bool has_number(const OnnxNode *node, size_t input, double *number) {
    const OnnxValue *value = onnx_input(node, input);
    return onnx_number(value, number) &&
           (!onnx_rank(value) || onnx_rank(value) <= onnx_rank(onnx_input(node, 1 - input)));
}

// For `x op number`, or for Add and Mul `number op x`: gives x, and the number.
static OnnxValue *beside_number(const OnnxValue *value, const char *op, double *number) {
    const OnnxNode *node = made_by(value, op);
    if (!node) return NULL;
    if (has_number(node, 1, number)) return onnx_input(node, 0);
    bool commutes = onnx_is(node, "Add") || onnx_is(node, "Mul");
    return commutes && has_number(node, 0, number) ? onnx_input(node, 1) : NULL;
}

static OnnxValue *beside(const OnnxValue *value, const char *op, double wanted) {
    double number = 0;
    OnnxValue *x = beside_number(value, op, &number);
    return x && is_near(number, wanted) ? x : NULL;
}

// For `x op y` or `y op x`: gives y.
static OnnxValue *partner(const OnnxValue *value, const char *op, const OnnxValue *x) {
    const OnnxNode *node = made_by(value, op);
    if (!node || !x) return NULL;
    return onnx_input(node, 0) == x   ? onnx_input(node, 1)
           : onnx_input(node, 1) == x ? onnx_input(node, 0)
                                      : NULL;
}

static OnnxValue *scaled(const OnnxValue *value, double factor) {
    OnnxValue *x = beside(value, "Mul", factor);
    return x ? x : beside(value, "Div", 1 / factor);
}

static bool is_square(const OnnxValue *value, const OnnxValue *x) {
    return beside(value, "Pow", 2) == x || partner(value, "Mul", x) == x;
}

static bool rewrite(OnnxModel *model, OnnxNode *node, const char *op, const char *source,
                    OnnxValue *x) {
    return source && onnx_rewrite(model, node, op, source, &x, 1);
}

// ---- Activations

// The source of gelu, if `gate` is what makes x / 2 into it.
static const char *gelu_source(const OnnxValue *gate, const OnnxValue *x) {
    if (!x) return NULL;
    const OnnxValue *curve = beside(gate, "Add", 1);
    if (scaled(argument_of(curve, "Erf"), M_SQRT1_2) == x) return "gelu($0)";
    const OnnxValue *sum = scaled(argument_of(curve, "Tanh"), sqrt(M_2_PI));
    const OnnxValue *cube = scaled(partner(sum, "Add", x), 0.044715);
    bool is_cube = beside(cube, "Pow", 3) == x || is_square(partner(cube, "Mul", x), x);
    return is_cube ? "gelu($0, approximate = \"tanh\")" : NULL;
}

// Matches a * b, with the half of gelu in any of its three places.
static const char *find_activation(OnnxValue *a, OnnxValue *b, OnnxValue **x) {
    double half = 0;
    const OnnxNode *product = is_scalar(b, &half) && half == 0.5 ? made_by(a, "Mul") : NULL;
    const char *source = NULL;
    for (size_t i = 0; product && !source && i < 2; i++)
        source = gelu_source(onnx_input(product, 1 - i), *x = onnx_input(product, i));
    if (!source) source = gelu_source(b, *x = scaled(a, 0.5));
    if (!source) source = gelu_source(scaled(b, 0.5), *x = a);
    if (!source && a && argument_of(b, "Sigmoid") == a) source = "silu($0)";
    return source;
}

// ---- Norms

static bool is_last_axis(int64_t axis, const OnnxValue *x) {
    return axis == -1 || (axis >= 0 && axis == onnx_rank(x) - 1);
}

static OnnxValue *mean_of(const OnnxValue *value) {
    const OnnxNode *node = made_by(value, "ReduceMean");
    OnnxInts axes = node ? onnx_setting(node, "axes", 1) : (OnnxInts){0};
    return axes.count == 1 && onnx_int(node, "keepdims", 1) &&
                   is_last_axis(axes.items[0], onnx_input(node, 0))
               ? onnx_input(node, 0)
               : NULL;
}

static OnnxValue *inverse_of(const OnnxValue *value) {
    const OnnxNode *quotient = made_by(value, "Div");
    double one = 0;
    if (quotient && is_scalar(onnx_input(quotient, 0), &one) && one == 1)
        return onnx_input(quotient, 1);
    return argument_of(value, "Reciprocal");
}

// A norm keeps its settings as attributes, for the layer that a scale after it would make.
static bool add_setting(OnnxModel *model, OnnxNode *node, const char *name, double number) {
    OnnxAttribute attribute = {name, .type = ATTRIBUTE_FLOAT};
    return onnx_push(model, &attribute.floats, number) &&
           onnx_push(model, &node->attributes, attribute);
}

static const char *norm_source(OnnxModel *model, const char *start, double epsilon) {
    Text source = {0};
    text_format(&source, "%s, epsilon = ", start);
    spell_real(&source, epsilon, DTYPE_F32);
    text_add(&source, ")");
    return onnx_keep(model, &source);
}

// Matches x / root.
static bool find_norm(OnnxModel *model, OnnxNode *node, OnnxValue *x, const OnnxValue *root) {
    double epsilon = 0;
    if (!x || !is_square(mean_of(beside_number(argument_of(root, "Sqrt"), "Add", &epsilon)), x))
        return true;
    OnnxValue *uncentred = argument_of(x, "Sub");
    bool centres = uncentred && mean_of(onnx_input(x->producer, 1)) == uncentred;
    return rewrite(model, node, centres ? "LayerNorm*" : "RmsNorm*",
                   norm_source(model, centres ? "layer_norm($0" : "rms_norm($0", epsilon),
                   centres ? uncentred : x) &&
           add_setting(model, node, "epsilon", epsilon);
}

static bool is_filled(const OnnxValue *value, float wanted) {
    float elements[256];
    Origin *origin = value && value->constant ? value->constant->origin : NULL;
    Error ignored;
    if (!origin || origin->dtype != DTYPE_F32 || origin_bytes(origin) > sizeof elements ||
        !origin->read(origin, 0, origin_bytes(origin), elements, &ignored))
        return false;
    for (int64_t i = 0; i < shape_elements(&origin->shape); i++)
        if (elements[i] != wanted) return false;
    return true;
}

static const OnnxNode *list_of(const OnnxNode *reshape, size_t length) {
    const OnnxNode *list = reshape ? made_by(onnx_input(reshape, 1), "List*") : NULL;
    return list && list->inputs.count == length ? list : NULL;
}

static bool is_size(const OnnxValue *item, const OnnxValue *tensor, int axis) {
    double number = 0;
    return argument_of(item, "Size*") == tensor &&
           is_scalar(onnx_input(item->producer, 1), &number) && number == axis;
}

// Whether the file says that two tensors have one shape.
static bool are_said_alike(const OnnxType *a, const OnnxType *b) {
    bool are_alike = a->sizes && b->sizes && a->rank == b->rank;
    for (int i = 0; are_alike && i < a->rank; i++) {
        const OnnxSize *x = &a->sizes[i], *y = &b->sizes[i];
        are_alike = x->size == y->size &&
                    (x->size >= 0 || (x->name && y->name && strcmp(x->name, y->name) == 0));
    }
    return are_alike;
}

// PyTorch's GroupNorm is an InstanceNormalization of [batch, groups, -1].
static bool find_group_norm(OnnxModel *model, OnnxNode *node) {
    const OnnxNode *norm = made_by(onnx_input(node, 0), "InstanceNormalization");
    const OnnxNode *grouping = norm ? made_by(onnx_input(norm, 0), "Reshape") : NULL;
    const OnnxNode *sizes = list_of(grouping, 3);
    OnnxValue *x = sizes ? onnx_input(grouping, 0) : NULL;
    double groups = 0, rest = 0;
    if (!x || !is_size(onnx_input(sizes, 0), x, 0)) return true;
    if ((argument_of(onnx_input(node, 1), "Shape*") != x &&
         !are_said_alike(&x->type, &node->outputs.items[0]->type)) ||
        !is_scalar(onnx_input(sizes, 1), &groups) || !is_scalar(onnx_input(sizes, 2), &rest) ||
        !is_filled(onnx_input(norm, 1), 1) || !is_filled(onnx_input(norm, 2), 0) || rest != -1 ||
        groups < 1)
        return true;
    double epsilon = onnx_float(norm, "epsilon", 1e-5);
    const char *start = onnx_format(model, "group_norm($0, %.0f", groups);
    return start && rewrite(model, node, "GroupNorm*", norm_source(model, start, epsilon), x) &&
           add_setting(model, node, "epsilon", epsilon) &&
           add_setting(model, node, "groups", groups);
}

// ---- Attention

static OnnxValue *unscaled(OnnxValue *value, double *scale) {
    double number = 0;
    OnnxValue *x = beside_number(value, "Mul", &number);
    if (!x && (x = beside_number(value, "Div", &number))) number = 1 / number;
    if (!x || !(number > 0) || isinf(number)) return value;
    *scale *= number;
    return x;
}

// Some models scale their queries before they split them into heads. NULL if memory runs out.
static OnnxValue *unscaled_heads(OnnxModel *model, OnnxValue *heads, double *scale) {
    const OnnxNode *split = made_by(argument_of(heads, "Transpose"), "Reshape");
    OnnxValue *whole = split ? unscaled(onnx_input(split, 0), scale) : NULL;
    if (!whole || whole == onnx_input(split, 0)) return heads;
    const OnnxNode *steps[] = {split, heads->producer};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        const OnnxValue *old = steps[i]->outputs.items[0];
        whole = onnx_derive(model, old, steps[i]->op, steps[i]->source,
                            (OnnxValue *[]){whole, onnx_input(steps[i], 1)}, 2 - i);
        if (!whole) return NULL;
        whole->type = old->type;
        whole->producer->attributes = steps[i]->attributes;
    }
    return whole;
}

// The dynamo exporter turns keys [b, h, t, d] by way of [-1, t, d], to get [b, h, d, t].
static OnnxValue *turned_in_three_axes(const OnnxValue *turned) {
    const OnnxNode *back = made_by(turned, "Reshape"), *after = list_of(back, 4);
    const OnnxNode *turn = after ? made_by(onnx_input(back, 0), "Transpose") : NULL;
    const OnnxNode *merge = turn ? made_by(onnx_input(turn, 0), "Reshape") : NULL;
    const OnnxNode *before = list_of(merge, 3);
    OnnxValue *keys = before ? onnx_input(merge, 0) : NULL;
    OnnxInts order = turn ? onnx_setting(turn, "perm", 1) : (OnnxInts){0};
    if (onnx_rank(keys) != 4 || order.count != 3 || order.items[1] != 2 || order.items[2] != 1)
        return NULL;
    bool fits = is_size(onnx_input(before, 1), keys, 2) && is_size(onnx_input(before, 2), keys, 3);
    for (int axis = 0; axis < 4; axis++)
        fits = fits && is_size(onnx_input(after, (size_t)axis), keys, axis < 2 ? axis : 5 - axis);
    return fits ? keys : NULL;
}

// The tensor whose last two axes are swapped in `turned`; or NULL if memory runs out.
static OnnxValue *turn_back(OnnxModel *model, const OnnxNode *node, OnnxValue *turned) {
    const OnnxNode *turn = made_by(turned, "Transpose");
    OnnxInts order = turn ? onnx_setting(turn, "perm", 1) : (OnnxInts){0};
    OnnxValue *keys = turned_in_three_axes(turned);
    if (keys) return keys;
    OnnxAttribute perm = {"perm", .type = ATTRIBUTE_INTS};
    bool is_identity = true;
    for (size_t i = 0, last = order.count - 1; order.count > 1 && i <= last; i++) {
        if (!onnx_push(model, &perm.ints, order.items[i + 1 < last ? i : i == last ? i - 1 : last]))
            return NULL;
        is_identity = is_identity && perm.ints.items[i] == (int64_t)i;
    }
    if (perm.ints.count && is_identity) return turn->inputs.items[0];
    keys =
        perm.ints.count
            ? onnx_derive(model, node->outputs.items[0], "Transpose", NULL, turn->inputs.items, 1)
            : onnx_derive(model, node->outputs.items[0], "Turn*", "$0.mT", &turned, 1);
    if (!keys || (perm.ints.count && !onnx_push(model, &keys->producer->attributes, perm)))
        return NULL;
    keys->type = (OnnxType){turned->type.element, .has_rank = true, .rank = onnx_rank(turned)};
    return keys;
}

// PyTorch gives zeros for a query that may look nowhere, and so does `attention`.
static OnnxValue *unguarded(OnnxValue *weights) {
    const OnnxNode *guard = made_by(weights, "Where");
    double zero = 1;
    if (!guard || !onnx_number(onnx_input(guard, 1), &zero) || zero != 0 ||
        argument_of(onnx_input(guard, 0), "IsNaN") != onnx_input(guard, 2))
        return weights;
    return onnx_input(guard, 2);
}

static void give_name(OnnxValue *value, const char *name) {
    if (!value || !value->producer || value->hint) return;
    value->hint = name;
    value->is_named = true;
}

static bool write_attention(OnnxModel *model, OnnxNode *node, OnnxValue *inputs[4], double scale) {
    static const char *const names[] = {"query", "key", "value", "mask"};
    int64_t width = onnx_known_size(inputs[0], onnx_rank(inputs[0]) - 1);
    Text source = {0};
    text_format(&source, "attention($0, $1, $2%s", inputs[3] ? ", $3" : "");
    if (width <= 0 || !is_near(scale, 1 / sqrt((double)width))) {
        text_add(&source, ", scale = ");
        spell_real(&source, scale, DTYPE_F32);
    }
    text_add(&source, ")");
    for (size_t i = 0; i < COUNT_OF(names); i++) give_name(inputs[i], names[i]);
    const char *kept = onnx_keep(model, &source);
    return kept && onnx_rewrite(model, node, "Attention*", kept, inputs, inputs[3] ? 4 : 3);
}

// `attention` broadcasts keys over queries, but not queries, such as learned ones, over keys.
static bool may_broadcast(OnnxValue *queries, OnnxValue *turned) {
    for (int axis = 0; axis < onnx_rank(queries) - 2; axis++)
        if (onnx_known_size(queries, axis) == 1 && onnx_known_size(turned, axis) != 1) return true;
    return false;
}

// Matches softmax(scale * q @ k.mT + mask) @ v.
static bool find_attention(OnnxModel *model, OnnxNode *node) {
    OnnxValue *weights = unguarded(onnx_input(node, 0)), *values = onnx_input(node, 1),
              *mask = NULL;
    OnnxValue *scores = argument_of(weights, "Softmax");
    if (!scores || onnx_input(node, 0)->uses != 1 ||
        !is_last_axis(onnx_int(weights->producer, "axis", weights->producer->opset < 13 ? 1 : -1),
                      scores))
        return true;
    double scale = 1;
    const OnnxNode *sum = made_by(scores, "Add");
    for (size_t i = 0; sum && !mask && i < 2; i++) {
        double ignored = 1;
        if (!made_by(unscaled(onnx_input(sum, i), &ignored), "MatMul")) continue;
        scores = onnx_input(sum, i);
        mask = onnx_input(sum, 1 - i);
    }
    const OnnxNode *product = made_by(unscaled(scores, &scale), "MatMul");
    if (!product) return true;
    OnnxValue *queries = unscaled(onnx_input(product, 0), &scale);
    OnnxValue *turned = unscaled(onnx_input(product, 1), &scale);
    int rank = onnx_rank(queries);
    if (rank < 3 || onnx_rank(turned) != rank || onnx_rank(values) != rank ||
        onnx_rank(mask) > rank || queries->type.element != ONNX_F32 ||
        may_broadcast(queries, turned))
        return true;
    queries = unscaled_heads(model, queries, &scale);
    OnnxValue *keys = queries ? turn_back(model, node, turned) : NULL;
    return keys &&
           write_attention(model, node, (OnnxValue *[]){queries, keys, values, mask}, scale);
}

static bool find_pattern(void *context, OnnxNode *node) {
    OnnxModel *model = context;
    OnnxValue *a = onnx_input(node, 0), *b = onnx_input(node, 1), *x = NULL;
    if (!a || !b || !onnx_is_float(node->outputs.items[0])) return true;
    if (onnx_is(node, "MatMul")) return find_attention(model, node);
    if (onnx_is(node, "Reshape")) return find_group_norm(model, node);
    if (onnx_is(node, "Div")) return find_norm(model, node, a, b);
    if (!onnx_is(node, "Mul")) return true;
    const char *source = find_activation(a, b, &x);
    if (!source) source = find_activation(b, a, &x);
    if (source) return rewrite(model, node, "Activation*", source, x);
    return inverse_of(b) ? find_norm(model, node, a, inverse_of(b))
                         : find_norm(model, node, b, inverse_of(a));
}

bool onnx_find_patterns(OnnxModel *model) {
    return onnx_walk(model->graph, find_pattern, model) && onnx_tidy(model);
}
