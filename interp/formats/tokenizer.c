// tokenizer.c: reads a tokenizer.json, and runs its stages in order.
//
//     text -> added tokens -> pre-tokenizer -> model -> post-processor -> ids -> decoder -> text
#include "interp/formats/tokenizer.h"

#include <ctype.h>
#include <string.h>

#include "interp/formats/added_tokens.h"
#include "interp/formats/bpe.h"
#include "interp/formats/pretokenizer.h"
#include "lang/base/utf8.h"

// Added tokens are found in two rounds: those of the raw text, then those marked `normalized`.
enum { ROUNDS = 2 };

struct Tokenizer {
    Vocabulary vocabulary;
    AddedTokens added[ROUNDS];
    Pretokenizer *pretokenizer;
    Bpe *bpe;
    TokenIds before, after; // what the post-processor puts around a text
};

// ---- Reading

static bool has_type(const json_t *stage, const char *type) {
    return strcmp(json_text_at(stage, "type"), type) == 0;
}

static bool refuse(const char *role, const json_t *stage, Error *err) {
    return fail(err, "the %s '%s' is not supported", role, json_text_at(stage, "type"));
}

// Old files do not give the model's type.
static const char *model_type(const json_t *model) {
    if (json_object_get(model, "type")) return json_text_at(model, "type");
    if (json_object_get(model, "merges")) return "BPE";
    if (json_is_array(json_object_get(model, "vocab"))) return "Unigram";
    return json_object_get(model, "max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

static bool check_normalizer(const json_t *normalizer, Error *err) {
    if (!json_is_object(normalizer)) return true;
    if (!has_type(normalizer, "Sequence")) return refuse("normalizer", normalizer, err);
    const json_t *stages = json_object_get(normalizer, "normalizers");
    for (size_t i = 0; i < json_array_size(stages); i++)
        if (!check_normalizer(json_array_get(stages, i), err)) return false;
    return true;
}

static bool check_decoder(const json_t *decoder, Error *err) {
    if (!json_is_object(decoder)) return fail(err, "a tokenizer with no decoder is not supported");
    return has_type(decoder, "ByteLevel") || refuse("decoder", decoder, err);
}

static long long id_of(const json_t *json) {
    return json_is_integer(json) ? json_integer_value(json) : -1;
}

static bool read_added_token(Tokenizer *tokenizer, const json_t *json, Error *err) {
    const char *text = json_text_at(json, "content");
    if (!*text) return true;
    Token *token =
        vocabulary_add(&tokenizer->vocabulary, text, id_of(json_object_get(json, "id")), err);
    if (!token) return false;
    token->is_special = json_is_true(json_object_get(json, "special"));
    AddedToken added = {.id = token->id,
                        .single_word = json_is_true(json_object_get(json, "single_word")),
                        .lstrip = json_is_true(json_object_get(json, "lstrip")),
                        .rstrip = json_is_true(json_object_get(json, "rstrip"))};
    int round = json_is_true(json_object_get(json, "normalized"));
    return added_tokens_insert(&tokenizer->added[round], text, added, err);
}

static bool add_id(TokenIds *ids, const json_t *json, Error *err) {
    return check_token_id(id_of(json), err) &&
           (array_push(ids, (int32_t)id_of(json)) || fail_memory(err));
}

// The template for one text is a list of special tokens, with the text somewhere in it.
static bool read_template(Tokenizer *tokenizer, const json_t *json, Error *err) {
    const json_t *pieces = json_object_get(json, "single");
    size_t texts = 0;
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        const json_t *special = json_object_get(json_array_get(pieces, i), "SpecialToken");
        if (!special) {
            texts++;
            continue;
        }
        const char *name = json_text_at(special, "id");
        const json_t *entry = json_object_get(json_object_get(json, "special_tokens"), name);
        const json_t *ids = json_object_get(entry, "ids");
        if (!ids) return fail(err, "the post-processor has no id for '%s'", name);
        TokenIds *side = texts ? &tokenizer->after : &tokenizer->before;
        for (size_t j = 0; j < json_array_size(ids); j++)
            if (!add_id(side, json_array_get(ids, j), err)) return false;
    }
    return texts == 1 || fail(err, "the post-processor's template must hold the text once");
}

static bool read_post_processor(Tokenizer *tokenizer, const json_t *json, Error *err) {
    if (!json_is_object(json) || has_type(json, "ByteLevel")) return true; // that adds no token
    if (has_type(json, "Sequence")) {
        const json_t *stages = json_object_get(json, "processors");
        for (size_t i = 0; i < json_array_size(stages); i++)
            if (!read_post_processor(tokenizer, json_array_get(stages, i), err)) return false;
        return true;
    }
    if (tokenizer->before.count || tokenizer->after.count)
        return refuse("second post-processor", json, err);
    if (has_type(json, "TemplateProcessing")) return read_template(tokenizer, json, err);
    if (has_type(json, "RobertaProcessing") || has_type(json, "BertProcessing"))
        return add_id(&tokenizer->before, json_array_get(json_object_get(json, "cls"), 1), err) &&
               add_id(&tokenizer->after, json_array_get(json_object_get(json, "sep"), 1), err);
    return refuse("post-processor", json, err);
}

static bool read_stages(Tokenizer *tokenizer, const json_t *json, JsonSlice vocab, JsonSlice merges,
                        Error *err) {
    const json_t *model = json_object_get(json, "model");
    if (strcmp(model_type(model), "BPE") != 0)
        return fail(err, "the tokenizer model '%s' is not supported", model_type(model));
    if (!check_normalizer(json_object_get(json, "normalizer"), err)) return false;
    tokenizer->pretokenizer = pretokenizer_new(json_object_get(json, "pre_tokenizer"), err);
    if (!tokenizer->pretokenizer) return false;
    tokenizer->bpe = bpe_new(model, vocab, merges, &tokenizer->vocabulary, err);
    if (!tokenizer->bpe) return false;

    const json_t *added = json_object_get(json, "added_tokens");
    for (size_t i = 0; i < json_array_size(added); i++)
        if (!read_added_token(tokenizer, json_array_get(added, i), err)) return false;
    return read_post_processor(tokenizer, json_object_get(json, "post_processor"), err) &&
           check_decoder(json_object_get(json, "decoder"), err);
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

Tokenizer *tokenizer_new(const char *text, size_t length, Error *err) {
    JsonSlice model = top_member(text, length, "model");
    JsonSlice vocab = json_slice_member(model, "vocab"),
              merges = json_slice_member(model, "merges");
    json_t *json = parse_outline(text, length, vocab, merges, err);
    if (!json) return NULL;
    Tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
    bool ok = tokenizer ? read_stages(tokenizer, json, vocab, merges, err) : fail_memory(err);
    json_decref(json);
    if (ok) return tokenizer;
    tokenizer_free(tokenizer);
    return NULL;
}

void tokenizer_free(Tokenizer *tokenizer) {
    if (!tokenizer) return;
    bpe_free(tokenizer->bpe);
    pretokenizer_free(tokenizer->pretokenizer);
    for (int round = 0; round < ROUNDS; round++) array_free(&tokenizer->added[round]);
    array_free(&tokenizer->before);
    array_free(&tokenizer->after);
    vocabulary_free(&tokenizer->vocabulary);
    free(tokenizer);
}

// ---- Encoding

typedef struct {
    Tokenizer *tokenizer;
    TokenIds *ids;
} Encoder;

static bool encode_word(void *context, const char *word, size_t length, Error *err) {
    Encoder *encoder = context;
    return bpe_encode(encoder->tokenizer->bpe, word, length, encoder->ids, err);
}

static bool encode_text(Encoder *encoder, int round, const char *text, size_t length, Error *err) {
    Tokenizer *tokenizer = encoder->tokenizer;
    if (round == ROUNDS)
        return pretokenizer_split(tokenizer->pretokenizer, text, length,
                                  (WordSink){encode_word, encoder}, err);
    for (size_t at = 0; at < length;) {
        AddedMatch match = added_tokens_find(&tokenizer->added[round], text, length, at);
        if (!encode_text(encoder, round + 1, text + at, match.begin - at, err)) return false;
        if (match.id >= 0 && !array_push(encoder->ids, match.id)) return fail_memory(err);
        at = match.end;
    }
    return true;
}

static bool add_ids(TokenIds *ids, const TokenIds *more, Error *err) {
    for (size_t i = 0; i < more->count; i++)
        if (!array_push(ids, more->items[i])) return fail_memory(err);
    return true;
}

bool tokenizer_encode(Tokenizer *tokenizer, const char *text, size_t length, bool special,
                      TokenIds *ids, Error *err) {
    size_t valid = utf8_valid_length(text, length);
    if (valid < length) return fail(err, "the text is not UTF-8 at byte %zu", valid);
    return (!special || add_ids(ids, &tokenizer->before, err)) &&
           encode_text(&(Encoder){tokenizer, ids}, 0, text, length, err) &&
           (!special || add_ids(ids, &tokenizer->after, err));
}

// ---- Decoding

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

static void add_repaired(Text *text, const char *bytes, size_t length) {
    for (size_t at = 0; at < length;) {
        size_t valid = utf8_valid_length(bytes + at, length - at);
        text_add_bytes(text, bytes + at, valid);
        at += valid;
        if (at == length) break;
        text_add_code_point(text, REPLACEMENT_CHARACTER);
        at += malformed_length(bytes + at, length - at);
    }
}

bool tokenizer_decode(const Tokenizer *tokenizer, const int32_t *ids, size_t count, bool special,
                      Text *text, Error *err) {
    Text bytes = {0}; // joined first, as a token may end inside a character
    for (size_t i = 0; i < count; i++) {
        const Token *token = vocabulary_token(&tokenizer->vocabulary, ids[i]);
        if (token && (special || !token->is_special))
            bpe_add_bytes(tokenizer->bpe, token->text, &bytes);
    }
    add_repaired(text, bytes.bytes, bytes.length);
    bool ok = !bytes.failed && !text->failed;
    text_free(&bytes);
    return ok || fail_memory(err);
}

int32_t tokenizer_id(const Tokenizer *tokenizer, const char *token) {
    return vocabulary_id(&tokenizer->vocabulary, token);
}

const char *tokenizer_token(const Tokenizer *tokenizer, int64_t id) {
    const Token *token = vocabulary_token(&tokenizer->vocabulary, id);
    return token ? token->text : NULL;
}

size_t tokenizer_size(const Tokenizer *tokenizer) { return tokenizer->vocabulary.by_id.count; }
