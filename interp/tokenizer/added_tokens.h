// added_tokens.h: tokens such as <|endoftext|>, which are cut out of a text before anything else.
//
// Start with `AddedTokens added = {0}`.
#pragma once

#include "lang/base/array.h"
#include "lang/base/error.h"

typedef struct {
    int32_t id;
    bool single_word;    // it must not touch a letter, a digit or `_`
    bool lstrip, rstrip; // it swallows the white space on that side
} AddedToken;

// A trie. Node 0 is its root, so 0 also serves as "none".
typedef struct {
    uint32_t child, sibling;
    char byte;
    bool is_token;
    AddedToken token;
} AddedNode;

typedef ARRAY(AddedNode) AddedTokens; // free it with array_free()

bool added_tokens_insert(AddedTokens *added, const char *text, AddedToken token, Error *err);

typedef struct {
    size_t begin, end;
    int32_t id;
} AddedMatch;

// Finds the leftmost and then longest token at or after `from`, in well-formed UTF-8. When there is
// none, the match is empty, lies at the end and has the id -1.
AddedMatch added_tokens_find(const AddedTokens *added, const char *text, size_t length,
                             size_t from);
