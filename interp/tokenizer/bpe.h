// bpe.h: byte-pair encoding, which turns one word into tokens by merging pairs of them.
#pragma once

#include "interp/formats/json.h"
#include "interp/tokenizer/vocabulary.h"

typedef struct Bpe Bpe;

// Reads the `model` of a tokenizer.json, but for its merges. It borrows the vocabulary. A
// byte-level model starts from a word's bytes, and any other from its characters.
Bpe *bpe_new(const json_t *model, const Vocabulary *vocabulary, bool is_byte_level, Error *err);
bool bpe_read_merges(Bpe *bpe, JsonSlice merges, Error *err); // must succeed before bpe_encode
void bpe_free(Bpe *bpe);                                      // accepts NULL

// Takes O(n log n) time for a word of n bytes.
bool bpe_encode(Bpe *bpe, const char *word, size_t length, Subwords *subwords, Error *err);
