// files.h: files as a script's values, and the builtins for files, JSON, audio and tokenizers.
#pragma once

#include "interp/formats/input.h"
#include "interp/formats/tensor_set.h"
#include "lang/eval/builtin.h"

// Their families, and then NULL. For all of them, `call->host` is the `Access *`.
extern const Builtin *const file_families[];

enum { DEFAULT_SAMPLE_RATE = 16000 };

// What `load` and `save` do once access is granted. A sample rate of 0 keeps the file's own.
bool value_load(Graph *graph, const char *path, int64_t sample_rate, Value *out, Error *err);
bool value_save(Vm *vm, Value value, const char *path);

// A new origin for the node's elements. Unless they already lie in one, the node is run when the
// origin is first read, so the origin must not outlive the evaluator.
Origin *origin_of_node(Vm *vm, Node *node);

// Makes a tensor of the array, and takes that, which is NULL after a failure.
bool load_array(Graph *graph, Origin *array, Value *out, Error *err);

// A map from names to tensors that load on first use.
bool map_of_tensors(Graph *graph, const TensorSet *set, Value *out, Error *err);

// Opens the file that a builtin's first argument names, if the script may read it; or gives NULL.
Input *open_argument(Call *call);
