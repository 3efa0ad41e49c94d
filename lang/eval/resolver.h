// resolver.h: deciding, before anything runs, where each name's value is kept.
//
// What a function assigns is a slot of its frame. What a module's body assigns is a member, and
// what the top level assigns is a Global. A function that names a slot of an enclosing one gets a
// copy in a slot of its own, which is how methods see hyperparameters too.
//
// The answers go into the fields of the syntax tree that are marked "resolved". Only the three
// files below include this; the rest of the evaluator calls what eval.h lists under resolve.c.
#pragma once

#include "lang/eval/eval.h"

// What Code.locals holds for a name.
typedef struct {
    int slot;
    bool is_in_signature; // a parameter or a size, so a later shape is checked against it
    bool is_size;
} Local;

// A variable of a comprehension, which hides any other of its name until the comprehension ends.
typedef struct {
    const char *name;
    int slot;
} Temporary;

typedef enum { IN_FILE, IN_MODULE, IN_FUNCTION, IN_METHOD } Context;

// The work on one Code. `outer` is that on the definition or the file around it.
typedef struct Resolver {
    Vm *vm;
    Scope *scope;
    struct Resolver *outer;
    Context context;
    Code *code;
    const char *own_name; // of a local function, which can call itself by it
    ARRAY(Temporary) temporaries;
    ARRAY(Capture) captures;
    ARRAY(Ast *) shows;
    int loops;
    Value here;    // at the prompt: the module whose members are bare names
    Table shadows; // and the loop variables, which hide them
} Resolver;

// resolve.c
bool resolve(Resolver *r, Ast *ast);                // a statement or an expression; accepts NULL
void *resolver_alloc(Resolver *r, size_t size);     // zeroed, and lasts as long as the Vm
bool resolver_mention(Resolver *r, const Ast *ast); // leaves it for vm_check_names to judge

// resolve_name.c
typedef enum { TARGET_OF_ASSIGNMENT, TARGET_OF_LOOP, TARGET_OF_COMPREHENSION } TargetUse;
Local *declare_local(Resolver *r, const char *name);       // or finds it
bool declare_assigned(Resolver *r, const Ast *statements); // local from a function's first line on
bool bind_local(Resolver *r, const char *name, Binding *binding);
bool bind_assigned(Resolver *r, const char *name, Binding *binding); // a local, member or Global
bool resolve_name(Resolver *r, Ast *ast);
bool resolve_target(Resolver *r, Ast *target, TargetUse use);

// resolve_signature.c. With `may_bind`, a new name in a shape takes the size that it meets.
bool resolve_type(Resolver *r, Ast *type, bool may_bind); // accepts NULL
bool resolve_signature(Resolver *r, Ast *definition);
