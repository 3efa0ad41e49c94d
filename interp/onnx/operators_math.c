// operators_math.c: arithmetic, logic, activations, casts and products of matrices.
#include "interp/onnx/operators.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers" // a row ends where it likes

// clang-format off
#define INFIX(symbol) "$0:operand " symbol " $1:operand"

// Before opset 7, `axis` may say where the axes of the second operand go.
#define ALIGNED(name, since, function)                                                             \
    {name, since, 6, "2 axis:int broadcast:bool", function "($0, $1)", "!has:axis", "math"},       \
    {name, since, 6, NULL, "onnx_aligned(" function ", $0, $1, $axis)", NULL, "math"}

// Before opset 13, all the axes from `axis` on count as one.
#define ALONG_AXIS(name, function, file)                                                           \
    {name, 1, 12, "1 axis:int=1", function "($0)", NULL, file, .applies = takes_last_axis},        \
    {name, 1, 12, NULL, "onnx_flattened(" function ", $0, $axis)", NULL, "math"},                  \
    {name, 13, 0, "1 axis:int=-1", function "($0$attributes)", NULL, file}
// clang-format on

#define ROUNDING " saturate:bool~ round_mode:string~" // of types that nnl does not have

static bool takes_last_axis(const OnnxNode *node) {
    int64_t axis = onnx_int(node, "axis", 1);
    return axis == -1 || (axis >= 0 && axis == onnx_rank(onnx_input(node, 0)) - 1);
}

const OnnxOperator onnx_math_operators[] = {
    ALIGNED("Add", 6, "add"),
    {"Add", 7, 0, "2", INFIX("+")},
    ALIGNED("Sub", 6, "sub"),
    {"Sub", 7, 0, "2", INFIX("-")},
    ALIGNED("Mul", 6, "mul"),
    {"Mul", 7, 0, "2", INFIX("*")},
    ALIGNED("Div", 6, "onnx_div"),
    {"Div", 7, 0, "2", INFIX("/"), "float:0"},
    {"Div", 7, 0, NULL, INFIX("/"), "float:1"},
    {"Div", 7, 0, NULL, "onnx_div($0:operand, $1:operand)", NULL, "math"},
    ALIGNED("Pow", 1, "onnx_pow"),
    {"Pow", 7, 0, "2", "$0 ** $1:number", "float:0 const:1 rank:1=0"},
    {"Pow", 7, 0, NULL, "onnx_pow($0, $1)", NULL, "math"},
    {"Mod", 10, 0, "2 fmod:bool=false", INFIX("%"), "fmod=false"},
    {"Mod", 10, 0, NULL, "fmod($0, $1)"},
    {"Sum", 6, 0, "1..", INFIX("+"), "has:1 !has:2"},
    {"Sum", 6, 0, NULL, "sum([$inputs])"},
    {"Max", 6, 0, "1..", "max($0:operand, $1:operand)", "has:1 !has:2"},
    {"Max", 6, 0, NULL, ONNX_CALL("max"), NULL, "math"},
    {"Min", 6, 0, "1..", "min($0:operand, $1:operand)", "has:1 !has:2"},
    {"Min", 6, 0, NULL, ONNX_CALL("min"), NULL, "math"},
    {"Mean", 6, 0, "1..", ONNX_CALL("mean"), NULL, "math"},
    {"Clip", 6, 10, "1 min:float max:float", "$0.clamp($min, $max)"},
    {"Clip", 11, 0, "1..3", "clamp($0:operand, $1:operand, $2:operand)"},

    {"Abs", 6, 0, "1", "abs($0)"},
    {"Neg", 6, 0, "1", "-$0"},
    {"Sign", 9, 0, "1", "sign($0)"},
    {"Ceil", 6, 0, "1", "ceil($0)"},
    {"Floor", 6, 0, "1", "floor($0)"},
    {"Round", 11, 0, "1", "round($0)"},
    {"Reciprocal", 6, 0, "1", "1 / $0"},
    {"Sqrt", 6, 0, "1", "sqrt($0)"},
    {"Exp", 6, 0, "1", "exp($0)"},
    {"Log", 6, 0, "1", "log($0)"},
    {"Erf", 9, 0, "1", "erf($0)", "!integer:0"},
    {"Sin", 7, 0, "1", "sin($0)"},
    {"Cos", 7, 0, "1", "cos($0)"},
    {"Tan", 7, 0, "1", "tan($0)"},
    {"Asin", 7, 0, "1", "asin($0)"},
    {"Acos", 7, 0, "1", "acos($0)"},
    {"Atan", 7, 0, "1", "atan($0)"},
    {"Sinh", 9, 0, "1", "sinh($0)"},
    {"Cosh", 9, 0, "1", "cosh($0)"},
    {"Tanh", 6, 0, "1", "tanh($0)"},
    {"Asinh", 9, 0, "1", "asinh($0)"},
    {"Acosh", 9, 0, "1", "acosh($0)"},
    {"Atanh", 9, 0, "1", "atanh($0)"},

    ALIGNED("Equal", 1, "eq"),
    {"Equal", 7, 0, "2", INFIX("==")},
    ALIGNED("Less", 1, "lt"),
    {"Less", 7, 0, "2", INFIX("<")},
    ALIGNED("Greater", 1, "gt"),
    {"Greater", 7, 0, "2", INFIX(">")},
    {"LessOrEqual", 12, 0, "2", INFIX("<=")},
    {"GreaterOrEqual", 12, 0, "2", INFIX(">=")},
    {"IsNaN", 9, 0, "1", "isnan($0)"},
    {"IsInf", 10, 0, "1 detect_negative:bool=true detect_positive:bool=true", "isinf($0)",
     "detect_negative=true detect_positive=true"},
    {"IsInf", 10, 0, NULL, ONNX_CALL("is_inf"), NULL, "math"},
    {"Where", 9, 0, "3", "where($0, $1:operand, $2:operand)"},
    {"Not", 1, 0, "1", "~$0"},
    ALIGNED("And", 1, "logical_and"),
    {"And", 7, 0, "2", "$0 & $1"},
    ALIGNED("Or", 1, "logical_or"),
    {"Or", 7, 0, "2", "$0 | $1"},
    ALIGNED("Xor", 1, "logical_xor"),
    {"Xor", 7, 0, "2", "$0 ^ $1"},
    {"BitwiseNot", 18, 0, "1", "~$0"},
    {"BitwiseAnd", 18, 0, "2", INFIX("&")},
    {"BitwiseOr", 18, 0, "2", INFIX("|")},
    {"BitwiseXor", 18, 0, "2", INFIX("^")},
    {"BitShift", 11, 0, "2 direction:LEFT|RIGHT!", INFIX("<<"), "direction=\"LEFT\""},
    {"BitShift", 11, 0, NULL, INFIX(">>")},

    {"Relu", 6, 0, "1", "relu($0)"},
    {"LeakyRelu", 6, 0, "1 alpha:float=0.01", "leaky_relu($0, $alpha)"},
    {"PRelu", 6, 6, "2", "prelu($0, $1.flatten())"},
    {"PRelu", 7, 0, "2", ONNX_CALL("prelu"), NULL, "math"},
    {"ThresholdedRelu", 10, 0, "1 alpha:float=1.0", "threshold($0, $alpha, 0)"},
    {"Elu", 6, 0, "1 alpha:float=1.0", "elu($0$attributes)"},
    {"Celu", 12, 0, "1 alpha:float=1.0", "celu($0$attributes)"},
    {"Selu", 6, 0, "1 alpha:float=1.6732632 gamma:float=1.050701", "$gamma * elu($0, $alpha)"},
    {"Gelu", 20, 0, "1 approximate:none|tanh=\"none\"", "gelu($0$attributes)"},
    {"Sigmoid", 6, 0, "1", "sigmoid($0)"},
    {"HardSigmoid", 6, 0, "1 alpha:float=0.2 beta:float=0.5", "clamp($alpha * $0 + $beta, 0, 1)"},
    {"Swish", 24, 0, "1 alpha:float=1.0", "silu($0)", "alpha=1.0"},
    {"Swish", 24, 0, NULL, ONNX_CALL("swish"), NULL, "math"},
    {"HardSwish", 14, 0, "1", "hardswish($0)"},
    {"Mish", 18, 0, "1", "mish($0)"},
    {"Softplus", 1, 0, "1", "softplus($0)"},
    {"Softsign", 1, 0, "1", "softsign($0)"},
    {"Shrink", 9, 0, "1 lambd:float bias:float", ONNX_CALL("shrink"), NULL, "math"},
    ALONG_AXIS("Softmax", "softmax", NULL),
    ALONG_AXIS("LogSoftmax", "log_softmax", NULL),
    ALONG_AXIS("Hardmax", "onnx_hardmax", "math"),

    {"Cast", 6, 0, "1 to:dtype!" ROUNDING, "$0.cast($to)"},
    {"CastLike", 15, 0, "2" ROUNDING, "$0.cast($1.dtype)"},
    {"BitCast", 26, 0, "1 to:dtype!", "$0.bitcast($to)"},

    {"MatMul", 1, 0, "2", "$0 @ $1"},
    {"Gemm", 1, 0,
     "2..3 alpha:float=1.0 beta:float=1.0 transA:bool=false transB:bool=false broadcast:bool~",
     ONNX_CALL("gemm"), NULL, "math"},
    {"Einsum", 12, 0, "1.. equation:string!", "einsum($equation, $inputs)"},
    {"Det", 11, 0, "1", ONNX_CALL("det"), NULL, "math"},
    {0},
};
