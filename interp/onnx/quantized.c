// quantized.c: finds the five nodes that dynamic quantization makes of a product with a weight.
//
//     steps, scale, zero = DynamicQuantizeLinear(x)
//     y = Cast(MatMulInteger(steps, weight, zero, weight_zero)) * (scale * weight_scale)
//
// As one call they are a product of integers, which a bias or an activation after it can join.
#include "interp/onnx/passes.h"

typedef struct {
    OnnxModel *model;
    Table *files;
} Finder;

// The node that makes the value, if it is that operator and no other pass has taken it.
static const OnnxNode *made_by(const OnnxValue *value, const char *op) {
    return value && onnx_is(value->producer, op) && !value->producer->source ? value->producer
                                                                             : NULL;
}

// Fills in x, the weight, its scale and its zero point.
static bool match(const OnnxValue *sums, const OnnxValue *factor, OnnxValue *found[4]) {
    const OnnxNode *cast = made_by(sums, "Cast"), *scales = made_by(factor, "Mul");
    if (!cast || !scales || onnx_int(cast, "to", 0) != ONNX_F32) return false;
    const OnnxNode *product = made_by(onnx_input(cast, 0), "MatMulInteger");
    const OnnxNode *quantize =
        product ? made_by(onnx_input(product, 0), "DynamicQuantizeLinear") : NULL;
    if (!quantize || quantize->outputs.count != 3) return false;
    OnnxValue *const *made = quantize->outputs.items;
    size_t side = onnx_input(scales, 1) == made[1];
    found[0] = onnx_input(quantize, 0);
    found[1] = onnx_input(product, 1);
    found[2] = onnx_input(scales, 1 - side);
    found[3] = onnx_input(product, 3);
    return onnx_input(product, 0) == made[0] && onnx_input(scales, side) == made[1] &&
           onnx_input(product, 2) == made[2] && onnx_rank(found[1]) == 2 &&
           (onnx_rank(found[2]) == 0 || onnx_rank(found[2]) == 1);
}

static bool join(void *context, OnnxNode *node) {
    const Finder *finder = context;
    OnnxValue *a = onnx_input(node, 0), *b = onnx_input(node, 1), *found[4];
    if (!onnx_is(node, "Mul") || node->source || !(match(a, b, found) || match(b, a, found)))
        return true;
    return onnx_rewrite(finder->model, node, "DynamicMatMul*",
                        "onnx_dynamic_mat_mul($0, $1, $2, $3)", found, found[3] ? 4 : 3) &&
           onnx_set(finder->model, finder->files, "quantize", NULL);
}

bool onnx_join_quantized(OnnxModel *model, Table *files) {
    return onnx_walk(model->graph, join, &(Finder){model, files}) && onnx_tidy(model);
}
