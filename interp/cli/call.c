// call.c: `nnl call`.
#include <string.h>

#include "interp/builtins/files.h"
#include "interp/cli/cli.h"
#include "lang/eval/print.h"

// A list is several results, unless it is of plain numbers: that is one, such as a list of tokens.
static bool is_several(Value result) {
    for (size_t i = 0; result.type == VALUE_LIST && i < result.list->count; i++)
        if (!value_is_number(result.list->items[i])) return true;
    return false;
}

static bool print_results(const Invocation *invocation, Vm *vm, const Value *results,
                          size_t count) {
    Text text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count && (count > 1 || results[0].type != VALUE_NONE); i++) {
        ok = print_value(vm, results[i], &text);
        text_add(&text, "\n");
    }
    ok = ok && print_output(invocation, &text);
    text_free(&text);
    return ok;
}

// Numbers that are bound for a .npy file become a tensor.
static bool save_result(Vm *vm, Value result, const char *path) {
    if (!ends_with(path, ".npy") || !(result.type == VALUE_LIST || value_is_number(result)))
        return value_save(vm, result, path);
    Value tensor = value_none();
    bool ok = vm_tensor(vm, result, &tensor) && value_save(vm, tensor, path);
    value_release(tensor);
    return ok;
}

static bool deliver(const Invocation *invocation, Vm *vm, Value result, size_t outputs) {
    bool is_split = is_several(result) || (outputs > 1 && result.type == VALUE_LIST);
    const Value *results = is_split ? result.list->items : &result;
    size_t count = is_split ? result.list->count : 1, at = 0;
    if (outputs == 0) return print_results(invocation, vm, results, count);
    if (outputs != count)
        return fail_usage(invocation->err,
                          "there %s %zu result%s and %zu -o; give one for each, or none",
                          count == 1 ? "is" : "are", count, count == 1 ? "" : "s", outputs);
    for (size_t i = 0; i < count; i++)
        if (!save_result(vm, results[i], option_next(invocation, &option_output, &at)))
            return false;
    return true;
}

// Finds out before the work, and before any is written, that each output can be.
static bool check_outputs(const Invocation *invocation, size_t *count) {
    size_t at = 0;
    for (const char *path; (path = option_next(invocation, &option_output, &at)); ++*count) {
        size_t later = at;
        for (const char *other; (other = option_next(invocation, &option_output, &later));)
            if (strcmp(path, other) == 0)
                return fail_usage(invocation->err, "-o names %s twice", path);
        if (!check_result_file(invocation, path)) return false;
    }
    return true;
}

static bool call(Invocation *invocation) {
    size_t outputs = 0;
    if (!check_outputs(invocation, &outputs)) return false;
    Target target;
    Value result = value_none();
    bool ok = target_open(invocation, &target) && target_call(&target, &result) &&
              deliver(invocation, target.model->vm, result, outputs);
    value_release(result);
    target_close(&target);
    return ok;
}

const Command call_command = {
    .name = "call",
    .usage = "MODEL PATH [[NAME=]FILE...] [-o OUT.npy]...",
    .summary = "Calls one module, method or function on the contents of files.\n"
               "PATH is `.` for the root. Give one -o for each result, or none to print them.",
    .least_words = 2,
    .most_words = ANY_NUMBER,
    .options =
        (const Option *const[]){&option_output, &option_db, &option_allow, &option_force, NULL},
    .run = call,
};
