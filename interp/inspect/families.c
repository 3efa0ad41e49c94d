// families.c: the list of the builtins that look inside a model.
#include "interp/inspect/families.h"

#include "interp/inspect/plot_builtins.h"
#include "interp/inspect/trace_builtins.h"
#include "interp/sql/builtins.h"

const Builtin *const inspecting_families[] = {sql_builtins, trace_builtins, plot_builtins, NULL};
