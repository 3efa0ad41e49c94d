// interrupt.h: Ctrl-C, as something that long work asks about between its steps.
#pragma once

#include <stdatomic.h>

#include "lang/base/error.h"

// Starts as all zeros. A signal handler or another thread raises it.
typedef struct {
    atomic_bool is_raised;
    atomic_bool is_held; // a script watches for it, to stop at a place of its own choice
} Interrupt;

// Fails with ERROR_INTERRUPTED if the work should stop now. Accepts NULL.
static inline bool interrupt_check(const Interrupt *interrupt, Error *error) {
    if (!interrupt || !interrupt->is_raised || interrupt->is_held) return true;
    fail(error, "interrupted");
    return error_mark(error, ERROR_INTERRUPTED);
}
