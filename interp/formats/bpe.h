// bpe.h: byte-level byte-pair encoding, which turns one word into token ids.
//
// Its tokens are strings of bytes, which tokenizer.json spells with one printable character for
// each byte: a space is "Ġ".
#pragma once

#include "interp/formats/json.h"
#include "interp/formats/json_slice.h"
#include "interp/formats/vocabulary.h"

typedef struct Bpe Bpe;

// Reads the `model` of a tokenizer.json, and adds its tokens to the vocabulary, which it borrows.
// Its `vocab` and `merges` are taken from the slices.
Bpe *bpe_new(const json_t *model, JsonSlice vocab, JsonSlice merges, Vocabulary *vocabulary,
             Error *err);
void bpe_free(Bpe *bpe); // accepts NULL

// Takes O(n log n) time for a word of n bytes.
bool bpe_encode(Bpe *bpe, const char *word, size_t length, TokenIds *ids, Error *err);

// Adds the bytes that a token spells. An added token with other characters stands for itself.
void bpe_add_bytes(const Bpe *bpe, const char *token, Text *bytes);
