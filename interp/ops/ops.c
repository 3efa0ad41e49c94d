// ops.c: the list of families.
#include "interp/ops/ops.h"

extern const Builtin arithmetic_builtins[], attention_builtins[], cast_builtins[], conv_builtins[],
    create_builtins[], element_builtins[], fft_builtins[], gradient_builtins[],
    activation_builtins[], index_builtins[], join_builtins[], logic_builtins[], matmul_builtins[],
    dynamic_builtins[], norm_builtins[], pooling_builtins[], random_builtins[], reduce_builtins[],
    resample_builtins[], sort_builtins[], subscript_builtins[], unary_builtins[], view_builtins[],
    watch_builtins[];

const Builtin *const tensor_builtins[] = {
    create_builtins,
    random_builtins,
    cast_builtins,
    view_builtins,
    join_builtins,
    subscript_builtins,
    index_builtins,
    arithmetic_builtins,
    logic_builtins,
    unary_builtins,
    reduce_builtins,
    sort_builtins,
    matmul_builtins,
    conv_builtins,
    norm_builtins,
    attention_builtins,
    fft_builtins,
    element_builtins,
    pooling_builtins,
    resample_builtins,
    activation_builtins,
    gradient_builtins,
    watch_builtins,
    dynamic_builtins,
    NULL,
};
