// tokenizer_files.c: writes the tokenizer.json that transformers would make of the older files.
//
// They hold only the model. The other stages come with the tokenizer's class, which is named in
// tokenizer_config.json, or else goes with the model_type of config.json.
#include "interp/tokenizer/tokenizer_files.h"

#include <string.h>
#include <strings.h>

#include "interp/formats/text_file.h"
#include "interp/tokenizer/stage.h"
#include "lang/base/array.h"

typedef enum { BERT, GPT2, ROBERTA } Family;

typedef enum { UNK, CLS, SEP, PAD, MASK, BOS, EOS, ROLES } Role;

static const char *const role_keys[ROLES] = {"unk_token",  "cls_token", "sep_token", "pad_token",
                                             "mask_token", "bos_token", "eos_token"};
static const char *const usual_tokens[][ROLES] = {
    [BERT] = {"[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"},
    [GPT2] = {[UNK] = "<|endoftext|>", [BOS] = "<|endoftext|>", [EOS] = "<|endoftext|>"},
    [ROBERTA] = {"<unk>", "<s>", "</s>", "<pad>", "<mask>", "<s>", "</s>"},
};

typedef struct {
    FileFinder finder;
    Error *err;
    Family family;
    json_t *config;         // special_tokens_map.json, overridden by tokenizer_config.json
    json_t *vocab, *merges; // the model's
    json_t *added;          // the added tokens, by their text
    json_int_t next_id;
} Converter;

// ---- Reading the files

// The text stays empty, with NULL bytes, if there is no such file.
static bool find_text(const Converter *c, const char *name, Text *text) {
    char *path = NULL;
    bool ok = c->finder.find(c->finder.context, name, &path, c->err) &&
              (!path || read_text_file(path, text, c->err));
    free(path);
    return ok;
}

// Adds the members of a file's object to another, if there is such a file.
static bool find_object(const Converter *c, const char *name, json_t *members) {
    Text text = {0};
    if (!find_text(c, name, &text)) return false;
    if (!text.bytes) return true;
    json_t *json = json_parse(text.bytes, text.length, name, c->err);
    bool ok = json && (json_is_object(json) || fail(c->err, "%s is not a JSON object", name)) &&
              (json_object_update(members, json) == 0 || fail_memory(c->err));
    json_decref(json);
    text_free(&text);
    return ok;
}

static size_t length_without_blanks(const char *line, size_t size) {
    while (size > 0 && (line[size - 1] == ' ' || line[size - 1] == '\t')) size--;
    return size;
}

// A token's id is its line's number, from 0.
static bool read_vocab_lines(Converter *c, const Text *text) {
    for (size_t at = 0, size = 0; at < text->length; at += size + 1) {
        const char *line = text->bytes + at;
        size = strcspn(line, "\n");
        size_t kept = length_without_blanks(line, size);
        if (json_object_setn_new(c->vocab, line, kept, json_integer(c->next_id++)) != 0)
            return fail_memory(c->err);
    }
    return true;
}

static bool read_merges(Converter *c) {
    Text text = {0};
    bool ok = find_text(c, "merges.txt", &text) &&
              (text.bytes || fail(c->err, "there is a vocab.json, but no merges.txt")) &&
              (text.length || fail(c->err, "merges.txt is empty"));
    for (size_t at = 0, size = 0; ok && at < text.length; at += size + 1) {
        const char *line = text.bytes + at;
        size = strcspn(line, "\n");
        size_t kept = length_without_blanks(line, size);
        if (kept > 0 && !starts_with(line, "#version"))
            ok = json_array_append_new(c->merges, json_stringn(line, kept)) == 0 ||
                 fail_memory(c->err);
    }
    text_free(&text);
    c->next_id = (json_int_t)json_object_size(c->vocab);
    return ok;
}

static bool choose_family(Converter *c, const char *name, bool has_merges) {
    static const struct {
        const char *name;
        Family family;
    } classes[] = {{"bert", BERT}, {"distilbert", BERT}, {"electra", BERT},
                   {"gpt2", GPT2}, {"roberta", ROBERTA}, {"bart", ROBERTA}};
    const char *suffix = strstr(name, "Tokenizer");
    size_t length = suffix ? (size_t)(suffix - name) : strlen(name);
    c->family = has_merges ? GPT2 : BERT;
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (strlen(classes[i].name) != length || strncasecmp(name, classes[i].name, length) != 0)
            continue;
        c->family = classes[i].family;
        if ((c->family != BERT) == has_merges) return true;
    }
    return !*name || fail(c->err, "the tokenizer '%s' is supported only as a tokenizer.json", name);
}

static bool read_settings(Converter *c, bool has_merges) {
    json_t *model = json_object();
    bool ok = (model || fail_memory(c->err)) && find_object(c, "config.json", model) &&
              find_object(c, "special_tokens_map.json", c->config) &&
              find_object(c, "tokenizer_config.json", c->config);
    const char *name = json_text_at(c->config, "tokenizer_class");
    if (!*name) name = json_text_at(model, "tokenizer_class");
    if (!*name) name = json_text_at(model, "model_type");
    ok = ok && choose_family(c, name, has_merges);
    json_decref(model);
    if (ok && !stage_flag(c->config, "do_basic_tokenize", true))
        return fail(c->err, "a tokenizer with do_basic_tokenize = false is not supported");
    if (ok && json_array_size(json_object_get(c->config, "never_split")))
        return fail(c->err, "a tokenizer with never_split is not supported");
    return ok;
}

// ---- Added tokens

// A token is given as its text, or as an object with its `content` and its settings.
static const char *content_of(const json_t *token) {
    return json_is_string(token) ? json_string_value(token) : json_text_at(token, "content");
}

static const char *token_for(const Converter *c, Role role) {
    const json_t *given = json_object_get(c->config, role_keys[role]);
    const char *usual = usual_tokens[c->family][role];
    return given ? content_of(given) : usual ? usual : "";
}

// An id of -1 is the vocab's, or else the next that is free. What is already there keeps its own.
static bool add_token(Converter *c, const char *text, json_t *settings, json_int_t id,
                      bool special) {
    json_t *token = json_object_get(c->added, text);
    if (token && special && json_object_set_new(token, "special", json_true()) != 0)
        return fail_memory(c->err);
    if (token || !*text) return true;
    const json_t *known = json_object_get(c->vocab, text);
    if (id < 0) id = known ? json_integer_value(known) : c->next_id;
    if (id >= c->next_id && id < INT32_MAX) c->next_id = id + 1;
    token = json_pack("{s:I, s:s, s:b, s:b}", "id", id, "content", text, "special", special,
                      "normalized", !special);
    return (json_object_set_new(c->added, text, token) == 0 &&
            (!json_is_object(settings) || json_object_update(token, settings) == 0)) ||
           fail_memory(c->err);
}

static bool add_listed_tokens(Converter *c) {
    const char *key = NULL;
    json_t *value = NULL, *ids = json_object();
    bool ok = (ids || fail_memory(c->err)) && find_object(c, "added_tokens.json", ids);
    json_object_foreach(json_object_get(c->config, "added_tokens_decoder"), key, value) {
        ok = ok && add_token(c, content_of(value), value, strtoll(key, NULL, 10), false);
    }
    json_object_foreach(ids, key, value) {
        ok = ok && add_token(c, key, NULL, json_integer_value(value), false);
    }
    json_decref(ids);
    return ok;
}

static bool add_special_tokens(Converter *c) {
    json_t *swallows_space = json_pack("{s:b}", "lstrip", true);
    bool ok = swallows_space || fail_memory(c->err);
    for (Role role = UNK; ok && role < ROLES; role++) {
        json_t *given = json_object_get(c->config, role_keys[role]);
        if (role == MASK && c->family == ROBERTA && !json_is_object(given)) given = swallows_space;
        ok = add_token(c, token_for(c, role), given, -1, true);
    }
    json_decref(swallows_space);
    const json_t *more = json_object_get(c->config, "additional_special_tokens");
    for (size_t i = 0; ok && i < json_array_size(more); i++)
        ok = add_token(c, content_of(json_array_get(more, i)), json_array_get(more, i), -1, true);
    return ok;
}

// ---- The stages. Each function gives NULL when memory runs out.

static json_t *id_for(const Converter *c, Role role) {
    json_t *id = json_object_get(json_object_get(c->added, token_for(c, role)), "id");
    return id ? id : json_null();
}

static json_t *post_processor(const Converter *c) {
    if (c->family != GPT2)
        return json_pack("{s:s, s:[sO], s:[sO]}", "type",
                         c->family == BERT ? "BertProcessing" : "RobertaProcessing", "cls",
                         token_for(c, CLS), id_for(c, CLS), "sep", token_for(c, SEP),
                         id_for(c, SEP));
    if (!stage_flag(c->config, "add_bos_token", false)) return json_null();
    json_t *json = json_loads("{\"type\": \"TemplateProcessing\","
                              " \"single\": [{\"SpecialToken\": {\"id\": \"bos\", \"type_id\": 0}},"
                              "              {\"Sequence\": {\"id\": \"A\", \"type_id\": 0}}],"
                              " \"pair\": [{\"SpecialToken\": {\"id\": \"bos\", \"type_id\": 0}},"
                              "            {\"Sequence\": {\"id\": \"A\", \"type_id\": 0}},"
                              "            {\"Sequence\": {\"id\": \"B\", \"type_id\": 1}}]}",
                              0, NULL);
    json_t *tokens = json_pack("{s:{s:s, s:[O], s:[s]}}", "bos", "id", "bos", "ids", id_for(c, BOS),
                               "tokens", token_for(c, BOS));
    if (json_object_set_new(json, "special_tokens", tokens) == 0) return json;
    json_decref(json);
    return NULL;
}

static json_t *wordpiece_stages(const Converter *c) {
    bool lowers = stage_flag(c->config, "do_lower_case", true);
    json_t *normalizer = json_pack(
        "{s:s, s:b, s:b, s:b, s:b}", "type", "BertNormalizer", "clean_text", true,
        "handle_chinese_chars", stage_flag(c->config, "tokenize_chinese_chars", true),
        "strip_accents", stage_flag(c->config, "strip_accents", lowers), "lowercase", lowers);
    json_t *model = json_pack("{s:s, s:s, s:s, s:i, s:O}", "type", "WordPiece", "unk_token",
                              token_for(c, UNK), "continuing_subword_prefix", "##",
                              "max_input_chars_per_word", 100, "vocab", c->vocab);
    json_t *decoder =
        json_pack("{s:s, s:s, s:b}", "type", "WordPiece", "prefix", "##", "cleanup", true);
    return json_pack("{s:o, s:{s:s}, s:o, s:o}", "normalizer", normalizer, "pre_tokenizer", "type",
                     "BertPreTokenizer", "decoder", decoder, "model", model);
}

static json_t *bpe_stages(const Converter *c) {
    json_t *bytes = json_pack("{s:s, s:b, s:b}", "type", "ByteLevel", "trim_offsets", true,
                              "add_prefix_space", stage_flag(c->config, "add_prefix_space", false));
    return json_pack("{s:O, s:o, s:{s:s, s:O, s:O}}", "pre_tokenizer", bytes, "decoder", bytes,
                     "model", "type", "BPE", "vocab", c->vocab, "merges", c->merges);
}

static int add_json(const char *bytes, size_t size, void *text) {
    text_add_bytes(text, bytes, size);
    return ((Text *)text)->failed ? -1 : 0;
}

static bool write_json(const Converter *c, Text *out) {
    json_t *json = c->family == BERT ? wordpiece_stages(c) : bpe_stages(c);
    json_t *added = json_array(), *token = NULL;
    bool ok = json_object_set_new(json, "added_tokens", added) == 0 &&
              json_object_set_new(json, "post_processor", post_processor(c)) == 0;
    const char *text = NULL;
    json_object_foreach(c->added, text, token) {
        json_t *rest = json_pack("{s:b, s:b, s:b}", "single_word", 0, "lstrip", 0, "rstrip", 0);
        ok = ok && json_object_update_missing(token, rest) == 0 &&
             json_array_append(added, token) == 0;
        json_decref(rest);
    }
    ok = ok && json_dump_callback(json, add_json, out, JSON_COMPACT) == 0;
    json_decref(json);
    return ok || fail_memory(c->err);
}

static bool refuse_sentencepiece(const Converter *c) {
    static const char *const names[] = {"tokenizer.model", "spiece.model",
                                        "sentencepiece.bpe.model"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = NULL;
        if (!c->finder.find(c->finder.context, names[i], &path, c->err)) return false;
        if (!path) continue;
        free(path);
        return fail(c->err,
                    "SentencePiece's %s is not supported; transformers' save_pretrained writes "
                    "it as a tokenizer.json",
                    names[i]);
    }
    return true;
}

static bool convert(Converter *c, Text *json) {
    Text lines = {0};
    bool ok = find_text(c, "vocab.txt", &lines) && read_vocab_lines(c, &lines);
    bool has_merges = !lines.bytes;
    text_free(&lines);
    if (!ok || (has_merges && !find_object(c, "vocab.json", c->vocab))) return false;
    if (has_merges && json_object_size(c->vocab) == 0) return refuse_sentencepiece(c);
    return read_settings(c, has_merges) && (!has_merges || read_merges(c)) &&
           add_listed_tokens(c) && add_special_tokens(c) && write_json(c, json);
}

bool tokenizer_files_read(FileFinder finder, Text *json, Error *err) {
    Converter c = {.finder = finder, .err = err};
    if (!find_text(&c, "tokenizer.json", json)) return false;
    if (json->bytes) return true;
    c.config = json_object();
    c.vocab = json_object();
    c.merges = json_array();
    c.added = json_object();
    bool ok = c.config && c.vocab && c.merges && c.added ? convert(&c, json) : fail_memory(err);
    json_decref(c.config);
    json_decref(c.vocab);
    json_decref(c.merges);
    json_decref(c.added);
    return ok;
}
