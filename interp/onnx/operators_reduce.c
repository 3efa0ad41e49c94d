// operators_reduce.c: reductions, running totals and ranking.
#include "interp/onnx/operators.h"
#include "interp/onnx/spelling.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers" // a row ends where it likes

// The axes are an attribute in early opsets, and an input in later ones.
#define AXES_GIVEN "1 axes:ints keepdims:bool=true"
#define AXES_READ "1..2 keepdims:bool=true noop_with_empty_axes:bool=false"
#define GENERAL(function) "onnx_reduce_" function "($0, $1:list$attributes)", NULL, "reduce"

// clang-format off
#define REDUCE(name, function)                                                                     \
    {name, 1, 17, AXES_GIVEN, GENERAL(function)},                                                  \
    {name, 18, 0, AXES_READ, GENERAL(function)}

#define FIND(name, function)                                                                       \
    {name, 1, 0, "1 axis:int=0 keepdims:bool=true select_last_index:bool=false",                   \
     "$0." function "(axis = $axis, keepdims = $keepdims)", "select_last_index=false"},            \
    {name, 1, 0, NULL, "onnx_last_index(" function ", $0, $axis, $keepdims)", NULL, "reduce"}
// clang-format on

#define RUNNING "2 exclusive:bool=false reverse:bool=false"

// Whether nnl's own sum or mean keeps the dtype, and can be told the axes.
static bool is_plain(const OnnxNode *node) {
    const OnnxValue *x = onnx_input(node, 0);
    bool keeps_dtype =
        onnx_is_float(x) || (x && x->type.element == ONNX_I64 && onnx_is(node, "ReduceSum"));
    return keeps_dtype && onnx_setting(node, "axes", 1).count > 0;
}

static void write_plain(const OnnxNode *node, Text *source) {
    OnnxInts axes = onnx_setting(node, "axes", 1);
    text_format(source, "$0.%s(axis = ", onnx_is(node, "ReduceSum") ? "sum" : "mean");
    if (axes.count == 1)
        spell_integer(source, axes.items[0]);
    else
        spell_integers(source, axes.items, axes.count);
    text_add(source, onnx_int(node, "keepdims", 1) ? ", keepdims = true)" : ")");
}

const OnnxOperator onnx_reduce_operators[] = {
    {"ReduceSum", 1, 12, AXES_GIVEN, .applies = is_plain, .write = write_plain},
    {"ReduceSum", 1, 12, NULL, GENERAL("sum")},
    {"ReduceSum", 13, 0, AXES_READ, .applies = is_plain, .write = write_plain},
    {"ReduceSum", 13, 0, NULL, GENERAL("sum")},
    {"ReduceMean", 1, 17, AXES_GIVEN, .applies = is_plain, .write = write_plain},
    {"ReduceMean", 18, 0, AXES_READ, .applies = is_plain, .write = write_plain},
    REDUCE("ReduceMean", "mean"),
    REDUCE("ReduceProd", "prod"),
    REDUCE("ReduceMax", "max"),
    REDUCE("ReduceMin", "min"),
    REDUCE("ReduceSumSquare", "sum_square"),
    REDUCE("ReduceL1", "l1"),
    REDUCE("ReduceL2", "l2"),
    REDUCE("ReduceLogSum", "log_sum"),
    REDUCE("ReduceLogSumExp", "log_sum_exp"),

    {"CumSum", 11, 0, RUNNING, "$0.cumsum($1:number)", "float:0 exclusive=false reverse=false"},
    {"CumSum", 11, 0, NULL, "onnx_cum_sum($0, $1:number$attributes)", NULL, "reduce"},
    {"CumProd", 26, 0, RUNNING, "onnx_cum_prod($0, $1:number$attributes)", NULL, "reduce"},

    FIND("ArgMax", "argmax"),
    FIND("ArgMin", "argmin"),
    {"TopK", 1, 9, "1 k:int! axis:int=-1", "topk($0$attributes)", .results = 2},
    {"TopK", 10, 0, "2 axis:int=-1 largest:bool=true sorted:bool~",
     "topk($0, $1:number$attributes)", .results = 2},
    {0},
};
