// stage.c: reads sequences of stages, and runs their patterns with PCRE2.
#include "interp/tokenizer/stage.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

bool stage_is(const json_t *stage, const char *type) {
    return strcmp(json_text_at(stage, "type"), type) == 0;
}

bool stage_flag(const json_t *stage, const char *key, bool otherwise) {
    const json_t *flag = json_object_get(stage, key);
    return json_is_boolean(flag) ? json_is_true(flag) : otherwise;
}

bool stage_refuse(const char *role, const json_t *stage, Error *err) {
    return fail(err, "the %s '%s' is not supported", role, json_text_at(stage, "type"));
}

static bool walk(const StageRole *role, const json_t *json, void *context, int *count, Error *err) {
    if (!json || json_is_null(json)) return true;
    if (++*count > MAX_STAGES)
        return fail(err, "more than %d %ss are not supported", MAX_STAGES, role->role);
    if (!stage_is(json, "Sequence")) return role->read(context, json, err);
    const json_t *stages = json_object_get(json, role->sequence);
    for (size_t i = 0; i < json_array_size(stages); i++)
        if (!walk(role, json_array_get(stages, i), context, count, err)) return false;
    return true;
}

bool stages_read(const StageRole *role, const json_t *json, void *context, Error *err) {
    return walk(role, json, context, &(int){0}, err);
}

bool stage_prepend(const json_t *stage, Prepend *prepend, Error *err) {
    static const char *const names[] = {"never", "first", "always"};
    const char *scheme = json_text_at(stage, "prepend_scheme");
    if (!*scheme) scheme = stage_flag(stage, "add_prefix_space", true) ? "always" : "never";
    for (*prepend = PREPEND_NEVER; *prepend <= PREPEND_ALWAYS; ++*prepend)
        if (strcmp(scheme, names[*prepend]) == 0) return true;
    return fail(err, "Metaspace with the prepend_scheme '%s' is not supported", scheme);
}

// ---- Patterns

#define WHITE_SPACE "\\t-\\r\\x{85}\\p{Z}"

struct Matcher {
    pcre2_code *code;
    pcre2_match_data *match;
};

// The patterns are written for Oniguruma, where \s is Unicode's white space. PCRE2's \s takes
// U+180E too, so spell the class out.
static void translate(const char *regex, Text *out) {
    bool in_class = false;
    for (const char *at = regex; *at;) {
        size_t size = at[0] == '\\' && at[1] ? 2 : 1;
        if (*at == '[' || *at == ']') in_class = *at == '[';
        if (starts_with(at, "\\s"))
            text_add(out, in_class ? WHITE_SPACE : "[" WHITE_SPACE "]");
        else if (starts_with(at, "\\S") && !in_class)
            text_add(out, "[^" WHITE_SPACE "]");
        else
            text_add_bytes(out, at, size);
        at += size;
    }
}

static bool fail_pcre(Error *err, const char *what, int code) {
    PCRE2_UCHAR reason[128] = "";
    pcre2_get_error_message(code, reason, sizeof reason);
    return fail(err, "%s: %s", what, (const char *)reason);
}

static Matcher *compile(const char *text, uint32_t options, Error *err) {
    int code = PCRE2_ERROR_NOMEMORY;
    PCRE2_SIZE offset = 0;
    Matcher *matcher = text ? calloc(1, sizeof *matcher) : NULL;
    if (matcher && (matcher->match = pcre2_match_data_create(1, NULL)))
        matcher->code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, PCRE2_UTF | options,
                                      &code, &offset, NULL);
    if (!matcher || !matcher->code) {
        fail_pcre(err, "the tokenizer's pattern is not valid", code);
        matcher_free(matcher);
        return NULL;
    }
    pcre2_jit_compile(matcher->code, PCRE2_JIT_COMPLETE); // without it, matching is only slower
    return matcher;
}

Matcher *matcher_of_regex(const char *regex, Error *err) {
    Text translated = {0};
    translate(regex, &translated);
    Matcher *matcher = compile(translated.failed ? NULL : text_string(&translated),
                               PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, err);
    text_free(&translated);
    return matcher;
}

Matcher *matcher_of_text(const char *text, Error *err) { return compile(text, PCRE2_LITERAL, err); }

Matcher *matcher_of_stage(const json_t *stage, Error *err) {
    const json_t *json = json_object_get(stage, "pattern");
    const char *regex = json_text_at(json, "Regex"), *text = json_text_at(json, "String");
    if (*regex) return matcher_of_regex(regex, err);
    if (*text) return matcher_of_text(text, err);
    fail(err, "the stage '%s' has no pattern", json_text_at(stage, "type"));
    return NULL;
}

void matcher_free(Matcher *matcher) {
    if (!matcher) return;
    pcre2_match_data_free(matcher->match);
    pcre2_code_free(matcher->code);
    free(matcher);
}

bool matcher_find(Matcher *matcher, const char *text, size_t length, size_t from, Match *match,
                  Error *err) {
    *match = (Match){length, length};
    int code = pcre2_match(matcher->code, (PCRE2_SPTR)text, length, from,
                           PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, matcher->match, NULL);
    if (code == PCRE2_ERROR_NOMATCH) return true;
    if (code < 0) return fail_pcre(err, "the tokenizer's pattern cannot be matched", code);
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(matcher->match);
    *match = (Match){found[0], found[1]};
    return true;
}
