// format.h: Python's format specifications, and the layout of tensors. Private to printing.
#pragma once

#include "lang/eval/print.h"

// [[fill]align][sign][z][#][0][width][grouping][.precision][type]. An absent letter is 0.
typedef struct {
    const char *text; // the whole of it, for messages
    char fill[5];     // a character, or empty
    char align, sign, grouping, type;
    bool drops_negative_zero, is_alternate, pads_with_zeros;
    int width, precision; // the precision is -1 when absent
} Spec;

bool spec_parse(const char *text, Spec *spec, Error *err);

// These fail when the specification does not suit the value.
bool format_integer(const Spec *spec, bool is_negative, uint64_t magnitude, Text *out, Error *err);
bool format_real(const Spec *spec, double x, Text *out, Error *err);
bool format_text(const Spec *spec, const char *bytes, size_t length, Text *out, Error *err);

static inline bool format_signed(const Spec *spec, int64_t x, Text *out, Error *err) {
    return format_integer(spec, x < 0, x < 0 ? 0 - (uint64_t)x : (uint64_t)x, out, err);
}

// As printf does with this conversion (e, f or g) in the C locale.
void print_decimal(double x, char conversion, int precision, bool is_alternate, Text *out);

// As nested lists. A specification, unless it is NULL, applies to each element.
bool print_tensor(Vm *vm, Node *node, const Spec *spec, Text *out);
