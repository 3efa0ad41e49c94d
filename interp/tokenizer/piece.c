// piece.c: text with an extent for each byte.
#include "interp/tokenizer/piece.h"

#include <string.h>
#include <utf8proc.h>

bool is_white_space(uint32_t code) {
    if (code <= 0x85) return code == ' ' || (code >= '\t' && code <= '\r') || code == 0x85;
    utf8proc_category_t category = utf8proc_category((int32_t)code);
    return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

static bool is_empty(Extent extent) { return extent.begin == extent.end; }

Extent piece_extent(Piece piece, size_t begin, size_t end) {
    while (end - begin > 1 && is_empty(piece.extents[begin])) begin++;
    while (end - begin > 1 && is_empty(piece.extents[end - 1])) end--;
    return (Extent){piece.extents[begin].begin, piece.extents[end - 1].end};
}

// Gives an extent to each byte of the text from `first` on.
static void mark(Draft *draft, size_t first, Extent extent) {
    if (!array_reserve(&draft->extents, draft->text.length)) {
        text_truncate(&draft->text, first);
        draft->text.failed = true;
    }
    for (size_t i = first; i < draft->text.length; i++) draft->extents.items[i] = extent;
}

bool draft_start(Draft *draft, const char *text, size_t length, Error *err) {
    if (length > INT32_MAX) return fail(err, "a text of over 2 GB cannot be tokenized");
    text_truncate(&draft->text, 0);
    text_add_bytes(&draft->text, text, length);
    if (draft->text.failed || !array_reserve(&draft->extents, length)) return fail_memory(err);
    for (uint32_t at = 0, index = 0, code = 0; at < length; index++) {
        size_t size = utf8_decode(text + at, length - at, &code);
        if (size == 0) return fail(err, "the text is not UTF-8 at byte %u", at);
        Extent extent = {index, index + !is_white_space(code)};
        while (size-- > 0) draft->extents.items[at++] = extent;
    }
    return true;
}

void draft_add(Draft *draft, const char *bytes, size_t length, Extent extent) {
    size_t first = draft->text.length;
    text_add_bytes(&draft->text, bytes, length);
    mark(draft, first, extent);
}

void draft_add_code(Draft *draft, uint32_t code, Extent extent) {
    size_t first = draft->text.length;
    text_add_code_point(&draft->text, code);
    mark(draft, first, extent);
}

void draft_add_piece(Draft *draft, Piece piece) {
    if (piece.length == 0) return;
    size_t first = draft->text.length;
    draft_add(draft, piece.bytes, piece.length, (Extent){0});
    if (!draft->text.failed)
        memcpy(draft->extents.items + first, piece.extents, piece.length * sizeof(Extent));
}

Piece draft_piece(const Draft *draft) {
    static const Extent none;
    const Extent *extents = draft->extents.items ? draft->extents.items : &none;
    return (Piece){text_string(&draft->text), extents, draft->text.length};
}

void draft_free(Draft *draft) {
    text_free(&draft->text);
    array_free(&draft->extents);
}
