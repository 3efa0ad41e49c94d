// image.h: the builtins that change images.
#pragma once

#include "lang/eval/builtin.h"

extern const Builtin image_builtins[];
