// json_slice.h: walks JSON text in place, for the parts of a file that are too long to be parsed.
//
// A tree of a vocabulary's 100,000 strings takes longer to build than all else in loading it. The
// walk is safe on any bytes, but it does not check commas and colons.
#pragma once

#include "lang/base/text.h"

// One value's text, or what is left of a container's. It is empty when there is no such value.
typedef struct {
    const char *begin, *end;
} JsonSlice;

static inline bool json_slice_starts(JsonSlice slice, char first) {
    return slice.begin < slice.end && *slice.begin == first;
}

// Takes the next value off the front. An object's keys and values come in turn.
bool json_slice_next(JsonSlice *rest, JsonSlice *value);

JsonSlice json_slice_inside(JsonSlice container); // between the brackets
JsonSlice json_slice_member(JsonSlice object, const char *key);

// These return false on any other kind of value. The first replaces what `out` held.
bool json_slice_string(JsonSlice slice, Text *out);
bool json_slice_natural(JsonSlice slice, long long *number);
