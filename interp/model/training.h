// training.h: the builtins that `fit` is written on. For them, `call->host` is the Model.
#pragma once

#include "lang/eval/builtin.h"

extern const Builtin training_builtins[];
