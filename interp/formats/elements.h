// elements.h: streams a tensor's elements into a file.
#pragma once

#include "lang/base/output.h"
#include "lang/graph/origin.h"

// Writes the row-major bytes, holding a few megabytes of them at a time.
bool write_elements(Output *out, Origin *tensor, Error *err);
