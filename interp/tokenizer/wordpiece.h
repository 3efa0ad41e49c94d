// wordpiece.h: BERT's model, which turns one word into tokens by taking the longest at each step.
#pragma once

#include "interp/formats/json.h"
#include "interp/tokenizer/vocabulary.h"

typedef struct WordPiece WordPiece;

// Reads the `model` of a tokenizer.json, which it borrows, as it does the vocabulary.
WordPiece *wordpiece_new(const json_t *model, const Vocabulary *vocabulary, Error *err);
void wordpiece_free(WordPiece *wordpiece); // accepts NULL

// Adds to an empty list.
bool wordpiece_encode(WordPiece *wordpiece, const char *word, size_t length, Subwords *subwords,
                      Error *err);
