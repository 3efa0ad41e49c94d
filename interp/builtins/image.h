// image.h: the builtins that read and resize images.
#pragma once

#include "lang/eval/builtin.h"

extern const Builtin image_builtins[];
