// detokenizer.c: a chain of stages, each of which makes a new list of texts out of the last.
#include "interp/tokenizer/detokenizer.h"

#include <ctype.h>
#include <string.h>

#include "interp/tokenizer/byte_alphabet.h"
#include "interp/tokenizer/stage.h"
#include "lang/base/array.h"
#include "lang/base/utf8.h"

// Texts that lie end to end. Memory has run out if `text.failed`.
typedef struct {
    Text text;
    ARRAY(size_t) ends;
} Parts;

typedef struct {
    const char *bytes;
    size_t length;
    bool is_first;
} Part;

typedef struct Stage Stage;

// It has one of the two functions, and whichever of the settings that one reads.
struct Stage {
    bool (*each)(const Stage *stage, Part part, Text *out, Error *err);
    void (*whole)(const Parts *parts, Parts *out);
    const char *text;
    Matcher *matcher;
    Prepend prepend;
    bool cleans_up;
    long long left, right;
};

struct Detokenizer {
    Stage stages[MAX_STAGES];
    size_t count;
};

static Part part_at(const Parts *parts, size_t index) {
    size_t begin = index ? parts->ends.items[index - 1] : 0;
    return (Part){text_string(&parts->text) + begin, parts->ends.items[index] - begin, index == 0};
}

static void end_part(Parts *parts) {
    if (!array_push(&parts->ends, parts->text.length)) parts->text.failed = true;
}

static void free_parts(Parts *parts) {
    text_free(&parts->text);
    array_free(&parts->ends);
}

static bool has_at(Part part, size_t at, const char *text) {
    size_t size = strlen(text);
    return size > 0 && size <= part.length - at && memcmp(part.bytes + at, text, size) == 0;
}

static void add_replaced(Text *out, Part part, const char *old, const char *new) {
    for (size_t at = 0; at < part.length;) {
        bool is_old = has_at(part, at, old);
        text_add_bytes(out, is_old ? new : part.bytes + at, is_old ? strlen(new) : 1);
        at += is_old ? strlen(old) : 1;
    }
}

// ---- Stages that take a part at a time

static bool spaced(const Stage *stage, Part part, Text *out, Error *err) {
    bool goes_on = !part.is_first && has_at(part, 0, stage->text);
    size_t skipped = goes_on ? strlen(stage->text) : 0;
    if (!part.is_first && !goes_on) text_add(out, " ");
    text_add_bytes(out, part.bytes + skipped, part.length - skipped);
    return !out->failed || fail_memory(err);
}

static bool word_piece(const Stage *stage, Part part, Text *out, Error *err) {
    static const char *const tidier[][2] = {
        {" .", "."},   {" ?", "?"},     {" !", "!"},     {" ,", ","},
        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},   {" do not", " don't"},
        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
    };
    Text word = {0};
    bool ok = spaced(stage, part, &word, err);
    for (size_t i = 0; ok && stage->cleans_up && i < COUNT_OF(tidier); i++) {
        if (!strstr(text_string(&word), tidier[i][0])) continue;
        Text tidy = {0};
        add_replaced(&tidy, (Part){word.bytes, word.length, false}, tidier[i][0], tidier[i][1]);
        text_free(&word);
        word = tidy;
        ok = !word.failed || fail_memory(err);
    }
    text_add_bytes(out, text_string(&word), word.length);
    text_free(&word);
    return ok;
}

static bool metaspace(const Stage *stage, Part part, Text *out, Error *err) {
    add_replaced(out, part, stage->text, part.is_first && stage->prepend ? "" : " ");
    return !out->failed || fail_memory(err);
}

static bool replace(const Stage *stage, Part part, Text *out, Error *err) {
    Match match;
    for (size_t at = 0; at < part.length; at = match.end) {
        if (!matcher_find(stage->matcher, part.bytes, part.length, at, &match, err)) return false;
        text_add_bytes(out, part.bytes + at, match.begin - at);
        if (match.begin < match.end) text_add(out, stage->text);
    }
    return true;
}

static bool strip(const Stage *stage, Part part, Text *out, Error *err) {
    size_t size = strlen(stage->text), begin = 0, end = part.length;
    for (long long i = 0; i < stage->left && has_at(part, begin, stage->text); i++) begin += size;
    for (long long i = 0;
         i < stage->right && end - begin >= size && has_at(part, end - size, stage->text); i++)
        end -= size;
    text_add_bytes(out, part.bytes + begin, end - begin);
    return !out->failed || fail_memory(err);
}

// ---- Stages that join parts

static void fuse(const Parts *parts, Parts *out) {
    text_add_bytes(&out->text, text_string(&parts->text), parts->text.length);
    end_part(out);
}

// An added token with characters outside the alphabet stands for itself.
static void add_spelt_bytes(Text *bytes, Part part) {
    size_t start = bytes->length;
    for (size_t at = 0; at < part.length;) {
        uint32_t code = 0;
        at += utf8_decode(part.bytes + at, part.length - at, &code);
        int byte = byte_of_character(code);
        if (byte < 0) {
            text_truncate(bytes, start);
            text_add_bytes(bytes, part.bytes, part.length);
            return;
        }
        text_add_bytes(bytes, &(uint8_t){(uint8_t)byte}, 1);
    }
}

// How many malformed bytes one U+FFFD stands for: as many as could still start a character.
static size_t malformed_length(const char *bytes, size_t length) {
    size_t size = 1;
    for (; size < length && size < 3; size++) {
        char completed[] = "\x80\x80\x80\x80";
        memcpy(completed, bytes, size + 1);
        if (utf8_valid_length(completed, 4) == 0) break;
    }
    return size;
}

static void byte_level(const Parts *parts, Parts *out) {
    Text bytes = {0}; // joined first, as a token may end inside a character
    for (size_t i = 0; i < parts->ends.count; i++) add_spelt_bytes(&bytes, part_at(parts, i));
    for (size_t at = 0; at < bytes.length;) {
        size_t valid = utf8_valid_length(bytes.bytes + at, bytes.length - at);
        text_add_bytes(&out->text, bytes.bytes + at, valid);
        at += valid;
        if (at == bytes.length) break;
        text_add_code_point(&out->text, REPLACEMENT_CHARACTER);
        at += malformed_length(bytes.bytes + at, bytes.length - at);
    }
    out->text.failed |= bytes.failed;
    end_part(out);
    text_free(&bytes);
}

int byte_of_token(const char *token, size_t length) {
    bool is_byte = length == 6 && memcmp(token, "<0x", 3) == 0 && token[5] == '>' &&
                   isxdigit((unsigned char)token[3]) && isxdigit((unsigned char)token[4]);
    return is_byte ? (int)strtol(token + 3, NULL, 16) : -1;
}

// Unless the bytes from `start` on are all UTF-8, each becomes U+FFFD.
static void end_bytes(Parts *out, size_t start) {
    size_t count = out->text.length - start;
    if (count == 0) return;
    if (utf8_valid_length(out->text.bytes + start, count) < count) {
        text_truncate(&out->text, start);
        text_repeat(&out->text, "\uFFFD", count);
    }
    end_part(out);
}

static void byte_fallback(const Parts *parts, Parts *out) {
    size_t start = 0;
    for (size_t i = 0; i < parts->ends.count; i++) {
        Part part = part_at(parts, i);
        int byte = byte_of_token(part.bytes, part.length);
        if (byte >= 0) {
            text_add_bytes(&out->text, &(uint8_t){(uint8_t)byte}, 1);
            continue;
        }
        end_bytes(out, start);
        text_add_bytes(&out->text, part.bytes, part.length);
        end_part(out);
        start = out->text.length;
    }
    end_bytes(out, start);
}

// ---- The chain

static bool run(const Stage *stage, Parts *parts, Error *err) {
    Parts out = {0};
    bool ok = true;
    if (stage->whole) stage->whole(parts, &out);
    for (size_t i = 0; ok && stage->each && i < parts->ends.count; i++) {
        ok = stage->each(stage, part_at(parts, i), &out.text, err);
        end_part(&out);
    }
    free_parts(parts);
    *parts = out;
    return ok && (!out.text.failed || fail_memory(err));
}

bool detokenizer_run(const Detokenizer *detokenizer, const char *const *tokens, size_t count,
                     Text *text, Error *err) {
    Parts parts = {0};
    for (size_t i = 0; i < count; i++) {
        text_add(&parts.text, tokens[i]);
        end_part(&parts);
    }
    bool ok = !parts.text.failed || fail_memory(err);
    for (size_t i = 0; ok && i < detokenizer->count; i++)
        ok = run(&detokenizer->stages[i], &parts, err);
    text_add_bytes(text, text_string(&parts.text), parts.text.length);
    free_parts(&parts);
    return ok && (!text->failed || fail_memory(err));
}

static const struct {
    const char *type, *text_key;
    Stage stage;
} kinds[] = {
    {"ByteLevel", "", {.whole = byte_level}},
    {"ByteFallback", "", {.whole = byte_fallback}},
    {"Fuse", "", {.whole = fuse}},
    {"WordPiece", "prefix", {.each = word_piece}},
    {"Metaspace", "replacement", {.each = metaspace}},
    {"Replace", "content", {.each = replace}},
    {"Strip", "content", {.each = strip}},
};

static bool read_stage(void *context, const json_t *json, Error *err) {
    Detokenizer *detokenizer = context;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!stage_is(json, kinds[i].type)) continue;
        Stage *stage = &detokenizer->stages[detokenizer->count++];
        *stage = kinds[i].stage;
        stage->text = json_text_at(json, kinds[i].text_key);
        stage->cleans_up = stage_flag(json, "cleanup", true);
        stage->left = json_integer_value(json_object_get(json, "start"));
        stage->right = json_integer_value(json_object_get(json, "stop"));
        if (stage->each == metaspace) return stage_prepend(json, &stage->prepend, err);
        if (stage->each == replace) stage->matcher = matcher_of_stage(json, err);
        return stage->each != replace || stage->matcher;
    }
    return stage_refuse("decoder", json, err);
}

Detokenizer *detokenizer_new(const json_t *json, Error *err) {
    static const StageRole role = {"decoder", "decoders", read_stage};
    Detokenizer *detokenizer = calloc(1, sizeof *detokenizer);
    if (detokenizer && (!json || json_is_null(json)))
        detokenizer->stages[detokenizer->count++] = (Stage){.each = spaced, .text = ""};
    if (detokenizer ? stages_read(&role, json, detokenizer, err) : fail_memory(err))
        return detokenizer;
    detokenizer_free(detokenizer);
    return NULL;
}

void detokenizer_free(Detokenizer *detokenizer) {
    if (!detokenizer) return;
    for (size_t i = 0; i < detokenizer->count; i++) matcher_free(detokenizer->stages[i].matcher);
    free(detokenizer);
}
