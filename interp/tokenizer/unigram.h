// unigram.h: SentencePiece's model, which turns one word into the tokens of the best total score.
#pragma once

#include "interp/formats/json.h"
#include "interp/tokenizer/vocabulary.h"

typedef struct Unigram Unigram;

// Reads the `model` of a tokenizer.json, and adds its tokens to the vocabulary, which it borrows.
// Its `vocab`, a list of [token, score], is taken from the slice.
Unigram *unigram_new(const json_t *model, JsonSlice vocab, Vocabulary *vocabulary, Error *err);
void unigram_free(Unigram *unigram); // accepts NULL

bool unigram_encode(Unigram *unigram, const char *word, size_t length, Subwords *subwords,
                    Error *err);
