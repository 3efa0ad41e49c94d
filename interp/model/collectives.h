// collectives.h: the builtins by which the ranks of a job work together. Their host is the Model.
#pragma once

#include "lang/eval/builtin.h"

extern const Builtin collective_builtins[];
