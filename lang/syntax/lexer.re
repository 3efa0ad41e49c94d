// lexer.re: the scanner, for re2c.
//
// lexer_start has made sure that the only NUL is the one after the text. So the rules work on
// bytes, and none of them passes a NUL.
#include "lang/syntax/lexer.h"

#include <string.h>

#include "lang/base/utf8.h"

/*!re2c
    re2c:define:YYCTYPE = "unsigned char";
    re2c:define:YYCURSOR = cursor;
    re2c:define:YYMARKER = marker;
    re2c:yyfill:enable = 0;
    re2c:sentinel = 0;

    end      = [\x00];
    space    = [ \t\f];
    newline  = "\r"? "\n";
    comment  = "#" [^\r\n\x00]*;
    letter   = [a-zA-Z_];
    name     = letter (letter | [0-9])*;
    digits   = [0-9] ("_"? [0-9])*;
    exponent = [eE] [+-]? digits;
    integer  = digits | '0x' ("_"? [0-9a-fA-F])+ | '0o' ("_"? [0-7])+ | '0b' ("_"? [01])+;
    real     = digits "." digits exponent? | digits exponent;
    quote    = ["] | ['] | ["]{3} | [']{3};
*/

// A scanning function returns a kind of token, or one of these.
enum { FAILED = -1, SKIPPED = -2 };

static uint32_t offset_of(const Lexer *lexer, const unsigned char *at) {
    return (uint32_t)((const char *)at - lexer->source->text);
}

static Span span_at(const Lexer *lexer, uint32_t begin, uint32_t length) {
    return (Span){lexer->source, begin, begin + length};
}

static Span current_span(const Lexer *lexer) {
    return (Span){lexer->source, offset_of(lexer, lexer->start), offset_of(lexer, lexer->cursor)};
}

static int reject(Lexer *lexer, const char *message) {
    fail_at(lexer->err, current_span(lexer), "%s", message);
    return FAILED;
}

static int reject_character(Lexer *lexer) {
    uint32_t code = 0;
    const char *text = (const char *)lexer->start;
    int length = (int)utf8_decode(text, strnlen(text, 4), &code);
    Span span = span_at(lexer, offset_of(lexer, lexer->start), (uint32_t)length);
    if (code > ' ' && code < 0x7F)
        fail_at(lexer->err, span, "unexpected character '%c'", *text);
    else if (code > 0xA0)
        fail_at(lexer->err, span, "unexpected character '%.*s' (U+%04X)", length, text, code);
    else
        fail_at(lexer->err, span, "unexpected character U+%04X", code);
    return FAILED;
}

// What came before

bool ends_operand(int kind) {
    switch (kind) {
    case TOKEN_NAME: case TOKEN_INT: case TOKEN_FLOAT: case TOKEN_STRING: case TOKEN_FORMAT_CLOSE:
    case TOKEN_TRUE: case TOKEN_FALSE: case TOKEN_NONE:
    case TOKEN_PAREN_CLOSE: case TOKEN_SQUARE_CLOSE: case TOKEN_MAP_CLOSE: case TOKEN_BLOCK_CLOSE:
        return true;
    default: return false;
    }
}

static bool continues_line(int kind) {
    switch (kind) {
    case TOKEN_COMMA: case TOKEN_ASSIGN: case TOKEN_UPDATE: case TOKEN_ARROW: case TOKEN_ELSE:
    case TOKEN_OR: case TOKEN_AND: case TOKEN_IN: case TOKEN_COMPARE: case TOKEN_RANGE:
    case TOKEN_PIPE: case TOKEN_CARET: case TOKEN_AMPERSAND: case TOKEN_SHIFT:
    case TOKEN_PLUS: case TOKEN_MINUS: case TOKEN_STAR: case TOKEN_PRODUCT: case TOKEN_POWER:
        return true;
    default: return false;
    }
}

static bool at_statement_start(const Lexer *lexer) {
    return lexer->previous == TOKEN_NEWLINE || lexer->previous == TOKEN_SEMICOLON ||
           lexer->previous == TOKEN_BLOCK_OPEN;
}

// What comes next

static const unsigned char *find_else(const unsigned char *cursor) {
    const unsigned char *marker = NULL;
    /*!re2c
        (space | newline | comment newline)* "else" [^a-zA-Z0-9_\x00] { return cursor - 1; }
        * { return NULL; }
    */
}

// Tells `param weight` from `param = 3`.
static int keyword_or_name(const Lexer *lexer, int keyword) {
    if (!at_statement_start(lexer)) return TOKEN_NAME;
    const unsigned char *cursor = lexer->cursor;
    cursor += strspn((const char *)cursor, " \t\f");
    bool takes_string = keyword != TOKEN_MODULE && keyword != TOKEN_SHOW;
    /*!re2c
        letter             { return keyword; }
        ["']               { return takes_string ? keyword : TOKEN_NAME; }
        [\r\n;}#] | end    { return keyword == TOKEN_SHOW ? keyword : TOKEN_NAME; }
        *                  { return TOKEN_NAME; }
    */
}

static int end_line(Lexer *lexer) {
    if (lexer->brackets[lexer->depth].kind != IN_BLOCK || at_statement_start(lexer) ||
        continues_line(lexer->previous) || lexer->cursor < lexer->next_else)
        return SKIPPED;
    const unsigned char *found = find_else(lexer->cursor);
    if (!found) return TOKEN_NEWLINE;
    lexer->next_else = found;
    return SKIPPED;
}

// Brackets

static int open_bracket(Lexer *lexer, int bracket, int kind) {
    if (lexer->depth == MAX_BRACKETS) {
        reject(lexer, "brackets are nested too deeply");
        error_append(lexer->err, " (the limit is %d)", MAX_BRACKETS);
        return FAILED;
    }
    Bracket *outer = &lexer->brackets[lexer->depth++];
    outer[1] = outer[0];
    outer[1].kind = bracket;
    outer[1].begin = offset_of(lexer, lexer->start);
    return kind;
}

static int open_brace(Lexer *lexer) {
    bool is_block = ends_operand(lexer->previous) ||
                    (lexer->previous == TOKEN_ELSE && lexer->else_follows_block);
    return is_block ? open_bracket(lexer, IN_BLOCK, TOKEN_BLOCK_OPEN)
                    : open_bracket(lexer, IN_MAP, TOKEN_MAP_OPEN);
}

static const struct {
    char closer;
    int kind;
} closings[] = {
    [IN_PARENS] = {')', TOKEN_PAREN_CLOSE}, [IN_SQUARE] = {']', TOKEN_SQUARE_CLOSE},
    [IN_MAP] = {'}', TOKEN_MAP_CLOSE},      [IN_BLOCK] = {'}', TOKEN_BLOCK_CLOSE},
    [IN_HOLE] = {'}', TOKEN_HOLE_CLOSE},    [IN_SPEC] = {'}', TOKEN_HOLE_CLOSE},
};

static int reject_unclosed(Lexer *lexer) {
    const Bracket *open = &lexer->brackets[lexer->depth];
    lexer->unclosed = span_at(lexer, open->begin, 1);
    fail_at(lexer->err, lexer->unclosed, "'%c' has no closing '%c'",
            lexer->source->text[open->begin], closings[open->kind].closer);
    return FAILED;
}

static int close_bracket(Lexer *lexer) {
    const Bracket *open = &lexer->brackets[lexer->depth];
    char closer = (char)*lexer->start;
    if (lexer->depth > 0 && closings[open->kind].closer == closer) {
        lexer->depth--;
        return closings[open->kind].kind;
    }
    if (open->kind == IN_BLOCK) {
        fail_at(lexer->err, current_span(lexer), "'%c' has nothing to close", closer);
        return FAILED;
    }
    reject_unclosed(lexer);
    error_append(lexer->err, "; found '%c' instead", closer);
    return FAILED;
}

static int end_text(Lexer *lexer) {
    lexer->cursor = lexer->start;
    lexer->is_incomplete = lexer->depth > 0 || continues_line(lexer->previous);
    return lexer->depth > 0 ? reject_unclosed(lexer) : TOKEN_END;
}

// Strings

// Reads the prefix and the quotes that have just been scanned.
static Bracket string_opening(const Lexer *lexer) {
    size_t prefix = strcspn((const char *)lexer->start, "\"'");
    return (Bracket){.kind = IN_FORMAT,
                     .begin = offset_of(lexer, lexer->start),
                     .quote = (char)lexer->start[prefix],
                     .is_triple = lexer->cursor - lexer->start - prefix == 3,
                     .is_raw = memchr(lexer->start, 'r', prefix) != NULL};
}

// The length of the closing quotes at `at`, or 0.
static int closing_quotes(const Bracket *string, const unsigned char *at) {
    if (at[0] != string->quote) return 0;
    if (!string->is_triple) return 1;
    return at[1] == at[0] && at[2] == at[0] ? 3 : 0;
}

static bool is_cut_off(const Bracket *string, const unsigned char *at) {
    return !*at || (*at == '\n' && !string->is_triple);
}

// Steps over a byte, or over a backslash and what it guards. A brace is never guarded.
static const unsigned char *step_in_string(const unsigned char *at) {
    if (at[0] != '\\' || !at[1] || at[1] == '{' || at[1] == '}') return at + 1;
    return at + (at[1] == '\r' && at[2] == '\n' ? 3 : 2);
}

static int reject_open_string(Lexer *lexer, const Bracket *string) {
    lexer->is_incomplete = string->is_triple;
    fail_at(lexer->err, span_at(lexer, string->begin, 1), "string has no closing quote");
    return FAILED;
}

static int scan_string(Lexer *lexer, Token *token) {
    Bracket string = string_opening(lexer);
    const Bracket *outer = &lexer->brackets[lexer->depth];
    const unsigned char *at = lexer->cursor;
    for (; !closing_quotes(&string, at); at = step_in_string(at)) {
        if (!is_cut_off(&string, at)) continue;
        // In `f"{x"`, this quote was meant to end the f-string.
        if (outer->quote == string.quote && outer->kind != IN_BLOCK) return reject_unclosed(lexer);
        return reject_open_string(lexer, &string);
    }
    lexer->cursor = at + closing_quotes(&string, at);
    token->is_raw = string.is_raw;
    return TOKEN_STRING;
}

static int open_format(Lexer *lexer) {
    if (open_bracket(lexer, IN_FORMAT, TOKEN_FORMAT_OPEN) == FAILED) return FAILED;
    lexer->brackets[lexer->depth] = string_opening(lexer);
    return TOKEN_FORMAT_OPEN;
}

// Scans between the holes of an f-string, or in a hole's format specification.
static int scan_format(Lexer *lexer, Token *token) {
    const Bracket *string = &lexer->brackets[lexer->depth];
    bool in_spec = string->kind == IN_SPEC;
    const unsigned char *at = lexer->start;
    while (!closing_quotes(string, at) && !is_cut_off(string, at)) {
        bool is_brace = *at == '{' || *at == '}';
        if (is_brace && (in_spec || at[1] != at[0])) break;
        at = is_brace ? at + 2 : step_in_string(at);
    }
    if (at > lexer->start) {
        lexer->cursor = at;
        token->is_raw = string->is_raw;
        return TOKEN_FORMAT_TEXT;
    }
    lexer->cursor = at + 1;
    if (*at == '{') return open_bracket(lexer, IN_HOLE, TOKEN_HOLE_OPEN);
    if (in_spec) return *at == '}' ? close_bracket(lexer) : reject_unclosed(lexer);
    if (*at == '}') return reject(lexer, "a '}' in an f-string is written '}}'");
    if (is_cut_off(string, at)) return reject_open_string(lexer, string);
    lexer->cursor = at + closing_quotes(string, at);
    lexer->depth--;
    return TOKEN_FORMAT_CLOSE;
}

static int colon_or_spec(Lexer *lexer) {
    Bracket *open = &lexer->brackets[lexer->depth];
    if (open->kind != IN_HOLE) return TOKEN_COLON;
    open->kind = IN_SPEC;
    return TOKEN_SPEC;
}

static int scan_bang(Lexer *lexer) {
    if (lexer->brackets[lexer->depth].kind != IN_HOLE || !ends_operand(lexer->previous))
        return reject(lexer, "write 'not' for '!'");
    if (*lexer->cursor != 'r') return reject(lexer, "the only conversion in an f-string is '!r'");
    lexer->cursor++;
    return TOKEN_AS_SOURCE;
}

// Code

// After a dot, digits are a child's name and no word is a keyword.
static bool scan_member(Lexer *lexer) {
    const unsigned char *cursor = lexer->start;
    /*!re2c
        name | [0-9]+ { lexer->cursor = cursor; return true; }
        *             { return false; }
    */
}

static int scan_dot(Lexer *lexer) {
    if (*lexer->cursor >= '0' && *lexer->cursor <= '9' && !ends_operand(lexer->previous))
        return reject(lexer, "a float needs a digit before its point, as in 0.5");
    return TOKEN_DOT;
}

static int with_operator(Token *token, int kind, Operator op) {
    token->op = op;
    return kind;
}

static int scan_code(Lexer *lexer, Token *token) {
    if (lexer->previous == TOKEN_DOT && scan_member(lexer)) return TOKEN_NAME;
    const unsigned char *marker = NULL;
    /*!local:re2c
        re2c:define:YYCURSOR = "lexer->cursor";

        end     { return end_text(lexer); }
        space+  { return SKIPPED; }
        newline { return end_line(lexer); }
        comment { return TOKEN_COMMENT; }

        "and"      { return with_operator(token, TOKEN_AND, OPERATOR_AND); }
        "break"    { return TOKEN_BREAK; }
        "continue" { return TOKEN_CONTINUE; }
        "else"     { return TOKEN_ELSE; }
        "false"    { return TOKEN_FALSE; }
        "fn"       { return TOKEN_FN; }
        "for"      { return TOKEN_FOR; }
        "if"       { return TOKEN_IF; }
        "in"       { return with_operator(token, TOKEN_IN, OPERATOR_IN); }
        "none"     { return TOKEN_NONE; }
        "not"      { return TOKEN_NOT; }
        "or"       { return with_operator(token, TOKEN_OR, OPERATOR_OR); }
        "return"   { return TOKEN_RETURN; }
        "true"     { return TOKEN_TRUE; }
        "while"    { return TOKEN_WHILE; }
        "asset"    { return keyword_or_name(lexer, TOKEN_ASSET); }
        "buffer"   { return keyword_or_name(lexer, TOKEN_BUFFER); }
        "module"   { return keyword_or_name(lexer, TOKEN_MODULE); }
        "param"    { return keyword_or_name(lexer, TOKEN_PARAM); }
        "show"     { return keyword_or_name(lexer, TOKEN_SHOW); }
        "use"      { return keyword_or_name(lexer, TOKEN_USE); }
        name       { return TOKEN_NAME; }

        integer { return TOKEN_INT; }
        real    { return TOKEN_FLOAT; }
        (integer | real) name { return reject(lexer, "malformed number"); }
        digits "." exponent | digits "." / [^.a-zA-Z_0-9] {
            return reject(lexer, "a float needs a digit after its point, as in 1.0");
        }

        "r"? quote                 { return scan_string(lexer, token); }
        ("f" | "rf" | "fr") quote  { return open_format(lexer); }

        "("   { return open_bracket(lexer, IN_PARENS, TOKEN_PAREN_OPEN); }
        "["   { return open_bracket(lexer, IN_SQUARE, TOKEN_SQUARE_OPEN); }
        "{"   { return open_brace(lexer); }
        [)\]}] { return close_bracket(lexer); }
        ","   { return TOKEN_COMMA; }
        ";"   { return TOKEN_SEMICOLON; }
        ":"   { return colon_or_spec(lexer); }
        "."   { return scan_dot(lexer); }
        "..." { return TOKEN_ELLIPSIS; }
        "->"  { return TOKEN_ARROW; }
        "="   { return TOKEN_ASSIGN; }
        "~"   { return TOKEN_TILDE; }

        ".."  { return with_operator(token, TOKEN_RANGE, OPERATOR_RANGE); }
        "=="  { return with_operator(token, TOKEN_COMPARE, OPERATOR_EQUAL); }
        "!="  { return with_operator(token, TOKEN_COMPARE, OPERATOR_NOT_EQUAL); }
        "<"   { return with_operator(token, TOKEN_COMPARE, OPERATOR_LESS); }
        "<="  { return with_operator(token, TOKEN_COMPARE, OPERATOR_LESS_EQUAL); }
        ">"   { return with_operator(token, TOKEN_COMPARE, OPERATOR_GREATER); }
        ">="  { return with_operator(token, TOKEN_COMPARE, OPERATOR_GREATER_EQUAL); }
        "|"   { return with_operator(token, TOKEN_PIPE, OPERATOR_BIT_OR); }
        "^"   { return with_operator(token, TOKEN_CARET, OPERATOR_BIT_XOR); }
        "&"   { return with_operator(token, TOKEN_AMPERSAND, OPERATOR_BIT_AND); }
        "<<"  { return with_operator(token, TOKEN_SHIFT, OPERATOR_SHIFT_LEFT); }
        ">>"  { return with_operator(token, TOKEN_SHIFT, OPERATOR_SHIFT_RIGHT); }
        "+"   { return with_operator(token, TOKEN_PLUS, OPERATOR_ADD); }
        "-"   { return with_operator(token, TOKEN_MINUS, OPERATOR_SUBTRACT); }
        "*"   { return with_operator(token, TOKEN_STAR, OPERATOR_MULTIPLY); }
        "/"   { return with_operator(token, TOKEN_PRODUCT, OPERATOR_DIVIDE); }
        "//"  { return with_operator(token, TOKEN_PRODUCT, OPERATOR_FLOOR_DIVIDE); }
        "%"   { return with_operator(token, TOKEN_PRODUCT, OPERATOR_REMAINDER); }
        "@"   { return with_operator(token, TOKEN_PRODUCT, OPERATOR_MATMUL); }
        "**"  { return with_operator(token, TOKEN_POWER, OPERATOR_POWER); }

        "|="  { return with_operator(token, TOKEN_UPDATE, OPERATOR_BIT_OR); }
        "^="  { return with_operator(token, TOKEN_UPDATE, OPERATOR_BIT_XOR); }
        "&="  { return with_operator(token, TOKEN_UPDATE, OPERATOR_BIT_AND); }
        "<<=" { return with_operator(token, TOKEN_UPDATE, OPERATOR_SHIFT_LEFT); }
        ">>=" { return with_operator(token, TOKEN_UPDATE, OPERATOR_SHIFT_RIGHT); }
        "+="  { return with_operator(token, TOKEN_UPDATE, OPERATOR_ADD); }
        "-="  { return with_operator(token, TOKEN_UPDATE, OPERATOR_SUBTRACT); }
        "*="  { return with_operator(token, TOKEN_UPDATE, OPERATOR_MULTIPLY); }
        "/="  { return with_operator(token, TOKEN_UPDATE, OPERATOR_DIVIDE); }
        "//=" { return with_operator(token, TOKEN_UPDATE, OPERATOR_FLOOR_DIVIDE); }
        "%="  { return with_operator(token, TOKEN_UPDATE, OPERATOR_REMAINDER); }
        "@="  { return with_operator(token, TOKEN_UPDATE, OPERATOR_MATMUL); }
        "**=" { return with_operator(token, TOKEN_UPDATE, OPERATOR_POWER); }

        "!"   { return scan_bang(lexer); }
        "&&"  { return reject(lexer, "write 'and' for '&&'"); }
        "||"  { return reject(lexer, "write 'or' for '||'"); }
        "\\"  {
            return reject(lexer,
                          "unexpected '\\'; a line goes on in brackets or after an operator");
        }
        *     { return reject_character(lexer); }
    */
}

// Whether one line break, and nothing but spaces, lies between the last comment and `begin`.
static bool is_under_comment(const Lexer *lexer, uint32_t begin) {
    if (lexer->comments_end == 0) return false;
    const char *at = lexer->source->text + lexer->comments_end;
    at += strspn(at, "\r");
    return *at == '\n' && at + 1 + strspn(at + 1, " \t") == lexer->source->text + begin;
}

static bool is_first_on_line(const Lexer *lexer, uint32_t begin) {
    const char *text = lexer->source->text;
    while (begin > 0 && (text[begin - 1] == ' ' || text[begin - 1] == '\t')) begin--;
    return begin == 0 || text[begin - 1] == '\n' || lexer->previous == TOKEN_NEWLINE;
}

// Follows runs of comments that have their lines to themselves.
static void track_comments(Lexer *lexer, Token *token) {
    uint32_t begin = token->span.begin;
    token->comments = is_under_comment(lexer, begin) ? lexer->comments : begin;
    lexer->comments = token->comments;
    bool extends_run = token->kind == TOKEN_COMMENT && is_first_on_line(lexer, begin);
    lexer->comments_end = extends_run ? token->span.end : 0;
}

bool lexer_next(Lexer *lexer, Token *token) {
    *token = (Token){.kind = SKIPPED};
    while (token->kind == SKIPPED) {
        lexer->start = lexer->cursor;
        int inside = lexer->brackets[lexer->depth].kind;
        bool in_text = inside == IN_FORMAT || inside == IN_SPEC;
        token->kind = in_text ? scan_format(lexer, token) : scan_code(lexer, token);
    }
    if (token->kind == FAILED) return false;
    token->span = current_span(lexer);
    track_comments(lexer, token);
    if (token->kind == TOKEN_ELSE) lexer->else_follows_block = lexer->previous == TOKEN_BLOCK_CLOSE;
    if (token->kind != TOKEN_COMMENT) lexer->previous = token->kind;
    return true;
}

bool lexer_start(Lexer *lexer, const Source *source, Error *err) {
    const unsigned char *text = (const unsigned char *)source->text;
    *lexer = (Lexer){.source = source, .err = err, .previous = TOKEN_NEWLINE};
    lexer->brackets[0].kind = IN_BLOCK;
    lexer->cursor = lexer->next_else = text;
    if (source->length >= INT32_MAX) return fail(err, "%s is too large for a script", source->name);

    size_t valid = utf8_valid_length(source->text, strlen(source->text));
    if (valid < source->length) {
        Span span = span_at(lexer, (uint32_t)valid, 0);
        if (text[valid])
            fail_at(err, span, "a script must be UTF-8, but has the byte 0x%02X here", text[valid]);
        else
            fail_at(err, span, "a script must be text, but has a NUL byte here");
        // What follows is no text to show.
        err->excerpt[utf8_valid_length(err->excerpt, strlen(err->excerpt))] = '\0';
        return false;
    }
    if (starts_with(source->text, "\xEF\xBB\xBF")) lexer->cursor += 3; // a byte order mark
    return true;
}
