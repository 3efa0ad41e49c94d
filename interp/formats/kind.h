// kind.h: tells what a file is from its content, whatever its name.
#pragma once

#include "interp/formats/input.h"

typedef enum {
    FILE_TEXT,
    FILE_JSON, // text that starts like a JSON array or object, or is named *.json
    FILE_SQLITE,
    FILE_SAFETENSORS,
    FILE_NPY,
    FILE_AUDIO,
    FILE_EMPTY,

    // The rest are told apart only so that they can be refused by name.
    FILE_FOLDER,
    FILE_LFS_POINTER,
    FILE_HTML,
    FILE_PYTORCH,
    FILE_PICKLE,
    FILE_ZIP,
    FILE_GZIP,
    FILE_GGUF,
    FILE_ONNX,
    FILE_IMAGE,
    FILE_MP4, // M4A and MOV too
    FILE_WEBM,
    FILE_AAC,
    FILE_UNKNOWN,
} FileKind;

// These fail only when the file cannot be read. The second uses up a pipe.
bool input_kind(Input *input, FileKind *kind, Error *err);
bool file_kind(const char *path, FileKind *kind, Error *err);

// Records "NAME is KIND, not WANTED", and what to do about it where that is known. `wanted` reads
// like "a model". Returns false.
bool fail_kind(Error *err, const char *name, FileKind kind, const char *wanted);
