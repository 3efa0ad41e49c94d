// module.c: making modules, running their bodies, and giving them paths.
#include "lang/eval/module.h"

#include <stdio.h>
#include <string.h>

#include "lang/base/suggest.h"
#include "lang/eval/eval.h"
#include "lang/eval/print.h"

// Whether a list or a map holds something, and `test` holds for all that it holds at any depth.
static bool all_within(Value value, bool (*test)(Value), bool may_be_empty, int depth) {
    if (value.type != VALUE_LIST && value.type != VALUE_MAP) return test(value);
    if (depth > MAX_VALUE_DEPTH) return false;
    size_t at = 0;
    if (value.type == VALUE_LIST) {
        for (; at < value.list->count; at++)
            if (!all_within(value.list->items[at], test, may_be_empty, depth + 1)) return false;
        return may_be_empty || value.list->count > 0;
    }
    for (MapEntry *entry; (entry = map_next(value.map, &at));)
        if (entry->key.type != VALUE_STR ||
            !all_within(entry->value, test, may_be_empty, depth + 1))
            return false;
    return may_be_empty || value.map->count > 0;
}

static bool is_one_module(Value value) { return value.type == VALUE_MODULE; }
static bool is_plain_scalar(Value value) {
    return value.type <= VALUE_DTYPE || value_is_text(value);
}

bool is_module(Value value) { return all_within(value, is_one_module, false, 0); }
bool is_plain_data(Value value) { return all_within(value, is_plain_scalar, true, 0); }

// ---- Making

Module *module_alloc(Vm *vm, Function *kind) {
    size_t count = (size_t)kind->code->parameter_count + kind->code->members.count;
    Value *slots = calloc(count + 1, sizeof *slots);
    Module *module = slots ? object_new(VALUE_MODULE, sizeof *module, vm->err) : NULL;
    if (!module) {
        free(slots);
        fail_memory(vm->err);
        return NULL;
    }
    module->slots = slots;
    module->kind = kind;
    kind->object.refs++;
    module->made_at = vm->graph.site.span;
    module->is_confined = vm->is_confined;
    for (size_t i = 0; i < count; i++) module->slots[i] = UNSET;

    module->link = &vm->modules;
    module->next = vm->modules;
    if (module->next) module->next->link = &module->next;
    vm->modules = module;
    return module;
}

void module_unlink(Module *module) {
    if (!module->link) return;
    *module->link = module->next;
    if (module->next) module->next->link = module->link;
    module->link = NULL;
}

bool module_new(Vm *vm, Function *kind, const Argument *args, size_t count, Value *out) {
    Module *module = module_alloc(vm, kind);
    if (!module) return false;
    *out = value_of(&module->object);
    if (match_arguments(vm, kind->code, args, count, module->slots)) return true;
    value_replace(out, value_none());
    return false;
}

// ---- Building

// Settles the hyperparameters: what is pinned, then what was given, then the defaults.
static bool take_arguments(Frame *frame, Module *module) {
    const Host *host = frame->vm->host;
    const Code *code = frame->code;
    for (int i = 0; i < code->parameter_count; i++) {
        Value *slot = &frame->slots[i];
        if (module->path && i != code->rest &&
            !host->pinned(host->context, module->path, code->parameters[i].name, slot))
            return false;
        if (slot->type == VALUE_UNSET) *slot = value_retain(module->slots[i]);
    }
    if (!frame_complete_arguments(frame)) return false;
    for (int i = 0; i < code->parameter_count; i++)
        value_replace(&module->slots[i], value_retain(frame->slots[i]));
    return true;
}

static bool evaluate_show(Frame *frame, Module *module) {
    if (!frame->show) return true;
    if (!map_new(&module->shown, frame->vm->err)) return false;
    for (const Ast *item = frame->show->items; item; item = item->next) {
        Value value = value_none();
        if (!evaluate(frame, item->argument.value, &value) ||
            !map_set_text(module->shown.map, item->argument.name, value, frame->vm->err))
            return false;
    }
    return true;
}

static bool place_members(Vm *vm, Module *module);

static bool run_body(Vm *vm, Module *module) {
    Frame frame;
    if (!frame_open(vm, module_code(module), module->kind, module, &frame)) return false;
    vm->bodies++;
    bool ok = take_arguments(&frame, module) && execute(&frame, frame.code->body) != FLOW_ERROR &&
              evaluate_show(&frame, module) && place_members(vm, module);
    if (ok && module->is_frozen) module_freeze(value_of(&module->object), true);
    vm->bodies--;
    frame_close(&frame);
    return ok;
}

bool module_build(Vm *vm, Module *module) {
    if (module->state == MODULE_BROKEN)
        return fail(vm->err, "this %s could not be built", module_code(module)->name);
    if (module->state != MODULE_RECORDED) return true;
    Site outside = vm->graph.site, inside = {module->made_at, module->path};
    vm->graph.site = inside;
    module->state = MODULE_BUILDING;
    module->built_at = module->path;
    bool ok = run_body(vm, module);
    module->state = ok ? MODULE_BUILT : MODULE_BROKEN;
    vm->graph.site = outside;
    return ok || error_locate(vm->err, inside);
}

// ---- Placing

const char *path_join(Arena *arena, const char *path, const char *name) {
    size_t size = strlen(path) + strlen(name) + 2;
    char *joined = arena_alloc(arena, size);
    if (joined) snprintf(joined, size, "%s%s%s", path, *path ? "." : "", name);
    return joined;
}

bool child_next(Value parent, size_t *at, Child *child) {
    if (parent.type == VALUE_MAP) {
        const MapEntry *entry = map_next(parent.map, at);
        if (entry) *child = (Child){entry->key.string->bytes, entry->value, ""};
        return entry != NULL;
    }
    if (parent.type == VALUE_LIST) {
        if (*at >= parent.list->count) return false;
        *child = (Child){child->digits, parent.list->items[*at], ""};
        snprintf(child->digits, sizeof child->digits, "%zu", (*at)++);
        return true;
    }
    const Table *members = &module_code(parent.module)->members;
    if (*at >= members->count) return false;
    *child = (Child){members->entries[*at].key, module_members(parent.module)[*at], ""};
    ++*at;
    return true;
}

static bool place_child(Vm *vm, Value child, const char *parent, const char *name) {
    if (!is_module(child) || (child.type == VALUE_MODULE && child.module->path)) return true;
    const char *path = path_join(&vm->arena, parent, name);
    return path ? place(vm, child, path) : fail_memory(vm->err);
}

static bool place_children(Vm *vm, Value parent, const char *path) {
    if (vm->module_depth >= MAX_CALL_DEPTH)
        return fail(vm->err, "modules are nested too deeply (the limit is %d)", MAX_CALL_DEPTH);
    vm->module_depth++;
    value_retain(parent);
    bool ok = true;
    size_t at = 0;
    for (Child child; ok && child_next(parent, &at, &child);)
        ok = place_child(vm, child.value, path, child.name);
    value_release(parent);
    vm->module_depth--;
    return ok;
}

static bool place_members(Vm *vm, Module *module) {
    return !module->path || place_children(vm, value_of(&module->object), module->path);
}

bool place(Vm *vm, Value value, const char *path) {
    if (value.type != VALUE_MODULE) return !is_module(value) || place_children(vm, value, path);
    Module *module = value.module;
    if (module->path) return true;
    module->path = path;
    value_retain(value);
    bool ok =
        module->state == MODULE_RECORDED ? module_build(vm, module) : place_members(vm, module);
    value_release(value);
    return ok;
}

// ---- Members

bool code_has_member(const Code *module, const char *name) {
    return table_index(&module->members, name) >= 0 || find_parameter(module, name) >= 0;
}

bool fail_no_member(Vm *vm, const Code *module, const char *name) {
    if (code_has_member(module, name))
        return fail(vm->err, "the body of %s has not assigned '%s'", module->name, name);
    Suggestion guess = suggest_for(name);
    for (size_t i = 0; i < module->members.count; i++)
        suggest_consider(&guess, module->members.entries[i].key);
    for (int i = 0; i < module->parameter_count; i++)
        suggest_consider(&guess, module->parameters[i].name);
    fail(vm->err, "%s has no member '%s'", module->name, name);
    const char *advice = advice_for_method(name);
    return advice ? error_append(vm->err, "%s", advice) : suggest_append(&guess, vm->err);
}

// The modules of a kind share one table of members, so they all get a slot for the new name.
bool module_add_member(Vm *vm, Module *module, const char *name, int *member) {
    Table *members = (Table *)&module_code(module)->members;
    if ((*member = (int)table_index(members, name)) >= 0) return true;
    size_t count = module_slot_count(module);
    for (Module *other = vm->modules; other; other = other->next) {
        if (module_code(other) != module_code(module)) continue;
        Value *slots = realloc(other->slots, (count + 1) * sizeof *slots);
        if (!slots) return fail_memory(vm->err);
        slots[count] = UNSET;
        other->slots = slots;
    }
    const char *kept = arena_string(&vm->arena, name);
    *member = (int)members->count;
    return (kept && table_set(members, kept, NULL)) || fail_memory(vm->err);
}

Value *module_slot(Module *module, const char *name) {
    ptrdiff_t member = table_index(&module_code(module)->members, name);
    if (member >= 0 && module_members(module)[member].type != VALUE_UNSET)
        return &module_members(module)[member];
    int argument = find_parameter(module_code(module), name);
    return argument >= 0 && module->slots[argument].type != VALUE_UNSET ? &module->slots[argument]
                                                                        : NULL;
}

bool module_read(Vm *vm, Module *module, Value *slot, Value *out) {
    if (slot->type == VALUE_WEIGHT) {
        int member = (int)(slot - module_members(module));
        if (!weight_settle(vm, module, member)) return false;
        *out = value_retain(member_weight(module, member)->value);
    } else if (slot->type == VALUE_FUNCTION && is_loose_method(slot->function)) {
        Function *bound = function_clone(vm, slot->function, module);
        if (!bound) return false;
        *out = value_of(&bound->object);
    } else {
        *out = value_retain(*slot);
    }
    return true;
}

bool module_write(Vm *vm, Module *module, int member, Value value) {
    Value *slot = &module_members(module)[member];
    const char *name = module_code(module)->members.entries[member].key;
    if (slot->type == VALUE_WEIGHT) return weight_assign(vm, module, member, value);
    bool is_fixed = vm->is_sealed && module->path;
    if (is_fixed && !vm->is_typing && (is_module(value) || is_module(*slot)))
        return fail(vm->err,
                    "cannot change the child '%s': the tree is fixed once the top level has run",
                    name);
    value_replace(slot, value_retain(value));
    return is_fixed || !module->path || place_child(vm, value, module->path, name);
}

bool vm_find_method(Vm *vm, Value module, const char *name, Value *method) {
    while (module.type == VALUE_LIST && is_module(module) && strcmp(name, "forward") == 0)
        module = module.list->items[0];
    *method = UNSET;
    if (module.type != VALUE_MODULE) return true;
    if (!module_build(vm, module.module)) return false;
    Value *slot = module_slot(module.module, name);
    return !slot || slot->type != VALUE_FUNCTION || module_read(vm, module.module, slot, method);
}

bool module_print(Vm *vm, Module *module, Text *out) {
    const Code *code = module_code(module);
    const char *separator = "";
    text_format(out, "%s(", code->name);
    for (int i = 0; i < code->parameter_count; i++) {
        Value argument = module->slots[i];
        if (argument.type == VALUE_UNSET || !is_plain_data(argument)) continue;
        text_format(out, "%s%s = ", separator, code->parameters[i].name);
        if (!print_source(vm, argument, out)) return false;
        separator = ", ";
    }
    text_add(out, ")");
    return true;
}
