// read.h: what the two halves of the reader share. Others need only onnx_read, in graph.h.
#pragma once

#include "interp/onnx/graph.h"
#include "interp/onnx/wire.h"

typedef struct {
    OnnxModel *model;
    Input *input;
    const uint8_t *start; // of the file, which is mapped
    Table data_files;     // the Inputs of external data, by location
    int depth;            // of subgraphs
} OnnxReader;

bool onnx_read_string(OnnxReader *reader, Field field, const char **string);
bool onnx_read_entry(OnnxReader *reader, Wire message, const char **key, const char **value);

// read_tensor.c
bool onnx_read_tensor(OnnxReader *reader, Wire message, OnnxTensor **tensor);
bool onnx_read_sparse_tensor(OnnxReader *reader, Wire message, OnnxTensor **tensor);
