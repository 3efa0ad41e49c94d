// regex.c: the builtins for regular expressions.
//
// A match is a list: the whole of it, and then each group, with none for one that took no part.
#include "interp/builtins/pattern.h"
#include "interp/builtins/plain.h"

// A builtin's work, once the pattern is compiled and set on the text.
typedef struct {
    bool (*run)(Call *call, Pattern *pattern);
    Anchor anchor;
} Search;

static bool with_pattern(Call *call) {
    const Search *search = call->data;
    const String *text = call->args[0].string, *source = call->args[1].string;
    Pattern *pattern = pattern_new(source->bytes, source->length, call->err);
    if (!pattern) return false;
    pattern_start(pattern, text->bytes, text->length, search->anchor);
    bool ok = search->run(call, pattern);
    pattern_free(pattern);
    return ok;
}

// Adds the groups from `first` on. One that took no part is "" or none.
static bool push_groups(const Pattern *pattern, size_t first, bool as_empty, List *list,
                        Error *err) {
    for (size_t i = first; i <= pattern_group_count(pattern); i++) {
        Group group = pattern_group(pattern, i);
        if (!group.bytes && as_empty) group.bytes = "";
        Value item = value_none();
        if (group.bytes && !string_new(VALUE_STR, group.bytes, group.length, &item, err))
            return false;
        if (!list_push(list, item, err)) return false;
    }
    return true;
}

static bool match_new(const Pattern *pattern, Value *match, Error *err) {
    return list_new(0, match, err) && push_groups(pattern, 0, false, match->list, err);
}

static bool first_match(Call *call, Pattern *pattern) {
    bool found = false;
    return pattern_next(pattern, &found, call->err) &&
           (!found || match_new(pattern, &call->result, call->err));
}

static bool find_all(Call *call, Pattern *pattern) {
    size_t groups = pattern_group_count(pattern);
    bool found = false, ok = list_new(0, &call->result, call->err);
    while (ok && (ok = pattern_next(pattern, &found, call->err)) && found) {
        Value into = call->result;
        if (groups > 1)
            ok =
                list_new(groups, &into, call->err) && list_push(call->result.list, into, call->err);
        ok = ok && push_groups(pattern, groups > 0, true, into.list, call->err);
    }
    return ok;
}

static bool split(Call *call, Pattern *pattern) {
    const char *rest = call->args[0].string->bytes, *end = rest + call->args[0].string->length;
    int64_t limit = value_integer(call->args[2]);
    if (!list_new(0, &call->result, call->err)) return false;
    for (int64_t done = 0; limit == 0 || done < limit; done++) {
        bool found = false;
        if (!pattern_next(pattern, &found, call->err)) return false;
        if (!found) break;
        Group match = pattern_group(pattern, 0);
        if (!push_str(call, rest, (size_t)(match.bytes - rest)) ||
            !push_groups(pattern, 1, false, call->result.list, call->err))
            return false;
        rest = match.bytes + match.length;
    }
    return push_str(call, rest, (size_t)(end - rest));
}

static bool add_replacement(Call *call, const Pattern *pattern, Text *out) {
    Value replacement = call->args[2], match = value_none(), text = value_none();
    if (value_is_text(replacement))
        return pattern_expand(pattern, replacement.string->bytes, replacement.string->length, out,
                              call->err);
    bool ok =
        match_new(pattern, &match, call->err) && vm_call(call->vm, replacement, &match, 1, &text);
    if (ok && !value_is_text(text))
        ok = fail(call->err, "the replacement must return a str, not %s", value_described(text));
    if (ok) text_add_bytes(out, text.string->bytes, text.string->length);
    value_release(match);
    value_release(text);
    return ok;
}

static bool replace(Call *call, Pattern *pattern) {
    const char *rest = call->args[0].string->bytes, *end = rest + call->args[0].string->length;
    int64_t limit = value_integer(call->args[3]);
    Text replaced = {0};
    bool ok = true, found = false;
    for (int64_t done = 0; ok && (limit == 0 || done < limit); done++) {
        ok = pattern_next(pattern, &found, call->err);
        if (!ok || !found) break;
        Group match = pattern_group(pattern, 0);
        text_add_bytes(&replaced, rest, (size_t)(match.bytes - rest));
        rest = match.bytes + match.length;
        ok = add_replacement(call, pattern, &replaced);
    }
    text_add_bytes(&replaced, rest, (size_t)(end - rest));
    ok = ok && give_text(call, &replaced);
    text_free(&replaced);
    return ok;
}

const Builtin regex_builtins[] = {
    {"regex_search(text: str, pattern: str) -> list | none",
     "The first match, as a list of the whole match and each group; or none.", with_pattern,
     &(const Search){first_match, ANCHOR_NONE}},
    {"regex_match(text: str, pattern: str) -> list | none",
     "As `regex_search`, but only at the start of the text.", with_pattern,
     &(const Search){first_match, ANCHOR_START}},
    {"regex_full_match(text: str, pattern: str) -> list | none",
     "As `regex_search`, but the match must be the whole text.", with_pattern,
     &(const Search){first_match, ANCHOR_BOTH}},
    {"regex_find_all(text: str, pattern: str) -> list",
     "For each match: its text, or its one group, or a list of its several groups.", with_pattern,
     &(const Search){find_all, ANCHOR_NONE}},
    {"regex_split(text: str, pattern: str, maxsplit: int = 0) -> list",
     "The parts between matches, and the groups of each match.", with_pattern,
     &(const Search){split, ANCHOR_NONE}},
    {"regex_replace(text: str, pattern: str, replacement: str | function, count: int = 0) -> str",
     "Replaces every match, or the first `count`, with text in which `\\1` and `\\g<name>` are "
     "groups, or with what a function returns for the match.",
     with_pattern, &(const Search){replace, ANCHOR_NONE}},
    {0},
};
