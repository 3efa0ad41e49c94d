// pretokenizer.h: cuts text into the words that a tokenizer's model sees one at a time.
#pragma once

#include "interp/formats/json.h"
#include "interp/tokenizer/piece.h"

typedef struct Pretokenizer Pretokenizer;

// Reads the `pre_tokenizer` of a tokenizer.json, which may be null and must outlive the result.
Pretokenizer *pretokenizer_new(const json_t *json, Error *err);
void pretokenizer_free(Pretokenizer *pretokenizer); // accepts NULL

// Whether it ends with ByteLevel. It is left to the model to spell the bytes as characters.
bool pretokenizer_is_byte_level(const Pretokenizer *pretokenizer);

typedef struct {
    bool (*take)(void *context, Piece word, Error *err);
    void *context;
} WordSink;

// Gives the sink each word in turn. None is empty.
bool pretokenizer_split(Pretokenizer *pretokenizer, Piece piece, WordSink sink, Error *err);
