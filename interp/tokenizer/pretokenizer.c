// pretokenizer.c: a chain of patterns. Each cuts the pieces that the one before it made into
// matches and the gaps between them, and its behavior says which of those stay together.
#include "interp/tokenizer/pretokenizer.h"

#include <string.h>

#include "interp/tokenizer/stage.h"

#define GPT2_WORD                                                                                  \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define PUNCTUATION "\\p{P}$+<=>^`|~"
#define IN_WORD "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\x{200C}\\x{200D}"

// What becomes of a match.
typedef enum { ISOLATED, REMOVED, WITH_PREVIOUS, WITH_NEXT, CONTIGUOUS } Behavior;

typedef struct {
    Matcher *matcher; // NULL to cut nothing
    Behavior behavior;
    bool inverts; // the gaps count as the matches

    const char *space; // if not NULL, it stands for each space, and `prepend` may put one first
    Prepend prepend;
    Draft spaced;
} Stage;

struct Pretokenizer {
    Stage stages[MAX_STAGES];
    size_t count;
    bool is_byte_level;
};

// ---- Reading

static bool set_regex(Stage *stage, const char *regex, Error *err) {
    stage->matcher = matcher_of_regex(regex, err);
    return stage->matcher != NULL;
}

// Keeps the matches as the words, and drops all else.
static bool set_words(Stage *stage, const char *regex, Error *err) {
    stage->behavior = REMOVED;
    stage->inverts = true;
    return set_regex(stage, regex, err);
}

static bool read_behavior(Stage *stage, const json_t *json, Error *err) {
    static const char *const names[] = {"Isolated", "Removed", "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous"};
    const char *name = json_text_at(json, "behavior");
    for (stage->behavior = ISOLATED; stage->behavior <= CONTIGUOUS; stage->behavior++)
        if (!*name || strcmp(name, names[stage->behavior]) == 0) return true;
    return fail(err, "a pre-tokenizer with the behavior '%s' is not supported", name);
}

static bool read_split(Stage *stage, const json_t *json, Error *err) {
    stage->inverts = stage_flag(json, "invert", false);
    stage->matcher = matcher_of_stage(json, err);
    return stage->matcher && read_behavior(stage, json, err);
}

static bool read_metaspace(Stage *stage, const json_t *json, Error *err) {
    stage->space = json_text_at(json, "replacement");
    stage->behavior = WITH_NEXT;
    if (!*stage->space) return fail(err, "the pre-tokenizer Metaspace has no replacement");
    if (!stage_prepend(json, &stage->prepend, err)) return false;
    if (!stage_flag(json, "split", true)) return true;
    stage->matcher = matcher_of_text(stage->space, err);
    return stage->matcher != NULL;
}

static bool read_byte_level(Stage *stage, const json_t *json, Error *err) {
    if (stage_flag(json, "add_prefix_space", false))
        *stage = (Stage){.space = " ", .prepend = PREPEND_ALWAYS};
    return !stage_flag(json, "use_regex", true) || set_regex(stage, GPT2_WORD, err);
}

static bool read_stage(void *context, const json_t *json, Error *err) {
    Pretokenizer *pretokenizer = context;
    if (pretokenizer->is_byte_level)
        return fail(err, "the pre-tokenizer '%s' is not supported after ByteLevel",
                    json_text_at(json, "type"));
    Stage *stage = &pretokenizer->stages[pretokenizer->count++];
    pretokenizer->is_byte_level = stage_is(json, "ByteLevel");
    if (pretokenizer->is_byte_level) return read_byte_level(stage, json, err);
    if (stage_is(json, "Split")) return read_split(stage, json, err);
    if (stage_is(json, "Metaspace")) return read_metaspace(stage, json, err);
    if (stage_is(json, "WhitespaceSplit")) return set_words(stage, "\\S+", err);
    if (stage_is(json, "Whitespace"))
        return set_words(stage, "[" IN_WORD "]+|[^\\s" IN_WORD "]+", err);
    if (stage_is(json, "BertPreTokenizer"))
        return set_words(stage, "[" PUNCTUATION "]|[^\\s" PUNCTUATION "]+", err);
    if (stage_is(json, "Punctuation"))
        return read_behavior(stage, json, err) && set_regex(stage, "[" PUNCTUATION "]", err);
    if (!stage_is(json, "Digits")) return stage_refuse("pre-tokenizer", json, err);
    stage->behavior = stage_flag(json, "individual_digits", false) ? ISOLATED : CONTIGUOUS;
    return set_regex(stage, "\\p{N}", err);
}

Pretokenizer *pretokenizer_new(const json_t *json, Error *err) {
    static const StageRole role = {"pre-tokenizer", "pretokenizers", read_stage};
    Pretokenizer *pretokenizer = calloc(1, sizeof *pretokenizer);
    if (pretokenizer ? stages_read(&role, json, pretokenizer, err) : fail_memory(err))
        return pretokenizer;
    pretokenizer_free(pretokenizer);
    return NULL;
}

void pretokenizer_free(Pretokenizer *pretokenizer) {
    if (!pretokenizer) return;
    for (size_t i = 0; i < pretokenizer->count; i++) {
        matcher_free(pretokenizer->stages[i].matcher);
        draft_free(&pretokenizer->stages[i].spaced);
    }
    free(pretokenizer);
}

bool pretokenizer_is_byte_level(const Pretokenizer *pretokenizer) {
    return pretokenizer->is_byte_level;
}

// ---- Splitting

static bool mark_spaces(Stage *stage, Piece *piece, Error *err) {
    Draft *out = &stage->spaced;
    size_t size = strlen(stage->space);
    bool has_space = piece->bytes[0] == ' ' ||
                     (piece->length >= size && memcmp(piece->bytes, stage->space, size) == 0);
    bool wants_space = stage->prepend == PREPEND_ALWAYS ||
                       (stage->prepend == PREPEND_FIRST && piece->extents[0].begin == 0);
    text_truncate(&out->text, 0);
    if (wants_space && !has_space) draft_add(out, stage->space, size, piece_start(*piece));
    for (size_t at = 0, end = 0; at < piece->length; at = end + 1) {
        const char *space = memchr(piece->bytes + at, ' ', piece->length - at);
        end = space ? (size_t)(space - piece->bytes) : piece->length;
        draft_add_piece(out, piece_part(*piece, at, end));
        if (space) draft_add(out, stage->space, size, piece->extents[end]);
    }
    *piece = draft_piece(out);
    return !out->text.failed || fail_memory(err);
}

// One stage at work on one piece.
typedef struct {
    Pretokenizer *pretokenizer;
    size_t level;
    Piece piece;
    WordSink sink;
    size_t begin, end; // the word so far
    bool was_match;    // its last part
} Cutter;

static bool split(Pretokenizer *pretokenizer, size_t level, Piece piece, WordSink sink, Error *err);

static bool end_word(Cutter *cutter, Error *err) {
    Piece word = piece_part(cutter->piece, cutter->begin, cutter->end);
    cutter->begin = cutter->end;
    return split(cutter->pretokenizer, cutter->level + 1, word, cutter->sink, err);
}

// Takes the next match or gap, which stops at `end`.
static bool add_part(Cutter *cutter, size_t end, bool is_match, Error *err) {
    if (end == cutter->end) return true;
    Behavior behavior = cutter->pretokenizer->stages[cutter->level].behavior;
    bool joins = is_match == cutter->was_match ? behavior == CONTIGUOUS
                                               : behavior == (is_match ? WITH_PREVIOUS : WITH_NEXT);
    if (!joins && !end_word(cutter, err)) return false;
    if (is_match && behavior == REMOVED) cutter->begin = end;
    cutter->end = end;
    cutter->was_match = is_match;
    return true;
}

static bool split(Pretokenizer *pretokenizer, size_t level, Piece piece, WordSink sink,
                  Error *err) {
    if (piece.length == 0) return true;
    if (level == pretokenizer->count) return sink.take(sink.context, piece, err);
    Stage *stage = &pretokenizer->stages[level];
    if (stage->space && !mark_spaces(stage, &piece, err)) return false;
    if (!stage->matcher) return split(pretokenizer, level + 1, piece, sink, err);

    Cutter cutter = {.pretokenizer = pretokenizer, .level = level, .piece = piece, .sink = sink};
    for (Match match; cutter.end < piece.length;)
        if (!matcher_find(stage->matcher, piece.bytes, piece.length, cutter.end, &match, err) ||
            !add_part(&cutter, match.begin, stage->inverts, err) ||
            !add_part(&cutter, match.end, !stage->inverts, err))
            return false;
    return end_word(&cutter, err);
}

bool pretokenizer_split(Pretokenizer *pretokenizer, Piece piece, WordSink sink, Error *err) {
    return split(pretokenizer, 0, piece, sink, err);
}
