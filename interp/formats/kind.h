// kind.h: tells what a file is from its content, whatever its name.
#pragma once

#include "interp/formats/input.h"

typedef enum {
    FILE_TEXT,
    FILE_JSON, // text that starts like a JSON array or object, or is named *.json
    FILE_SQLITE,
    FILE_SAFETENSORS,
    FILE_NPY,
    FILE_NPZ,
    FILE_IDX,
    FILE_PYTORCH,
    FILE_ZIP, // its first member shows neither NumPy nor PyTorch
    FILE_GZIP,
    FILE_TABLE, // text that is named *.csv or *.tsv
    FILE_AUDIO,
    FILE_PNG,
    FILE_JPEG,
    FILE_EMPTY,

    // The rest are told apart only so that they can be refused by name.
    FILE_FOLDER,
    FILE_LFS_POINTER,
    FILE_HTML,
    FILE_PICKLE,
    FILE_TAR,
    FILE_HDF5,
    FILE_WORKBOOK,
    FILE_PARQUET,
    FILE_GGUF,
    FILE_ONNX,
    FILE_WEBP,
    FILE_GIF,
    FILE_TIFF,
    FILE_BMP,
    FILE_HEIF, // HEIC and AVIF
    FILE_MP4,  // M4A and MOV too
    FILE_WEBM,
    FILE_AAC,
    FILE_WMA,
    FILE_AMR,
    FILE_AVI,
    FILE_UNKNOWN,
} FileKind;

// These fail only when the file cannot be read. The second uses up a pipe.
bool input_kind(Input *input, FileKind *kind, Error *err);
bool file_kind(const char *path, FileKind *kind, Error *err);

// Records "NAME is KIND, not WANTED", and what to do about it where that is known. `wanted` reads
// like "a model". Returns false.
bool fail_kind(Error *err, const char *name, FileKind kind, const char *wanted);

// What is written goes by its name instead. `extension` is like ".npy", and matches in any case.
bool has_extension(const char *path, const char *extension);
