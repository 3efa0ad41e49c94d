// member.c: `x.name`, and the dotted paths that are chains of it.
#include <string.h>

#include "lang/base/suggest.h"
#include "lang/eval/eval.h"

static bool tensor_member(Vm *vm, Value tensor, const char *name, Value *out) {
    static const char *const names[] = {"shape", "dtype", "ndim", "T", "mT"};
    const Node *node = tensor.node;
    if (strcmp(name, "shape") == 0) return list_of_shape(&node->shape, out, vm->err);
    if (strcmp(name, "T") == 0) return call_hook(vm, HOOK_TRANSPOSE, &tensor, 1, out);
    if (strcmp(name, "mT") == 0) return call_hook(vm, HOOK_MATRIX_TRANSPOSE, &tensor, 1, out);
    if (strcmp(name, "dtype") == 0 || strcmp(name, "ndim") == 0) {
        *out = name[0] == 'd' ? value_dtype(node->dtype) : value_int(node->shape.rank);
        return true;
    }
    Suggestion guess = suggest_for(name);
    for (size_t i = 0; i < COUNT_OF(names); i++) suggest_consider(&guess, names[i]);
    fail(vm->err, "a tensor has no member '%s'", name);
    if (table_get(&vm->builtins.globals, name))
        return error_append(vm->err, "; to call it, write %s()", name);
    return suggest_append(&guess, vm->err);
}

// In a list, a name of digits is an index; in a map, a name is a key.
static bool name_as_index(Vm *vm, Value object, const char *name, Indices *index) {
    size_t digits = strspn(name, "0123456789");
    index->count = 0;
    if (object.type == VALUE_MAP && !str_new(name, &index->items[0], vm->err)) return false;
    if (object.type == VALUE_LIST && digits > 0 && !name[digits])
        index->items[0] = value_int(strtoll(name, NULL, 10));
    else if (object.type == VALUE_LIST && is_module(object))
        return fail(vm->err, "a list has no member '%s'; its children are 0 to %zu", name,
                    object.list->count - 1);
    else if (object.type != VALUE_MAP)
        return fail(vm->err, "%s has no member '%s'", value_described(object), name);
    index->count = 1;
    return true;
}

bool member_get(Vm *vm, Value object, const char *name, Value *out) {
    if (object.type == VALUE_TENSOR) return tensor_member(vm, object, name, out);
    if (object.type == VALUE_MODULE) {
        if (!module_build(vm, object.module)) return false;
        Value *slot = module_slot(object.module, name);
        if (slot) return module_read(vm, object.module, slot, out);
        return fail_no_member(vm, module_code(object.module), name);
    }
    Indices index;
    bool ok = name_as_index(vm, object, name, &index) && index_get(vm, object, &index, out);
    indices_release(&index);
    return ok;
}

// Whether the name means the constructor's argument, although a member may have it too. A flag
// such as Linear's `bias` names a tensor as well.
static bool means_argument(Module *module, int member, Value value) {
    if (member < 0) return true;
    Value held = module_members(module)[member];
    if (held.type == VALUE_WEIGHT) return value.type == VALUE_BOOL;
    return is_plain_data(held) && is_plain_data(value);
}

static bool set_in_module(Vm *vm, Module *module, const char *name, Value value) {
    const Code *code = module_code(module);
    int member = (int)table_index(&code->members, name), argument = find_parameter(code, name);

    // A body may compute a name: `self[f"layer{i}"] = ...`.
    bool is_own_body = module->state == MODULE_BUILDING && argument < 0;
    if (member < 0 && is_own_body && !module_add_member(vm, module, name, &member)) return false;
    if (member < 0 && argument < 0) return fail_no_member(vm, code, name);
    if (!module_build(vm, module)) return false;
    if (vm->is_typing && module->path && argument >= 0 && means_argument(module, member, value))
        return vm->host->pin(vm->host->context, module, argument, value);
    if (member >= 0) return module_write(vm, module, member, value);
    return fail(vm->err, "'%s' is a hyperparameter of %s, so it cannot be assigned", name,
                code->name);
}

bool member_set(Vm *vm, Value object, const char *name, Value value) {
    if (object.type == VALUE_TENSOR) return fail(vm->err, "cannot assign to a tensor's '%s'", name);
    if (object.type == VALUE_MODULE) return set_in_module(vm, object.module, name, value);
    Indices index;
    bool ok = name_as_index(vm, object, name, &index) && index_set(vm, &object, &index, value);
    indices_release(&index);
    return ok;
}

// Follows all of a path but its last name, which it leaves in `*last`. It cuts `path` into names.
static bool follow_to_last(Vm *vm, Value module, char *path, Value *parent, const char **last) {
    *parent = value_retain(module);
    for (char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        Value child = value_none();
        *dot = '\0';
        if (!member_get(vm, *parent, path, &child)) return false;
        value_replace(parent, child);
    }
    *last = path;
    return true;
}

// Assigns `value` if there is one, and otherwise reads into `out`.
static bool access_path(Vm *vm, Value module, const char *path, const Value *value, Value *out) {
    char *names = strdup(path);
    const char *last = NULL;
    Value parent = value_none();
    bool ok = (names || fail_memory(vm->err)) &&
              follow_to_last(vm, module, names, &parent, &last) &&
              (value ? member_set(vm, parent, last, *value) : member_get(vm, parent, last, out));
    value_release(parent);
    free(names);
    return ok || (strchr(path, '.') && error_prefix(vm->err, "in the path '%s'", path));
}

bool module_follow(Vm *vm, Value module, const char *path, Value *out) {
    if (*path) return access_path(vm, module, path, NULL, out);
    *out = value_retain(module);
    return true;
}

bool path_set(Vm *vm, Value module, const char *path, Value value) {
    return access_path(vm, module, path, &value, NULL);
}
