// stdlib.h: the text of stdlib/**/*.nnl, which the build puts into the binary.
#pragma once

#include <stddef.h>

typedef struct {
    const char *name, *text; // a name is like "nn/linear.nnl"; text[length] is a NUL
    size_t length;
} StdlibFile;

// Sorted by name, as strcmp sorts. Ends with a NULL name.
extern const StdlibFile stdlib_files[];
