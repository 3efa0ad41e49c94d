// tokens.h: the `tokenizer` value. It keeps its tokenizer.json, so that a model file can store it.
#pragma once

#include "interp/formats/json.h"
#include "lang/eval/builtin.h"

// Takes the text of a tokenizer.json, and empties it. `json` is that text parsed; if it is NULL,
// the parsing waits for the tokenizer's first use.
bool tokenizer_value(Text *source, const json_t *json, Value *out, Error *err);

const Text *tokenizer_source(Value value); // NULL unless the value is a tokenizer

extern const Builtin token_builtins[];
