// normalizer.h: rewrites text before it is cut into words: its case, accents, spaces and so on.
#pragma once

#include "interp/formats/json.h"
#include "interp/tokenizer/piece.h"

typedef struct Normalizer Normalizer;

// Reads the `normalizer` of a tokenizer.json, which may be null and must outlive the result.
Normalizer *normalizer_new(const json_t *json, Error *err);
void normalizer_free(Normalizer *normalizer); // accepts NULL

// Replaces the piece with one that is valid until the next call.
bool normalizer_apply(Normalizer *normalizer, Piece *piece, Error *err);
