// tokenizer.h: text to token ids and back, as a tokenizer.json describes.
//
// It runs BPE, WordPiece and Unigram, and refuses by name any stage or setting that it would not
// run exactly. The file's `truncation` and `padding` are left to the caller.
#pragma once

#include "interp/tokenizer/extent.h"
#include "interp/tokenizer/vocabulary.h"

typedef struct Tokenizer Tokenizer;

// These take the text of a JSON file, and keep nothing of it.
bool is_tokenizer_json(const char *text, size_t length);
Tokenizer *tokenizer_new(const char *text, size_t length, Error *err);
void tokenizer_free(Tokenizer *tokenizer); // accepts NULL

// As tokenizer_new, but what only encoding needs is read and checked by the first to do so. The
// text must last until then.
Tokenizer *tokenizer_open(const char *text, size_t length, Error *err);

const Vocabulary *tokenizer_vocabulary(const Tokenizer *tokenizer); // added tokens included

typedef struct {
    struct {
        const char *bytes; // UTF-8; NULL in the second when there is just one
        size_t length;
    } texts[2];
    bool special;      // the post-processor puts its tokens around them
    size_t max_length; // if not 0, the texts lose their ends to fit, the longer one first
} TokenizerInput;

typedef struct {
    int32_t id, type_id;
    int32_t text, word; // which text, and which word of it; -1 for a token of the post-processor
    Extent extent;
} Encoded;

typedef ARRAY(Encoded) Encoding;

// Adds the tokens of the input, and says how many it left out.
bool tokenizer_encode(Tokenizer *tokenizer, const TokenizerInput *input, Encoding *encoding,
                      size_t *dropped, Error *err);

// Adds the text of the ids, with U+FFFD for bytes that are no UTF-8. It leaves out ids that have
// no token, and special tokens unless `special`.
bool tokenizer_decode(const Tokenizer *tokenizer, const int32_t *ids, size_t count, bool special,
                      Text *text, Error *err);

// The same for just the text that the ids from `start` on add to those before.
bool tokenizer_decode_from(const Tokenizer *tokenizer, const int32_t *ids, size_t count,
                           size_t start, bool special, Text *text, Error *err);

const char *tokenizer_token(const Tokenizer *tokenizer, int64_t id); // as in the file, or NULL
size_t tokenizer_size(const Tokenizer *tokenizer);                   // the largest id plus one
