// builtins.h: the builtins for modules and the open model. For them, `call->host` is the Model.
#pragma once

#include "lang/eval/builtin.h"

extern const Builtin *const model_families[]; // ends with NULL
