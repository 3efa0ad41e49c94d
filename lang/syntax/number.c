// number.c: reading numbers as Python does, whatever the locale.
#include "lang/syntax/number.h"

#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { NO_DIGIT = 36 };

static int digit_value(char c) {
    if (c >= '0' && c <= '9') return c - '0';
    if (c >= 'a' && c <= 'z') return c - 'a' + 10;
    if (c >= 'A' && c <= 'Z') return c - 'A' + 10;
    return NO_DIGIT;
}

static int prefix_base(const char *at, const char *end) {
    if (end - at < 2 || at[0] != '0') return 0;
    switch (at[1]) {
    case 'x':
    case 'X': return 16;
    case 'o':
    case 'O': return 8;
    case 'b':
    case 'B': return 2;
    default: return 0;
    }
}

static NumberStatus read_digits(const char *at, const char *end, int base, uint64_t *magnitude) {
    bool overflows = false;
    if (at == end) return NUMBER_MALFORMED;
    for (*magnitude = 0; at < end; at++) {
        if (*at == '_' && at + 1 < end) at++;
        int digit = digit_value(*at);
        if (digit >= base) return NUMBER_MALFORMED;
        overflows |= __builtin_mul_overflow(*magnitude, base, magnitude);
        overflows |= __builtin_add_overflow(*magnitude, digit, magnitude);
    }
    return overflows ? NUMBER_TOO_LARGE : NUMBER_OK;
}

NumberStatus read_integer(const char *text, size_t length, int base, int64_t *integer) {
    const char *at = text, *end = text + length;
    bool is_negative = at < end && *at == '-';
    if (at < end && (*at == '-' || *at == '+')) at++;
    if (at == end || *at == '_') return NUMBER_MALFORMED;

    int prefixed = prefix_base(at, end);
    if (prefixed && (base == 0 || base == prefixed)) {
        base = prefixed;
        at += 2;
    }
    bool looks_octal = base == 0 && *at == '0';
    uint64_t magnitude = 0;
    NumberStatus status = read_digits(at, end, base ? base : 10, &magnitude);
    if (status != NUMBER_OK) return status;
    if (looks_octal && magnitude) return NUMBER_MALFORMED;
    if (magnitude > (uint64_t)INT64_MAX + is_negative) return NUMBER_TOO_LARGE;
    *integer = (int64_t)(is_negative ? 0 - magnitude : magnitude);
    return NUMBER_OK;
}

// Copies the text without its underscores. Fails on what strtod would take but Python would not.
static bool copy_real(const char *text, size_t length, char *copy) {
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '_') {
            if (i == 0 || i + 1 == length) return false;
            if (digit_value(text[i - 1]) > 9 || digit_value(text[i + 1]) > 9) return false;
        } else if (text[i] && strchr("0123456789+-.eEinfatyINFATY", text[i])) {
            *copy++ = text[i];
        } else {
            return false;
        }
    }
    *copy = '\0';
    return length > 0;
}

NumberStatus read_real(const char *text, size_t length, double *real) {
    char small[SHORT_REAL + 1], *end = NULL;
    char *copy = length <= SHORT_REAL ? small : malloc(length + 1);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    NumberStatus status = copy && plain ? NUMBER_MALFORMED : NUMBER_NO_MEMORY;
    if (copy && plain && copy_real(text, length, copy)) {
        *real = strtod_l(copy, &end, plain);
        if (!*end) status = NUMBER_OK;
    }
    if (plain) freelocale(plain);
    if (copy != small) free(copy);
    return status;
}
