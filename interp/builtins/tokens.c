// tokens.c: a script's tokenizers.
#include "interp/builtins/tokens.h"

#include <string.h>
#include <unistd.h>

#include "interp/formats/access.h"
#include "interp/tokenizer/tokenizer.h"
#include "interp/tokenizer/tokenizer_files.h"

typedef struct {
    Foreign foreign;
    Text source;
    Tokenizer *tokenizer; // NULL until it is needed
} TokenizerValue;

static void destroy(Foreign *foreign) {
    TokenizerValue *value = (TokenizerValue *)foreign;
    tokenizer_free(value->tokenizer);
    text_free(&value->source);
}

static const ForeignType tokenizer_type = {"tokenizer", destroy};

static Tokenizer *parse(TokenizerValue *value, Error *err) {
    if (!value->tokenizer)
        value->tokenizer = tokenizer_open(value->source.bytes, value->source.length, err);
    return value->tokenizer;
}

bool tokenizer_value(Text *source, bool defer, Value *out, Error *err) {
    TokenizerValue *value = source->failed ? NULL : object_new(VALUE_FOREIGN, sizeof *value, err);
    if (!value) {
        text_free(source);
        return fail_memory(err);
    }
    value->foreign.type = &tokenizer_type;
    value->source = *source;
    *source = (Text){0};
    *out = value_of(&value->foreign.object);
    if (!defer) value->tokenizer = tokenizer_new(value->source.bytes, value->source.length, err);
    if (defer || value->tokenizer) return true;
    value_replace(out, value_none());
    return false;
}

const Text *tokenizer_source(Value value) {
    bool is_tokenizer = value.type == VALUE_FOREIGN && value.foreign->type == &tokenizer_type;
    return is_tokenizer ? &((TokenizerValue *)value.foreign)->source : NULL;
}

// ---- From a checkpoint's files

static bool find_tokenizer(FileFinder finder, Value *out, Error *err) {
    Text json = {0};
    bool ok = tokenizer_files_read(finder, &json, err) &&
              (!json.bytes || tokenizer_value(&json, false, out, err));
    text_free(&json);
    return ok;
}

static bool find_in_repository(void *repository, const char *name, char **path, Error *err) {
    return repository_file(repository, name, path, err);
}

bool pretrained_tokenizer(Repository *repository, Value *out, Error *err) {
    return find_tokenizer((FileFinder){find_in_repository, repository}, out, err);
}

static bool find_in_folder(void *context, const char *name, char **path, Error *err) {
    const Call *call = context;
    *path = format_string("%s/%s", call->args[0].string->bytes, name);
    bool ok = *path ? access_check_read(call->host, *path, err) : fail_memory(err);
    if (ok && access(*path, F_OK) == 0) return true;
    free(*path);
    *path = NULL;
    return ok;
}

static bool read_tokenizer(Call *call) {
    const String *folder = call->args[0].string;
    if (strlen(folder->bytes) != folder->length) return fail(call->err, "a path cannot hold NUL");
    if (!find_tokenizer((FileFinder){find_in_folder, call}, &call->result, call->err))
        return error_prefix(call->err, "%s", folder->bytes);
    return call->result.type == VALUE_FOREIGN ||
           fail(call->err, "%s is not a folder with a tokenizer.json, a vocab.txt or a vocab.json",
                folder->bytes);
}

// ---- Encoding

static Tokenizer *tokenizer_of(Call *call) {
    return parse((TokenizerValue *)call->args[0].foreign, call->err);
}

typedef enum { IDS, TYPE_IDS, SEQUENCE_IDS, WORD_IDS, OFFSETS, COLUMNS } Column;

static bool push_cell(List *list, Column column, const Encoded *token, Error *err) {
    const int32_t numbers[] = {token->id, token->type_id, token->text, token->word};
    if (column != OFFSETS)
        return list_push(list, numbers[column] < 0 ? value_none() : value_int(numbers[column]),
                         err);
    Value pair = value_none();
    return list_new(2, &pair, err) && list_push(list, pair, err) &&
           list_push(pair.list, value_int(token->extent.begin), err) &&
           list_push(pair.list, value_int(token->extent.end), err);
}

static bool list_column(const Encoding *encoding, Column column, Value *out, Error *err) {
    bool ok = list_new(encoding->count, out, err);
    for (size_t i = 0; ok && i < encoding->count; i++)
        ok = push_cell(out->list, column, &encoding->items[i], err);
    if (!ok) value_replace(out, value_none());
    return ok;
}

static bool encode(Call *call) {
    Tokenizer *tokenizer = tokenizer_of(call);
    const String *text = call->args[1].string;
    TokenizerInput input = {{{text->bytes, text->length}}, .special = call->args[2].boolean};
    Encoding encoding = {0};
    bool ok = tokenizer &&
              tokenizer_encode(tokenizer, &input, &encoding, &(size_t){0}, call->err) &&
              list_column(&encoding, IDS, &call->result, call->err);
    array_free(&encoding);
    return ok;
}

static bool tokenize(Call *call) {
    static const char *const names[] = {"ids", "type_ids", "sequence_ids", "word_ids", "offsets"};
    Value limit = call->args[3];
    if (limit.type == VALUE_INT && limit.integer < 1)
        return fail(call->err, "max_length must be at least 1, got %jd", (intmax_t)limit.integer);
    TokenizerInput input = {.special = call->args[4].boolean,
                            .max_length = limit.type == VALUE_INT ? (size_t)limit.integer : 0};
    for (int i = 0; i < 2 && call->args[1 + i].type != VALUE_NONE; i++) {
        input.texts[i].bytes = call->args[1 + i].string->bytes;
        input.texts[i].length = call->args[1 + i].string->length;
    }
    Tokenizer *tokenizer = tokenizer_of(call);
    Encoding encoding = {0};
    size_t dropped = 0;
    bool ok = tokenizer && tokenizer_encode(tokenizer, &input, &encoding, &dropped, call->err) &&
              map_new(&call->result, call->err);
    for (Column column = IDS; ok && column < COLUMNS; column++) {
        Value list = value_none();
        ok = list_column(&encoding, column, &list, call->err) &&
             map_set_text(call->result.map, names[column], list, call->err);
    }
    array_free(&encoding);
    return ok && map_set_text(call->result.map, "dropped", value_int((int64_t)dropped), call->err);
}

// ---- Decoding

typedef ARRAY(int32_t) TokenIds;

static bool add_id(TokenIds *ids, int64_t id, Error *err) {
    if (id < 0 || id > INT32_MAX) return fail(err, "%jd cannot be a token's id", (intmax_t)id);
    return array_push(ids, (int32_t)id) || fail_memory(err);
}

static bool ids_of_list(Call *call, const List *list, TokenIds *ids) {
    for (size_t i = 0; i < list->count; i++) {
        Value id;
        if (!vm_scalar(call->vm, list->items[i], &id)) return false;
        if (id.type != VALUE_INT)
            return fail(call->err, "a token's id is an int, not %s", value_described(id));
        if (!add_id(ids, id.integer, call->err)) return false;
    }
    return true;
}

static bool ids_of_tensor(Call *call, Node *node, TokenIds *ids) {
    if (!dtype_is_integer(node->dtype) || node->shape.rank > 1)
        return fail(call->err, "decode needs one row of integers, not %s%s",
                    dtype_name(node->dtype), shape_show(&node->shape).text);
    const void *elements = NULL;
    if (!vm_elements(call->vm, node, &elements)) return false;
    for (int64_t i = 0, id = 0; i < shape_elements(&node->shape); i++) {
        const char *element = (const char *)elements + (size_t)i * dtype_size(node->dtype);
        dtype_convert(DTYPE_I64, &id, node->dtype, element, 1);
        if (!add_id(ids, id, call->err)) return false;
    }
    return true;
}

static bool decode(Call *call) {
    const Tokenizer *tokenizer = tokenizer_of(call);
    Value given = call->args[1];
    bool special = call->args[2].boolean;
    int64_t start = call->args[3].integer;
    if (start < 0) return fail(call->err, "start must be at least 0, got %jd", (intmax_t)start);
    TokenIds ids = {0};
    Text text = {0};
    bool ok = tokenizer &&
              (given.type == VALUE_LIST ? ids_of_list(call, given.list, &ids)
                                        : ids_of_tensor(call, given.node, &ids)) &&
              tokenizer_decode_from(tokenizer, ids.items, ids.count, (size_t)start, special, &text,
                                    call->err) &&
              string_from_text(VALUE_STR, &text, &call->result, call->err);
    array_free(&ids);
    text_free(&text);
    return ok;
}

// ---- The vocabulary

static bool token_id(Call *call) {
    const Tokenizer *tokenizer = tokenizer_of(call);
    if (!tokenizer) return false;
    const String *text = call->args[1].string;
    const Token *token = vocabulary_find(tokenizer_vocabulary(tokenizer), text->bytes);
    if (token && strlen(text->bytes) == text->length) call->result = value_int(token->id);
    return true;
}

static bool token_text(Call *call) {
    const Tokenizer *tokenizer = tokenizer_of(call);
    if (!tokenizer) return false;
    const char *token = tokenizer_token(tokenizer, call->args[1].integer);
    return !token || str_new(token, &call->result, call->err);
}

static bool vocab_size(Call *call) {
    const Tokenizer *tokenizer = tokenizer_of(call);
    if (tokenizer) call->result = value_int((int64_t)tokenizer_size(tokenizer));
    return tokenizer != NULL;
}

static bool special_tokens(Call *call) {
    const Tokenizer *tokenizer = tokenizer_of(call);
    bool ok = tokenizer && map_new(&call->result, call->err);
    for (size_t id = 0; ok && id < tokenizer_size(tokenizer); id++) {
        const Token *token = vocabulary_token(tokenizer_vocabulary(tokenizer), (int64_t)id);
        if (token && token->is_special)
            ok = map_set_text(call->result.map, token->text, value_int(token->id), call->err);
    }
    return ok;
}

const Builtin token_builtins[] = {
    {"read_tokenizer(folder: path) -> tokenizer",
     "The tokenizer of a checkpoint: its tokenizer.json, vocab.txt, or vocab.json with merges.txt.",
     read_tokenizer, NULL},
    {"encode(tokenizer: tokenizer, text: str, special: bool = true) -> list[int]",
     "The ids of a text. With `special`, also those that the model wants before and after it.",
     encode, NULL},
    {"tokenize(tokenizer: tokenizer, text: str, pair: str = none, max_length: int = none, "
     "special: bool = true) -> map",
     "The tokens of a text or of two, cut to `max_length`: their ids, type_ids, sequence_ids, "
     "word_ids and offsets, and how many were dropped.",
     tokenize, NULL},
    {"decode(tokenizer: tokenizer, ids: list | tensor, special: bool = false, start: int = 0) -> "
     "str",
     "The text of some ids, or what those from `start` on add to it. Special tokens are left out "
     "unless `special`.",
     decode, NULL},
    {"special_tokens(tokenizer: tokenizer) -> map", "The ids of the special tokens, by their text.",
     special_tokens, NULL},
    {"token_id(tokenizer: tokenizer, text: str) -> int | none",
     "The id of the token that the vocabulary spells this way, or none.", token_id, NULL},
    {"token_text(tokenizer: tokenizer, id: int) -> str | none",
     "How the vocabulary spells a token, or none if no token has the id.", token_text, NULL},
    {"vocab_size(tokenizer: tokenizer) -> int", "The largest id plus one, added tokens included.",
     vocab_size, NULL},
    {0},
};
