// utf8.h: reading and writing UTF-8.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lang/base/text.h"

enum { REPLACEMENT_CHARACTER = 0xFFFD };

static inline bool utf8_is_continuation(char byte) { return ((unsigned char)byte & 0xC0) == 0x80; }

size_t utf8_count(const char *bytes, size_t length); // characters

// Where the character with this index starts; `length` if there are too few.
size_t utf8_offset(const char *bytes, size_t length, size_t index);

// Reads the character that the bytes start with and returns its length, or 0 if it is malformed.
size_t utf8_decode(const char *bytes, size_t length, uint32_t *code_point);

// The length of the longest prefix that is well formed.
size_t utf8_valid_length(const char *bytes, size_t length);

void text_add_code_point(Text *text, uint32_t code_point);
