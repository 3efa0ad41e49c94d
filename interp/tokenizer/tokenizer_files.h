// tokenizer_files.h: finds the tokenizer among a checkpoint's files.
//
// It is tokenizer.json, or else the older vocab.txt, or vocab.json with merges.txt. Those are
// turned into a tokenizer.json, with the settings of the files beside them.
#pragma once

#include "lang/base/error.h"

typedef struct {
    // Gives the local path of a file, for the caller to free(), or NULL if there is no such file.
    bool (*find)(void *context, const char *name, char **path, Error *err);
    void *context;
} FileFinder;

// `json` starts empty, and stays so if there is no tokenizer. The caller frees it in any case.
bool tokenizer_files_read(FileFinder finder, Text *json, Error *err);
