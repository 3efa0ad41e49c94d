// number.h: reading numbers as Python does, whatever the locale.
//
// Both take the whole text, which may have a sign, and single underscores between its digits.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum { NUMBER_OK, NUMBER_MALFORMED, NUMBER_TOO_LARGE, NUMBER_NO_MEMORY } NumberStatus;

// The base is from 2 to 36, or 0 to go by a prefix such as 0x, as a literal does.
NumberStatus read_integer(const char *text, size_t length, int base, int64_t *integer);

// Decimal digits, `inf`, `infinity` or `nan`. What is too large becomes infinite. Only a text of
// over SHORT_REAL bytes takes memory.
enum { SHORT_REAL = 400 };
NumberStatus read_real(const char *text, size_t length, double *real);
