// vocabulary.h: a tokenizer's tokens and their ids. Start with `Vocabulary vocabulary = {0}`.
#pragma once

#include "lang/base/arena.h"
#include "lang/base/array.h"
#include "lang/base/error.h"
#include "lang/base/table.h"

typedef ARRAY(int32_t) TokenIds;

typedef struct {
    int32_t id;
    bool is_special;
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
void vocabulary_free(Vocabulary *vocabulary);

int32_t vocabulary_id(const Vocabulary *vocabulary, const char *text);   // -1 when absent
const Token *vocabulary_token(const Vocabulary *vocabulary, int64_t id); // NULL when absent
