// strings.c: searching, splitting, joining and padding text. Positions count characters.
#include <inttypes.h>
#include <string.h>

#include "interp/builtins/plain.h"
#include "lang/base/utf8.h"

enum { MAX_PADDED_WIDTH = 1 << 30 };

// Which end of the text a builtin works from.
typedef enum { LEFT = 1, RIGHT = 2, BOTH = LEFT | RIGHT } Side;
static const Side left = LEFT, right = RIGHT, both = BOTH;
static Side side_of(const Call *call) { return *(const Side *)call->data; }

// Bytes [start, end) of a string.
typedef struct {
    const char *start, *end;
} Piece;

static Piece whole(Value text) {
    return (Piece){text.string->bytes, text.string->bytes + text.string->length};
}
static size_t size_of(Piece piece) { return (size_t)(piece.end - piece.start); }

static bool push_piece(Call *call, const char *start, const char *end) {
    return push_str(call, start, (size_t)(end - start));
}

// The occurrence that is nearest to that side, or NULL.
static const char *search(Piece text, Piece part, Side side) {
    if (size_of(part) > size_of(text)) return NULL;
    if (side == LEFT) return memmem(text.start, size_of(text), part.start, size_of(part));
    for (const char *at = text.end - size_of(part);; at--) {
        if (memcmp(at, part.start, size_of(part)) == 0) return at;
        if (at == text.start) return NULL;
    }
}

// Splitting

// Moves one side of the text past the characters that are spaces, or that are not.
static void skip(Piece *text, Side side, bool spaces) {
    while (text->start < text->end) {
        uint32_t code = 0;
        Piece rest = *text;
        if (side == LEFT)
            rest.start += next_character(text->start, text->end, &code);
        else
            rest.end = previous_character(text->start, text->end, &code);
        if (is_space_character(code) != spaces) return;
        *text = rest;
    }
}

static bool split_at_spaces(Call *call, Piece text, int64_t splits, Side side) {
    for (skip(&text, side, true); text.start < text.end; skip(&text, side, true)) {
        Piece word = text;
        if (splits == 0) return push_piece(call, word.start, word.end);
        if (splits > 0) splits--;
        skip(&text, side, false);
        if (!push_piece(call, side == LEFT ? word.start : text.end,
                        side == LEFT ? text.start : word.end))
            return false;
    }
    return true;
}

static bool split_at(Call *call, Piece text, Piece separator, int64_t splits, Side side) {
    if (size_of(separator) == 0) return fail(call->err, "the separator is empty");
    for (const char *at; splits != 0 && (at = search(text, separator, side));) {
        Piece before = {text.start, at}, after = {at + size_of(separator), text.end};
        Piece taken = side == LEFT ? before : after;
        if (!push_piece(call, taken.start, taken.end)) return false;
        text = side == LEFT ? after : before;
        if (splits > 0) splits--;
    }
    return push_piece(call, text.start, text.end);
}

static bool split(Call *call) {
    Piece text = whole(call->args[0]);
    int64_t splits = value_integer(call->args[2]);
    if (!list_new(0, &call->result, call->err)) return false;
    bool ok = call->args[1].type == VALUE_NONE
                  ? split_at_spaces(call, text, splits, side_of(call))
                  : split_at(call, text, whole(call->args[1]), splits, side_of(call));
    if (side_of(call) == RIGHT) list_reverse(call->result.list);
    return ok;
}

static bool is_line_break(uint32_t code) {
    return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
           code == 0x2028 || code == 0x2029;
}

static bool split_lines(Call *call) {
    Piece text = whole(call->args[0]);
    bool keeps_ends = call->args[1].boolean;
    if (!list_new(0, &call->result, call->err)) return false;
    for (const char *at = text.start; at < text.end;) {
        const char *line_end = at;
        uint32_t code = 0;
        at += next_character(at, text.end, &code);
        if (!is_line_break(code)) continue;
        if (code == '\r' && *at == '\n') at++;
        if (!push_piece(call, text.start, keeps_ends ? at : line_end)) return false;
        text.start = at;
    }
    return text.start == text.end || push_piece(call, text.start, text.end);
}

static bool partition(Call *call) {
    Piece text = whole(call->args[0]), separator = whole(call->args[1]);
    if (size_of(separator) == 0) return fail(call->err, "the separator is empty");
    const char *at = search(text, separator, side_of(call));
    const char *after = at ? at + size_of(separator) : NULL;
    if (!at) at = after = side_of(call) == LEFT ? text.end : text.start;
    return list_new(3, &call->result, call->err) && push_piece(call, text.start, at) &&
           push_piece(call, at, after) && push_piece(call, after, text.end);
}

static bool join_with(Call *call, const List *items, const String *separator) {
    Text joined = {0};
    for (size_t i = 0; i < items->count; i++) {
        Value item = items->items[i];
        if (!value_is_text(item)) {
            text_free(&joined);
            return fail(call->err, "join needs text, but item %zu is %s", i, value_described(item));
        }
        if (i) text_add_bytes(&joined, separator->bytes, separator->length);
        text_add_bytes(&joined, item.string->bytes, item.string->length);
    }
    return give_text(call, &joined);
}

static bool join(Call *call) {
    bool separator_is_first = value_is_text(call->args[0]);
    Value items = value_none();
    if (!vm_items(call->vm, call->args[separator_is_first], &items)) return false;
    bool ok = join_with(call, items.list, call->args[!separator_is_first].string);
    value_release(items);
    return ok;
}

// The ends of a text

static bool strip(Call *call) {
    Piece text = whole(call->args[0]);
    if (call->args[1].type == VALUE_NONE) {
        if (side_of(call) & LEFT) skip(&text, LEFT, true);
        if (side_of(call) & RIGHT) skip(&text, RIGHT, true);
        return give_str(call, text.start, size_of(text));
    }
    Piece unwanted = whole(call->args[1]);
    uint32_t code = 0;
    while ((side_of(call) & LEFT) && text.start < text.end) {
        Piece first = {text.start, text.start + next_character(text.start, text.end, &code)};
        if (!search(unwanted, first, LEFT)) break;
        text.start = first.end;
    }
    while ((side_of(call) & RIGHT) && text.start < text.end) {
        Piece last = {previous_character(text.start, text.end, &code), text.end};
        if (!search(unwanted, last, LEFT)) break;
        text.end = last.start;
    }
    return give_str(call, text.start, size_of(text));
}

static bool has_affix(Piece text, Piece affix, Side side) {
    if (size_of(affix) > size_of(text)) return false;
    const char *at = side == LEFT ? text.start : text.end - size_of(affix);
    return memcmp(at, affix.start, size_of(affix)) == 0;
}

static bool test_affix(Call *call) {
    const Value *affixes = &call->args[1];
    size_t count = 1;
    if (affixes->type == VALUE_LIST) {
        count = affixes->list->count;
        affixes = affixes->list->items;
    }
    for (size_t i = 0; i < count; i++)
        if (has_affix(whole(call->args[0]), whole(affixes[i]), side_of(call)))
            return give(call, value_bool(true));
    return give(call, value_bool(false));
}

static bool remove_affix(Call *call) {
    Piece text = whole(call->args[0]), affix = whole(call->args[1]);
    size_t removed = has_affix(text, affix, side_of(call)) ? size_of(affix) : 0;
    return give_str(call, text.start + (side_of(call) == LEFT ? removed : 0),
                    size_of(text) - removed);
}

// Searching

static const char *character_at(const String *text, int64_t position) {
    if (position < 0) position += (int64_t)text->characters;
    if (position < 0) position = 0;
    if ((size_t)position >= text->characters) return text->bytes + text->length;
    if (text->characters == text->length) return text->bytes + position;
    return text->bytes + utf8_offset(text->bytes, text->length, (size_t)position);
}

// Narrows the text to the `start` and `end` arguments. False if not even "" is found there.
static bool searched_part(const Call *call, Piece *part) {
    const String *text = call->args[0].string;
    int64_t start = value_integer(call->args[2]);
    *part = whole(call->args[0]);
    part->start = character_at(text, start);
    if (call->args[3].type != VALUE_NONE)
        part->end = character_at(text, value_integer(call->args[3]));
    return start <= (int64_t)text->characters && part->start <= part->end;
}

static bool find(Call *call) {
    const String *text = call->args[0].string;
    Piece part;
    const char *at =
        searched_part(call, &part) ? search(part, whole(call->args[1]), side_of(call)) : NULL;
    if (!at) return give(call, value_int(-1));
    size_t offset = (size_t)(at - text->bytes);
    if (text->characters != text->length) offset = utf8_count(text->bytes, offset);
    return give(call, value_int((int64_t)offset));
}

static bool find_or_fail(Call *call) {
    find(call);
    return call->result.integer >= 0 || fail_about(call, "", call->args[1], " is not in the text");
}

static bool count(Call *call) {
    Piece text, part = whole(call->args[1]);
    if (!searched_part(call, &text)) return give(call, value_int(0));
    if (size_of(part) == 0)
        return give(call, value_int((int64_t)utf8_count(text.start, size_of(text)) + 1));
    int64_t found = 0;
    for (const char *at; (at = search(text, part, LEFT)); found++) text.start = at + size_of(part);
    return give(call, value_int(found));
}

static bool replace(Call *call) {
    Piece text = whole(call->args[0]), old = whole(call->args[1]), with = whole(call->args[2]);
    int64_t limit = value_integer(call->args[3]);
    const char *copied = text.start;
    Text replaced = {0};
    for (const char *at; limit != 0 && !replaced.failed && (at = search(text, old, LEFT));) {
        text_add_bytes(&replaced, copied, (size_t)(at - copied));
        text_add_bytes(&replaced, with.start, size_of(with));
        copied = text.start = at + size_of(old);
        if (at == text.end) break;
        uint32_t code = 0;
        if (size_of(old) == 0) text.start += next_character(at, text.end, &code);
        if (limit > 0) limit--;
    }
    text_add_bytes(&replaced, copied, (size_t)(text.end - copied));
    return give_text(call, &replaced);
}

// Padding

static bool room_to_pad(Call *call, size_t *room) {
    int64_t width = value_integer(call->args[1]), used = (int64_t)call->args[0].string->characters;
    if (width > MAX_PADDED_WIDTH)
        return fail(call->err, "a width of %" PRId64 " is too large", width);
    *room = width > used ? (size_t)(width - used) : 0;
    return true;
}

static void add_copies(Text *out, const String *fill, size_t count) {
    while (count-- > 0 && !out->failed) text_add_bytes(out, fill->bytes, fill->length);
}

static bool justify(Call *call) {
    const String *text = call->args[0].string, *fill = call->args[2].string;
    size_t room = 0;
    if (fill->characters != 1)
        return fail_about(call, "the fill must be one character, not ", call->args[2], "");
    if (!room_to_pad(call, &room)) return false;
    size_t before = side_of(call) == LEFT ? 0 : room;
    // Python puts the odd character on the left only when the width is odd.
    if (side_of(call) == BOTH) before = room / 2 + (room & (room + text->characters) & 1);
    Text padded = {0};
    add_copies(&padded, fill, before);
    text_add_bytes(&padded, text->bytes, text->length);
    add_copies(&padded, fill, room - before);
    return give_text(call, &padded);
}

static bool fill_with_zeros(Call *call) {
    const String *text = call->args[0].string;
    size_t room = 0, sign = text->bytes[0] == '-' || text->bytes[0] == '+';
    if (!room_to_pad(call, &room)) return false;
    Text padded = {0};
    text_add_bytes(&padded, text->bytes, sign);
    text_repeat(&padded, "0", room);
    text_add_bytes(&padded, text->bytes + sign, text->length - sign);
    return give_text(call, &padded);
}

const Builtin string_builtins[] = {
    {"split(text: str, sep: str = none, maxsplit: int = -1) -> list",
     "The parts between separators, or between runs of white space.", split, &left},
    {"rsplit(text: str, sep: str = none, maxsplit: int = -1) -> list",
     "As `split`, but counts `maxsplit` from the end.", split, &right},
    {"splitlines(text: str, keepends: bool = false) -> list", "The lines of the text.", split_lines,
     NULL},
    {"partition(text: str, sep: str) -> list",
     "What is before the first separator, the separator, and what is after it.", partition, &left},
    {"rpartition(text: str, sep: str) -> list", "As `partition`, at the last separator.", partition,
     &right},
    {"join(sep: str, items: list | map | str) -> str",
     "Joins texts, with the separator between them.", join, NULL},
    {"join(items: list | map, sep: str = \"\") -> str", "The same, with the items first.", join,
     NULL},
    {"strip(text: str, chars: str = none) -> str",
     "Removes white space, or these characters, from both ends.", strip, &both},
    {"lstrip(text: str, chars: str = none) -> str", "As `strip`, at the start.", strip, &left},
    {"rstrip(text: str, chars: str = none) -> str", "As `strip`, at the end.", strip, &right},
    {"startswith(text: str, prefix: str | list[str]) -> bool",
     "Whether the text starts with the prefix, or with one of several.", test_affix, &left},
    {"endswith(text: str, suffix: str | list[str]) -> bool",
     "Whether the text ends with the suffix, or with one of several.", test_affix, &right},
    {"removeprefix(text: str, prefix: str) -> str", "The text without the prefix, if it has it.",
     remove_affix, &left},
    {"removesuffix(text: str, suffix: str) -> str", "The text without the suffix, if it has it.",
     remove_affix, &right},
    {"find(text: str, part: str, start: int = 0, end: int = none) -> int",
     "Where the part first occurs, or -1.", find, &left},
    {"rfind(text: str, part: str, start: int = 0, end: int = none) -> int",
     "Where the part last occurs, or -1.", find, &right},
    {"index(text: str, part: str, start: int = 0, end: int = none) -> int",
     "As `find`, but a missing part is an error.", find_or_fail, &left},
    {"rindex(text: str, part: str, start: int = 0, end: int = none) -> int",
     "As `rfind`, but a missing part is an error.", find_or_fail, &right},
    {"count(text: str, part: str, start: int = 0, end: int = none) -> int",
     "How often the part occurs, without overlapping.", count, NULL},
    {"replace(text: str, old: str, new: str, count: int = -1) -> str",
     "Replaces every occurrence, or the first `count`.", replace, NULL},
    {"ljust(text: str, width: int, fill: str = \" \") -> str",
     "Pads the end of the text to the width.", justify, &left},
    {"rjust(text: str, width: int, fill: str = \" \") -> str",
     "Pads the start of the text to the width.", justify, &right},
    {"center(text: str, width: int, fill: str = \" \") -> str",
     "Pads both ends of the text to the width.", justify, &both},
    {"zfill(text: str, width: int) -> str", "Pads with zeros, after any sign.", fill_with_zeros,
     NULL},
    {0},
};
