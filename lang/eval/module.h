// module.h: modules, and the tensors and assets that they declare.
//
// Calling a constructor only records the arguments. The body runs when the module is placed under
// the root or first used, and a declared tensor gets its value later still, when it is first read
// or the top level ends. By then its path is known, so the model file can supply it.
#pragma once

#include "lang/eval/function.h"

typedef enum { MODULE_RECORDED, MODULE_BUILDING, MODULE_BUILT, MODULE_BROKEN } ModuleState;

typedef struct Module {
    Object object;
    Function *kind;   // the constructor
    const char *path; // NULL until it is placed; the Vm owns the text
    Span made_at;     // the user's line
    ModuleState state;
    bool is_confined; // confined source made it
    bool is_frozen;
    bool is_being_frozen; // keeps module_freeze() out of a cycle
    const char *built_at; // its path when the body ran, which decided what was pinned
    Value shown;          // what `show` chose, as a map; none without a `show`

    // The Vm lists its modules, so that it can free those that refer to themselves.
    struct Module *next, **link;

    Value *slots; // the constructor's arguments, then the members; unset where there is none
} Module;

// A param, a buffer or an asset. Tied members hold the same Weight.
typedef struct Weight {
    Object object;
    Role role;
    bool is_frozen; // so it gets no gradient
    Value value; // unset until it is settled; none for "no such tensor"; a weight once tied to it
    Value initialiser; // a function, until then
    Span span;         // of the declaration, or the user's line that led to it
    bool has_type;     // whether the dtype and shape below were declared
    DType dtype;
    Shape shape;
    const char *stored_at; // the path at which the model file supplied the value, or NULL
} Weight;

static inline const Code *module_code(const Module *module) { return module->kind->code; }

static inline size_t module_slot_count(const Module *module) {
    return (size_t)module_code(module)->parameter_count + module_code(module)->members.count;
}

static inline Value *module_members(Module *module) {
    return module->slots + module_code(module)->parameter_count;
}

// Whether the value is a module, or a list or a map of nothing but those.
bool is_module(Value value);

// Whether a constructor's argument is a hyperparameter: plain data, which a model file can hold.
bool is_plain_data(Value value);

// Marks or unmarks a module and all under it. One whose body has not run passes the mark on then.
void module_freeze(Value module, bool is_frozen);

// These fail into vm_error(vm).

// Runs the body, unless it has run.
bool module_build(Vm *vm, Module *module);

// Follows a dotted path from a module. The empty path is the module itself.
bool module_follow(Vm *vm, Value module, const char *path, Value *out);

// Gives the weight a number, a list or a tensor, in its own dtype and shape if it has them.
bool weight_adopt(Vm *vm, Weight *weight, const char *name, Value value);

// Gives a weight the elements of an origin of its shape, cast to its dtype.
bool weight_load(Vm *vm, Weight *weight, Origin *origin);

// Gives a weight back the very value that it had once.
void weight_restore(Weight *weight, Value value);

void module_unlink(Module *module);
