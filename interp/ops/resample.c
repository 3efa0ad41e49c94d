// resample.c: reading a tensor between its elements.
#include "interp/ops/args.h"

const Builtin resample_builtins[] = {
    {0},
};
