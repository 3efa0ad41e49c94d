// ops.h: the tensor functions that scripts call. Each checks its arguments and adds graph nodes.
#pragma once

#include "lang/eval/builtin.h"

// Ends with NULL, and each family ends with an empty Builtin.
extern const Builtin *const tensor_builtins[];
