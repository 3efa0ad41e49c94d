// prompt.h: statements that are typed one at a time, after a script has run.
//
// They see the script's names, and keep their own variables apart. They may also assign children
// and hyperparameters, which a script may not: it is for the host to notice that, and to run the
// script again with the change. These fail into vm_error(vm).
#pragma once

#include "lang/eval/vm.h"

bool prompt_open(Vm *vm); // before any other of these

// The source must outlive the Vm.
bool prompt_parse(Vm *vm, const Source *source, Ast **statements);

// Runs one statement, and gives an expression's value. `here` is a module, which becomes `self`
// and whose members are bare names; or it is unset.
bool prompt_run(Vm *vm, Ast *statement, Value here, Value *result);

int64_t prompt_statements(const Vm *vm); // how many have been begun; needs no open prompt

// What a name means at the prompt, and what it would mean at the end of the script: a borrowed
// value, or an unset one.
Value prompt_find(Vm *vm, const char *name);
Value prompt_find_in_script(Vm *vm, const char *name);

// Sets one of the prompt's own variables. Takes the value, and keeps the name.
bool prompt_set(Vm *vm, const char *name, Value value);

// Takes away a module that was assigned to `model`, and returns it; or an unset value.
Value prompt_take_root(Vm *vm);

// Visits every name that has a meaning at the prompt, some of them twice.
void prompt_each_name(Vm *vm, void (*visit)(void *context, const char *name), void *context);
