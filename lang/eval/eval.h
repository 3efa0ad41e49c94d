// eval.h: what the files of the evaluator share. Nothing outside lang/eval includes it.
//
// The evaluator walks the syntax tree. First the resolver gives every name a slot or a Global. Then
// statement.c and expression.c walk, with operator.c, member.c and index.c for the operations on
// values, call.c and type.c for calls, and module.c, weight.c and tree.c for the module tree.
//
// The caller starts `out` as none, and after a failure it holds something that is safe to release.
// After evaluate() fails that is always none.
#pragma once

#include "lang/eval/vm.h"

#define UNSET ((Value){.type = VALUE_UNSET})

enum { MAX_CALL_DEPTH = 1000 };

// A top-level name, as one file sees it.
typedef struct Global {
    const char *name;
    Value value; // unset until this file assigns it
    struct Scope *scope;
    bool is_assigned;     // somewhere in the file
    struct Global *outer; // what the name means meanwhile; good while `epoch` is the Vm's
    unsigned epoch;
} Global;

// A use of a name that only vm_check_names can judge.
typedef struct {
    const Ast *ast;   // a name, a type, or a member that is called or is of `self`
    const Code *code; // around it
} Mention;

// The top level of one file.
typedef struct Scope {
    const Source *source;
    Table globals;
    ARRAY(struct Scope *) uses; // directly or not; a later one hides an earlier
    bool is_prelude, is_running;
    bool is_waiting; // of the prelude, and not yet run
    unsigned run;    // the vm_run that made it
} Scope;

// The builtins that syntax stands for.
typedef enum {
    HOOK_INDEX = OPERATOR_COUNT, // the operators come first
    HOOK_ASSIGN,
    HOOK_ADOPT,
    HOOK_TENSOR,
    HOOK_ANY,
    HOOK_CAST,
    HOOK_TRANSPOSE,
    HOOK_MATRIX_TRANSPOSE,
    HOOK_COUNT,
} Hook;

struct Vm {
    const Host *host;
    Error *err;
    Graph graph;
    Arena arena; // syntax trees, codes, globals and paths
    uint64_t seed, unplaced_weights;

    Scope builtins;
    Table prelude; // of Globals
    ARRAY(Scope *) scopes;
    Scope *script, *prompt; // or NULL
    Scope *rooted;          // whose `model` is the root for now: the script, or a used model file
    unsigned run, runs;     // the vm_run in force, and how many there have been
    unsigned epoch;         // grows whenever a name may have come to mean something else
    Function *hooks[HOOK_COUNT];
    ARRAY(Value) natives; // every builtin
    ARRAY(Code *) codes;
    ARRAY(Mention) mentions;

    Value root, assets;
    bool only_declares;
    bool is_sealed; // the top level has ended
    bool is_typing; // a statement from the prompt is running, and may change the tree
    int64_t statements_typed;
    bool is_confined;
    int bodies; // module bodies that are running
    Module *modules;
    const Observer *observer;
    Module *running; // whose method was called last and has not returned; or NULL
    Training training;

    Value *stack; // the slots of all frames
    size_t stack_used;
    int depth, module_depth;
    uintptr_t c_stack; // where the outermost call began
};

typedef struct {
    Vm *vm;
    const Code *code;
    Value *slots;
    Module *self; // or NULL
    bool was_confined;
    Value result;
    Span returned_at;
    const Ast *show; // the one that a module's body has passed
} Frame;

// What stands between the brackets of `x[...]`.
typedef struct {
    Value items[2 * MAX_RANK + 1];
    size_t count;
} Indices;

// The `if` of an `else if`, or NULL. Walks loop over such a chain, as it can be long.
static inline Ast *else_if(const Ast *branch) {
    Ast *otherwise = branch->branch.otherwise;
    return otherwise && otherwise->kind == AST_IF && !otherwise->next ? otherwise : NULL;
}

// Whether the function is a method as its module holds it, without a `self`.
static inline bool is_loose_method(const Function *function) {
    return function->code && function->code->is_method && !function->self;
}

static inline bool is_self(const Ast *ast) {
    return ast->kind == AST_NAME && ast->name.binding.kind == BIND_SELF;
}

// Makes `span` the place of new nodes and modules, if it is the user's.
static inline void set_site(Vm *vm, Span span) {
    if (!span.source->is_stdlib) vm->graph.site.span = span;
}

// Makes `span` the place of the current error, if it is the user's. Returns false.
static inline bool blame(Vm *vm, Span span) {
    return span.source && !span.source->is_stdlib && error_locate(vm->err, (Site){span, NULL});
}

// scope.c
Global *scope_global(Vm *vm, Scope *scope, const char *name); // makes it if need be
Global *global_meaning(Vm *vm, Global *global);               // the one with a value, or NULL
Value global_function(Vm *vm, Global *global);                // skips other values; may be unset
Global *scope_search(Vm *vm, const Scope *scope, const char *name); // NULL unless it has a value
void scope_each_name(Vm *vm, const Scope *scope, void (*visit)(void *context, const char *name),
                     void *context);

// unknown.c
bool fail_unknown_name(Vm *vm, const Global *global, const Code *around);
const char *advice_for_method(const char *name); // for one of PyTorch's that nnl lacks; or NULL
bool fail_unknown_function(Vm *vm, const Global *global);

// file.c
Scope *scope_new(Vm *vm, const Source *source);
bool scope_wake(Vm *vm, Scope *scope);             // runs a file of the prelude, unless it has run
bool scope_use(Vm *vm, Scope *scope, Scope *used); // and all that it uses
bool run_use(Vm *vm, Scope *scope, const Ast *use);

// resolve.c and resolve_signature.c
Code *resolve_file(Vm *vm, Scope *scope, Ast *statements);
Code *resolve_typed(Vm *vm, Ast *statement, Value here); // whose members are bare names
Code *resolve_builtin(Vm *vm, const Builtin *builtin);
bool fail_unknown_type(Vm *vm, const Ast *type);

// type.c. The first gives the types that become one of `accepts` without a tensor being run.
uint32_t types_convertible_to(uint32_t accepts);
bool type_check(Frame *frame, const Ast *type, const char *parameter, Value *value);
bool type_declared_shape(Frame *frame, const Ast *type, Weight *weight);
bool type_sample(Frame *frame, const Parameter *parameter, const Shape *given, Value *sample);

// expression.c and statement.c
typedef enum { FLOW_ERROR, FLOW_NEXT, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN } Flow;
typedef Flow (*LoopBody)(Frame *frame, const Ast *loop, void *context);
bool evaluate(Frame *frame, const Ast *ast, Value *out);
bool evaluate_truth(Frame *frame, const Ast *ast, bool *truth);
bool evaluate_indices(Frame *frame, const Ast *first, Indices *indices);
Span error_span(const Ast *ast); // the part that an error in it underlines
Flow execute_one(Frame *frame, const Ast *statement);
Flow execute(Frame *frame, const Ast *statements);
Flow iterate(Frame *frame, const Ast *loop, LoopBody body, void *context);

// assign.c. The first two take the value.
bool assign(Frame *frame, const Ast *target, Value value);
bool assign_binding(Frame *frame, Binding binding, Value value);
bool run_assignment(Frame *frame, const Ast *statement);

// operator.c and compare.c
bool apply_unary(Vm *vm, Operator kind, Value operand, Value *out);
bool contains(Vm *vm, Value container, Value item, bool *found);
bool compare(Vm *vm, Operator kind, Value left, Value right, bool *holds);

// member.c and index.c. The setters borrow the value; `index_set` replaces a tensor in `object`.
bool member_get(Vm *vm, Value object, const char *name, Value *out);
bool member_set(Vm *vm, Value object, const char *name, Value value);
bool path_set(Vm *vm, Value module, const char *path, Value value);
bool index_get(Vm *vm, Value object, const Indices *indices, Value *out);
bool index_set(Vm *vm, Value *object, const Indices *indices, Value value);
void indices_release(Indices *indices);

// frame.c and call.c
bool frame_open(Vm *vm, const Code *code, Function *function, Module *self, Frame *frame);
void frame_close(Frame *frame);
bool frame_complete_arguments(Frame *frame);            // fills in defaults and checks types
int find_parameter(const Code *code, const char *name); // its slot, or -1
bool match_arguments(Vm *vm, const Code *code, const Argument *args, size_t count, Value *slots);
void confine(Vm *vm, bool is_confined); // whether what runs now works for a model file's source
bool function_new(Frame *frame, const Code *code, Value *out);
Function *function_clone(Vm *vm, const Function *function, Module *self);
bool call_function(Vm *vm, Function *function, Module *self, const Argument *args, size_t count,
                   Value *out);
bool call_member(Vm *vm, Module *module, Value *slot, const Argument *args, size_t count,
                 Value *out);
bool call_hook(Vm *vm, int hook, const Value *args, size_t count, Value *out);

// module.c
typedef struct {
    const char *name;
    Value value; // borrowed
    char digits[24];
} Child;
bool child_next(Value parent, size_t *at, Child *child); // of a module, or a list or map of them
Module *module_alloc(Vm *vm, Function *kind);
bool module_new(Vm *vm, Function *kind, const Argument *args, size_t count, Value *out);
bool module_add_member(Vm *vm, Module *module, const char *name, int *member); // unless it is one
Value *module_slot(Module *module, const char *name); // a member, else an argument; NULL if unset
bool module_read(Vm *vm, Module *module, Value *slot, Value *out);
bool module_write(Vm *vm, Module *module, int member, Value value); // borrows the value
bool code_has_member(const Code *module, const char *name);         // or argument
bool fail_no_member(Vm *vm, const Code *module, const char *name);
bool place(Vm *vm, Value value, const char *path); // gives paths to the modules that have none
const char *path_join(Arena *arena, const char *path, const char *name);

// weight.c
bool run_declaration(Frame *frame, const Ast *declaration);
Weight *member_weight(Module *module, int member); // follows ties; NULL for another member
bool weight_settle(Vm *vm, Module *module, int member);
bool weight_assign(Vm *vm, Module *module, int member, Value value);
bool weight_bind_stored(Vm *vm, Weight *weight, const char *path);

// tree.c
bool seal_tree(Vm *vm);
bool fill_used_tree(Vm *vm, Value root); // with the weights and assets of its own model file
