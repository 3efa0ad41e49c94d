// call.c: calling functions, builtins, modules and lists of modules.
#include <assert.h>
#include <string.h>

#include "lang/eval/eval.h"

// ---- Builtins

// Whether the arguments suit the code in number, in names and, roughly, in types.
static bool suits(const Code *code, const Argument *args, size_t count) {
    int position = 0, required = 0;
    for (size_t i = 0; i < count; i++) {
        int slot = args[i].name                        ? find_parameter(code, args[i].name)
                   : position < code->positional_count ? position++
                                                       : code->rest;
        if (slot < 0 || !(code->parameters[slot].converts & TYPE_BIT(args[i].value.type)))
            return false;
        required += slot != code->rest && !code->parameters[slot].fallback;
    }
    for (int i = 0; i < code->parameter_count; i++)
        required -= i != code->rest && !code->parameters[i].fallback;
    return required == 0;
}

// How near a code that does not suit comes to it: 0 unless it takes the first argument, and more
// for knowing every keyword than for naming that argument's type.
static int nearness(const Code *code, const Argument *args, size_t count) {
    if (count == 0 || code->parameter_count == 0 ||
        !(code->parameters[0].converts & TYPE_BIT(args[0].value.type)))
        return 0;
    bool knows_keywords = true;
    for (size_t i = 0; i < count; i++)
        knows_keywords &= !args[i].name || find_parameter(code, args[i].name) >= 0;
    return 1 + 2 * knows_keywords + (code->parameters[0].type != NULL);
}

// The first overload that suits. Failing that, the one that will give the aptest error.
static Function *choose_overload(Vm *vm, Function *first, const Argument *args, size_t count) {
    for (Function *function = first; function; function = function->overload) {
        const Code *code = function_code(vm, function);
        if (!code) return NULL;
        if (!first->overload || suits(code, args, count)) return function;
    }
    Function *nearest = first;
    for (Function *function = first->overload; function; function = function->overload)
        if (nearness(function->code, args, count) > nearness(nearest->code, args, count))
            nearest = function;
    return nearest;
}

static bool run_builtin(Frame *frame, const Function *function) {
    Vm *vm = frame->vm;
    Call call = {.vm = vm,
                 .graph = &vm->graph,
                 .host = function->host,
                 .data = function->builtin->data,
                 .name = frame->code->name,
                 .args = frame->slots,
                 .count = (size_t)frame->code->parameter_count,
                 .err = vm->err};
    bool ok = function->builtin->call(&call);
    frame->result = call.result;
    return ok;
}

bool call_hook(Vm *vm, int hook, const Value *args, size_t count, Value *out) {
    static const char *const names[HOOK_COUNT] = {
        [OPERATOR_ADD] = "add",
        [OPERATOR_SUBTRACT] = "sub",
        [OPERATOR_MULTIPLY] = "mul",
        [OPERATOR_DIVIDE] = "div",
        [OPERATOR_FLOOR_DIVIDE] = "floor_divide",
        [OPERATOR_REMAINDER] = "remainder",
        [OPERATOR_POWER] = "pow",
        [OPERATOR_MATMUL] = "matmul",
        [OPERATOR_BIT_AND] = "bitwise_and",
        [OPERATOR_BIT_OR] = "bitwise_or",
        [OPERATOR_BIT_XOR] = "bitwise_xor",
        [OPERATOR_SHIFT_LEFT] = "bitwise_left_shift",
        [OPERATOR_SHIFT_RIGHT] = "bitwise_right_shift",
        [OPERATOR_EQUAL] = "eq",
        [OPERATOR_NOT_EQUAL] = "ne",
        [OPERATOR_LESS] = "lt",
        [OPERATOR_LESS_EQUAL] = "le",
        [OPERATOR_GREATER] = "gt",
        [OPERATOR_GREATER_EQUAL] = "ge",
        [OPERATOR_NEGATE] = "neg",
        [OPERATOR_BIT_NOT] = "bitwise_not",
        [HOOK_INDEX] = "_index",
        [HOOK_ASSIGN] = "_assign",
        [HOOK_ADOPT] = "_adopt",
        [HOOK_TENSOR] = "tensor",
        [HOOK_ANY] = "any",
        [HOOK_CAST] = "cast",
        [HOOK_TRANSPOSE] = "_T",
        [HOOK_MATRIX_TRANSPOSE] = "_mT",
    };
    if (!vm->hooks[hook]) {
        const Global *global = table_get(&vm->builtins.globals, names[hook]);
        if (!global) return fail(vm->err, "this needs the builtin '%s'", names[hook]);
        vm->hooks[hook] = global->value.function;
    }
    Argument arguments[3];
    assert(count <= COUNT_OF(arguments));
    for (size_t i = 0; i < count; i++) arguments[i] = (Argument){NULL, args[i]};
    return call_function(vm, vm->hooks[hook], NULL, arguments, count, out);
}

// ---- Functions

static bool run_body(Frame *frame) {
    Flow flow = execute(frame, frame->code->body);
    const Ast *result = frame->code->result;
    if (flow == FLOW_ERROR) return false;
    if (!result || type_check(frame, result, NULL, &frame->result)) return true;
    return blame(frame->vm, flow == FLOW_RETURN ? frame->returned_at : result->span);
}

static bool run_function(Vm *vm, Function *function, Module *self, const Argument *args,
                         size_t count, Value *out) {
    Frame frame;
    if (!frame_open(vm, function->code, function, self, &frame)) return false;
    bool ok = match_arguments(vm, frame.code, args, count, frame.slots) &&
              frame_complete_arguments(&frame) &&
              (function->builtin ? run_builtin(&frame, function) : run_body(&frame));
    if (ok) *out = value_retain(frame.result);
    frame_close(&frame);
    return ok;
}

static void announce(Vm *vm, Value module) {
    if (vm->observer) vm->observer->enter(vm->observer->context, module);
}

static void conclude(Vm *vm, Value module, bool is_forward, const Value *result) {
    if (vm->observer) vm->observer->leave(vm->observer->context, module, is_forward, result);
}

static bool run_method(Vm *vm, Function *method, Module *self, const Argument *args, size_t count,
                       Value *out) {
    // With no line of the user's behind the call, errors point at where the module was made.
    Span span = vm->graph.site.span.source ? (Span){0} : self->made_at;
    if (self->path) vm->graph.site.module = self->path;
    announce(vm, value_of(&self->object));
    Module *outer = vm->running;
    vm->running = self;
    bool ok = run_function(vm, method, self, args, count, out);
    vm->running = outer;
    if (vm->observer)
        conclude(vm, value_of(&self->object), ends_with(method->code->name, ".forward"),
                 ok ? out : NULL);
    return ok ||
           error_locate(vm->err, (Site){self->path && *self->path ? span : (Span){0}, self->path});
}

bool call_function(Vm *vm, Function *function, Module *self, const Argument *args, size_t count,
                   Value *out) {
    if (function->builtin && !(function = choose_overload(vm, function, args, count))) return false;
    if (code_is_module(function->code)) return module_new(vm, function, args, count, out);
    if (function->self) self = function->self;
    Site site = vm->graph.site;
    bool ok = function->code->is_method && self
                  ? run_method(vm, function, self, args, count, out)
                  : run_function(vm, function, self, args, count, out);
    vm->graph.site = site;
    return ok;
}

// Otherwise `print = save` in a model file would have the user's own script write for it.
static bool call_value(Vm *vm, Value callee, Module *self, const Argument *args, size_t count,
                       Value *out) {
    if (!callee.is_confined || vm->is_confined)
        return call_function(vm, callee.function, self, args, count, out);
    confine(vm, true);
    bool ok = call_function(vm, callee.function, self, args, count, out);
    confine(vm, false);
    return ok;
}

// ---- Modules

bool call_member(Vm *vm, Module *module, Value *slot, const Argument *args, size_t count,
                 Value *out) {
    Value callee = value_none();
    bool ok = false;
    if (slot->type == VALUE_FUNCTION) {
        callee = value_retain(*slot);
        ok = call_value(vm, callee, module, args, count, out);
    } else {
        ok = module_read(vm, module, slot, &callee) && vm_apply(vm, callee, args, count, out);
    }
    value_release(callee);
    return ok;
}

static bool call_module(Vm *vm, Module *module, const Argument *args, size_t count, Value *out) {
    if (!module_build(vm, module)) return false;
    Value *forward = module_slot(module, "forward");
    if (!forward)
        return fail(vm->err, "%s has no 'forward', so it cannot be called",
                    module_code(module)->name);
    return call_member(vm, module, forward, args, count, out);
}

// The first module gets the arguments, and each other the result of the one before.
static bool call_list(Vm *vm, Value list, const Argument *args, size_t count, Value *out) {
    if (list.list->count == 0 && count == 1)
        *out = value_retain(args[0].value);
    else if (!is_module(list))
        return fail(vm->err, "a list can be called only if it holds nothing but modules");
    announce(vm, list);
    bool ok = true;
    for (size_t i = 0; ok && i < list.list->count; i++) {
        Value layer = value_retain(list.list->items[i]), result = value_none();
        Argument passed = {NULL, *out};
        ok = vm_apply(vm, layer, i ? &passed : args, i ? 1 : count, &result);
        value_replace(out, result);
        value_release(layer);
    }
    conclude(vm, list, true, ok ? out : NULL);
    return ok;
}

// `bool(x)` is the truth of x, as in Python; `f16(x)` casts a tensor.
static bool call_dtype(Vm *vm, Value dtype, const Argument *args, size_t count, Value *out) {
    if (count != 1 || args[0].name)
        return fail(vm->err, "%s takes 1 argument", dtype_name(dtype.dtype));
    Value x = args[0].value;
    if (dtype.dtype != DTYPE_BOOL)
        return call_hook(vm, x.type == VALUE_TENSOR ? HOOK_CAST : HOOK_TENSOR, (Value[]){x, dtype},
                         2, out);
    *out = value_bool(false);
    return vm_truth(vm, x, &out->boolean);
}

bool vm_apply(Vm *vm, Value callee, const Argument *args, size_t count, Value *result) {
    *result = value_none();
    if (callee.type == VALUE_FUNCTION) return call_value(vm, callee, NULL, args, count, result);
    if (callee.type == VALUE_DTYPE) return call_dtype(vm, callee, args, count, result);
    if (callee.type != VALUE_MODULE && callee.type != VALUE_LIST)
        return fail(vm->err, "cannot call %s", value_described(callee));

    // A module's `forward` may be another module, so these can nest without opening a frame.
    if (vm->module_depth >= MAX_CALL_DEPTH)
        return fail(vm->err, "modules call each other without end");
    vm->module_depth++;
    bool ok = callee.type == VALUE_LIST ? call_list(vm, callee, args, count, result)
                                        : call_module(vm, callee.module, args, count, result);
    vm->module_depth--;
    return ok;
}

bool vm_call(Vm *vm, Value callee, const Value *args, size_t count, Value *result) {
    Argument *arguments = calloc(count + 1, sizeof *arguments);
    if (!arguments) return fail_memory(vm->err);
    for (size_t i = 0; i < count; i++) arguments[i].value = args[i];
    bool ok = vm_apply(vm, callee, arguments, count, result);
    free(arguments);
    return ok;
}

bool vm_tensor(Vm *vm, Value data, Value *tensor) {
    return call_hook(vm, HOOK_TENSOR, &data, 1, tensor);
}
