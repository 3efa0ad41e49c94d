// analyzer.h: tells clang-tidy what it cannot see from one file, that the functions which record
// an error return false. `make lint` includes it ahead of each file that may call them.
#pragma once

#include "lang/base/error.h"

#define fail(...) (fail(__VA_ARGS__), false)
#define fail_at(...) (fail_at(__VA_ARGS__), false)
#define fail_errno(...) (fail_errno(__VA_ARGS__), false)
#define fail_memory(...) (fail_memory(__VA_ARGS__), false)
#define error_prefix(...) (error_prefix(__VA_ARGS__), false)
#define error_append(...) (error_append(__VA_ARGS__), false)
#define error_locate(...) (error_locate(__VA_ARGS__), false)
#define error_mark(...) (error_mark(__VA_ARGS__), false)
