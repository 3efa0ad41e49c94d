// cell.c: numbers as spreadsheets of any country write them.
#include "interp/formats/cell.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "lang/base/array.h"
#include "lang/base/text.h"
#include "lang/syntax/number.h"

#define DIGITS "0123456789"
#define MINUS_SIGN "\u2212"
#define NO_BREAK_SPACE "\u00A0"

static bool is_missing(const char *text) {
    static const char *const words[] = {"", "na", "n/a", "#n/a", "nan", "null"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0) return true;
    return false;
}

static const char *skip_space(const char *at) {
    while (*at == ' ' || starts_with(at, NO_BREAK_SPACE))
        at += *at == ' ' ? 1 : strlen(NO_BREAK_SPACE);
    return at;
}

// What follows a mark that parts thousands, if three digits do; otherwise NULL.
static const char *next_group(const char *at, char decimal) {
    const char *marks[] = {
        decimal == '.' ? "," : ".", " ", "'", "\u2019", NO_BREAK_SPACE, "\u202F"};
    for (size_t i = 0; *at && i < COUNT_OF(marks); i++)
        if (starts_with(at, marks[i]) && strspn(at + strlen(marks[i]), DIGITS) == 3)
            return at + strlen(marks[i]);
    return NULL;
}

// Spells a number as the language does, in `out`, which has as much room as the text takes.
static bool respell(const char *at, char decimal, char *out) {
    at = skip_space(at);
    if (starts_with(at, MINUS_SIGN)) {
        *out++ = '-';
        at += strlen(MINUS_SIGN);
    } else if (*at == '-' || *at == '+') {
        *out++ = *at++;
    }
    size_t digits = strspn(at, DIGITS);
    bool may_group = digits >= 1 && digits <= 3 && *at != '0';
    out = mempcpy(out, at, digits);
    at += digits;
    for (const char *group; may_group && (group = next_group(at, decimal)); at = group + 3)
        out = mempcpy(out, group, 3);
    for (; *skip_space(at); at++) {
        if (*at == '_' || (*at == '.' && decimal != '.')) return false;
        *out++ = *at == decimal ? '.' : *at;
    }
    *out = '\0';
    return true;
}

Cell cell_read(const char *text, char decimal) {
    char plain[SHORT_REAL + 1];
    Cell cell = {.kind = CELL_TEXT};
    if (strlen(text) <= SHORT_REAL && respell(text, decimal, plain)) {
        if (read_integer(plain, strlen(plain), 10, &cell.integer) == NUMBER_OK)
            return (Cell){CELL_INTEGER, cell.integer, (double)cell.integer};
        if (read_real(plain, strlen(plain), &cell.real) == NUMBER_OK && !isnan(cell.real))
            return (Cell){CELL_REAL, 0, cell.real};
    }
    if (is_missing(skip_space(text))) return (Cell){CELL_MISSING, 0, NAN};
    if (strcasecmp(text, "true") == 0) return (Cell){CELL_BOOL, 1, 1};
    if (strcasecmp(text, "false") == 0) return (Cell){CELL_BOOL, 0, 0};
    return cell;
}
