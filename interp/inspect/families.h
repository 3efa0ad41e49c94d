// families.h: the builtins that stand above the open model, for ModelOptions.families.
#pragma once

#include "lang/eval/builtin.h"

extern const Builtin *const inspecting_families[]; // sql, trace and plot; ends with NULL
