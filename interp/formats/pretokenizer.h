// pretokenizer.h: cuts text into the words that a tokenizer's model sees one at a time.
#pragma once

#include "interp/formats/json.h"

typedef struct Pretokenizer Pretokenizer;

// Reads the `pre_tokenizer` of a tokenizer.json: ByteLevel, after any number of Split and Digits.
Pretokenizer *pretokenizer_new(const json_t *json, Error *err);
void pretokenizer_free(Pretokenizer *pretokenizer); // accepts NULL

typedef struct {
    bool (*take)(void *context, const char *word, size_t length, Error *err);
    void *context;
} WordSink;

// Gives the sink each word in turn. The text must be well-formed UTF-8.
bool pretokenizer_split(Pretokenizer *pretokenizer, const char *text, size_t length, WordSink sink,
                        Error *err);
