// vocabulary.h: a tokenizer's tokens and their ids. Start with `Vocabulary vocabulary = {0}`.
#pragma once

#include "interp/formats/json_slice.h"
#include "lang/base/arena.h"
#include "lang/base/array.h"
#include "lang/base/error.h"
#include "lang/base/table.h"

typedef struct {
    const char *normalized; // how an added token is sought and decoded, if not as its text
    int32_t id;
    bool is_special;
    bool is_added; // and the model's own vocabulary lacks it
    char text[];
} Token;

typedef struct {
    Arena arena;
    ARRAY(Token *) by_id; // NULL where an id has no token
    Table by_text;
} Vocabulary;

bool check_token_id(long long id, Error *err);

// Adds a token, which takes the place of any other with that text or id.
Token *vocabulary_add(Vocabulary *vocabulary, const char *text, long long id, Error *err);
bool vocabulary_read(Vocabulary *vocabulary, JsonSlice ids_by_token, Error *err);
void vocabulary_free(Vocabulary *vocabulary);

const Token *vocabulary_find(const Vocabulary *vocabulary, const char *text); // NULL when absent
const Token *vocabulary_token(const Vocabulary *vocabulary, int64_t id);      // likewise

// The id of one of the model's own tokens, or -1. A text with a NUL in it is no token.
int32_t vocabulary_id(const Vocabulary *vocabulary, const Text *text);

// What a model makes of a word: tokens, each with the byte of the word at which it ends.
typedef struct {
    int32_t id;
    uint32_t end;
} Subword;

typedef ARRAY(Subword) Subwords;

bool subwords_add(Subwords *subwords, int32_t id, size_t end, Error *err);

// The ids of the tokens for single bytes, which are spelt "<0x41>"; -1 for those that are missing.
void vocabulary_byte_ids(const Vocabulary *vocabulary, int32_t ids[256]);
