// operators.c: the families of operators.
#include "interp/onnx/operators.h"

const OnnxOperator *const onnx_operators[] = {
    onnx_math_operators,  onnx_reduce_operators, onnx_shape_operators, onnx_index_operators,
    onnx_image_operators, onnx_layer_operators,  onnx_data_operators,  NULL,
};
