// pretokenizer.c: a chain of regular expressions. Each cuts the pieces that the one before it made
// into matches and the gaps between them.
#include "interp/formats/pretokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "lang/base/array.h"

#define GPT2_PATTERN                                                                               \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define WHITE_SPACE "\\t-\\r\\x{85}\\p{Z}"

enum { MAX_STAGES = 16 };

typedef struct {
    pcre2_code *pattern; // NULL to cut nothing
    pcre2_match_data *match;
    bool adds_space; // before a piece that starts with none
} Stage;

struct Pretokenizer {
    Stage stages[MAX_STAGES];
    size_t count;
    bool is_byte_level;
    Text spaced;
};

// ---- Reading

// The patterns are written for Oniguruma, where \s is Unicode's white space. PCRE2's \s takes
// U+180E too, so spell the class out.
static void translate(const char *pattern, Text *out) {
    bool in_class = false;
    for (const char *at = pattern; *at;) {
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

static bool compile(Stage *stage, const char *pattern, Error *err) {
    Text translated = {0};
    translate(pattern, &translated);
    int code = PCRE2_ERROR_NOMEMORY;
    PCRE2_SIZE offset = 0;
    if (!translated.failed)
        stage->pattern =
            pcre2_compile((PCRE2_SPTR)text_string(&translated), translated.length,
                          PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &code, &offset, NULL);
    text_free(&translated);
    if (!stage->pattern) return fail_pcre(err, "the pre-tokenizer's pattern is not valid", code);
    pcre2_jit_compile(stage->pattern, PCRE2_JIT_COMPLETE); // without it, matching is only slower
    stage->match = pcre2_match_data_create(1, NULL);
    return stage->match || fail_memory(err);
}

static bool read_split(Stage *stage, const json_t *json, Error *err) {
    const char *pattern = json_text_at(json_object_get(json, "pattern"), "Regex");
    const char *behavior = json_text_at(json, "behavior");
    if (!*pattern) return fail(err, "the pre-tokenizer Split is supported only with a Regex");
    if (strcmp(behavior, "Isolated") != 0)
        return fail(err, "the pre-tokenizer Split with the behavior '%s' is not supported",
                    behavior);
    return compile(stage, pattern, err);
}

static bool read_stage(Pretokenizer *pretokenizer, const json_t *json, Error *err) {
    const char *type = json_text_at(json, "type");
    if (strcmp(type, "Sequence") == 0) {
        const json_t *stages = json_object_get(json, "pretokenizers");
        for (size_t i = 0; i < json_array_size(stages); i++)
            if (!read_stage(pretokenizer, json_array_get(stages, i), err)) return false;
        return true;
    }
    if (pretokenizer->is_byte_level)
        return fail(err, "the pre-tokenizer '%s' is not supported after ByteLevel", type);
    if (pretokenizer->count == MAX_STAGES)
        return fail(err, "more than %d pre-tokenizers are not supported", MAX_STAGES);

    Stage *stage = &pretokenizer->stages[pretokenizer->count++];
    if (strcmp(type, "Split") == 0) return read_split(stage, json, err);
    if (strcmp(type, "Digits") == 0) {
        bool singly = json_is_true(json_object_get(json, "individual_digits"));
        return compile(stage, singly ? "\\p{N}" : "\\p{N}+", err);
    }
    if (strcmp(type, "ByteLevel") != 0)
        return fail(err, "the pre-tokenizer '%s' is not supported", type);
    pretokenizer->is_byte_level = true;
    stage->adds_space = json_is_true(json_object_get(json, "add_prefix_space"));
    return json_is_false(json_object_get(json, "use_regex")) || compile(stage, GPT2_PATTERN, err);
}

Pretokenizer *pretokenizer_new(const json_t *json, Error *err) {
    Pretokenizer *pretokenizer = calloc(1, sizeof *pretokenizer);
    if (!pretokenizer) {
        fail_memory(err);
        return NULL;
    }
    if (!json_is_object(json) || read_stage(pretokenizer, json, err)) {
        if (pretokenizer->is_byte_level) return pretokenizer;
        fail(err, "BPE without the ByteLevel pre-tokenizer is not supported");
    }
    pretokenizer_free(pretokenizer);
    return NULL;
}

void pretokenizer_free(Pretokenizer *pretokenizer) {
    if (!pretokenizer) return;
    for (size_t i = 0; i < pretokenizer->count; i++) {
        pcre2_match_data_free(pretokenizer->stages[i].match);
        pcre2_code_free(pretokenizer->stages[i].pattern);
    }
    text_free(&pretokenizer->spaced);
    free(pretokenizer);
}

// ---- Splitting

// Finds the first match at or after `from`, or an empty one at the end.
static bool find(const Stage *stage, const char *text, size_t length, size_t from, size_t match[2],
                 Error *err) {
    match[0] = match[1] = length;
    if (!stage->pattern) return true;
    int code = pcre2_match(stage->pattern, (PCRE2_SPTR)text, length, from,
                           PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, stage->match, NULL);
    if (code == PCRE2_ERROR_NOMATCH) return true;
    if (code < 0) return fail_pcre(err, "cannot split the text into words", code);
    memcpy(match, pcre2_get_ovector_pointer(stage->match), 2 * sizeof *match);
    return true;
}

static bool split(Pretokenizer *pretokenizer, size_t level, const char *text, size_t length,
                  WordSink sink, Error *err) {
    if (length == 0) return true;
    if (level == pretokenizer->count) return sink.take(sink.context, text, length, err);
    const Stage *stage = &pretokenizer->stages[level];
    if (stage->adds_space && *text != ' ') {
        Text *spaced = &pretokenizer->spaced;
        text_truncate(spaced, 0);
        text_add(spaced, " ");
        text_add_bytes(spaced, text, length++);
        if (spaced->failed) return fail_memory(err);
        text = spaced->bytes;
    }
    size_t match[2];
    for (size_t at = 0; at < length; at = match[1])
        if (!find(stage, text, length, at, match, err) ||
            !split(pretokenizer, level + 1, text + at, match[0] - at, sink, err) ||
            !split(pretokenizer, level + 1, text + match[0], match[1] - match[0], sink, err))
            return false;
    return true;
}

bool pretokenizer_split(Pretokenizer *pretokenizer, const char *text, size_t length, WordSink sink,
                        Error *err) {
    return split(pretokenizer, 0, text, length, sink, err);
}
