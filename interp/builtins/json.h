// json.h: a script's values as JSON, and back.
//
// A float stays a float and reads back exactly; an infinity is 1e999. Paths and dtypes become
// strings, ranges and tensors become arrays, and a key that is no text is quoted, as in Python.
#pragma once

#include "interp/formats/json.h"
#include "lang/eval/builtin.h"

typedef struct {
    int indent;    // spaces for each level; 0 writes one line
    bool keep_nan; // as NaN, which reads back but is not strictly JSON; otherwise as null
} JsonStyle;

bool value_to_json(Vm *vm, Value value, JsonStyle style, Text *out); // fails into vm_error(vm)

bool value_from_json(const char *text, size_t length, Value *out, Error *err);
bool value_of_json(json_t *json, Value *out, Error *err);

extern const Builtin json_builtins[];
