// training.c: checkpoints and metrics, from a script.
#include "interp/model/training.h"

const Builtin training_builtins[] = {{0}};
