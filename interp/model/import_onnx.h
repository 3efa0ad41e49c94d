// import_onnx.h: an ONNX file as a model. It is turned into source, and that is what runs.
#pragma once

#include "interp/model/import.h"

bool is_onnx_file(const char *path);

// Loads it into a new model, whose weights stay in the file until they are used.
bool model_load_onnx(Model *model, const char *path);

// Makes a model file of it.
bool import_onnx(const Import *import, const ModelOptions *options, Error *err);
