// pattern.h: regular expressions over UTF-8, through PCRE2, that match and replace as Python's do.
//
// A match that backtracks without end fails with an error instead.
#pragma once

#include "lang/base/error.h"

typedef struct Pattern Pattern;

Pattern *pattern_new(const char *source, size_t length, Error *err); // NULL on failure
void pattern_free(Pattern *pattern);                                 // accepts NULL

// Adds the text to `out` with every match replaced. In the replacement, \1, \g<1> and \g<name>
// stand for groups.
bool pattern_replace(Pattern *pattern, const char *text, const char *replacement, Text *out,
                     Error *err);

// Matches, one by one:
//
//     pattern_start(pattern, text, length, ANCHOR_NONE);
//     while ((ok = pattern_next(pattern, &found, err)) && found) ... pattern_group(pattern, 0) ...
typedef enum { ANCHOR_NONE, ANCHOR_START, ANCHOR_BOTH } Anchor;
void pattern_start(Pattern *pattern, const char *text, size_t length, Anchor anchor); // borrows
bool pattern_next(Pattern *pattern, bool *found, Error *err);

// A part of the text. `bytes` is NULL for a group that took no part in the match.
typedef struct {
    const char *bytes;
    size_t length;
} Group;

size_t pattern_group_count(const Pattern *pattern);        // without group 0, the whole match
Group pattern_group(const Pattern *pattern, size_t index); // of the last match

// Adds a replacement, which has a NUL after it, with the groups of the last match filled in.
bool pattern_expand(const Pattern *pattern, const char *replacement, size_t length, Text *out,
                    Error *err);
