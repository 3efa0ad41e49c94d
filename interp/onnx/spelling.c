// spelling.c: literals, identifiers, line breaks and brackets.
#include "interp/onnx/spelling.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "lang/syntax/number.h"
#include "lang/syntax/parse.h"

// ---- Literals

void spell_integer(Text *out, int64_t integer) {
    if (integer == INT64_MIN) // whose digits alone would overflow
        text_format(out, "(%" PRId64 " - 1)", integer + 1);
    else
        text_format(out, "%" PRId64, integer);
}

void spell_real(Text *out, double real, DType dtype) {
    char digits[40] = "nan";
    for (int precision = 6; precision <= 17 && !isnan(real); precision++) {
        double back = 0;
        snprintf(digits, sizeof digits, "%.*g", precision, real);
        if (read_real(digits, strlen(digits), &back) == NUMBER_OK &&
            (dtype == DTYPE_F64 ? back == real : (float)back == (float)real))
            break;
    }
    text_format(out, "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
}

void spell_integers(Text *out, const int64_t *integers, size_t count) {
    text_add(out, "[");
    for (size_t i = 0; i < count; i++) {
        if (i) text_add(out, ", ");
        spell_integer(out, integers[i]);
    }
    text_add(out, "]");
}

void spell_string(Text *out, const char *string) {
    text_add(out, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c < ' ' || *c > '~' || strchr("\"\\$", *c))
            text_format(out, "\\x%02x", *c);
        else
            text_add_bytes(out, c, 1);
    }
    text_add(out, "\"");
}

void spell_element(Text *out, const OnnxTensor *tensor, size_t index) {
    if (tensor->element == ONNX_BOOL)
        text_add(out, tensor->integers[index] ? "true" : "false");
    else if (tensor->integers)
        spell_integer(out, tensor->integers[index]);
    else
        spell_real(out, tensor->reals[index], tensor->origin->dtype);
}

static void spell_axis(Text *out, const OnnxTensor *tensor, int axis, size_t *next) {
    if (axis == tensor->shape.rank) {
        spell_element(out, tensor, (*next)++);
        return;
    }
    text_add(out, "[");
    for (int64_t i = 0; i < tensor->shape.size[axis]; i++) {
        if (i) text_add(out, ", ");
        spell_axis(out, tensor, axis + 1, next);
    }
    text_add(out, "]");
}

void spell_elements(Text *out, const OnnxTensor *tensor) {
    size_t next = 0;
    if (shape_elements(&tensor->shape) == 0)
        text_add(out, "[]");
    else
        spell_axis(out, tensor, 0, &next);
}

void spell_tensor(Text *out, const OnnxTensor *tensor) {
    DType dtype = tensor->origin->dtype;
    if (shape_elements(&tensor->shape) == 0) {
        text_format(out, "zeros(%s, %s)", shape_show(&tensor->shape).text, dtype_name(dtype));
        return;
    }
    text_add(out, "tensor(");
    spell_elements(out, tensor);
    if (dtype != DTYPE_F32 && dtype != DTYPE_I64 && dtype != DTYPE_BOOL)
        text_format(out, ", %s", dtype_name(dtype));
    text_add(out, ")");
}

// ---- Names

static bool is_word_character(char c) { return c == '_' || (c > 0 && isalnum((unsigned char)c)); }

bool is_identifier(const char *name) { return is_plain_name(name) && strcmp(name, "self") != 0; }

bool is_index(const char *name) {
    size_t digits = strspn(name, "0123456789");
    return digits > 0 && digits < 7 && !name[digits] && (name[0] != '0' || digits == 1);
}

const char *onnx_identifier(OnnxModel *model, const char *name, const char *otherwise) {
    enum { LONGEST = 48 };
    char word[LONGEST + 2] = "";
    size_t length = 0, whole = strlen(name);
    if (whole <= LONGEST && is_identifier(name)) return name;
    for (const char *c = whole > LONGEST ? name + whole - LONGEST : name; *c; c++) {
        if (is_word_character(*c) && *c != '_')
            word[length++] = *c;
        else if (length && word[length - 1] != '_')
            word[length++] = '_';
    }
    if (length && word[length - 1] == '_') word[--length] = '\0';
    if (!length) return otherwise;
    if (isdigit((unsigned char)word[0])) return onnx_format(model, "%s_%s", otherwise, word);
    return onnx_format(model, "%s%s", word, is_identifier(word) ? "" : "_");
}

// Each name's entry counts the suffixes that it has tried, so none is tried twice.
const char *onnx_unique(OnnxModel *model, Table *taken, const char *name) {
    if (!name) return NULL;
    if (table_index(taken, name) < 0) return onnx_set(model, taken, name, NULL) ? name : NULL;
    size_t *tried = table_get(taken, name);
    if (!tried &&
        !((tried = onnx_alloc(model, sizeof *tried)) && onnx_set(model, taken, name, tried)))
        return NULL;
    const char *numbered = NULL;
    do numbered = onnx_format(model, "%s_%zu", name, ++*tried + 1);
    while (numbered && table_index(taken, numbered) >= 0);
    return onnx_set(model, taken, numbered, NULL) ? numbered : NULL;
}

// ---- Brackets

enum { PRECEDENCE_NOT = 4, PRECEDENCE_COMPARISON, PRECEDENCE_UNARY = 13, PRECEDENCE_POWER };

static const struct {
    const char *text;
    int precedence;
} operators[] = {
    {" if ", 1},  {" else ", 1}, {" or ", 2},  {" and ", 3}, {" == ", 5}, {" != ", 5}, {" < ", 5},
    {" <= ", 5},  {" > ", 5},    {" >= ", 5},  {" in ", 5},  {"..", 6},   {" | ", 7},  {" ^ ", 8},
    {" & ", 9},   {" << ", 10},  {" >> ", 10}, {" + ", 11},  {" - ", 11}, {" * ", 12}, {" / ", 12},
    {" // ", 12}, {" % ", 12},   {" @ ", 12},  {" ** ", 14},
};

static int operator_at(const char *text) {
    for (size_t i = 0; (*text == ' ' || *text == '.') && i < COUNT_OF(operators); i++)
        if (starts_with(text, operators[i].text)) return operators[i].precedence;
    return 0;
}

// Steps over a character or a whole string, and counts the brackets that are open.
static const char *step(const char *at, int *depth) {
    const char *close = *at == '"' ? strchr(at + 1, '"') : NULL;
    *depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
    return (close ? close : at) + 1;
}

int precedence_of(const char *expression) {
    int lowest = starts_with(expression, "not ")            ? PRECEDENCE_NOT
                 : *expression == '-' || *expression == '~' ? PRECEDENCE_UNARY
                                                            : PRECEDENCE_ATOM;
    int depth = 0;
    for (const char *at = expression; *at; at = step(at, &depth)) {
        int precedence = depth ? 0 : operator_at(at);
        if (precedence && precedence < lowest) lowest = precedence;
    }
    return lowest;
}

int precedence_between(const char *before, const char *after) {
    if (*after && strchr(".[(", *after)) return PRECEDENCE_ATOM;
    int needed = operator_at(after);
    if (needed == PRECEDENCE_COMPARISON || needed == PRECEDENCE_POWER) needed++;
    if (ends_with(before, "-") || ends_with(before, "~") || ends_with(before, "not "))
        return PRECEDENCE_ATOM;
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (operators[i].precedence >= needed && ends_with(before, operators[i].text))
            needed = operators[i].precedence + 1;
    return needed;
}

// ---- Lines

enum { MAX_BRACKETS = 64 };

// A statement that is being broken into lines.
typedef struct {
    int depth;                 // of brackets
    int columns[MAX_BRACKETS]; // where a line that goes on within each starts
} Breaker;

static bool can_break(const char *line, const char *at) {
    return *at == ' ' && at - line >= 2 &&
           (at[-1] == ',' || (at[-2] == ' ' && strchr("+-*/@", at[-1])));
}

// The last space that fits among those in the fewest brackets, or the first if none fits.
static const char *find_break(const char *line, int depth, int room) {
    const char *best = NULL;
    int first_depth = depth, best_depth = 0;
    const char *targets_end = line + strspn(line, "abcdefghijklmnopqrstuvwxyz0123456789_, ");
    bool skips = !depth && *targets_end == '=' && targets_end - line < room / 2;
    for (const char *at = skips ? targets_end : line; *at; at = step(at, &depth)) {
        if (at - line > room && best) return best;
        if (!can_break(line, at) || (best && depth > best_depth)) continue;
        if (depth < first_depth && at - line <= room) return at; // what was broken ends its line
        best = at;
        best_depth = depth;
    }
    return strlen(line) > (size_t)room ? best : NULL;
}

void spell_line(Text *out, int indent, const char *line) {
    Breaker breaker = {.columns = {2 * indent + 4}};
    for (int margin = 2 * indent; line;) {
        int room = margin < LINE_WIDTH / 2 ? LINE_WIDTH - margin : LINE_WIDTH / 2;
        const char *end = find_break(line, breaker.depth, room);
        text_repeat(out, " ", (size_t)margin);
        text_add_bytes(out, line, end ? (size_t)(end - line) : strlen(line));
        text_add(out, "\n");
        for (const char *at = line; end && at < end;) {
            int outer = breaker.depth;
            at = step(at, &breaker.depth);
            int column = margin + (int)(at - line);
            if (breaker.depth > outer && breaker.depth < MAX_BRACKETS)
                breaker.columns[breaker.depth] =
                    column <= LINE_WIDTH / 2 ? column : breaker.columns[outer] + 4;
        }
        margin = breaker.columns[breaker.depth < MAX_BRACKETS ? breaker.depth : 0];
        line = end ? end + 1 : NULL;
    }
}

// ---- Holes

bool next_hole(const char *source, Hole *hole) {
    static const char *const suffixes[] = {[AS_NUMBER] = ":number",
                                           [AS_LIST] = ":list",
                                           [AS_OPERAND] = ":operand",
                                           [AS_IT_IS] = ":plain"};
    char *end = NULL;
    if (!(hole->start = strchr(source, '$'))) return false;
    hole->input = strtoul(hole->start + 1, &end, 10);
    hole->end = end;
    hole->wanted = AS_TENSOR;
    for (Wanted wanted = AS_NUMBER; wanted <= AS_IT_IS; wanted++) {
        if (!starts_with(end, suffixes[wanted])) continue;
        hole->wanted = wanted;
        hole->end += strlen(suffixes[wanted]);
    }
    return true;
}
