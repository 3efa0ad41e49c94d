// tokenizer.c: reads a tokenizer.json, and runs its stages in order.
//
//     text -> added tokens -> normalizer -> pre-tokenizer -> model -> post-processor -> ids
//     ids -> decoder -> text
#include "interp/tokenizer/tokenizer.h"

#include <ctype.h>
#include <string.h>

#include "interp/tokenizer/added_tokens.h"
#include "interp/tokenizer/bpe.h"
#include "interp/tokenizer/detokenizer.h"
#include "interp/tokenizer/normalizer.h"
#include "interp/tokenizer/pretokenizer.h"
#include "interp/tokenizer/stage.h"
#include "interp/tokenizer/template.h"
#include "interp/tokenizer/unigram.h"
#include "interp/tokenizer/wordpiece.h"

// Added tokens are found in two rounds: in the raw text, and those so marked once it is normalized.
typedef enum { RAW, NORMALIZED, ROUNDS } Round;

struct Tokenizer {
    json_t *json; // without its vocab and merges; the stages borrow from it
    Vocabulary vocabulary;
    AddedTokens added[ROUNDS];
    Normalizer *normalizer;
    Pretokenizer *pretokenizer;
    JsonSlice merges; // of the file, until they are read
    Bpe *bpe;         // the model is one of these three
    WordPiece *wordpiece;
    Unigram *unigram;
    Template templates[2]; // for one text, and for two
    Detokenizer *detokenizer;

    // Room to work in, kept from text to text.
    Draft input;
    Subwords subwords;
};

// ---- Reading

// Old files do not give the model's type.
static const char *model_type(const json_t *model) {
    if (json_object_get(model, "type")) return json_text_at(model, "type");
    if (json_object_get(model, "merges")) return "BPE";
    if (json_is_array(json_object_get(model, "vocab"))) return "Unigram";
    return json_object_get(model, "max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

static bool read_model(Tokenizer *tokenizer, JsonSlice vocab, Error *err) {
    const json_t *model = json_object_get(tokenizer->json, "model");
    const char *type = model_type(model);
    Vocabulary *vocabulary = &tokenizer->vocabulary;
    bool is_byte_level = pretokenizer_is_byte_level(tokenizer->pretokenizer);
    if (strcmp(type, "BPE") == 0) {
        if (vocabulary_read(vocabulary, vocab, err))
            tokenizer->bpe = bpe_new(model, vocabulary, is_byte_level, err);
    } else if (strcmp(type, "WordPiece") != 0 && strcmp(type, "Unigram") != 0) {
        fail(err, "the tokenizer model '%s' is not supported", type);
    } else if (is_byte_level) {
        fail(err, "%s after the pre-tokenizer ByteLevel is not supported", type);
    } else if (strcmp(type, "Unigram") == 0) {
        tokenizer->unigram = unigram_new(model, vocab, vocabulary, err);
    } else if (vocabulary_read(vocabulary, vocab, err)) {
        tokenizer->wordpiece = wordpiece_new(model, vocabulary, err);
    }
    return tokenizer->bpe || tokenizer->wordpiece || tokenizer->unigram;
}

static bool read_added_token(Tokenizer *tokenizer, const json_t *json, Error *err) {
    const char *text = json_text_at(json, "content");
    if (!*text) return true;
    const json_t *number = json_object_get(json, "id");
    long long id = json_is_integer(number) ? json_integer_value(number) : -1;
    const Token *known = vocabulary_find(&tokenizer->vocabulary, text);
    Token *token = vocabulary_add(&tokenizer->vocabulary, text, known ? known->id : id, err);
    if (!token) return false;
    token->is_added = !known || known->is_added;
    token->is_special = stage_flag(json, "special", false);

    Round round = stage_flag(json, "normalized", false) ? NORMALIZED : RAW;
    if (!draft_start(&tokenizer->input, text, strlen(text), err)) return false;
    Piece sought = draft_piece(&tokenizer->input);
    AddedToken added = {.id = token->id,
                        .single_word = stage_flag(json, "single_word", false),
                        .lstrip = stage_flag(json, "lstrip", false),
                        .rstrip = stage_flag(json, "rstrip", false)};
    if (round == NORMALIZED) {
        if (!normalizer_apply(tokenizer->normalizer, &sought, err)) return false;
        token->normalized = arena_copy(&tokenizer->vocabulary.arena, sought.bytes, sought.length);
        if (!token->normalized) return fail_memory(err);
    }
    return added_tokens_insert(&tokenizer->added[round], sought.bytes, added, err);
}

static bool read_stages(Tokenizer *tokenizer, JsonSlice vocab, Error *err) {
    const json_t *json = tokenizer->json, *added = json_object_get(json, "added_tokens");
    tokenizer->normalizer = normalizer_new(json_object_get(json, "normalizer"), err);
    if (!tokenizer->normalizer) return false;
    tokenizer->pretokenizer = pretokenizer_new(json_object_get(json, "pre_tokenizer"), err);
    if (!tokenizer->pretokenizer || !read_model(tokenizer, vocab, err)) return false;
    for (size_t i = 0; i < json_array_size(added); i++)
        if (!read_added_token(tokenizer, json_array_get(added, i), err)) return false;
    tokenizer->detokenizer = detokenizer_new(json_object_get(json, "decoder"), err);
    return tokenizer->detokenizer &&
           templates_read(json_object_get(json, "post_processor"), tokenizer->templates, err);
}

static JsonSlice top_member(const char *text, size_t length, const char *key) {
    JsonSlice whole = {text, text + length};
    while (whole.begin < whole.end && isspace((unsigned char)whole.begin[0])) whole.begin++;
    while (whole.begin < whole.end && isspace((unsigned char)whole.end[-1])) whole.end--;
    return json_slice_member(whole, key);
}

bool is_tokenizer_json(const char *text, size_t length) {
    JsonSlice added = top_member(text, length, "added_tokens"),
              model = top_member(text, length, "model");
    return json_slice_starts(added, '[') && json_slice_starts(model, '{');
}

// Parses all but what the two containers hold. Only the whole text can place an error on its line.
static json_t *parse_outline(const char *text, size_t length, JsonSlice one, JsonSlice other,
                             Error *err) {
    JsonSlice first = json_slice_inside(one.begin < other.begin ? one : other);
    JsonSlice second = json_slice_inside(one.begin < other.begin ? other : one);
    Text outline = {0};
    text_add_bytes(&outline, text, (size_t)(first.begin - text));
    if (first.end < second.begin)
        text_add_bytes(&outline, first.end, (size_t)(second.begin - first.end));
    text_add_bytes(&outline, second.end, (size_t)(text + length - second.end));
    json_t *json = json_loadb(text_string(&outline), outline.length, 0, NULL);
    text_free(&outline);
    return json ? json : json_parse(text, length, "the tokenizer", err);
}

Tokenizer *tokenizer_open(const char *text, size_t length, Error *err) {
    JsonSlice model = top_member(text, length, "model");
    JsonSlice vocab = json_slice_member(model, "vocab");
    JsonSlice merges = json_slice_member(model, "merges");
    Tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
    if (!tokenizer) {
        fail_memory(err);
        return NULL;
    }
    tokenizer->json = parse_outline(text, length, vocab, merges, err);
    tokenizer->merges = merges;
    if (tokenizer->json && read_stages(tokenizer, vocab, err)) return tokenizer;
    tokenizer_free(tokenizer);
    return NULL;
}

static bool read_merges(Tokenizer *tokenizer, Error *err) {
    bool is_due = tokenizer->bpe && tokenizer->merges.begin;
    if (is_due && !bpe_read_merges(tokenizer->bpe, tokenizer->merges, err)) return false;
    tokenizer->merges = (JsonSlice){0};
    return true;
}

Tokenizer *tokenizer_new(const char *text, size_t length, Error *err) {
    Tokenizer *tokenizer = tokenizer_open(text, length, err);
    if (tokenizer && read_merges(tokenizer, err)) return tokenizer;
    tokenizer_free(tokenizer);
    return NULL;
}

void tokenizer_free(Tokenizer *tokenizer) {
    if (!tokenizer) return;
    for (Round round = RAW; round < ROUNDS; round++) array_free(&tokenizer->added[round]);
    normalizer_free(tokenizer->normalizer);
    pretokenizer_free(tokenizer->pretokenizer);
    bpe_free(tokenizer->bpe);
    wordpiece_free(tokenizer->wordpiece);
    unigram_free(tokenizer->unigram);
    for (int i = 0; i < 2; i++) array_free(&tokenizer->templates[i]);
    detokenizer_free(tokenizer->detokenizer);
    draft_free(&tokenizer->input);
    array_free(&tokenizer->subwords);
    vocabulary_free(&tokenizer->vocabulary);
    json_decref(tokenizer->json);
    free(tokenizer);
}

const Vocabulary *tokenizer_vocabulary(const Tokenizer *tokenizer) {
    return &tokenizer->vocabulary;
}

const char *tokenizer_token(const Tokenizer *tokenizer, int64_t id) {
    const Token *token = vocabulary_token(&tokenizer->vocabulary, id);
    return token ? token->text : NULL;
}

size_t tokenizer_size(const Tokenizer *tokenizer) { return tokenizer->vocabulary.by_id.count; }

// ---- Encoding

typedef struct {
    Tokenizer *tokenizer;
    Encoding tokens;
    int32_t word;
} Encoder;

static bool add_token(Encoder *encoder, int32_t id, Extent extent, Error *err) {
    Encoded token = {.id = id, .word = encoder->word, .extent = extent};
    return array_push(&encoder->tokens, token) || fail_memory(err);
}

static bool run_model(Tokenizer *tokenizer, Piece word, Subwords *out, Error *err) {
    if (tokenizer->bpe) return bpe_encode(tokenizer->bpe, word.bytes, word.length, out, err);
    if (tokenizer->unigram)
        return unigram_encode(tokenizer->unigram, word.bytes, word.length, out, err);
    return wordpiece_encode(tokenizer->wordpiece, word.bytes, word.length, out, err);
}

static bool encode_word(void *context, Piece word, Error *err) {
    Encoder *encoder = context;
    Subwords *subwords = &encoder->tokenizer->subwords;
    subwords->count = 0;
    if (!run_model(encoder->tokenizer, word, subwords, err)) return false;
    for (size_t i = 0, begin = 0; i < subwords->count; begin = subwords->items[i++].end) {
        Subword subword = subwords->items[i];
        if (!add_token(encoder, subword.id, piece_extent(word, begin, subword.end), err))
            return false;
    }
    encoder->word++;
    return true;
}

static bool encode_piece(Encoder *encoder, Round round, Piece piece, Error *err) {
    Tokenizer *tokenizer = encoder->tokenizer;
    if (round == ROUNDS)
        return pretokenizer_split(tokenizer->pretokenizer, piece, (WordSink){encode_word, encoder},
                                  err);
    if (round == NORMALIZED && !normalizer_apply(tokenizer->normalizer, &piece, err)) return false;
    for (size_t at = 0; at < piece.length;) {
        AddedMatch match =
            added_tokens_find(&tokenizer->added[round], piece.bytes, piece.length, at);
        if (!encode_piece(encoder, round + 1, piece_part(piece, at, match.begin), err))
            return false;
        if (match.id < 0) break;
        if (!add_token(encoder, match.id, piece_extent(piece, match.begin, match.end), err))
            return false;
        encoder->word++;
        at = match.end;
    }
    return true;
}

// Cuts the longer text down, to no less than half the room if the other needs the rest.
static void share_room(size_t *first, size_t *second, size_t room) {
    size_t *longer = *first > *second ? first : second, *shorter = longer == first ? second : first;
    if (*shorter + *longer <= room) return;
    if (*shorter > room / 2) *shorter = room / 2;
    *longer = room - *shorter;
}

static bool fit(Encoder *encoders, const Template *template, const TokenizerInput *input,
                size_t *dropped, Error *err) {
    size_t *first = &encoders[0].tokens.count, *second = &encoders[1].tokens.count;
    size_t before = *first + *second, specials = 0;
    for (size_t i = 0; input->special && i < template->count; i++)
        specials += template->items[i].id >= 0;
    if (input->max_length && input->max_length < specials)
        return fail(err, "a max_length of %zu leaves no room for the %zu special tokens",
                    input->max_length, specials);
    if (input->max_length) share_room(first, second, input->max_length - specials);
    *dropped = before - *first - *second;
    return true;
}

static bool fill_slot(Slot slot, const Encoder *encoders, bool special, Encoding *out) {
    if (slot.id >= 0)
        return !special || array_push(out, (Encoded){slot.id, slot.type_id, -1, -1, {0, 0}});
    const Encoding *tokens = &encoders[slot.text].tokens;
    for (size_t i = 0; i < tokens->count; i++) {
        Encoded token = tokens->items[i];
        token.type_id = slot.type_id;
        token.text = slot.text;
        if (!array_push(out, token)) return false;
    }
    return true;
}

bool tokenizer_encode(Tokenizer *tokenizer, const TokenizerInput *input, Encoding *encoding,
                      size_t *dropped, Error *err) {
    Encoder encoders[2] = {{.tokenizer = tokenizer}, {.tokenizer = tokenizer}};
    int count = input->texts[1].bytes ? 2 : 1;
    const Template *template = &tokenizer->templates[count - 1];
    bool ok = read_merges(tokenizer, err);
    for (int i = 0; ok && i < count; i++)
        ok = draft_start(&tokenizer->input, input->texts[i].bytes, input->texts[i].length, err) &&
             encode_piece(&encoders[i], RAW, draft_piece(&tokenizer->input), err);
    ok = ok && fit(encoders, template, input, dropped, err);
    for (size_t i = 0; ok && i < template->count; i++)
        ok = fill_slot(template->items[i], encoders, input->special, encoding) || fail_memory(err);
    for (int i = 0; i < count; i++) array_free(&encoders[i].tokens);
    return ok;
}

// ---- Decoding

static const char *shown_token(const Tokenizer *tokenizer, int32_t id, bool special) {
    const Token *token = vocabulary_token(&tokenizer->vocabulary, id);
    if (!token || (token->is_special && !special)) return NULL;
    return token->normalized ? token->normalized : token->text;
}

bool tokenizer_decode(const Tokenizer *tokenizer, const int32_t *ids, size_t count, bool special,
                      Text *text, Error *err) {
    const char **tokens = (const char **)calloc(count + 1, sizeof *tokens);
    if (!tokens) return fail_memory(err);
    size_t shown = 0;
    for (size_t i = 0; i < count; i++) {
        tokens[shown] = shown_token(tokenizer, ids[i], special);
        shown += tokens[shown] != NULL;
    }
    bool ok = detokenizer_run(tokenizer->detokenizer, tokens, shown, text, err);
    free((void *)tokens);
    return ok;
}

// How tokens read depends on those just before them: enough to hold the start of a character, and
// all of a run of single bytes.
static size_t context_of(const Tokenizer *tokenizer, const int32_t *ids, size_t start,
                         bool special) {
    for (int wanted = 4; wanted > 0 && start > 0;) {
        const char *token = shown_token(tokenizer, ids[--start], special);
        wanted -= token && byte_of_token(token, strlen(token)) < 0;
    }
    return start;
}

bool tokenizer_decode_from(const Tokenizer *tokenizer, const int32_t *ids, size_t count,
                           size_t start, bool special, Text *text, Error *err) {
    if (start >= count) return true;
    size_t first = context_of(tokenizer, ids, start, special), same = 0;
    Text before = {0}, after = {0};
    bool ok = tokenizer_decode(tokenizer, ids + first, start - first, special, &before, err) &&
              tokenizer_decode(tokenizer, ids + first, count - first, special, &after, err);
    const char *bytes = text_string(&after);
    while (same < before.length && same < after.length && before.bytes[same] == bytes[same]) same++;
    while (same > 0 && utf8_is_continuation(bytes[same])) same--;
    text_add_bytes(text, bytes + same, after.length - same);
    text_free(&before);
    text_free(&after);
    return ok && (!text->failed || fail_memory(err));
}
