// ast.h: the syntax tree. It lives in an arena, and so do its strings.
//
// A sequence is a chain through `next`. A span covers the whole construct. The parser leaves the
// fields marked "resolved" as zeros, for the evaluator to fill in.
#pragma once

#include "lang/base/source.h"

typedef enum {
    // Expressions. The comment names the part of the union in use.
    AST_NONE,
    AST_BOOL,          // boolean
    AST_INT,           // integer
    AST_FLOAT,         // real
    AST_STRING,        // string
    AST_FORMAT,        // items: strings and holes
    AST_HOLE,          // hole
    AST_NAME,          // name
    AST_LIST,          // items; also the `a, b` of a return, an assignment or a for
    AST_MAP,           // items: pairs
    AST_PAIR,          // pair
    AST_COMPREHENSION, // comprehension
    AST_UNARY,         // operation, with no left
    AST_BINARY,        // operation
    AST_CONDITIONAL,   // branch: `then if condition else otherwise`
    AST_CALL,          // call
    AST_ARGUMENT,      // argument
    AST_MEMBER,        // member
    AST_INDEX,         // index
    AST_SLICE,         // slice; only in an index
    AST_ELLIPSIS,      // only in an index or a type
    AST_FUNCTION,      // definition; a statement when it has a name

    // Statements. An expression can be one too.
    AST_ASSIGN, // assign
    AST_IF,     // branch; `else if` is an otherwise of one statement
    AST_FOR,    // loop
    AST_WHILE,  // branch, with no otherwise
    AST_BREAK,
    AST_CONTINUE,
    AST_RETURN,  // value, or NULL
    AST_MODULE,  // definition
    AST_USE,     // use
    AST_DECLARE, // declare
    AST_SHOW,    // items: arguments that all have a name, and may have no value

    // Parts of signatures.
    AST_PARAMETER,  // parameter
    AST_TYPE,       // type
    AST_TYPE_UNION, // items: `int | list`
    AST_TYPE_TUPLE, // items: `([a], [b])`
} AstKind;

typedef enum {
    OPERATOR_NONE, // in a plain assignment
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_FLOOR_DIVIDE,
    OPERATOR_REMAINDER,
    OPERATOR_POWER,
    OPERATOR_MATMUL,
    OPERATOR_BIT_AND,
    OPERATOR_BIT_OR,
    OPERATOR_BIT_XOR,
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_LESS,
    OPERATOR_LESS_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_EQUAL,
    OPERATOR_IN,
    OPERATOR_NOT_IN,
    OPERATOR_RANGE,
    OPERATOR_AND,
    OPERATOR_OR,
    OPERATOR_NOT,
    OPERATOR_NEGATE,
    OPERATOR_PLUS,
    OPERATOR_BIT_NOT,
} Operator;
enum { OPERATOR_COUNT = OPERATOR_BIT_NOT + 1 };

typedef enum { ROLE_PARAM, ROLE_BUFFER, ROLE_ASSET } Role;
typedef enum { SPREAD_NONE, SPREAD_LIST, SPREAD_MAP } Spread; // f(x), f(*xs), f(**options)

// Where a name's value is kept.
typedef struct {
    enum { BIND_GLOBAL, BIND_LOCAL, BIND_MEMBER, BIND_SELF } kind;
    int slot;
    struct Global *global;
} Binding;

typedef struct Ast Ast;
struct Ast {
    AstKind kind;
    int depth; // of the tree below; bounded, so walks may recurse, but must loop on `else if`
    Span span;
    Ast *next;
    union {
        bool boolean;
        int64_t integer;
        double real;
        Ast *items, *value;
        struct {
            const char *bytes; // with the escapes decoded
            size_t length;
        } string;
        struct {
            Ast *value;
            Ast *spec;      // a format, since it may have holes itself; or NULL
            bool as_source; // `!r`
        } hole;
        struct {
            const char *text;
            Binding binding; // resolved
            bool binds_size; // resolved: in a shape, this name takes the size that it meets
        } name;
        struct {
            Ast *key, *value;
        } pair;
        struct {
            Ast *element; // a pair makes a map
            Ast *clauses; // a for, then more fors and ifs, all with no body
        } comprehension;
        struct {
            Operator kind;
            Ast *left, *right;
        } operation;
        struct {
            Ast *condition, *then, *otherwise;
        } branch;
        struct {
            Ast *callee, *arguments;
        } call;
        struct {
            const char *name; // NULL unless it goes by keyword
            Ast *value;
            Spread spread;
        } argument;
        struct {
            Ast *object;
            const char *name;        // digits in `blocks.0`; they end the span, as a name does
            struct Global *function; // resolved: what `object.name(...)` falls back on
        } member;
        struct {
            Ast *object, *indices;
        } index;
        struct {
            Ast *start, *stop, *step; // any may be NULL
        } slice;
        struct {
            const char *name; // NULL for `fn(x) { ... }`
            const char *doc;  // the comment just above, less its `# `; or NULL
            Ast *parameters, *result, *body;
            struct Code *code; // resolved
            Binding binding;   // resolved: of the name
        } definition;
        struct {
            Ast *target; // a name, member, index, or list of targets
            Ast *value;
            Operator kind; // `x += 1` has OPERATOR_ADD
        } assign;
        struct {
            Ast *target; // a name, or a list of targets
            Ast *iterable, *body;
        } loop;
        struct {
            const char *name; // "models.whisper", or the text between the quotes
            bool is_file;
        } use;
        struct {
            Role role;
            const char *name;
            Ast *computed_name; // an f-string, which `name` only spells; or NULL
            Ast *type;          // or NULL
            Ast *value;
            struct Code *code; // resolved: the value, as a function of no arguments
            Ast *guard;        // resolved: the `c` of `value if c else none`
            Binding binding;   // resolved: of the name
        } declare;
        struct {
            const char *name;     // NULL for a lone `*`
            Ast *type, *fallback; // either may be NULL
            bool is_rest;         // `*name`, or a lone `*`
        } parameter;
        struct {
            const char *name; // "int", "none", the "i64" of `i64[n]`; NULL in `[n]`
            bool has_brackets;
            Ast *items;                 // between the brackets: expressions, ellipses and spreads
            const struct Type *checked; // resolved
        } type;
    };
};

const char *operator_spelling(Operator kind); // "+", "not in"
