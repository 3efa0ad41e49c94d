// mutate.c: the mutators that serve more than one format.
#include "tests/fuzz/mutate.h"

#include <ctype.h>
#include <string.h>

#include "interp/onnx/wire_write.h"

int64_t edgy_integer(Dice *dice) {
    static const int powers[] = {3, 4, 5, 6, 7, 8, 16, 24, 31, 32, 48, 62, 63};
    if (roll(dice, 3)) return (int64_t)roll(dice, 12) - 3;
    uint64_t near = ((uint64_t)1 << PICK(dice, powers)) + roll(dice, 3) - 1;
    return (int64_t)(roll(dice, 4) ? near : -near);
}

// ---- Text

typedef enum { PART_NUMBER, PART_NAME, PART_STRING, PART_GROUP, PART_LINE, PART_KINDS } PartKind;

typedef struct {
    size_t begin, end;
} Part;

static bool is_in_word(char c) { return isalnum((unsigned char)c) || c == '_'; }

static size_t group_end(const Text *text, size_t at) {
    int depth = 0;
    do {
        char c = text->bytes[at++];
        depth += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
    } while (depth > 0 && at < text->length);
    return at;
}

// Where the part that starts here ends; or here, if none of this kind does.
static size_t part_end(const Text *text, size_t at, PartKind kind) {
    const char *here = text->bytes + at;
    char before = at ? here[-1] : '\n';
    size_t length = 0;
    if (kind == PART_GROUP) return *here && strchr("([{", *here) ? group_end(text, at) : at;
    if (kind == PART_LINE) {
        length = before == '\n' ? strcspn(here, "\n") : 0;
    } else if (kind == PART_STRING) {
        if (*here == '"' && strchr(" ([{,:\n", before)) length = strcspn(here + 1, "\"") + 2;
    } else if (!is_in_word(before) && (kind == PART_NUMBER) == (bool)isdigit((uint8_t)*here)) {
        while (is_in_word(here[length])) length++;
    }
    return at + length <= text->length ? at + length : at;
}

// An empty part at the start, if there is none.
static Part pick_part(Dice *dice, const Text *text, PartKind kind) {
    Part picked = {0};
    for (size_t at = 0, seen = 0; at < text->length; at++) {
        size_t end = part_end(text, at, kind);
        if (end > at && roll(dice, ++seen) == 0) picked = (Part){at, end};
    }
    return picked;
}

void mutate_words(Dice *dice, const Text *old, Text *out) {
    static const char *const strangers[] = {"[]",   "{}",    "\"\"", "true",   "null",
                                            "none", "1e308", "0.5",  "\"é😀\"", "[[0]]"};
    const char *bytes = text_string(old);
    PartKind kind = (PartKind)roll(dice, PART_KINDS);
    Part place = pick_part(dice, old, kind);
    Part other = pick_part(dice, old, roll(dice, 4) ? kind : (PartKind)roll(dice, PART_LINE));
    bool inserts = kind == PART_LINE && roll(dice, 2);
    text_add_bytes(out, bytes, place.begin);
    if (kind == PART_NUMBER && roll(dice, 4))
        text_format(out, "%jd", (intmax_t)edgy_integer(dice));
    else if (roll(dice, 6))
        text_add_bytes(out, bytes + other.begin, other.end - other.begin);
    else if (kind != PART_LINE)
        text_add(out, PICK(dice, strangers));
    if (inserts) text_add(out, "\n");
    size_t rest = inserts ? place.begin : place.end;
    text_add_bytes(out, bytes + rest, old->length - rest);
}

// ---- Protocol buffers

// 0 if the bytes are no message.
static size_t count_fields(Wire message) {
    WireStatus status = WIRE_OK;
    size_t count = 0;
    message.status = &status;
    for (Field field; wire_next(&message, &field); count++)
        if (field.number > 32) return 0;
    return status == WIRE_OK ? count : 0;
}

typedef struct {
    Dice *dice;
    size_t seen;
    uint64_t number; // of the field that is wanted, or 0 for any
    const uint8_t *begin;
    Field field;
} Pick;

static void pick_field(Pick *pick, Wire message, int depth) {
    const uint8_t *begin = message.at;
    for (Field field; wire_next(&message, &field); begin = message.at) {
        if ((!pick->number || field.number == pick->number) && !roll(pick->dice, ++pick->seen)) {
            pick->begin = begin;
            pick->field = field;
        }
        if (field.type == WIRE_BYTES && depth < 16 && count_fields(field.bytes))
            pick_field(pick, field.bytes, depth + 1);
    }
}

static void add_between(Text *out, const uint8_t *begin, const uint8_t *end) {
    text_add_bytes(out, begin, (size_t)(end - begin));
}

// Raw data is a row of numbers, of which one changes.
static void add_changed_bytes(Dice *dice, Field field, Text *out) {
    Text bytes = {0};
    add_between(&bytes, field.bytes.at, field.bytes.end);
    int64_t number = edgy_integer(dice);
    size_t width = bytes.length % sizeof number ? 1 : sizeof number;
    if (bytes.length)
        memcpy(bytes.bytes + roll(dice, bytes.length / width) * width, &number, width);
    wire_add_message(out, (int)field.number, &bytes);
}

// Adds what takes the field's place: nothing, another of its number, both, or a new value.
static void add_changed_field(Dice *dice, Wire whole, const Pick *old, Text *out) {
    static const float floats[] = {
        0, -1, 0.5F, 3, 1e-30F, 1e30F, __builtin_inff(), __builtin_nanf("")};
    size_t choice = roll(dice, 8);
    if (choice == 1) add_between(out, old->begin, old->field.bytes.end);
    if (choice == 0) return;
    if (choice < 4) {
        Pick other = {dice, .number = old->field.number};
        pick_field(&other, whole, 0);
        add_between(out, other.begin, other.field.bytes.end);
    } else if (old->field.type == WIRE_BYTES) {
        add_changed_bytes(dice, old->field, out);
    } else if (old->field.type == WIRE_FIXED32) {
        wire_add_float(out, (int)old->field.number, PICK(dice, floats));
    } else {
        wire_add_integer(out, (int)old->field.number, edgy_integer(dice));
    }
}

static void add_message(Wire whole, Wire message, const Pick *pick, Text *out) {
    const uint8_t *begin = message.at;
    for (Field field; wire_next(&message, &field); begin = message.at) {
        if (begin == pick->begin) {
            add_changed_field(pick->dice, whole, pick, out);
        } else if (begin < pick->begin && pick->begin < message.at) {
            Text inner = {0};
            add_message(whole, field.bytes, pick, &inner);
            wire_add_message(out, (int)field.number, &inner);
        } else {
            add_between(out, begin, message.at);
        }
    }
}

void mutate_protobuf(Dice *dice, const Text *old, Text *out) {
    WireStatus status = WIRE_OK;
    const uint8_t *bytes = (const uint8_t *)text_string(old);
    Wire whole = {bytes, bytes + old->length, &status};
    Pick pick = {.dice = dice};
    if (count_fields(whole) == 0) return;
    pick_field(&pick, whole, 0);
    add_message(whole, whole, &pick, out);
}
