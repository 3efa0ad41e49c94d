// syntax_test.c: the lexer and the parser. Each error's text is tested in tests/scripts/syntax.
#include <inttypes.h>
#include <string.h>

#include "tests/unit/suite.h"

#include "lang/base/array.h"
#include "lang/syntax/lexer.h"
#include "lang/syntax/parse.h"

// A tree as nested parentheses, with `_` for what is absent and braces around a chain.

static void add_tree(Text *out, const Ast *node);

static void add_chain(Text *out, const Ast *first) {
    for (const Ast *node = first; node; node = node->next) {
        if (node != first) text_add(out, " ");
        add_tree(out, node);
    }
}

static void add_form(Text *out, const char *head, int count, const Ast *const *parts) {
    text_format(out, "(%s", head);
    for (int i = 0; i < count; i++) {
        bool is_chain = parts[i] && parts[i]->next;
        text_add(out, is_chain ? " {" : parts[i] ? " " : " _");
        add_chain(out, parts[i]);
        if (is_chain) text_add(out, "}");
    }
    text_add(out, ")");
}
#define FORM(head, ...)                                                                            \
    add_form(out, head, COUNT_OF(((const Ast *[]){__VA_ARGS__})), (const Ast *[]){__VA_ARGS__})

static void add_items(Text *out, const char *open, const Ast *items, const char *close) {
    text_add(out, open);
    add_chain(out, items);
    text_add(out, close);
}

static const char *or_empty(const char *name) { return name ? name : ""; }

static void add_statement(Text *out, const Ast *n) {
    static const char *const roles[] = {"param ", "buffer ", "asset "};
    switch (n->kind) {
    case AST_ASSIGN:
        text_add(out, operator_spelling(n->assign.kind));
        FORM("=", n->assign.target, n->assign.value);
        break;
    case AST_IF: FORM("if", n->branch.condition, n->branch.then, n->branch.otherwise); break;
    case AST_FOR: FORM("for", n->loop.target, n->loop.iterable, n->loop.body); break;
    case AST_WHILE: FORM("while", n->branch.condition, n->branch.then); break;
    case AST_BREAK: text_add(out, "break"); break;
    case AST_CONTINUE: text_add(out, "continue"); break;
    case AST_RETURN: FORM("return", n->value); break;
    case AST_USE: text_format(out, n->use.is_file ? "(use '%s')" : "(use %s)", n->use.name); break;
    case AST_SHOW: add_items(out, "show[", n->items, "]"); break;
    case AST_DECLARE:
        text_add(out, roles[n->declare.role]);
        FORM(n->declare.name, n->declare.type, n->declare.value);
        break;
    case AST_FUNCTION:
    case AST_MODULE:
        text_add(out, n->kind == AST_MODULE ? "module" : "fn");
        FORM(or_empty(n->definition.name), n->definition.parameters, n->definition.result,
             n->definition.body);
        break;
    case AST_PARAMETER:
        text_format(out, "%s%s", n->parameter.is_rest ? "*" : "", or_empty(n->parameter.name));
        if (n->parameter.type) add_items(out, ":", n->parameter.type, "");
        if (n->parameter.fallback) add_items(out, "=", n->parameter.fallback, "");
        break;
    case AST_TYPE:
        text_add(out, or_empty(n->type.name));
        if (n->type.has_brackets) add_items(out, "[", n->type.items, "]");
        break;
    case AST_TYPE_UNION: add_items(out, "either<", n->items, ">"); break;
    case AST_TYPE_TUPLE: add_items(out, "several<", n->items, ">"); break;
    default: ck_abort_msg("a node of kind %d", n->kind);
    }
}

static void add_tree(Text *out, const Ast *n) {
    static const char *const stars[] = {"", "*", "**"};
    switch (n->kind) {
    case AST_NONE: text_add(out, "NONE"); break;
    case AST_BOOL: text_add(out, n->boolean ? "TRUE" : "FALSE"); break;
    case AST_INT: text_format(out, "%" PRId64, n->integer); break;
    case AST_FLOAT: text_format(out, "%gf", n->real); break;
    case AST_STRING: text_format(out, "<%s>", n->string.bytes); break;
    case AST_NAME: text_add(out, n->name.text); break;
    case AST_ELLIPSIS: text_add(out, "..."); break;
    case AST_FORMAT: add_items(out, "f[", n->items, "]"); break;
    case AST_LIST: add_items(out, "[", n->items, "]"); break;
    case AST_MAP: add_items(out, "map[", n->items, "]"); break;
    case AST_HOLE: FORM(n->hole.as_source ? "repr" : "str", n->hole.value, n->hole.spec); break;
    case AST_PAIR: FORM(":", n->pair.key, n->pair.value); break;
    case AST_COMPREHENSION: FORM("each", n->comprehension.element, n->comprehension.clauses); break;
    case AST_UNARY: FORM(operator_spelling(n->operation.kind), n->operation.right); break;
    case AST_BINARY:
        FORM(operator_spelling(n->operation.kind), n->operation.left, n->operation.right);
        break;
    case AST_CONDITIONAL:
        FORM("?", n->branch.condition, n->branch.then, n->branch.otherwise);
        break;
    case AST_CALL: FORM("call", n->call.callee, n->call.arguments); break;
    case AST_INDEX: FORM("at", n->index.object, n->index.indices); break;
    case AST_SLICE: FORM("slice", n->slice.start, n->slice.stop, n->slice.step); break;
    case AST_MEMBER:
        add_tree(out, n->member.object);
        text_format(out, ".<%s>", n->member.name);
        break;
    case AST_ARGUMENT:
        text_add(out, stars[n->argument.spread]);
        if (n->argument.name) text_format(out, "%s=", n->argument.name);
        add_chain(out, n->argument.value);
        break;
    default: add_statement(out, n);
    }
}

static Arena arena;
static Source source;
static Ast *tree;
static Error err;

static void free_tree(void) { arena_free(&arena); }

static bool parse_bytes(const char *text, size_t length) {
    source = (Source){.name = "test.nnl", .text = text, .length = length};
    return parse_source(&source, &arena, &tree, &err);
}

static bool parse(const char *text) { return parse_bytes(text, strlen(text)); }

static const struct {
    const char *source, *tree;
} good[] = {
    {"", ""},
    {"\xEF\xBB\xBF# nothing\r\n\r\n;;", ""},

    // Precedence, as in Python
    {"x = a or b and not c == d", "(= x (or a (and b (not (== c d)))))"},
    {"x = a | b ^ c & d << e + f * g", "(= x (| a (^ b (& c (<< d (+ e (* f g)))))))"},
    {"x = a - b - c // d % e @ f / g", "(= x (- (- a b) (/ (@ (% (// c d) e) f) g)))"},
    {"x = -a ** -b ** c * ~d", "(= x (* (- (** a (- (** b c)))) (~ d)))"},
    {"x = i not in 0..n - 1 | 2", "(= x (not in i (.. 0 (| (- n 1) 2))))"},
    {"x = (a < b) != (c >= +d)", "(= x (!= (< a b) (>= c (+ d))))"},
    {"x = a if b else c if d else e", "(= x (? b a (? d c e)))"},
    {"a >>= 1; a **= 2; a //= 3; a @= b", ">>(= a 1) **(= a 2) //(= a 3) @(= a b)"},

    // Literals
    {"[1_000, 0x1f, 0o17, 0b11, 0, 1e-5, 2.5E+3, 1_0.2_5]", "[1000 31 15 3 0 1e-05f 2500f 10.25f]"},
    {"[9223372036854775807, -9223372036854775808]", "[9223372036854775807 -9223372036854775808]"},
    {"[true, false, none, truest, self]", "[TRUE FALSE NONE truest self]"},
    {"['a\"', \"\", '''b'\r\nc''', \"\"\"\"\"\"]", "[<a\"> <> <b'\nc> <>]"},
    {"'\\t\\\\\\'\\x41\\101\\u00e9\\U0001F600\\d\\\nz'", "<\t\\'AAé😀\\dz>"},
    {"r'\\d\\'\\n'", "<\\d\\'\\n>"},
    {"f'a{{{x!r:>{w}.2f}}}{y != 1}'",
     "f[<a{> (repr x f[<>> (str w _) <.2f>]) <}> (str (!= y 1) _)]"},
    {"f\"{m[\"k\"]}{f\"{x[1:]}\"}\"",
     "f[(str (at m <k>) _) (str f[(str (at x (slice 1 _ _)) _)] _)]"},
    {"f'{x = }{y=:#x}'", "f[<x = > (repr x _) <y=> (str y f[<#x>])]"},
    {"rf'\\d{ {1: 2} }'", "f[<\\d> (str map[(: 1 2)] _)]"},

    // Operands
    {"model.0.1.weight.if", "model.<0>.<1>.<weight>.<if>"},
    {"x[:, -1, ..., none, a:b:c, ::2,]",
     "(at x {(slice _ _ _) (- 1) ... NONE (slice a b c) (slice _ _ 2)})"},
    {"f(a, *b, c = 1, **d,)", "(call f {a *b c=1 **d})"},
    {"[(), (a), (a,), (a, b), {}, {1: 2,}]", "[[] a [a] [a b] map[] map[(: 1 2)]]"},
    {"[a if b else c for x in xs if d for y in x]",
     "(each (? b a c) {(for x xs _) (if d _ _) (for y x _)})"},
    {"{k: v for k, v in m}", "(each (: k v) (for [k v] m _))"},
    {"sum(x for x in xs)", "(call sum (each x (for x xs _)))"},
    {"f(fn(x) {\n a\n b\n}, 1)", "(call f {fn( x _ {a b}) 1})"},

    // Statements
    {"a, b = b, a; [c, (d.e, f[0])] = g", "(= [a b] [b a]) (= [c [d.<e> (at f 0)]] g)"},
    {"for i, (k, v) in {} { break; continue }", "(for [i [k v]] map[] {break continue})"},
    {"if a { b }\n# why\n\nelse if c {} else { d }", "(if a b (if c _ d))"},
    {"x = a if b else {}\nelsewhere", "(= x (? b a map[])) elsewhere"},
    {"while x { return }\r\nreturn a, b", "(while x (return _)) (return [a b])"},
    {"x =\n a +  # more\n b,\n c\n(d)", "(= x [(+ a b) c]) d"},
    {"use models.whisper; use 'a.nnl'", "(use models.whisper) (use 'a.nnl')"},
    {"param = use(module, show); buffer.x = asset",
     "(= param (call use {module show})) (= buffer.<x> asset)"},
    {"module M(n) { show }", "module(M n _ show[])"},
    {"show a, b = 1\nparam w: [n] = ones\nbuffer c: i64[] = 0\nasset t = f()",
     "show[a= b=1] param (w [n] ones) buffer (c i64[] 0) asset (t _ (call f _))"},
    {"fn f(a: int | none, b: list[path] = [], *, c: [..., 2 * n],) ->\n ([a], [b]) {}",
     "fn(f {a:either<int none> b:list[path]=[] * c:[... (* 2 n)]} several<[a] [b]> _)"},
    {"fn f(*rest: int) -> none {}", "fn(f *rest:int none _)"},
};

START_TEST(builds_the_tree) {
    ck_assert_msg(parse(good[_i].source), "%s: %s", good[_i].source, err.text);
    Text text = {0};
    add_chain(&text, tree);
    ck_assert_str_eq(text_string(&text), good[_i].tree);
    text_free(&text);
}
END_TEST

// Under the sanitizers this also shows that the lexer never reads past the end.
START_TEST(accepts_or_places_every_prefix) {
    for (size_t length = 0; good[_i].source[length]; length++) {
        char *prefix = strndup(good[_i].source, length);
        ck_assert_msg(parse(prefix) || (err.line > 0 && err.text[0]), "%s", prefix);
        free(prefix);
    }
}
END_TEST

START_TEST(rejects_what_is_not_text) {
    ck_assert(!parse_bytes("a\n# b\0c", 7));
    ck_assert_str_eq(err.text, "a script must be text, but has a NUL byte here");
    ck_assert_int_eq(err.line, 2);
    ck_assert_int_eq(err.column, 4);
    ck_assert(!parse("x = 'caf\xE9'"));
    ck_assert_str_eq(err.text, "a script must be UTF-8, but has the byte 0xE9 here");
    ck_assert_str_eq(err.excerpt, "x = 'caf");
}
END_TEST

START_TEST(keeps_the_comment_above_a_definition) {
    ck_assert(parse("# far\n\n# One.\r\n#\r\n#   Two.\n# expect: 3\nfn a() {}\n"
                    "x = 1 # beside\nfn b() {}\n"));
    ck_assert_str_eq(tree->definition.doc, "One.\n\n  Two.");
    ck_assert_ptr_null(tree->next->next->definition.doc);
}
END_TEST

static bool parse_repeated(const char *start, const char *middle, size_t times, const char *end) {
    Text text = {0};
    text_add(&text, start);
    text_repeat(&text, middle, times);
    text_add(&text, end);
    bool ok = parse(text_string(&text));
    text_free(&text);
    return ok;
}

START_TEST(length_is_not_depth) {
    ck_assert(parse_repeated("fn f() {\n", "x = 1\n", 100000, "}"));
    ck_assert_int_eq(tree->depth, 3);
    ck_assert(parse_repeated("if a {}", "\nelse if b {}", 20000, ""));
    ck_assert_int_eq(tree->depth, 2);
    ck_assert(parse_repeated("if a {}", "\n", 100000, "else {}"));
    ck_assert(parse_repeated("[", "1, ", 100000, "]"));
}
END_TEST

START_TEST(depth_is_bounded) {
    static const char *const steps[][3] = {
        {"x = ", "(", ""},
        {"x = ", "-", "1"},
        {"x = 1", " + 1", ""},
        {"x = ", "2 ** ", "1"},
        {"x", ".y", ""},
        {"", "if a {", ""},
        {"x = ", "f'{", ""},
        {"x = ", "a if b else ", "c"},
        {"[a", " for a in b", "]"},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        ck_assert(!parse_repeated(steps[i][0], steps[i][1], 5000, steps[i][2]));
        ck_assert_msg(strstr(err.text, "nested too deeply"), "%s: %s", steps[i][1], err.text);
    }
}
END_TEST

START_TEST(knows_plain_names) {
    static const char *const plain[] = {"x", "_a1", "self", "param", "iffy", "f", "r"};
    static const char *const others[] = {"", "1a", "a.b", " a", "a ", "if", "none", "é", "show"};
    for (size_t i = 0; i < COUNT_OF(plain); i++) ck_assert(is_plain_name(plain[i]));
    for (size_t i = 0; i < COUNT_OF(others); i++) ck_assert(!is_plain_name(others[i]));
}
END_TEST

START_TEST(lexer_shows_comments) {
    static const int kinds[] = {TOKEN_COMMENT, TOKEN_NAME, TOKEN_COMMENT, TOKEN_NEWLINE, TOKEN_END};
    source = (Source){.text = "# a\nb # c\n\n", .length = 11};
    Lexer lexer;
    Token token;
    ck_assert(lexer_start(&lexer, &source, &err));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        ck_assert(lexer_next(&lexer, &token));
        ck_assert_int_eq(token.kind, kinds[i]);
    }
}
END_TEST

START_TEST(lexer_knows_incomplete_input) {
    static const char *const open[] = {"f(1\n", "if a {\n", "x = 1 + # more\n", "'''a\n"};
    static const char *const closed[] = {"", "f(1)\n", "f(1]\n", "'a\n"};
    for (size_t i = 0; i < COUNT_OF(open); i++) ck_assert(is_incomplete(open[i]));
    for (size_t i = 0; i < COUNT_OF(closed); i++) ck_assert(!is_incomplete(closed[i]));
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("syntax");
    tcase_add_checked_fixture(tests, NULL, free_tree);
    tcase_add_loop_test(tests, builds_the_tree, 0, COUNT_OF(good));
    tcase_add_loop_test(tests, accepts_or_places_every_prefix, 0, COUNT_OF(good));
    tcase_add_test(tests, rejects_what_is_not_text);
    tcase_add_test(tests, keeps_the_comment_above_a_definition);
    tcase_add_test(tests, length_is_not_depth);
    tcase_add_test(tests, depth_is_bounded);
    tcase_add_test(tests, knows_plain_names);
    tcase_add_test(tests, lexer_shows_comments);
    tcase_add_test(tests, lexer_knows_incomplete_input);
    return run_tests(tests);
}
