// environment.h: environment variables, where an empty one counts as not set.
#pragma once

#include <stdlib.h>

static inline const char *environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}
