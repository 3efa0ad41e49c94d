// characters.c: the codes, classes and cases of Unicode characters.
#include <inttypes.h>
#include <utf8proc.h>

#include "interp/builtins/plain.h"
#include "lang/base/array.h"
#include "lang/base/utf8.h"

static bool character_of_code(Call *call) {
    int64_t code = value_integer(call->args[0]);
    if (code < 0 || code > 0x10FFFF || !utf8proc_codepoint_valid((int32_t)code))
        return fail(call->err, "%" PRId64 " is not the code of a character", code);
    Text text = {0};
    text_add_code_point(&text, (uint32_t)code);
    return give_text(call, &text);
}

static bool code_of_character(Call *call) {
    const String *text = call->args[0].string;
    uint32_t code = 0;
    if (text->characters != 1)
        return fail_about(call, "ord needs one character, not ", call->args[0], "");
    next_character(text->bytes, text->bytes + text->length, &code);
    return give(call, value_int(code));
}

// Classes

static bool is_between(uint32_t code, utf8proc_category_t first, utf8proc_category_t last) {
    utf8proc_category_t category = utf8proc_category((int32_t)code);
    return category >= first && category <= last;
}

static bool is_letter(uint32_t code) {
    return is_between(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}
static bool is_cased(uint32_t code) {
    return is_between(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT);
}
static bool is_upper(uint32_t code) {
    return utf8proc_category((int32_t)code) == UTF8PROC_CATEGORY_LU;
}
static bool is_lower(uint32_t code) {
    return utf8proc_category((int32_t)code) == UTF8PROC_CATEGORY_LL;
}
static bool is_digit(uint32_t code) {
    return utf8proc_category((int32_t)code) == UTF8PROC_CATEGORY_ND;
}
static bool is_letter_or_number(uint32_t code) {
    return is_letter(code) || is_between(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

typedef struct {
    bool (*holds)(uint32_t code);
    bool only_cased; // the other characters do not count
} Class;

// True when some characters count, and all of those are in the class.
static bool test_class(Call *call) {
    const Class *wanted = call->data;
    const char *at = call->args[0].string->bytes, *end = at + call->args[0].string->length;
    bool found = false;
    while (at < end) {
        uint32_t code = 0;
        at += next_character(at, end, &code);
        if (wanted->only_cased && !is_cased(code)) continue;
        if (!wanted->holds(code)) return give(call, value_bool(false));
        found = true;
    }
    return give(call, value_bool(found));
}

static bool test_ascii(Call *call) {
    const String *text = call->args[0].string;
    return give(call, value_bool(text->characters == text->length));
}

// Cases

typedef enum { LOWER, UPPER, TITLE } Case;

// Which case a letter takes, by its place.
typedef struct {
    Case first_in_text, first_in_word, other;
} Casing;

enum { CAPITAL_I_WITH_DOT = 0x130, CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };

static void add_capital(uint32_t code, Case wanted, Text *out) {
    // A letter such as ß or ﬁ has no capital of its own, and folds into the letters that do.
    utf8proc_int32_t parts[4];
    utf8proc_ssize_t count =
        utf8proc_decompose_char((int32_t)code, parts, COUNT_OF(parts), UTF8PROC_CASEFOLD, NULL);
    if (!is_lower(code) || count < 2 || count > (utf8proc_ssize_t)COUNT_OF(parts)) {
        parts[0] = (int32_t)code;
        count = 1;
    }
    for (utf8proc_ssize_t i = 0; i < count; i++) {
        if (wanted == UPPER) parts[i] = utf8proc_toupper(parts[i]);
        if (wanted == TITLE && i == 0) parts[i] = utf8proc_totitle(parts[i]);
        text_add_code_point(out, (uint32_t)parts[i]);
    }
}

static void add_small(uint32_t code, bool ends_word, Text *out) {
    if (code == CAPITAL_I_WITH_DOT)
        text_add(out, "i\u0307");
    else if (code == CAPITAL_SIGMA && ends_word)
        text_add_code_point(out, FINAL_SIGMA);
    else
        text_add_code_point(out, (uint32_t)utf8proc_tolower((int32_t)code));
}

static bool change_case(Call *call) {
    const Casing *casing = call->data;
    const char *start = call->args[0].string->bytes, *end = start + call->args[0].string->length;
    Text changed = {0};
    bool in_word = false;
    for (const char *at = start; at < end;) {
        Case wanted = at == start ? casing->first_in_text
                      : in_word   ? casing->other
                                  : casing->first_in_word;
        uint32_t code = 0, next = 0;
        at += next_character(at, end, &code);
        next_character(at, end, &next);
        if (wanted == LOWER)
            add_small(code, in_word && !is_cased(next), &changed);
        else
            add_capital(code, wanted, &changed);
        in_word = is_cased(code);
    }
    return give_text(call, &changed);
}

const Builtin character_builtins[] = {
    {"chr(code: int) -> str", "The character with this Unicode code.", character_of_code, NULL},
    {"ord(character: str) -> int", "The Unicode code of a character.", code_of_character, NULL},
    {"upper(text: str) -> str", "The text in capitals.", change_case,
     &(const Casing){UPPER, UPPER, UPPER}},
    {"lower(text: str) -> str", "The text in small letters.", change_case,
     &(const Casing){LOWER, LOWER, LOWER}},
    {"title(text: str) -> str", "Starts each word with a capital, and makes the rest small.",
     change_case, &(const Casing){TITLE, TITLE, LOWER}},
    {"capitalize(text: str) -> str", "Starts the text with a capital, and makes the rest small.",
     change_case, &(const Casing){TITLE, LOWER, LOWER}},
    {"isdigit(text: str) -> bool", "Whether the text is one or more decimal digits.", test_class,
     &(const Class){is_digit, false}},
    {"isalpha(text: str) -> bool", "Whether the text is one or more letters.", test_class,
     &(const Class){is_letter, false}},
    {"isalnum(text: str) -> bool", "Whether the text is one or more letters or numerals.",
     test_class, &(const Class){is_letter_or_number, false}},
    {"isspace(text: str) -> bool", "Whether the text is one or more white-space characters.",
     test_class, &(const Class){is_space_character, false}},
    {"isupper(text: str) -> bool", "Whether the text has capitals and no small letters.",
     test_class, &(const Class){is_upper, true}},
    {"islower(text: str) -> bool", "Whether the text has small letters and no capitals.",
     test_class, &(const Class){is_lower, true}},
    {"isascii(text: str) -> bool", "Whether every character is ASCII.", test_ascii, NULL},
    {0},
};
