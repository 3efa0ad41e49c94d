// builtins.h: the builtin `sql`. For it, `call->host` is the Model.
#pragma once

#include "lang/eval/builtin.h"

extern const Builtin sql_builtins[];
