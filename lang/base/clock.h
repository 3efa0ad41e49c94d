// clock.h: seconds on a clock that never goes back, for timing.
#pragma once

#include <time.h>

static inline double seconds_now(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now); // fails only for a clock that the system lacks
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
