// table.h: a CSV file as a script's map from names to columns.
#pragma once

#include "interp/formats/columns.h"
#include "lang/eval/builtin.h"

// A column is an i64, f32 or bool tensor, or a list of str.
bool table_load(Graph *graph, Input *input, const TableOptions *options, Value *out, Error *err);

extern const Builtin table_builtins[];
