// wordpiece.c: a token that goes on with a word has a prefix, "##". A word that is too long, or any
// part of which has no token, is one unknown token.
#include "interp/tokenizer/wordpiece.h"

#include <string.h>

#include "lang/base/utf8.h"

struct WordPiece {
    const Vocabulary *vocabulary;
    const char *prefix;
    int32_t unknown;
    size_t max_characters; // of a word
    size_t longest;        // the bytes of the longest token
    Text spelling;
};

WordPiece *wordpiece_new(const json_t *model, const Vocabulary *vocabulary, Error *err) {
    const Token *unknown = vocabulary_find(vocabulary, json_text_at(model, "unk_token"));
    const json_t *limit = json_object_get(model, "max_input_chars_per_word");
    WordPiece *wordpiece = unknown ? calloc(1, sizeof *wordpiece) : NULL;
    if (!wordpiece) {
        if (unknown)
            fail_memory(err);
        else
            fail(err, "the vocab lacks the unk_token '%s'", json_text_at(model, "unk_token"));
        return NULL;
    }
    wordpiece->vocabulary = vocabulary;
    wordpiece->prefix = json_text_at(model, "continuing_subword_prefix");
    wordpiece->unknown = unknown->id;
    wordpiece->max_characters = limit ? (size_t)json_integer_value(limit) : 100;
    for (size_t i = 0; i < vocabulary->by_text.count; i++) {
        size_t length = strlen(vocabulary->by_text.entries[i].key);
        if (length > wordpiece->longest) wordpiece->longest = length;
    }
    return wordpiece;
}

void wordpiece_free(WordPiece *wordpiece) {
    if (!wordpiece) return;
    text_free(&wordpiece->spelling);
    free(wordpiece);
}

// The longest token at `begin`. Its id is -1 if there is none.
static Subword longest_at(WordPiece *wordpiece, const char *word, size_t length, size_t begin) {
    Text *spelling = &wordpiece->spelling;
    size_t end = length - begin < wordpiece->longest ? length : begin + wordpiece->longest;
    text_truncate(spelling, 0);
    if (begin > 0) text_add(spelling, wordpiece->prefix);
    text_add_bytes(spelling, word + begin, end - begin);
    for (; end > begin && !spelling->failed; end--) {
        int32_t id = vocabulary_id(wordpiece->vocabulary, spelling);
        if (id >= 0) return (Subword){id, (uint32_t)end};
        text_truncate(spelling, spelling->length - 1);
    }
    return (Subword){-1, 0};
}

bool wordpiece_encode(WordPiece *wordpiece, const char *word, size_t length, Subwords *subwords,
                      Error *err) {
    bool is_known = utf8_count(word, length) <= wordpiece->max_characters;
    for (size_t at = 0; is_known && at < length;) {
        Subword next = longest_at(wordpiece, word, length, at);
        if (wordpiece->spelling.failed || !array_push(subwords, next)) return fail_memory(err);
        is_known = next.id >= 0;
        at = next.end;
    }
    if (is_known) return true;
    subwords->count = 0;
    return subwords_add(subwords, wordpiece->unknown, length, err);
}
