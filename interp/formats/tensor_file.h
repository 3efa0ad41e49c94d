// tensor_file.h: files of named tensors, whatever their format: .safetensors, .npz or PyTorch's.
//
// Reading goes by content, and adds lazy tensors to a set that the caller frees even on failure.
#pragma once

#include "interp/formats/kind.h"
#include "interp/formats/tensor_set.h"

bool kind_holds_tensors(FileKind kind);
bool is_tensor_file(const char *path); // false for a pipe, which it leaves unread

// Every tensor in the file. Those in PyTorch's nested containers get dotted names.
bool input_tensors(Input *input, TensorSet *set, Error *err);
bool tensor_file_read(const char *path, TensorSet *set, Error *err);

// Only the model's weights, if the file is a training checkpoint. `notes` then gets a line.
bool tensor_file_weights(const char *path, TensorSet *set, Text *notes, Error *err);

// Writing goes by the extension, which is .safetensors or .npz. The file is whole or absent.
bool is_tensor_file_name(const char *path);
bool tensor_file_write(const char *path, const TensorSet *set, Error *err);
