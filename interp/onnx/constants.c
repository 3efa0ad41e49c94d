// constants.c: turns Constant nodes into constants, and drops nodes that do nothing.
#include <string.h>

#include "interp/onnx/passes.h"

static OnnxValue *floats_constant(OnnxModel *model, const OnnxAttribute *attribute) {
    size_t count = attribute->type == ATTRIBUTE_FLOAT ? 1 : attribute->floats.count;
    float *floats = onnx_alloc(model, (count + 1) * sizeof *floats);
    if (!floats) return NULL;
    dtype_convert(DTYPE_F32, floats, DTYPE_F64, attribute->floats.items, count);
    return onnx_constant(model, DTYPE_F32, attribute->type == ATTRIBUTE_FLOATS, floats, count);
}

static bool lift(OnnxModel *model, OnnxNode *node, OnnxValue *output) {
    if (node->attributes.count != 1)
        return fail(model->err, "the %s needs one attribute, its value", onnx_label(node).text);
    const OnnxAttribute *attribute = node->attributes.items;
    OnnxValue *made = NULL;
    switch (attribute->type) {
    case ATTRIBUTE_TENSOR: onnx_set_constant(output, attribute->tensor); return true;
    case ATTRIBUTE_INT: made = onnx_constant(model, DTYPE_I64, 0, attribute->ints.items, 1); break;
    case ATTRIBUTE_INTS:
        made = onnx_constant(model, DTYPE_I64, 1, attribute->ints.items, attribute->ints.count);
        break;
    case ATTRIBUTE_FLOAT:
    case ATTRIBUTE_FLOATS: made = floats_constant(model, attribute); break;
    default:
        return fail(model->err, "the attribute '%s' of the %s is not supported", attribute->name,
                    onnx_label(node).text);
    }
    if (made) onnx_set_constant(output, made->constant);
    return made != NULL;
}

static bool simplify(void *context, OnnxNode *node) {
    OnnxModel *model = context;
    OnnxValue *input = onnx_input(node, 0), *output = node->outputs.items[0];
    if (!onnx_is(node, "Constant") && !onnx_is(node, "Identity")) return true;
    if (node->outputs.count != 1 || node->inputs.count != onnx_is(node, "Identity"))
        return fail(model->err, "the %s has the wrong number of inputs or outputs",
                    onnx_label(node).text);
    if (!input) return lift(model, node, output);
    if (!input->is_initializer) {
        output->replacement = input;
        return true;
    }
    // PyTorch's exporter stores equal weights once, and names the others in this way.
    onnx_set_constant(output, input->constant);
    output->is_initializer = true;
    return true;
}

bool onnx_lift_constants(OnnxModel *model) {
    return onnx_walk(model->graph, simplify, model) && onnx_tidy(model);
}
