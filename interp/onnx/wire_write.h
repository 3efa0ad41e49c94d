// wire_write.h: adds fields to a protocol buffer, which is held as a Text.
#pragma once

#include "interp/onnx/wire.h"
#include "lang/base/text.h"

void wire_add_integer(Text *message, int field, int64_t value);
void wire_add_float(Text *message, int field, float value);
void wire_add_string(Text *message, int field, const char *string);
void wire_add_message(Text *message, int field, Text *inner); // frees `inner`

// Starts a field whose `length` bytes the caller will write later.
void wire_add_header(Text *message, int field, uint64_t length);
