// operators.c: the table of operators.
#include "interp/onnx/operators.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers" // a row ends where it likes

static const OnnxOperator basic_operators[] = {
    {"Add", 7, 0, "2", "$0:operand + $1:operand"},
    {"Sub", 7, 0, "2", "$0:operand - $1:operand"},
    {"Mul", 7, 0, "2", "$0:operand * $1:operand"},
    {"Div", 7, 0, "2", "$0:operand / $1:operand", "float:0"},
    {"MatMul", 1, 0, "2", "$0 @ $1"},
    {"Relu", 6, 0, "1", "relu($0)"},
    {"Softmax", 13, 0, "1 axis:int=-1", "softmax($0)", "axis=-1"},
    {"Softmax", 13, 0, NULL, "softmax($0, axis = $axis)"},
    {"Cast", 6, 0, "1 to:dtype! saturate:bool round_mode:string", "$0.cast($to)"},
    {"Concat", 4, 0, "1.. axis:int!", "concat([$inputs], axis = $axis)"},
    {0},
};

const OnnxOperator *const onnx_operators[] = {basic_operators, NULL};
