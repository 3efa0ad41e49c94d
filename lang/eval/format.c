// format.c: numbers and text, laid out by Python's format specifications.
#include "lang/eval/format.h"

#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lang/base/utf8.h"

enum { MAX_WIDTH = 1000000 }; // and the largest precision

static bool is_one_of(char c, const char *letters) { return c && strchr(letters, c); }

// Floats

void print_decimal(double x, char conversion, int precision, bool is_alternate, Text *out) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) {
        out->failed = true;
        return;
    }
    locale_t hosts = uselocale(plain);
    if (conversion == 'e') text_format(out, is_alternate ? "%#.*e" : "%.*e", precision, x);
    if (conversion == 'f') text_format(out, is_alternate ? "%#.*f" : "%.*f", precision, x);
    if (conversion == 'g') text_format(out, is_alternate ? "%#.*g" : "%.*g", precision, x);
    uselocale(hosts);
    freelocale(plain);
}

// digits * 10^exponent
typedef struct {
    uint64_t digits;
    int exponent;
} Decimal;

static Decimal round_to_digits(double x, int count) {
    char text[48];
    snprintf(text, sizeof text, "%.*e", count - 1, x);
    Decimal decimal = {0};
    const char *at = text;
    for (; *at != 'e'; at++) // passes over the point, however the locale spells it
        if (*at >= '0' && *at <= '9') decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
    decimal.exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
    return decimal;
}

static bool reads_back(Decimal decimal, double x) {
    char text[48];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    return strtod(text, NULL) == x;
}

// For a positive, finite x. The digits may end in zeros.
static Decimal shortest_decimal(double x) {
    // A normal double keeps DBL_DIG digits, so any shorter spelling shows there as zeros.
    for (int count = x < DBL_MIN ? 1 : DBL_DIG; count < DBL_DECIMAL_DIG; count++) {
        Decimal decimal = round_to_digits(x, count);
        if (reads_back(decimal, x)) return decimal;
        decimal.digits++; // a power of two has more room above it than below
        if (reads_back(decimal, x)) return decimal;
    }
    return round_to_digits(x, DBL_DECIMAL_DIG);
}

static void add_shortest(double x, bool keeps_point, Text *out) {
    if (signbit(x) && !isnan(x)) text_add(out, "-");
    if (!isfinite(x) || x == 0) {
        text_add(out, isnan(x) ? "nan" : isinf(x) ? "inf" : "0.0");
        return;
    }
    Decimal decimal = shortest_decimal(fabs(x));
    for (; decimal.digits % 10 == 0; decimal.exponent++) decimal.digits /= 10;
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, decimal.digits);
    int point = count + decimal.exponent; // how many digits stand before it
    if (point > 16 || point < -3)
        text_format(out, "%c%s%se%+03d", digits[0], count > 1 || keeps_point ? "." : "", digits + 1,
                    point - 1);
    else if (point <= 0)
        text_format(out, "0.%.*s%s", -point, "000", digits);
    else if (point < count)
        text_format(out, "%.*s.%s", point, digits, digits + point);
    else
        text_format(out, "%s%.*s.0", digits, point - count, "000000000000000");
}

void print_float(double x, Text *out) { add_shortest(x, false, out); }

// Reading a specification

static char take_one_of(const char **at, const char *letters) {
    return is_one_of(**at, letters) ? *(*at)++ : '\0';
}

// Gives -1 if there are no digits, and stops counting once past MAX_WIDTH.
static int take_count(const char **at) {
    int count = -1;
    for (char digit; (digit = take_one_of(at, "0123456789"));)
        if (count <= MAX_WIDTH) count = (count < 0 ? 0 : count * 10) + (digit - '0');
    return count;
}

bool spec_parse(const char *text, Spec *spec, Error *err) {
    *spec = (Spec){.text = text, .precision = -1};
    const char *at = text;
    uint32_t code = 0;
    size_t size = utf8_decode(at, strlen(at), &code);
    if (size && is_one_of(at[size], "<>^=")) {
        memcpy(spec->fill, at, size);
        at += size;
    }
    spec->align = take_one_of(&at, "<>^=");
    spec->sign = take_one_of(&at, "+- ");
    spec->drops_negative_zero = take_one_of(&at, "z");
    spec->is_alternate = take_one_of(&at, "#");
    spec->pads_with_zeros = !spec->fill[0] && take_one_of(&at, "0");
    spec->width = take_count(&at);
    spec->grouping = take_one_of(&at, ",_");
    bool has_point = take_one_of(&at, ".");
    if (has_point) spec->precision = take_count(&at);
    spec->type = take_one_of(&at, "bcdeEfFgGosxX%");

    if (*at || (has_point && spec->precision < 0)) return fail(err, "'%s' is not a format", text);
    if (spec->width > MAX_WIDTH || spec->precision > MAX_WIDTH)
        return fail(err, "a format's width and precision can be at most %d", MAX_WIDTH);
    if (spec->width < 0) spec->width = 0;
    if (!spec->fill[0]) spec->fill[0] = spec->pads_with_zeros ? '0' : ' ';
    return true;
}

static bool fail_unsuited(const Spec *spec, const char *what, Error *err) {
    return fail(err, "the format '%s' does not apply to %s", spec->text, what);
}

// Padding

// `lead` is a number's sign and prefix, which '=' keeps before the padding.
static void add_padded(const Spec *spec, char align, const char *lead, const char *body,
                       size_t length, Text *out) {
    size_t used = strlen(lead) + utf8_count(body, length);
    size_t room = (size_t)spec->width > used ? (size_t)spec->width - used : 0;
    size_t before = align == '<' ? 0 : align == '^' ? room / 2 : room;
    if (align == '=') text_add(out, lead);
    text_repeat(out, spec->fill, before);
    if (align != '=') text_add(out, lead);
    text_add_bytes(out, body, length);
    text_repeat(out, spec->fill, room - before);
}

bool format_text(const Spec *spec, const char *bytes, size_t length, Text *out, Error *err) {
    if ((spec->type && spec->type != 's') || spec->sign || spec->grouping || spec->is_alternate ||
        spec->drops_negative_zero || spec->align == '=')
        return fail_unsuited(spec, "text", err);
    if (spec->precision >= 0) length = utf8_offset(bytes, length, (size_t)spec->precision);
    add_padded(spec, spec->align ? spec->align : '<', "", bytes, length, out);
    return true;
}

// Adds a number whose first `whole` bytes are the digits to group.
static void add_number(const Spec *spec, bool is_negative, const char *prefix, const char *number,
                       size_t whole, Text *out) {
    char lead[4];
    const char *sign = is_negative ? "-" : spec->sign == '+' ? "+" : spec->sign == ' ' ? " " : "";
    snprintf(lead, sizeof lead, "%s%s", sign, prefix);
    char align = spec->align ? spec->align : spec->pads_with_zeros ? '=' : '>';

    // Zeros that pad a grouped number are grouped too.
    size_t group = is_one_of(spec->type, "boxX") ? 4 : 3, count = whole;
    size_t others = strlen(lead) + strlen(number + whole);
    if (spec->grouping && whole && align == '=' && spec->fill[0] == '0')
        while (others + count + (count - 1) / group < (size_t)spec->width) count++;

    Text body = {0};
    for (size_t left = count; left > 0; left--) {
        text_add_bytes(&body, left > whole ? "0" : &number[whole - left], 1);
        if (spec->grouping && left > 1 && left % group == 1)
            text_add_bytes(&body, &spec->grouping, 1);
    }
    text_add(&body, number + whole);
    add_padded(spec, align, lead, text_string(&body), body.length, out);
    out->failed |= body.failed;
    text_free(&body);
}

// Numbers

static bool format_character(const Spec *spec, uint64_t code, Text *out, Error *err) {
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
        return fail(err, "the format 'c' needs the code of a character");
    if (spec->sign || spec->is_alternate || spec->grouping)
        return fail_unsuited(spec, "an int", err);
    Text character = {0};
    text_add_code_point(&character, (uint32_t)code);
    add_padded(spec, spec->align ? spec->align : '>', "", text_string(&character), character.length,
               out);
    out->failed |= character.failed;
    text_free(&character);
    return true;
}

bool format_integer(const Spec *spec, bool is_negative, uint64_t magnitude, Text *out, Error *err) {
    char type = spec->type;
    if (is_one_of(type, "eEfFgG%"))
        return format_real(spec, is_negative ? -(double)magnitude : (double)magnitude, out, err);
    unsigned base = type == 'b' ? 2 : type == 'o' ? 8 : is_one_of(type, "xX") ? 16 : 10;
    if (type == 's' || spec->precision >= 0 || spec->drops_negative_zero ||
        (spec->grouping == ',' && base != 10))
        return fail_unsuited(spec, "an int", err);
    if (type == 'c') return format_character(spec, is_negative ? UINT64_MAX : magnitude, out, err);

    const char *alphabet = type == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    char digits[65] = {0}, *first = digits + 64;
    do *--first = alphabet[magnitude % base];
    while (magnitude /= base);
    char prefix[] = {spec->is_alternate && base != 10 ? '0' : '\0', type, '\0'};
    add_number(spec, is_negative, prefix, first, strlen(first), out);
    return true;
}

// A precision with no type is like 'g', but a whole number keeps its ".0", which takes a digit.
static void add_significant(double x, int precision, bool is_alternate, Text *out) {
    print_decimal(x, 'e', precision - 1, is_alternate, out);
    if (out->failed) return;
    char *mark = strchr(out->bytes, 'e');
    long exponent = strtol(mark + 1, NULL, 10);
    if (exponent >= -4 && exponent < precision - 1) {
        text_truncate(out, 0);
        print_decimal(x, 'g', precision, is_alternate, out);
        if (!strchr(text_string(out), '.')) text_add(out, ".0");
        return;
    }
    while (!is_alternate && precision > 1 && mark[-1] == '0') mark--;
    if (!is_alternate && mark[-1] == '.') mark--;
    text_truncate(out, (size_t)(mark - out->bytes));
    text_format(out, "e%+03ld", exponent);
}

// Fills an empty text with the digits of x, which is not negative.
static void add_magnitude(const Spec *spec, double x, Text *out) {
    int precision = spec->precision < 0 ? 6 : spec->precision;
    if (!isfinite(x) || (!spec->type && spec->precision < 0))
        add_shortest(x, spec->is_alternate, out);
    else if (!spec->type)
        add_significant(x, precision ? precision : 1, spec->is_alternate, out);
    else
        print_decimal(x,
                      is_one_of(spec->type, "eE")   ? 'e'
                      : is_one_of(spec->type, "gG") ? 'g'
                                                    : 'f',
                      precision, spec->is_alternate, out);
    if (spec->type == '%') text_add(out, "%");
    for (size_t i = 0; i < out->length && is_one_of(spec->type, "EFG"); i++)
        if (out->bytes[i] >= 'a') out->bytes[i] -= 'a' - 'A';
}

bool format_real(const Spec *spec, double x, Text *out, Error *err) {
    if (is_one_of(spec->type, "bcdosxX")) return fail_unsuited(spec, "a float", err);
    Text digits = {0};
    add_magnitude(spec, fabs(spec->type == '%' ? x * 100 : x), &digits);
    const char *number = text_string(&digits);
    bool shows_zero = number[0] == '0' && !is_one_of(number[strspn(number, "0.")], "123456789");
    bool is_negative = signbit(x) && !isnan(x) && !(shows_zero && spec->drops_negative_zero);
    add_number(spec, is_negative, "", number, strspn(number, "0123456789"), out);
    out->failed |= digits.failed;
    text_free(&digits);
    return true;
}
