// plot_builtins.c: the builtin `plot`.
#include "interp/inspect/plot_builtins.h"

const Builtin plot_builtins[] = {{0}};
