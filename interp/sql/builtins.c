// builtins.c: the builtin `sql`.
#include "interp/sql/builtins.h"

const Builtin sql_builtins[] = {{0}};
