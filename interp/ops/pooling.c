// pooling.c: the largest or the mean of each window.
#include "interp/ops/args.h"

const Builtin pooling_builtins[] = {
    {0},
};
