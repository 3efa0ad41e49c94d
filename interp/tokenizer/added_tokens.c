// added_tokens.c: finds added tokens with a trie.
#include "interp/tokenizer/added_tokens.h"

#include <utf8proc.h>

#include "interp/tokenizer/piece.h"

static uint32_t find_child(const AddedTokens *added, uint32_t node, char byte) {
    uint32_t child = added->items[node].child;
    while (child && added->items[child].byte != byte) child = added->items[child].sibling;
    return child;
}

bool added_tokens_insert(AddedTokens *added, const char *text, AddedToken token, Error *err) {
    if (added->count == 0 && !array_push(added, (AddedNode){0})) return fail_memory(err);
    uint32_t node = 0;
    for (; *text; text++) {
        uint32_t child = find_child(added, node, *text);
        if (!child) {
            AddedNode leaf = {.sibling = added->items[node].child, .byte = *text};
            if (!array_push(added, leaf)) return fail_memory(err);
            child = added->items[node].child = (uint32_t)added->count - 1;
        }
        node = child;
    }
    added->items[node].is_token = true;
    added->items[node].token = token;
    return true;
}

// The longest token that starts at `begin`, or NULL.
static const AddedToken *longest_at(const AddedTokens *added, const char *text, size_t length,
                                    size_t begin, size_t *end) {
    const AddedToken *longest = NULL;
    uint32_t node = 0;
    for (size_t at = begin; at < length && (node = find_child(added, node, text[at])); at++) {
        if (!added->items[node].is_token) continue;
        longest = &added->items[node].token;
        *end = at + 1;
    }
    return longest;
}

// Letters, marks, digits, connectors such as `_`, and the two joiners.
static bool is_in_word(uint32_t code) {
    utf8proc_category_t category = utf8proc_category((int32_t)code);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || code == 0x200C || code == 0x200D;
}

// These two give the size of the character beside `at` if it passes the test, and otherwise 0.

static size_t size_after(const char *text, size_t length, size_t at, bool (*test)(uint32_t)) {
    uint32_t code = 0;
    size_t size = utf8_decode(text + at, length - at, &code);
    return test(code) ? size : 0;
}

static size_t size_before(const char *text, size_t at, bool (*test)(uint32_t)) {
    if (at == 0) return 0;
    size_t start = at - 1;
    while (start > 0 && utf8_is_continuation(text[start])) start--;
    return size_after(text, at, start, test);
}

AddedMatch added_tokens_find(const AddedTokens *added, const char *text, size_t length,
                             size_t from) {
    for (size_t begin = from, end = 0, size = 0; added->count > 0 && begin < length; begin++) {
        const AddedToken *token = longest_at(added, text, length, begin, &end);
        if (!token) continue;
        if (token->single_word &&
            (size_before(text, begin, is_in_word) || size_after(text, length, end, is_in_word))) {
            begin = end - 1;
            continue;
        }
        while (token->lstrip && begin > from && (size = size_before(text, begin, is_white_space)))
            begin -= size;
        while (token->rstrip && (size = size_after(text, length, end, is_white_space))) end += size;
        return (AddedMatch){begin, end, token->id};
    }
    return (AddedMatch){length, length, -1};
}
