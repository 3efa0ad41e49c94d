// charsmap.h: SentencePiece's compiled table of replacements, the normalizer `Precompiled`.
#pragma once

#include "interp/tokenizer/piece.h"

// The bytes are the size of a trie, the trie, and then the replacements, each ended by a NUL.
typedef struct {
    Text bytes; // the caller frees it
    size_t units;
} Charsmap;

bool charsmap_read(Charsmap *map, const char *base64, Error *err);
void charsmap_apply(const Charsmap *map, Piece piece, Draft *out);
