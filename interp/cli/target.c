// target.c: `MODEL PATH IN...`, the call that `nnl call`, `nnl bench` and `nnl trace` make.
#include <string.h>
#include <unistd.h>

#include "interp/builtins/files.h"
#include "interp/cli/cli.h"
#include "lang/syntax/parse.h"

// A path in the tree, which may end in a method; failing that, a function of the script.
static bool find_callee(Model *model, const char *word, Value *callee) {
    Value root = vm_root(model->vm), function = vm_find(model->vm, word);
    if (root.type != VALUE_UNSET && module_follow(model->vm, root, typed_path(word), callee)) {
        if (callee->type == VALUE_FUNCTION || is_module(*callee)) return true;
        fail(model->err, "'%s' is %s, not a module or a function", word, value_described(*callee));
    } else if (root.type == VALUE_UNSET) {
        fail(model->err, "%s has no 'model', and no function '%s'", model->sources.entry->name,
             word);
    }
    if (root.type != VALUE_UNSET && function.type == VALUE_UNSET && is_plain_name(word))
        error_append(model->err, " (and the script has no function of that name)");
    value_replace(callee, value_retain(function));
    return function.type == VALUE_FUNCTION || is_module(function);
}

// `[NAME=]FILE`. A file that has `=` in its own name wins.
static bool add_input(Model *model, const char *word, Arguments *arguments) {
    const char *equals = strchr(word, '='), *name = NULL;
    if (equals && access(word, F_OK) != 0) {
        if (!(name = arena_copy(&arguments->arena, word, (size_t)(equals - word))))
            return fail_memory(model->err);
        if (!is_plain_name(name)) name = NULL;
    }
    Value value = value_none();
    return value_load(vm_graph(model->vm), name ? equals + 1 : word, DEFAULT_SAMPLE_RATE, &value,
                      model->err) &&
           arguments_add(arguments, name, value, model->err);
}

bool target_open(const Invocation *invocation, Target *target) {
    // What a script prints would spoil the report of a command that measures it.
    ModelMode mode = invocation->command == &call_command ? MODE_RUN : MODE_QUIET;
    *target = (Target){.model = open_model(invocation, mode)};
    bool ok =
        target->model && find_callee(target->model, invocation->words.items[1], &target->callee);
    for (size_t i = 2; ok && i < invocation->words.count; i++)
        ok = add_input(target->model, invocation->words.items[i], &target->arguments);
    return ok;
}

typedef ARRAY(Node *) Nodes;

static bool gather_nodes(Value value, int depth, Nodes *nodes) {
    size_t at = 0;
    if (value.type == VALUE_TENSOR) return array_push(nodes, value.node);
    for (; value.type == VALUE_LIST && depth < MAX_VALUE_DEPTH && at < value.list->count; at++)
        if (!gather_nodes(value.list->items[at], depth + 1, nodes)) return false;
    for (MapEntry *entry;
         value.type == VALUE_MAP && depth < MAX_VALUE_DEPTH && (entry = map_next(value.map, &at));)
        if (!gather_nodes(entry->value, depth + 1, nodes)) return false;
    return true;
}

bool target_call(const Target *target, Value *result) {
    Model *model = target->model;
    Nodes nodes = {0};
    bool ok =
        vm_apply(model->vm, target->callee, target->arguments.list.items,
                 target->arguments.list.count, result) &&
        (gather_nodes(*result, 0, &nodes) || fail_memory(model->err)) &&
        (nodes.count == 0 || executor_run(model->executor, nodes.items, nodes.count, model->err));
    array_free(&nodes);
    return ok;
}

void target_close(Target *target) {
    arguments_free(&target->arguments);
    value_release(target->callee);
    model_free(target->model);
}
