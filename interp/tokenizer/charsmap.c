// charsmap.c: looks characters up in a double-array trie.
//
// A unit of the trie has 32 bits. That of an inner node holds the byte that leads to it, whether a
// key ends there, and the offset of its children, which lie at that offset XOR their byte. The
// child for the byte 0 holds the position of the key's replacement.
#include "interp/tokenizer/charsmap.h"

#include <string.h>
#include <utf8proc.h>

#define IS_VALUE 0x80000000U
enum { ENDS_KEY = 1 << 8, HAS_FAR_CHILDREN = 1 << 9, UNIT_SIZE = 4 };

static bool decode_base64(const char *text, Text *out) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (uint32_t bits = 0, count = 0; *text && *text != '='; text++) {
        const char *digit = strchr(digits, *text);
        if (!digit) return false;
        bits = (bits & 0xFF) << 6 | (uint32_t)(digit - digits);
        count += 6;
        if (count < 8) continue;
        count -= 8;
        text_add_bytes(out, &(uint8_t){(uint8_t)(bits >> count)}, 1);
    }
    return true;
}

static uint32_t word_at(const Charsmap *map, size_t index) {
    const uint8_t *at = (const uint8_t *)map->bytes.bytes + UNIT_SIZE * index;
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

// No byte leads to a unit beyond the trie.
static uint32_t unit_at(const Charsmap *map, size_t index) {
    return index < map->units ? word_at(map, 1 + index) : UINT32_MAX;
}

static size_t children_of(uint32_t unit) { return unit >> 10 << (unit & HAS_FAR_CHILDREN ? 8 : 0); }

bool charsmap_read(Charsmap *map, const char *base64, Error *err) {
    bool ok = decode_base64(base64, &map->bytes);
    if (map->bytes.failed) return fail_memory(err);
    if (ok && map->bytes.length >= UNIT_SIZE) {
        map->units = word_at(map, 0) / UNIT_SIZE;
        size_t start = UNIT_SIZE * (1 + map->units), size = map->bytes.length - start;
        if (start <= map->bytes.length && utf8_valid_length(map->bytes.bytes + start, size) == size)
            return true;
    }
    return fail(err, "the normalizer's precompiled_charsmap is damaged");
}

// The replacement for the shortest key that the bytes start with, or NULL.
static const char *find(const Charsmap *map, const char *bytes, size_t length) {
    size_t index = children_of(unit_at(map, 0));
    for (size_t i = 0; i < length && bytes[i]; i++) {
        index ^= (uint8_t)bytes[i];
        uint32_t unit = unit_at(map, index);
        if ((unit & (IS_VALUE | 0xFF)) != (uint8_t)bytes[i]) return NULL;
        index ^= children_of(unit);
        if (!(unit & ENDS_KEY)) continue;
        size_t at = UNIT_SIZE * (1 + map->units) + (unit_at(map, index) & ~IS_VALUE);
        bool is_text = at < map->bytes.length && !utf8_is_continuation(map->bytes.bytes[at]);
        return is_text ? map->bytes.bytes + at : NULL;
    }
    return NULL;
}

static bool replace(const Charsmap *map, Piece part, Draft *out) {
    const char *text = find(map, part.bytes, part.length);
    if (text) draft_add(out, text, strlen(text), piece_extent(part, 0, part.length));
    return text != NULL;
}

// As the tokenizers library does, try a short grapheme whole, and then its characters.
static void add_grapheme(const Charsmap *map, Piece grapheme, Draft *out) {
    enum { SHORT = 5 };
    if (grapheme.length <= SHORT && replace(map, grapheme, out)) return;
    uint32_t code = 0;
    for (size_t at = 0, end = 0; at < grapheme.length; at = end) {
        end = piece_next(grapheme, at, &code);
        Piece character = piece_part(grapheme, at, end);
        if (!replace(map, character, out)) draft_add_piece(out, character);
    }
}

void charsmap_apply(const Charsmap *map, Piece piece, Draft *out) {
    int32_t state = 0;
    uint32_t before = 0, code = 0;
    size_t begin = 0;
    for (size_t at = 0, end = 0; at < piece.length; at = end, before = code) {
        end = piece_next(piece, at, &code);
        if (at == 0 || !utf8proc_grapheme_break_stateful((int32_t)before, (int32_t)code, &state))
            continue;
        add_grapheme(map, piece_part(piece, begin, at), out);
        begin = at;
    }
    add_grapheme(map, piece_part(piece, begin, piece.length), out);
}
