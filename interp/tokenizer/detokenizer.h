// detokenizer.h: a tokenizer's decoder, which turns the spellings of tokens back into text.
#pragma once

#include "interp/formats/json.h"

typedef struct Detokenizer Detokenizer;

// Reads the `decoder` of a tokenizer.json, which must outlive the result. If it is null, the tokens
// are joined with spaces.
Detokenizer *detokenizer_new(const json_t *json, Error *err);
void detokenizer_free(Detokenizer *detokenizer); // accepts NULL

// Adds the text of the tokens, with U+FFFD for bytes that are no UTF-8.
bool detokenizer_run(const Detokenizer *detokenizer, const char *const *tokens, size_t count,
                     Text *text, Error *err);

int byte_of_token(const char *token, size_t length); // 0x41 for "<0x41>"; otherwise -1
