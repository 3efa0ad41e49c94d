// print.h: values as text. These fail into vm_error(vm); check the Text once, at the end.
#pragma once

#include "lang/eval/builtin.h"

// As `print` and `str` show a value: text is bare at the top, and quoted inside a list or a map.
bool print_value(Vm *vm, Value value, Text *out);

// As `repr` does. For none, bools, numbers, dtypes, text, and lists and maps of them, this is
// source that evaluates to an equal value, whatever the text holds.
bool print_source(Vm *vm, Value value, Text *out);

// As `f"{value:spec}"` does, with Python's format specifications.
bool print_formatted(Vm *vm, Value value, const char *spec, Text *out);

// The shortest digits that read back as `x`, laid out as Python does: 1.0, 1e-05, inf, nan.
void print_float(double x, Text *out);

// "<fn name>" for a function, and "Linear(d_input = 3, ...)" for a module. Defined beside those.
bool function_print(Vm *vm, const struct Function *function, Text *out);
bool module_print(Vm *vm, struct Module *module, Text *out);
