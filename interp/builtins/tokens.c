// tokens.c: a script's tokenizers.
#include "interp/builtins/tokens.h"

#include <string.h>

#include "interp/formats/tokenizer.h"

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
        value->tokenizer = tokenizer_new(value->source.bytes, value->source.length, err);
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
    if (defer || parse(value, err)) return true;
    value_replace(out, value_none());
    return false;
}

const Text *tokenizer_source(Value value) {
    bool is_tokenizer = value.type == VALUE_FOREIGN && value.foreign->type == &tokenizer_type;
    return is_tokenizer ? &((TokenizerValue *)value.foreign)->source : NULL;
}

static Tokenizer *tokenizer_of(Call *call) {
    return parse((TokenizerValue *)call->args[0].foreign, call->err);
}

static bool encode(Call *call) {
    Tokenizer *tokenizer = tokenizer_of(call);
    const String *text = call->args[1].string;
    bool special = call->args[2].boolean;
    TokenIds ids = {0};
    bool ok = tokenizer &&
              tokenizer_encode(tokenizer, text->bytes, text->length, special, &ids, call->err) &&
              list_new(ids.count, &call->result, call->err);
    for (size_t i = 0; ok && i < ids.count; i++)
        ok = list_push(call->result.list, value_int(ids.items[i]), call->err);
    array_free(&ids);
    return ok;
}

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
    TokenIds ids = {0};
    Text text = {0};
    bool ok = tokenizer &&
              (given.type == VALUE_LIST ? ids_of_list(call, given.list, &ids)
                                        : ids_of_tensor(call, given.node, &ids)) &&
              tokenizer_decode(tokenizer, ids.items, ids.count, special, &text, call->err) &&
              string_from_text(VALUE_STR, &text, &call->result, call->err);
    array_free(&ids);
    text_free(&text);
    return ok;
}

static bool token_id(Call *call) {
    const Tokenizer *tokenizer = tokenizer_of(call);
    if (!tokenizer) return false;
    const String *text = call->args[1].string;
    int32_t id = strlen(text->bytes) == text->length ? tokenizer_id(tokenizer, text->bytes) : -1;
    if (id >= 0) call->result = value_int(id);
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

const Builtin token_builtins[] = {
    {"encode(tokenizer: tokenizer, text: str, special: bool = true) -> list[int]",
     "The ids of a text. With `special`, also those that the model wants before and after it.",
     encode, NULL},
    {"decode(tokenizer: tokenizer, ids: list | tensor, special: bool = false) -> str",
     "The text of some ids. Special tokens are left out unless `special`.", decode, NULL},
    {"token_id(tokenizer: tokenizer, text: str) -> int | none",
     "The id of the token that the vocabulary spells this way, or none.", token_id, NULL},
    {"token_text(tokenizer: tokenizer, id: int) -> str | none",
     "How the vocabulary spells a token, or none if no token has the id.", token_text, NULL},
    {"vocab_size(tokenizer: tokenizer) -> int", "The largest id plus one, added tokens included.",
     vocab_size, NULL},
    {0},
};
