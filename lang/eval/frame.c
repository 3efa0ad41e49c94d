// frame.c: making functions, and getting a call's arguments into a frame's slots.
#include <string.h>

#include "lang/base/suggest.h"
#include "lang/eval/eval.h"
#include "lang/eval/print.h"

enum {
    MAX_C_STACK = 6 << 20, // bytes; deep calls within deep expressions reach this first
    STACK_SLOTS = 1 << 20,
};

static Function *function_alloc(Vm *vm, const Code *code, Module *self) {
    size_t count = (size_t)code->capture_count;
    Function *function =
        object_new(VALUE_FUNCTION, sizeof *function + count * sizeof(Value), vm->err);
    if (!function) return NULL;
    function->code = code;
    function->capture_count = count;
    function->self = self;
    if (self) self->object.refs++;
    return function;
}

bool function_new(Frame *frame, const Code *code, Value *out) {
    Module *self = code->uses_self && !code->is_method ? frame->self : NULL;
    Function *function = function_alloc(frame->vm, code, self);
    if (!function) return false;
    for (int i = 0; i < code->capture_count; i++)
        if (code->captures[i].from != CAPTURE_ITSELF)
            function->captures[i] = value_retain(frame->slots[code->captures[i].from]);
    *out = value_of(&function->object);
    return true;
}

Function *function_clone(Vm *vm, const Function *function, Module *self) {
    Function *clone = function_alloc(vm, function->code, self);
    for (size_t i = 0; clone && i < function->capture_count; i++)
        clone->captures[i] = value_retain(function->captures[i]);
    return clone;
}

const Code *function_code(Vm *vm, Function *function) {
    if (!function->code) function->code = resolve_builtin(vm, function->builtin);
    return function->code;
}

bool function_print(Vm *vm, const Function *function, Text *out) {
    const Code *code = function_code(vm, (Function *)function);
    if (!code) return false;
    if (strcmp(code->name, "fn") == 0)
        text_add(out, "<fn>");
    else
        text_format(out, "<%s %s>", code_is_module(code) ? "module" : "fn", code->name);
    return true;
}

void confine(Vm *vm, bool is_confined) {
    vm->is_confined = is_confined;
    if (vm->host->is_confined) *vm->host->is_confined = is_confined;
}

bool frame_open(Vm *vm, const Code *code, Function *function, Module *self, Frame *frame) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!interrupt_check(vm->graph.interrupt, vm->err)) return false;
    if (vm->depth == 0) vm->c_stack = here;
    if (!vm->stack && !(vm->stack = malloc(STACK_SLOTS * sizeof *vm->stack)))
        return fail_memory(vm->err);
    if (vm->depth >= MAX_CALL_DEPTH || vm->c_stack - here > MAX_C_STACK ||
        (size_t)code->slot_count > STACK_SLOTS - vm->stack_used)
        return fail(
            vm->err,
            "calls are nested too deeply (the limit is %d); does %s call itself without end?",
            MAX_CALL_DEPTH, code->name);

    *frame = (Frame){.vm = vm, .code = code, .slots = vm->stack + vm->stack_used, .self = self};
    vm->stack_used += (size_t)code->slot_count;
    vm->depth++;
    const Source *source = code->span.source;
    frame->was_confined = vm->is_confined;
    bool works_for_stored = vm->is_confined || (self && self->is_confined);
    confine(vm, source->is_stored || (source->is_stdlib && works_for_stored));
    for (int i = 0; i < code->slot_count; i++) frame->slots[i] = UNSET;
    for (int i = 0; function && i < code->capture_count; i++) {
        bool is_itself = code->captures[i].from == CAPTURE_ITSELF;
        frame->slots[code->captures[i].to] =
            value_retain(is_itself ? value_of(&function->object) : function->captures[i]);
    }
    return true;
}

void frame_close(Frame *frame) {
    for (int i = 0; i < frame->code->slot_count; i++) value_release(frame->slots[i]);
    value_release(frame->result);
    frame->vm->stack_used -= (size_t)frame->code->slot_count;
    frame->vm->depth--;
    confine(frame->vm, frame->was_confined);
}

int find_parameter(const Code *code, const char *name) {
    for (int i = 0; i < code->parameter_count; i++)
        if (strcmp(code->parameters[i].name, name) == 0) return i;
    return -1;
}

static bool fail_unknown_keyword(Vm *vm, const Code *code, const char *name) {
    // PyTorch's spellings of ours.
    static const char *const spellings[][2] = {{"dim", "axis"},
                                               {"lr", "learning_rate"},
                                               {"in_features", "d_input"},
                                               {"out_features", "d_output"}};
    Suggestion guess = suggest_for(name);
    for (int i = 0; i < code->parameter_count; i++)
        suggest_consider(&guess, code->parameters[i].name);
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(name, spellings[i][0]) == 0 && find_parameter(code, spellings[i][1]) >= 0)
            guess.best = spellings[i][1];
    fail(vm->err, "%s has no argument '%s'", code->name, name);
    return suggest_append(&guess, vm->err);
}

static bool fail_too_many(Vm *vm, const Code *code, const Argument *args, size_t count) {
    size_t given = 0;
    for (size_t i = 0; i < count; i++) given += !args[i].name;
    int most = code->positional_count;
    bool has_optional = most > 0 && code->parameters[most - 1].fallback;
    fail(vm->err, "%s takes %s%d argument%s, got %zu", code->name, has_optional ? "at most " : "",
         most, most == 1 ? "" : "s", given);
    return most < code->parameter_count &&
           error_append(vm->err, "; '%s' goes by keyword", code->parameters[most].name);
}

bool match_arguments(Vm *vm, const Code *code, const Argument *args, size_t count, Value *slots) {
    if (code->rest >= 0 && !list_new(0, &slots[code->rest], vm->err)) return false;
    int position = 0;
    for (size_t i = 0; i < count; i++) {
        int slot = position;
        if (args[i].name) {
            slot = find_parameter(code, args[i].name);
            if (slot < 0 || slot == code->rest) return fail_unknown_keyword(vm, code, args[i].name);
        } else if (position < code->positional_count) {
            position++;
        } else if (code->rest < 0) {
            return fail_too_many(vm, code, args, count);
        } else {
            if (!list_push(slots[code->rest].list, value_retain(args[i].value), vm->err))
                return false;
            continue;
        }
        if (slots[slot].type != VALUE_UNSET)
            return fail(vm->err, "%s got the argument '%s' twice", code->name,
                        code->parameters[slot].name);
        slots[slot] = value_retain(args[i].value);
    }
    for (int i = position; i < code->parameter_count; i++)
        if (slots[i].type == VALUE_UNSET && !code->parameters[i].fallback)
            return fail(vm->err, "%s needs the argument '%s'", code->name,
                        code->parameters[i].name);
    return true;
}

static bool check_argument(Frame *frame, const Parameter *parameter, Value *value) {
    if ((parameter->is_plain || value->type == VALUE_NONE) &&
        (parameter->accepts & TYPE_BIT(value->type)))
        return true;
    return type_check(frame, parameter->type, parameter->name, value);
}

static bool fill_default(Frame *frame, int slot) {
    if (frame->slots[slot].type != VALUE_UNSET) return true;
    Value value = value_none();
    bool ok = evaluate(frame, frame->code->parameters[slot].fallback, &value);
    frame->slots[slot] = value;
    return ok;
}

bool frame_complete_arguments(Frame *frame) {
    // A default may name the sizes of earlier arguments, and a size may name a later parameter.
    // So the literal defaults come first, and the others each in its turn.
    const Code *code = frame->code;
    for (int i = 0; i < code->parameter_count; i++) {
        const Ast *fallback = code->parameters[i].fallback;
        if (fallback && fallback->kind <= AST_STRING && !fill_default(frame, i)) return false;
    }
    for (int i = 0; i < code->parameter_count; i++) {
        if (!fill_default(frame, i)) return false;
        Value *values = i == code->rest ? frame->slots[i].list->items : &frame->slots[i];
        size_t count = i == code->rest ? frame->slots[i].list->count : 1;
        for (size_t j = 0; j < count; j++)
            if (!check_argument(frame, &code->parameters[i], &values[j])) return false;
    }
    return true;
}

bool vm_sample_arguments(Vm *vm, Function *function, const Shape *given, size_t count,
                         Value *samples) {
    const Code *code = function_code(vm, function);
    Frame frame;
    if (!code || !list_new(0, samples, vm->err)) return false;
    if (count > (size_t)code->positional_count)
        return fail(vm->err, "%s takes %d input%s, got %zu", code->name, code->positional_count,
                    code->positional_count == 1 ? "" : "s", count);
    if (!frame_open(vm, code, function, function->self, &frame)) return false;
    bool ok = true;
    for (size_t i = 0; ok && i < (size_t)code->positional_count; i++) {
        if (i >= count && code->parameters[i].fallback) break;
        ok = type_sample(&frame, &code->parameters[i], i < count ? &given[i] : NULL,
                         &frame.slots[i]) &&
             list_push(samples->list, value_retain(frame.slots[i]), vm->err);
    }
    frame_close(&frame);
    return ok;
}
