// piece.h: text on its way through a tokenizer. Each byte remembers where it came from.
#pragma once

#include "interp/tokenizer/extent.h"
#include "lang/base/array.h"
#include "lang/base/error.h"
#include "lang/base/utf8.h"

// Borrows well-formed UTF-8, and an extent for each of its bytes.
typedef struct {
    const char *bytes;
    const Extent *extents;
    size_t length;
} Piece;

static inline Piece piece_part(Piece piece, size_t begin, size_t end) {
    return (Piece){piece.bytes + begin, piece.extents + begin, end - begin};
}

// The extent of bytes [begin, end), which must not be empty, less white space at either side.
Extent piece_extent(Piece piece, size_t begin, size_t end);

// The empty extent at the start of a piece that has some text.
static inline Extent piece_start(Piece piece) {
    return (Extent){piece.extents[0].begin, piece.extents[0].begin};
}

// Reads the character at byte `at`, and returns the byte after it.
static inline size_t piece_next(Piece piece, size_t at, uint32_t *code) {
    *code = (unsigned char)piece.bytes[at];
    return at + (*code < 0x80 ? 1 : utf8_decode(piece.bytes + at, piece.length - at, code));
}

// A piece that is being written. Start with `Draft draft = {0}`, and check `text.failed` last.
typedef struct {
    Text text;
    ARRAY(Extent) extents;
} Draft;

bool draft_start(Draft *draft, const char *text, size_t length, Error *err); // checks the UTF-8
void draft_add(Draft *draft, const char *bytes, size_t length, Extent extent);
void draft_add_code(Draft *draft, uint32_t code, Extent extent);
void draft_add_piece(Draft *draft, Piece piece);
Piece draft_piece(const Draft *draft); // valid until the draft changes
void draft_free(Draft *draft);

bool is_white_space(uint32_t code); // by Unicode
