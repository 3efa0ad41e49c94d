// asset.h: a module's `asset` as the kind and bytes that a model file stores.
//
//   kind        bytes
//   text        a str, as it is
//   json        any other value that JSON gives back unchanged
//   tokenizer   its tokenizer.json
//   tensor      a line such as {"dtype": "f32", "shape": [2, 3]}, then the row-major elements
#pragma once

#include "lang/eval/builtin.h"

// `bytes` starts empty, and `*kind` is static. Fails into vm_error(vm) on a value of no such kind.
bool asset_encode(Vm *vm, Value value, const char **kind, Text *bytes);

// Copies what it needs. A tokenizer is not parsed until it is first used.
bool asset_decode(Graph *graph, const char *kind, const void *bytes, size_t size, Value *out,
                  Error *err);
