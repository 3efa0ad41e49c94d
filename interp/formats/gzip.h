// gzip.h: reads a file whether or not it is gzipped.
#pragma once

#include "interp/formats/input.h"

// As input_open(), but a gzip file is first unpacked into a temporary one.
Input *input_open_unpacked(const char *path, Error *err);
