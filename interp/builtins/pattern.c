// pattern.c: regular expressions, through PCRE2.
#include "interp/builtins/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lang/base/utf8.h"

enum { MATCH_LIMIT = 10 * 1000 * 1000, HEAP_LIMIT_KIB = 256 * 1024 };

struct Pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    const char *text;
    size_t length, offset; // the next search starts at the offset
    uint32_t options;      // for the next search
};

static bool append_cause(Error *err, int code) {
    PCRE2_UCHAR cause[160] = "";
    pcre2_get_error_message(code, cause, sizeof cause);
    return error_append(err, ": %s", (const char *)cause);
}

Pattern *pattern_new(const char *source, size_t length, Error *err) {
    // ALT_BSUX reads \u0041 as Python does. \C could cut a character in two.
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_ALT_BSUX | PCRE2_NEVER_BACKSLASH_C;
    int cause = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)source, length, options, &cause, &offset, NULL);
    if (!code) {
        fail(err, "bad regular expression '%.*s'", (int)utf8_offset(source, length, 200), source);
        append_cause(err, cause);
        return NULL;
    }
    Pattern *pattern = calloc(1, sizeof *pattern);
    if (pattern) {
        pattern->code = code;
        pattern->match = pcre2_match_data_create_from_pattern(code, NULL);
        pattern->limits = pcre2_match_context_create(NULL);
    } else {
        pcre2_code_free(code);
    }
    if (!pattern || !pattern->match || !pattern->limits) {
        pattern_free(pattern);
        fail_memory(err);
        return NULL;
    }
    pcre2_set_match_limit(pattern->limits, MATCH_LIMIT);
    pcre2_set_heap_limit(pattern->limits, HEAP_LIMIT_KIB);
    return pattern;
}

void pattern_free(Pattern *pattern) {
    if (!pattern) return;
    pcre2_match_context_free(pattern->limits);
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    free(pattern);
}

void pattern_start(Pattern *pattern, const char *text, size_t length, Anchor anchor) {
    pattern->text = text;
    pattern->length = length;
    pattern->offset = 0;
    pattern->options = (anchor != ANCHOR_NONE ? PCRE2_ANCHORED : 0) |
                       (anchor == ANCHOR_BOTH ? PCRE2_ENDANCHORED : 0);
}

bool pattern_next(Pattern *pattern, bool *found, Error *err) {
    int status = pcre2_match(pattern->code, (PCRE2_SPTR)pattern->text, pattern->length,
                             pattern->offset, pattern->options, pattern->match, pattern->limits);
    *found = status > 0;
    if (status == PCRE2_ERROR_NOMATCH) return true;
    if (status <= 0) {
        fail(err, "the regular expression gave up");
        return append_cause(err, status);
    }
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(pattern->match);
    if (bounds[0] < pattern->offset || bounds[1] < bounds[0])
        return fail(err, "the regular expression has a \\K that moves its match backwards");
    pattern->offset = bounds[1];
    // The first search has checked the whole text. An empty match must not be found again.
    pattern->options &= ~PCRE2_NOTEMPTY_ATSTART;
    pattern->options |= PCRE2_NO_UTF_CHECK | (bounds[0] == bounds[1] ? PCRE2_NOTEMPTY_ATSTART : 0);
    return true;
}

size_t pattern_group_count(const Pattern *pattern) {
    return pcre2_get_ovector_count(pattern->match) - 1;
}

Group pattern_group(const Pattern *pattern, size_t index) {
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(pattern->match) + 2 * index;
    if (bounds[0] == PCRE2_UNSET) return (Group){0};
    return (Group){pattern->text + bounds[0], bounds[1] - bounds[0]};
}

// Adds the group that has this number or name.
static bool add_group(const Pattern *pattern, const char *label, size_t length, Text *out,
                      Error *err) {
    char name[130];
    snprintf(name, sizeof name, "%.*s", (int)(length < sizeof name ? length : sizeof name), label);
    bool is_number = name[0] && !name[strspn(name, "0123456789")];
    long index = is_number ? strtol(name, NULL, 10)
                           : pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR)name);
    if (index < 0 || (size_t)index > pattern_group_count(pattern))
        return fail(err, "the regular expression has no group '%s'", name);
    Group group = pattern_group(pattern, (size_t)index);
    text_add_bytes(out, group.bytes, group.length);
    return true;
}

// Adds what the escape at `*at` stands for, and moves past it.
static bool add_escape(const Pattern *pattern, const char **at, Text *out, Error *err) {
    static const char letters[] = "\\abfnrtv", meanings[] = "\\\a\b\f\n\r\t\v";
    const char *after = *at + 1, *letter = *after ? strchr(letters, *after) : NULL;
    if (letter) {
        text_add_bytes(out, &meanings[letter - letters], 1);
        *at += 2;
        return true;
    }
    if (*after >= '1' && *after <= '9') {
        size_t digits = after[1] >= '0' && after[1] <= '9' ? 2 : 1;
        *at += 1 + digits;
        return add_group(pattern, after, digits, out, err);
    }
    const char *close = starts_with(after, "g<") ? strchr(after, '>') : NULL;
    if (close) {
        *at = close + 1;
        return add_group(pattern, after + 2, (size_t)(close - after - 2), out, err);
    }
    char small = (char)(*after | ('a' - 'A'));
    if (!*after || *after == '0' || (small >= 'a' && small <= 'z'))
        return fail(err, "bad escape '%.2s' in the replacement; a group is \\1 or \\g<name>", *at);
    text_add_bytes(out, (*at)++, 1);
    return true;
}

bool pattern_expand(const Pattern *pattern, const char *replacement, size_t length, Text *out,
                    Error *err) {
    for (const char *at = replacement; at < replacement + length;) {
        if (*at != '\\')
            text_add_bytes(out, at++, 1);
        else if (!add_escape(pattern, &at, out, err))
            return false;
    }
    return true;
}

bool pattern_replace(Pattern *pattern, const char *text, const char *replacement, Text *out,
                     Error *err) {
    pattern_start(pattern, text, strlen(text), ANCHOR_NONE);
    for (bool found = false; pattern_next(pattern, &found, err);) {
        if (!found) {
            text_add(out, text);
            return !out->failed || fail_memory(err);
        }
        Group match = pattern_group(pattern, 0);
        text_add_bytes(out, text, (size_t)(match.bytes - text));
        if (!pattern_expand(pattern, replacement, strlen(replacement), out, err)) break;
        text = match.bytes + match.length;
    }
    return false;
}
