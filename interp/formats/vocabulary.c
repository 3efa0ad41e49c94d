// vocabulary.c: tokens by id and by text.
#include "interp/formats/vocabulary.h"

#include <string.h>

enum { MAX_TOKENS = 1 << 24 };

bool check_token_id(long long id, Error *err) {
    return (id >= 0 && id < MAX_TOKENS) ||
           fail(err, "a token's id must be an integer from 0 to %d", MAX_TOKENS - 1);
}

static bool enter(Vocabulary *vocabulary, Token *token) {
    while (vocabulary->by_id.count <= (size_t)token->id)
        if (!array_push(&vocabulary->by_id, NULL)) return false;
    vocabulary->by_id.items[token->id] = token;
    return table_set(&vocabulary->by_text, token->text, token);
}

Token *vocabulary_add(Vocabulary *vocabulary, const char *text, long long id, Error *err) {
    if (!check_token_id(id, err)) return NULL;
    size_t size = strlen(text) + 1;
    Token *token = arena_alloc(&vocabulary->arena, sizeof *token + size);
    if (token) {
        memcpy(token->text, text, size);
        token->id = (int32_t)id;
        if (enter(vocabulary, token)) return token;
    }
    fail_memory(err);
    return NULL;
}

void vocabulary_free(Vocabulary *vocabulary) {
    table_free(&vocabulary->by_text);
    array_free(&vocabulary->by_id);
    arena_free(&vocabulary->arena);
}

int32_t vocabulary_id(const Vocabulary *vocabulary, const char *text) {
    const Token *token = table_get(&vocabulary->by_text, text);
    return token ? token->id : -1;
}

const Token *vocabulary_token(const Vocabulary *vocabulary, int64_t id) {
    return (uint64_t)id < vocabulary->by_id.count ? vocabulary->by_id.items[id] : NULL;
}
