// trace_builtins.h: the builtin `trace`. For it, `call->host` is the Model.
#pragma once

#include "lang/eval/builtin.h"

extern const Builtin trace_builtins[];
