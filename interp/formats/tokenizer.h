// tokenizer.h: text to token ids and back, as a tokenizer.json describes.
//
// It runs byte-level BPE, and refuses by name any stage or setting that it would not run exactly.
// The file's `truncation` and `padding` are left to the caller.
#pragma once

#include "interp/formats/vocabulary.h"

typedef struct Tokenizer Tokenizer;

// These take the text of a JSON file, and keep nothing of it.
bool is_tokenizer_json(const char *text, size_t length);
Tokenizer *tokenizer_new(const char *text, size_t length, Error *err);
void tokenizer_free(Tokenizer *tokenizer); // accepts NULL

// Adds the ids of UTF-8 text. With `special`, the post-processor puts its tokens around them.
bool tokenizer_encode(Tokenizer *tokenizer, const char *text, size_t length, bool special,
                      TokenIds *ids, Error *err);

// Adds the text of the ids, with U+FFFD for bytes that are no UTF-8. It leaves out ids that have
// no token, and special tokens unless `special`.
bool tokenizer_decode(const Tokenizer *tokenizer, const int32_t *ids, size_t count, bool special,
                      Text *text, Error *err);

// Between an id and its token, spelt as in the file ("Ġworld"). Give -1 and NULL when absent.
int32_t tokenizer_id(const Tokenizer *tokenizer, const char *token);
const char *tokenizer_token(const Tokenizer *tokenizer, int64_t id);

size_t tokenizer_size(const Tokenizer *tokenizer); // the largest id plus one
