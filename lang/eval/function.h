// function.h: what can be called. A script's function, a module's constructor and a builtin are
// all a Function: a Code, which every instance shares, and the values that this one captured.
#pragma once

#include "lang/base/table.h"
#include "lang/eval/builtin.h"
#include "lang/syntax/ast.h"

#define TYPE_BIT(type) (1U << (type))
#define ANY_TYPE UINT32_MAX

// A type's name, worked out once. The sizes of a shape stay in the syntax tree.
typedef struct Type {
    uint32_t accepts; // a bit for each ValueType
    bool has_dtype;
    DType dtype;
    struct Global *kind; // the constructor, when the name is a module's
    Ast *item;           // the type in `list[...]`
} Type;

typedef struct {
    const char *name;
    Span span;
    const Ast *type, *fallback; // either may be NULL
    uint32_t accepts;           // the ValueTypes that need no conversion
    uint32_t converts;          // and those that a conversion without running a tensor admits
    bool is_plain;              // `accepts` says all that the type does
} Parameter;

typedef struct {
    int from, to; // a slot of the frame that makes the function, and one of the function's own
} Capture;
enum { CAPTURE_ITSELF = -1 }; // as `from`: a local function's name, which it can call itself by

// A definition with its names resolved. It lives as long as the Vm.
typedef struct Code {
    const char *name; // "Linear.forward"
    const char *doc;  // or NULL
    Span span;
    struct Scope *scope;
    const Ast *body;   // statements; or for an initialiser, one expression
    const Ast *result; // a type, or NULL

    // The parameters take a frame's first slots.
    Parameter *parameters;
    int parameter_count, positional_count;
    int rest; // the slot of `*rest`, or -1
    int slot_count;
    Table locals; // the slots that have names
    Capture *captures;
    int capture_count;

    const struct Code *module; // whose body this is, or lies in; or NULL
    bool is_method;            // gets `self` from each call
    bool uses_self;
    Table members; // of a module: the names that its body assigns, each at its member's index
} Code;

static inline bool code_is_module(const Code *code) { return code->module == code; }

typedef struct Function {
    Object object;
    const Code *code;    // NULL in a builtin until its first call
    struct Module *self; // counted. A module holds its own methods without it, to make no cycle

    const Builtin *builtin;
    void *host;                // the builtin's context
    struct Function *overload; // the next builtin of the same name; the Vm holds them all

    size_t capture_count;
    Value captures[];
} Function;

// Parses a builtin's signature if need be. Fails into vm_error(vm).
const Code *function_code(Vm *vm, Function *function);

// One argument of a call.
typedef struct {
    const char *name; // NULL unless it goes by keyword
    Value value;      // an unset one asks for the default
} Argument;
