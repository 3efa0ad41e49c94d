// trace_builtins.c: the builtin `trace`.
#include "interp/inspect/trace_builtins.h"

const Builtin trace_builtins[] = {{0}};
