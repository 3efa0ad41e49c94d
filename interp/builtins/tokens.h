// tokens.h: the `tokenizer` value. It keeps its tokenizer.json, so that a model file can store it.
#pragma once

#include "interp/formats/repository.h"
#include "lang/eval/builtin.h"

// Takes the text of a tokenizer.json, and empties it. With `defer`, it is not parsed until first
// use.
bool tokenizer_value(Text *source, bool defer, Value *out, Error *err);

// The tokenizer of a checkpoint, from whichever files it has. Leaves `out` alone if it has none.
bool pretrained_tokenizer(Repository *repository, Value *out, Error *err);

const Text *tokenizer_source(Value value); // NULL unless the value is a tokenizer

extern const Builtin token_builtins[];
