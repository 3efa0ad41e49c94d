// tokenizer.c: a tokenizer.json, and after a form feed a text for it. Tokens must lie within the
// text and within the length asked for, and what is decoded must be UTF-8.
#include <string.h>

#include "interp/tokenizer/tokenizer.h"
#include "lang/base/utf8.h"
#include "tests/fuzz/target.h"

static bool decode(const Tokenizer *tokenizer, const Encoding *encoding, Error *err) {
    int32_t ids[64];
    size_t count = 0;
    for (; count < encoding->count && count < COUNT_OF(ids) / 2; count++)
        ids[count] = encoding->items[count].id;
    for (int32_t id = 24; id >= -1; id--) ids[count++] = id;
    Text text = {0};
    bool ok = tokenizer_decode(tokenizer, ids, count, true, &text, err) &&
              tokenizer_decode_from(tokenizer, ids, count, count / 2, false, &text, err);
    require(!ok || utf8_valid_length(text_string(&text), text.length) == text.length);
    text_free(&text);
    return ok;
}

static bool encode(Tokenizer *tokenizer, TokenizerInput input, Error *err) {
    Encoding encoding = {0};
    size_t dropped = 0, characters = utf8_count(input.texts[0].bytes, input.texts[0].length);
    bool ok = tokenizer_encode(tokenizer, &input, &encoding, &dropped, err);
    for (size_t i = 0; ok && i < encoding.count; i++) {
        Extent extent = encoding.items[i].extent;
        require(extent.begin <= extent.end && extent.end <= characters);
    }
    require(!ok || !input.max_length || encoding.count <= input.max_length);
    ok = ok && decode(tokenizer, &encoding, err);
    array_free(&encoding);
    return ok;
}

static bool run(const char *bytes, size_t size, Error *err) {
    size_t length = strcspn(bytes, "\f");
    const char *text = bytes + length + (length < size);
    size_t text_length = size - (size_t)(text - bytes);
    if (!is_tokenizer_json(bytes, length)) return fail(err, "it is not a tokenizer");
    Tokenizer *tokenizer = tokenizer_new(bytes, length, err);
    TokenizerInput one = {{{text, text_length}}, .special = true};
    TokenizerInput pair = {{one.texts[0], one.texts[0]}, .special = true, .max_length = 9};
    bool ok = tokenizer && encode(tokenizer, one, err) && encode(tokenizer, pair, err);
    tokenizer_free(tokenizer);
    return ok;
}

const Target tokenizer_target = {"tokenizer", run, .mutate = mutate_words};
