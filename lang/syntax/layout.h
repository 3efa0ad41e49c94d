// layout.h: the one layout of a script, which `nnl fmt` gives it.
//
// It keeps every token, comment and line break, and decides the spaces and the indentation.
#pragma once

#include "lang/base/error.h"

// Fails on a syntax error.
bool layout_source(const Source *source, Text *out, Error *err);
