// normalizer.c: a chain of stages, each of which writes the text anew.
#include "interp/tokenizer/normalizer.h"

#include <string.h>
#include <utf8proc.h>

#include "interp/tokenizer/charsmap.h"
#include "interp/tokenizer/normal_form.h"
#include "interp/tokenizer/stage.h"

typedef struct Stage Stage;

// It has one of the two functions, and whichever of the settings that one reads.
struct Stage {
    void (*each)(uint32_t code, Extent extent, Draft *out);
    bool (*whole)(const Stage *stage, Piece piece, Draft *out, Error *err);
    NormalForm form;
    Charsmap charsmap;
    Matcher *matcher;
    const char *text;
    bool left, right;
};

struct Normalizer {
    ARRAY(Stage) stages;
    Draft drafts[2]; // the stages write to them in turn
};

// ---- Stages that take a character at a time

static utf8proc_category_t category_of(uint32_t code) { return utf8proc_category((int32_t)code); }

static void lower(uint32_t code, Extent extent, Draft *out) {
    draft_add_code(out, (uint32_t)utf8proc_tolower((int32_t)code), extent);
    if (code == 0x130) draft_add_code(out, 0x307, extent); // İ keeps its dot
}

static void drop_marks(uint32_t code, Extent extent, Draft *out) {
    utf8proc_category_t category = category_of(code);
    if (category < UTF8PROC_CATEGORY_MN || category > UTF8PROC_CATEGORY_ME)
        draft_add_code(out, code, extent);
}

static void drop_nonspacing_marks(uint32_t code, Extent extent, Draft *out) {
    if (category_of(code) != UTF8PROC_CATEGORY_MN) draft_add_code(out, code, extent);
}

// Drops control, format and private characters, and makes any white space a space.
static void clean(uint32_t code, Extent extent, Draft *out) {
    bool is_kept = code == '\t' || code == '\n' || code == '\r' ||
                   (category_of(code) < UTF8PROC_CATEGORY_CC && code != REPLACEMENT_CHARACTER);
    if (is_kept) draft_add_code(out, is_white_space(code) ? ' ' : code, extent);
}

static bool is_ideograph(uint32_t code) {
    static const uint32_t blocks[][2] = {
        {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
        {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
    };
    for (size_t i = 0; i < COUNT_OF(blocks) && code >= blocks[i][0]; i++)
        if (code <= blocks[i][1]) return true;
    return false;
}

static void space_ideographs(uint32_t code, Extent extent, Draft *out) {
    bool is_word = is_ideograph(code);
    if (is_word) draft_add_code(out, ' ', (Extent){extent.begin, extent.begin});
    draft_add_code(out, code, extent);
    if (is_word) draft_add_code(out, ' ', (Extent){extent.end, extent.end});
}

// ---- Stages that take the whole piece

static bool to_normal_form(const Stage *stage, Piece piece, Draft *out, Error *err) {
    normal_form_apply(stage->form, piece, out);
    return !out->text.failed || fail_memory(err);
}

static bool map_characters(const Stage *stage, Piece piece, Draft *out, Error *err) {
    charsmap_apply(&stage->charsmap, piece, out);
    return !out->text.failed || fail_memory(err);
}

static bool prepend(const Stage *stage, Piece piece, Draft *out, Error *err) {
    draft_add(out, stage->text, strlen(stage->text), piece_start(piece));
    draft_add_piece(out, piece);
    return !out->text.failed || fail_memory(err);
}

static bool strip(const Stage *stage, Piece piece, Draft *out, Error *err) {
    size_t first = piece.length, last = 0;
    uint32_t code = 0;
    for (size_t at = 0, end = 0; at < piece.length; at = end) {
        end = piece_next(piece, at, &code);
        if (is_white_space(code)) continue;
        if (at < first) first = at;
        last = end;
    }
    if (!stage->left) first = 0;
    if (!stage->right) last = piece.length;
    if (first < last) draft_add_piece(out, piece_part(piece, first, last));
    return !out->text.failed || fail_memory(err);
}

static bool replace(const Stage *stage, Piece piece, Draft *out, Error *err) {
    Match match;
    for (size_t at = 0; at < piece.length; at = match.end) {
        if (!matcher_find(stage->matcher, piece.bytes, piece.length, at, &match, err)) return false;
        draft_add_piece(out, piece_part(piece, at, match.begin));
        if (match.begin < match.end)
            draft_add(out, stage->text, strlen(stage->text),
                      piece_extent(piece, match.begin, match.end));
    }
    return !out->text.failed || fail_memory(err);
}

static bool run(const Stage *stage, Piece piece, Draft *out, Error *err) {
    if (stage->whole) return stage->whole(stage, piece, out, err);
    uint32_t code = 0;
    for (size_t at = 0, end = 0; at < piece.length; at = end) {
        end = piece_next(piece, at, &code);
        stage->each(code, piece.extents[at], out);
    }
    return !out->text.failed || fail_memory(err);
}

bool normalizer_apply(Normalizer *normalizer, Piece *piece, Error *err) {
    for (size_t i = 0; i < normalizer->stages.count && piece->length > 0; i++) {
        Draft *out = &normalizer->drafts[i % 2];
        text_truncate(&out->text, 0);
        if (!run(&normalizer->stages.items[i], *piece, out, err)) return false;
        *piece = draft_piece(out);
    }
    return true;
}

// ---- Reading

static bool read_bert(Normalizer *normalizer, const json_t *json, Error *err) {
    bool lowers = stage_flag(json, "lowercase", true);
    bool strips = stage_flag(json, "strip_accents", lowers);
    const struct {
        bool is_wanted;
        Stage stage;
    } steps[] = {
        {stage_flag(json, "clean_text", true), {.each = clean}},
        {stage_flag(json, "handle_chinese_chars", true), {.each = space_ideographs}},
        {strips, {.whole = to_normal_form}},
        {strips, {.each = drop_nonspacing_marks}},
        {lowers, {.each = lower}},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i].is_wanted && !array_push(&normalizer->stages, steps[i].stage))
            return fail_memory(err);
    return true;
}

static const struct {
    const char *type;
    Stage stage;
} kinds[] = {
    {"NFD", {.whole = to_normal_form}},
    {"NFC", {.whole = to_normal_form, .form = {.composes = true}}},
    {"NFKD", {.whole = to_normal_form, .form = {.is_compatible = true}}},
    {"NFKC", {.whole = to_normal_form, .form = {.composes = true, .is_compatible = true}}},
    {"Lowercase", {.each = lower}},
    {"StripAccents", {.each = drop_marks}},
    {"Precompiled", {.whole = map_characters}},
    {"Prepend", {.whole = prepend}},
    {"Replace", {.whole = replace}},
    {"Strip", {.whole = strip}},
};

static bool read_settings(Stage *stage, const json_t *json, Error *err) {
    stage->text = json_text_at(json, stage->whole == prepend ? "prepend" : "content");
    stage->left = stage_flag(json, "strip_left", true);
    stage->right = stage_flag(json, "strip_right", true);
    if (stage->whole == map_characters)
        return charsmap_read(&stage->charsmap, json_text_at(json, "precompiled_charsmap"), err);
    if (stage->whole == replace) stage->matcher = matcher_of_stage(json, err);
    return stage->whole != replace || stage->matcher;
}

static bool read_stage(void *context, const json_t *json, Error *err) {
    Normalizer *normalizer = context;
    if (stage_is(json, "BertNormalizer")) return read_bert(normalizer, json, err);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!stage_is(json, kinds[i].type)) continue;
        if (!array_push(&normalizer->stages, kinds[i].stage)) return fail_memory(err);
        return read_settings(&normalizer->stages.items[normalizer->stages.count - 1], json, err);
    }
    return stage_refuse("normalizer", json, err);
}

Normalizer *normalizer_new(const json_t *json, Error *err) {
    static const StageRole role = {"normalizer", "normalizers", read_stage};
    Normalizer *normalizer = calloc(1, sizeof *normalizer);
    if (normalizer ? stages_read(&role, json, normalizer, err) : fail_memory(err))
        return normalizer;
    normalizer_free(normalizer);
    return NULL;
}

void normalizer_free(Normalizer *normalizer) {
    if (!normalizer) return;
    for (size_t i = 0; i < normalizer->stages.count; i++) {
        text_free(&normalizer->stages.items[i].charsmap.bytes);
        matcher_free(normalizer->stages.items[i].matcher);
    }
    array_free(&normalizer->stages);
    for (size_t i = 0; i < COUNT_OF(normalizer->drafts); i++) draft_free(&normalizer->drafts[i]);
    free(normalizer);
}
