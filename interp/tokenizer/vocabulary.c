// vocabulary.c: tokens by id and by text.
#include "interp/tokenizer/vocabulary.h"

#include <stdio.h>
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

bool vocabulary_read(Vocabulary *vocabulary, JsonSlice ids_by_token, Error *err) {
    if (!json_slice_starts(ids_by_token, '{')) return fail(err, "the model lacks its vocab");
    JsonSlice rest = json_slice_inside(ids_by_token);
    Text token = {0};
    bool ok = true;
    for (JsonSlice key, value; ok && json_slice_next(&rest, &key);) {
        long long id = 0;
        if (json_slice_string(key, &token) && json_slice_next(&rest, &value) &&
            json_slice_natural(value, &id))
            ok = token.failed ? fail_memory(err)
                              : vocabulary_add(vocabulary, text_string(&token), id, err) != NULL;
        else
            ok = fail(err, "entry %zu of the vocab is not a token and its id",
                      vocabulary->by_text.count + 1);
    }
    text_free(&token);
    return ok;
}

void vocabulary_free(Vocabulary *vocabulary) {
    table_free(&vocabulary->by_text);
    array_free(&vocabulary->by_id);
    arena_free(&vocabulary->arena);
}

const Token *vocabulary_find(const Vocabulary *vocabulary, const char *text) {
    return table_get(&vocabulary->by_text, text);
}

const Token *vocabulary_token(const Vocabulary *vocabulary, int64_t id) {
    return (uint64_t)id < vocabulary->by_id.count ? vocabulary->by_id.items[id] : NULL;
}

int32_t vocabulary_id(const Vocabulary *vocabulary, const Text *text) {
    const Token *token = vocabulary_find(vocabulary, text_string(text));
    return token && !token->is_added && strlen(token->text) == text->length ? token->id : -1;
}

void vocabulary_byte_ids(const Vocabulary *vocabulary, int32_t ids[256]) {
    for (unsigned byte = 0; byte < 256; byte++) {
        char text[sizeof "<0xFF>"];
        snprintf(text, sizeof text, "<0x%02X>", byte);
        const Token *token = vocabulary_find(vocabulary, text);
        ids[byte] = token ? token->id : -1;
    }
}

bool subwords_add(Subwords *subwords, int32_t id, size_t end, Error *err) {
    return array_push(subwords, (Subword){id, (uint32_t)end}) || fail_memory(err);
}
