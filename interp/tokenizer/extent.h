// extent.h: where in a text a token came from.
#pragma once

#include <stdint.h>

// Characters [begin, end) of the text that the caller gave. It is empty for white space, and for
// what a stage made up.
typedef struct {
    uint32_t begin, end;
} Extent;
