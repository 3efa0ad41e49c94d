// infer.c: works out element types and ranks, where the file does not give them.
//
// What it knows only lets the source be plainer, so it leaves unknown whatever takes more than a
// line to work out. It must never be wrong.
#include <stdio.h>
#include <string.h>

#include "interp/onnx/passes.h"

#define LIKE_INPUT                                                                                 \
    " Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization Ceil Celu Clip Conv ConvTranspose "  \
    "Cos Cosh CumSum Dropout Elu Erf Exp Floor Gelu GlobalAveragePool GlobalMaxPool AveragePool "  \
    "GroupNormalization HardSigmoid HardSwish InstanceNormalization LRN LayerNormalization "       \
    "LeakyRelu Log LogSoftmax MaxPool Mish Neg Not PRelu Pad Reciprocal Relu Resize Round "        \
    "ScatterElements ScatterND Selu Sigmoid Sign Sin Sinh Slice Softmax Softplus Softsign Split "  \
    "Sqrt Tan Tanh Tile TopK Transpose Trilu Upsample Concat GatherElements Attention "
#define ARITHMETIC " Add Div Max Mean Min Mod Mul Pow Sub Sum "
#define LOGIC " And Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Or Xor "
#define MOVING " Einsum Expand Flatten Gather GatherND Gemm MatMul Range Reshape Squeeze Unsqueeze "

static bool is_among(const OnnxNode *node, const char *ops) {
    char word[48];
    snprintf(word, sizeof word, " %s ", node->op);
    return strstr(ops, word) != NULL;
}

static int element_at(const OnnxNode *node, size_t input) {
    return onnx_input(node, input) ? node->inputs.items[input]->type.element : 0;
}

static int infer_element(const OnnxNode *node) {
    const OnnxAttribute *value = onnx_attribute(node, "value");
    if (is_among(node, LIKE_INPUT MOVING ARITHMETIC) || starts_with(node->op, "Reduce")) {
        bool are_alike = is_among(node, " Add Div MatMul Mul Sub ");
        return element_at(node, 0) || !are_alike ? element_at(node, 0) : element_at(node, 1);
    }
    if (is_among(node, LOGIC)) return ONNX_BOOL;
    if (is_among(node, " ArgMax ArgMin NonZero Shape Size ")) return ONNX_I64;
    if (is_among(node, " ConvInteger MatMulInteger ")) return ONNX_I32;
    if (is_among(node, " Where CastLike ")) return element_at(node, 1);
    if (onnx_is(node, "Cast")) return (int)(onnx_int(node, "to", 0) & INT32_MAX);
    if (onnx_is(node, "ConstantOfShape"))
        return !value ? ONNX_F32 : value->tensor ? value->tensor->element : 0;
    if (is_among(node, " DequantizeLinear ") && !onnx_attribute(node, "output_dtype"))
        return element_at(node, 1);
    if (is_among(node, " RandomNormalLike RandomUniformLike ") && !onnx_attribute(node, "dtype"))
        return element_at(node, 0);
    return 0;
}

// Of a value of rank 1; or -1.
static int64_t length_of(const OnnxValue *value) {
    if (onnx_rank(value) != 1) return -1;
    if (value->constant) return value->constant->shape.size[0];
    return value->type.sizes ? value->type.sizes[0].size : -1;
}

static int64_t broadcast_rank(const OnnxNode *node) {
    int rank = 0;
    for (size_t i = 0; i < node->inputs.count; i++) {
        if (onnx_rank(node->inputs.items[i]) < 0) return -1;
        if (onnx_rank(node->inputs.items[i]) > rank) rank = onnx_rank(node->inputs.items[i]);
    }
    return rank;
}

static int64_t infer_rank(const OnnxNode *node) {
    int64_t first = onnx_rank(onnx_input(node, 0)), second = onnx_rank(onnx_input(node, 1));
    int64_t length = length_of(onnx_input(node, 1));
    OnnxInts axes = onnx_setting(node, "axes", 1);
    if (is_among(node, " Conv ConvTranspose ")) return second;
    if (is_among(node, LIKE_INPUT " Cast CastLike DequantizeLinear QuantizeLinear "
                                  "DynamicQuantizeLinear RandomNormalLike RandomUniformLike "))
        return first;
    if (is_among(node, ARITHMETIC LOGIC "Where ")) return broadcast_rank(node);
    if (is_among(node, " Range Shape ")) return 1;
    if (is_among(node, " Flatten Gemm NonZero ")) return 2;
    if (onnx_is(node, "Size")) return 0;
    if (onnx_is(node, "Reshape")) return length;
    if (onnx_is(node, "ConstantOfShape")) return length_of(onnx_input(node, 0));
    if (first < 0) return -1;
    if (onnx_is(node, "Expand")) return length < 0 || length > first ? length : first;
    if (onnx_is(node, "Gather")) return second < 0 ? -1 : first + second - 1;
    if (is_among(node, " MatMul MatMulInteger "))
        return first < 2 || second < 2 ? -1 : first > second ? first : second;
    if (starts_with(node->op, "Reduce") && onnx_int(node, "keepdims", 1)) return first;
    if (!axes.count) return -1;
    if (onnx_is(node, "Unsqueeze")) return first + (int64_t)axes.count;
    if (onnx_is(node, "Squeeze") || starts_with(node->op, "Reduce"))
        return first - (int64_t)axes.count;
    return -1;
}

static void complete(OnnxValue *value, int element, int64_t rank) {
    if (!value || value->type.is_sequence) return;
    if (!value->type.element) value->type.element = element;
    if (value->type.has_rank || rank < 0 || rank > MAX_RANK) return;
    value->type.has_rank = true;
    value->type.rank = (int)rank;
}

void onnx_infer_type(OnnxNode *node) {
    if (*node->domain) return;
    int element = infer_element(node);
    int64_t rank = infer_rank(node);
    size_t count = onnx_is(node, "Split") ? node->outputs.count : 1;
    for (size_t i = 0; i < count; i++) complete(node->outputs.items[i], element, rank);
    if (onnx_is(node, "DynamicQuantizeLinear") && node->outputs.count > 1)
        complete(node->outputs.items[1], ONNX_F32, 0);
}
