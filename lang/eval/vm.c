// vm.c: the life of an evaluator, and what its host and its builtins ask of it.
#include <math.h>
#include <string.h>

#include "lang/base/utf8.h"
#include "lang/eval/eval.h"

static bool define(Vm *vm, const char *name, Value value) {
    Global *global = scope_global(vm, &vm->builtins, name);
    if (global) global->value = value_retain(value);
    return global != NULL;
}

static bool add_constants(Vm *vm) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (!define(vm, dtype_name((DType)dtype), value_dtype((DType)dtype))) return false;
    return define(vm, "pi", value_float(M_PI)) && define(vm, "inf", value_float(INFINITY)) &&
           define(vm, "nan", value_float(NAN));
}

// Defines the builtin's name, or adds it to the overloads of that name.
static bool add_builtin(Vm *vm, const Builtin *builtin, void *context) {
    char *name = arena_copy(&vm->arena, builtin->signature, strcspn(builtin->signature, "("));
    if (!name || !array_reserve(&vm->natives, vm->natives.count + 1)) return fail_memory(vm->err);
    Function *function = object_new(VALUE_FUNCTION, sizeof *function, vm->err);
    if (!function) return false;
    function->builtin = builtin;
    function->host = context;
    vm->natives.items[vm->natives.count++] = value_of(&function->object);

    Global *global = table_get(&vm->builtins.globals, name);
    if (!global) return define(vm, name, value_of(&function->object));
    Function *last = global->value.function;
    while (last->overload) last = last->overload;
    last->overload = function;
    return true;
}

static bool add_library(Vm *vm, const Library *library) {
    for (const Builtin *const *family = library->families; family && *family; family++)
        for (const Builtin *builtin = *family; builtin->signature; builtin++)
            if (!add_builtin(vm, builtin, library->context)) return false;
    return true;
}

Vm *vm_new(const Host *host, uint64_t seed, Error *err) {
    Vm *vm = calloc(1, sizeof *vm);
    if (!vm) {
        fail_memory(err);
        return NULL;
    }
    *vm = (Vm){.host = host, .err = err, .seed = seed, .epoch = 1, .root = UNSET};
    bool ok = map_new(&vm->assets, err) && add_constants(vm);
    for (size_t i = 0; ok && i < host->library_count; i++)
        ok = add_library(vm, &host->libraries[i]);
    if (ok) return vm;
    vm_free(vm);
    return NULL;
}

static void scope_free(Scope *scope) {
    for (size_t i = 0; i < scope->globals.count; i++)
        value_release(((Global *)scope->globals.entries[i].value)->value);
    table_free(&scope->globals);
    array_free(&scope->uses);
}

// Empties the modules that are still alive, which only a cycle can have kept so.
static void break_cycles(Vm *vm) {
    while (vm->modules) {
        Module *module = vm->modules;
        module->object.refs++;
        module_unlink(module);
        for (size_t i = 0; i < module_slot_count(module); i++)
            value_replace(&module->slots[i], UNSET);
        value_replace(&module->shown, value_none());
        object_release(&module->object);
    }
}

void vm_free(Vm *vm) {
    if (!vm) return;
    value_release(vm->root);
    value_release(vm->assets);
    for (size_t i = 0; i < vm->scopes.count; i++) scope_free(vm->scopes.items[i]);
    scope_free(&vm->builtins);
    break_cycles(vm);
    for (size_t i = 0; i < vm->natives.count; i++) value_release(vm->natives.items[i]);
    for (size_t i = 0; i < vm->codes.count; i++) {
        table_free(&vm->codes.items[i]->locals);
        table_free(&vm->codes.items[i]->members);
    }
    graph_free(&vm->graph);
    table_free(&vm->prelude);
    array_free(&vm->scopes);
    array_free(&vm->natives);
    array_free(&vm->codes);
    array_free(&vm->mentions);
    arena_free(&vm->arena);
    free(vm->stack);
    free(vm);
}

Graph *vm_graph(Vm *vm) { return &vm->graph; }
Error *vm_error(Vm *vm) { return vm->err; }
Value vm_root(Vm *vm) { return vm->root; }
Map *vm_assets(Vm *vm) { return vm->assets.map; }

const Observer *vm_observe(Vm *vm, const Observer *observer) {
    const Observer *replaced = vm->observer;
    vm->observer = observer;
    return replaced;
}

bool vm_write(Vm *vm, Stream stream, const char *bytes, size_t length) {
    return vm->host->write(vm->host->context, stream, bytes, length);
}

bool vm_elements(Vm *vm, Node *node, const void **elements) {
    return vm->host->elements(vm->host->context, node, elements);
}

bool vm_flush(Vm *vm) { return vm->host->flush(vm->host->context); }

bool vm_scalar(Vm *vm, Value value, Value *scalar) {
    *scalar = value.type == VALUE_TENSOR ? value_none() : value;
    if (value.type != VALUE_TENSOR) return true;
    Node *node = value.node;
    const void *element = NULL;
    if (shape_elements(&node->shape) != 1)
        return fail(vm->err,
                    "only a tensor of one element serves as a number or a condition, got %s",
                    shape_show(&node->shape).text);
    return vm_elements(vm, node, &element) &&
           value_of_element(node->dtype, element, scalar, vm->err);
}

bool vm_truth(Vm *vm, Value value, bool *truth) {
    if (!vm_scalar(vm, value, &value)) return false;
    switch (value.type) {
    case VALUE_NONE: *truth = false; break;
    case VALUE_BOOL: *truth = value.boolean; break;
    case VALUE_INT: *truth = value.integer != 0; break;
    case VALUE_FLOAT: *truth = value.real != 0; break;
    case VALUE_STR:
    case VALUE_PATH: *truth = value.string->length > 0; break;
    case VALUE_RANGE: *truth = value.range->count > 0; break;
    case VALUE_LIST: *truth = value.list->count > 0; break;
    case VALUE_MAP: *truth = value.map->count > 0; break;
    default: *truth = true; break;
    }
    return true;
}

static bool push_characters(Vm *vm, const String *string, List *list) {
    for (size_t at = 0, size = 0; at < string->length; at += size) {
        size = utf8_offset(string->bytes + at, string->length - at, 1);
        Value character = value_none();
        if (!string_new(VALUE_STR, string->bytes + at, size, &character, vm->err) ||
            !list_push(list, character, vm->err))
            return false;
    }
    return true;
}

static bool push_rows(Vm *vm, Value tensor, List *list) {
    if (tensor.node->shape.rank == 0)
        return fail(vm->err, "cannot loop over a tensor with no axes");
    int64_t rows = tensor.node->shape.size[0];
    if (!array_reserve(list, (size_t)rows)) return fail_memory(vm->err);
    for (int64_t i = 0; i < rows; i++) {
        Value row = value_none();
        if (!index_get(vm, tensor, &(Indices){{value_int(i)}, 1}, &row)) return false;
        list->items[list->count++] = row;
    }
    return true;
}

static bool push_items(Vm *vm, Value from, List *list) {
    size_t at = 0;
    switch (from.type) {
    case VALUE_STR: return push_characters(vm, from.string, list);
    case VALUE_TENSOR: return push_rows(vm, from, list);
    case VALUE_RANGE:
        if (!array_reserve(list, (size_t)from.range->count)) return fail_memory(vm->err);
        for (int64_t i = 0; i < from.range->count; i++)
            list->items[list->count++] = value_int(from.range->start + i * from.range->step);
        return true;
    case VALUE_LIST:
        for (; at < from.list->count; at++)
            if (!list_push(list, value_retain(from.list->items[at]), vm->err)) return false;
        return true;
    case VALUE_MAP:
        for (MapEntry *entry; (entry = map_next(from.map, &at));)
            if (!list_push(list, value_retain(entry->key), vm->err)) return false;
        return true;
    default:
        fail(vm->err, "cannot loop over %s", value_described(from));
        return from.type == VALUE_INT && error_append(vm->err, "; to count, write 0..n");
    }
}

bool vm_items(Vm *vm, Value iterable, Value *list) {
    if (!list_new(0, list, vm->err)) return false;
    if (push_items(vm, iterable, list->list)) return true;
    value_replace(list, value_none());
    return false;
}

bool vm_extend(Vm *vm, List *list, Value iterable) {
    Value items = value_none();
    bool ok = vm_items(vm, iterable, &items) && push_items(vm, items, list);
    value_release(items);
    return ok;
}
