// plot_builtins.h: the builtin `plot`. For it, `call->host` is the Model.
#pragma once

#include "lang/eval/builtin.h"

extern const Builtin plot_builtins[];
