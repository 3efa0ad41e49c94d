// builtin.h: functions that scripts call and C implements, and what they may ask of the evaluator.
//
//     static bool repeat(Call *call) {
//         const String *text = call->args[0].string;
//         int64_t times = call->args[1].integer;
//         ...
//         return string_from_text(VALUE_STR, &repeated, &call->result, call->err);
//     }
//     const Builtin text_builtins[] = {
//         {"repeat(text: str, times: int = 2) -> str", "Joins copies of a text.", repeat},
//         {0},
//     };
//
// The signature is written as a script's would be. The evaluator matches keywords, fills in
// defaults and checks the types, so `args` has one value of the declared type for each parameter:
//
//   - The types are none, bool, int, float, str, path, dtype, tensor, list, range, map, function,
//     module and a foreign type's name; `list[int]` checks the items too, and `int | list` takes
//     either. A parameter whose default is none takes none as well. No type means any value.
//   - An argument that is not of a declared type is converted if it can be: an int to a float, a
//     str to a path and back, a range to a list, a one-element tensor to a number.
//   - `*rest` arrives as a list. Parameters after it, or after a lone `*`, go by keyword alone.
//
// Builtins may share a name. A call goes to the first whose types fit the positional arguments
// without running a tensor: `abs(x: int | float)` and `abs(x: tensor)`. `x.f(a)` is `f(x, a)`, so
// there are no methods. A name that starts with `_` is seen by the evaluator and the stdlib alone.
//
// On tensors, the evaluator turns syntax into calls of these builtins, with numbers as they come:
//
//   + - * / // % ** @     add sub mul div floor_divide remainder pow matmul
//   == != < <= > >=       eq ne lt le gt ge
//   & | ^ << >>           bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift
//   -x  ~x  x.T  x.mT     neg bitwise_not _T _mT
//   x[i, j]               _index(x, indices: list), with slices, `...`, none, lists and tensors
//   x[i, j] = v           _assign(x, indices: list, v), which returns the new tensor
//   param w: f32[2] = v   _adopt(v, dtype, shape: list): always a new node, which is the number,
//                         list or tensor `v` cast to the dtype and broadcast to the shape
#pragma once

#include "lang/eval/map.h"
#include "lang/eval/value.h"
#include "lang/syntax/ast.h"

typedef struct Vm Vm;

typedef struct {
    Vm *vm;
    Graph *graph;
    void *host;       // the host's context
    const void *data; // the builtin's own
    const char *name;
    const Value *args; // borrowed
    size_t count;      // of those: one for each parameter
    Value result;      // starts as none; the evaluator takes it, even after a failure
    Error *err;        // the evaluator adds the place and the module
} Call;

typedef struct {
    const char *signature;
    const char *doc; // a sentence or two for the reference
    bool (*call)(Call *call);
    const void *data; // lets one C function serve several builtins
} Builtin;

// Everything below fails into the Error that a Call carries.

// Calls a function or a module with positional arguments.
bool vm_call(Vm *vm, Value callee, const Value *args, size_t count, Value *result);

// Runs a node and gives its row-major elements. They stay valid until the node is released or
// another node is run.
bool vm_elements(Vm *vm, Node *node, const void **elements);

bool vm_flush(Vm *vm); // computes the nodes that wait

// The bool, int or float in a one-element tensor. Any other value comes back as it is, borrowed.
bool vm_scalar(Vm *vm, Value value, Value *scalar);

bool vm_truth(Vm *vm, Value value, bool *truth);
bool vm_equal(Vm *vm, Value a, Value b, bool *equal); // deep; tensors are equal as wholes
bool vm_less(Vm *vm, Value a, Value b, bool *less);   // numbers, text, or lists of them

// `left OP right`, for an arithmetic operator.
bool apply_binary(Vm *vm, Operator kind, Value left, Value right, Value *out);

// A new list of what `for` would visit: items, characters, keys, a range's ints, a tensor's rows.
bool vm_items(Vm *vm, Value iterable, Value *list);
bool vm_extend(Vm *vm, List *list, Value iterable); // adds those to a list, which may be the same

// Sends text to the host's standard output, or its standard error.
typedef enum { STREAM_OUTPUT, STREAM_ERROR } Stream;
bool vm_write(Vm *vm, Stream stream, const char *bytes, size_t length);

// What decides `training()`. TRAINING_ON does not reach into a frozen module.
typedef enum { TRAINING_OFF, TRAINING_ON, TRAINING_FORCED_OFF, TRAINING_FORCED_ON } Training;
Training vm_training(const Vm *vm);
void vm_set_training(Vm *vm, Training training);
bool vm_is_training(const Vm *vm);

Error *vm_error(Vm *vm);
