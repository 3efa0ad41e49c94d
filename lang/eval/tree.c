// tree.c: laying a module tree flat, and fixing the root's when the top level ends.
#include "lang/eval/tree.h"

#include <string.h>

#include "lang/base/suggest.h"
#include "lang/eval/eval.h"

enum { MAX_TREE_DEPTH = 100, MAX_TREE_ENTRIES = 1000000 };

typedef struct {
    Vm *vm;
    Tree *tree;
    bool with_assets;
    bool is_sealing; // the walk is of the root, and the paths that it finds are final
} Walk;

static Value address_of(Value value) { return value_int((intptr_t)value.object); }

bool tree_locate(const Tree *tree, Value value, size_t *index) {
    const Value *found = map_find(tree->by_address.map, address_of(value));
    if (found) *index = (size_t)found->integer;
    return found != NULL;
}

static bool add_entry(Walk *walk, Value value, size_t parent, const char *name) {
    Tree *tree = walk->tree;
    Error *err = walk->vm->err;
    size_t index = tree->entries.count;
    if (!array_reserve(&tree->entries, index + 1)) return fail_memory(err);
    int depth = index ? tree->entries.items[parent].depth + 1 : 0;
    if (depth > MAX_TREE_DEPTH)
        return fail(err, "the tree is more than %d levels deep; does a module contain itself?",
                    MAX_TREE_DEPTH);
    if (index >= MAX_TREE_ENTRIES)
        return fail(err, "the tree has more than %d modules and tensors", MAX_TREE_ENTRIES);
    if (index && (!*name || strchr(name, '.')))
        return fail(err, "'%s' cannot name a child, as a path joins names with dots", name);

    const char *path = index ? path_join(&tree->arena, tree->entries.items[parent].path, name) : "";
    if (!path) return fail_memory(err);
    size_t first = index;
    bool is_known = tree_locate(tree, value, &first);
    TreeEntry entry = {.path = path,
                       .name = path + strlen(path) - strlen(name),
                       .value = value,
                       .parent = parent,
                       .end = index + 1,
                       .first = first,
                       .depth = depth};
    tree->entries.items[tree->entries.count++] = entry;
    value_retain(value);
    return (table_set(&tree->by_path, path, NULL) || fail_memory(err)) &&
           (is_known ||
            map_set(tree->by_address.map, address_of(value), value_int((int64_t)index), err));
}

// A body that ran before its module reached this path has missed what is pinned there.
static bool check_pins(Vm *vm, const Module *module) {
    const Code *code = module_code(module);
    if (module->built_at && strcmp(module->built_at, module->path) == 0) return true;
    for (int i = 0; i < code->parameter_count; i++) {
        Value pinned = UNSET;
        bool agrees = true;
        bool ok =
            vm->host->pinned(vm->host->context, module->path, code->parameters[i].name, &pinned) &&
            (pinned.type == VALUE_UNSET || vm_equal(vm, pinned, module->slots[i], &agrees));
        value_release(pinned);
        if (!ok) return false;
        if (!agrees)
            return fail_at(vm->err, module->made_at,
                           "'%s' is pinned, but this %s was used before it got the path '%s'",
                           code->parameters[i].name, code->name, module->path);
    }
    return true;
}

static bool prepare_module(Walk *walk, size_t index) {
    Vm *vm = walk->vm;
    const TreeEntry *entry = &walk->tree->entries.items[index];
    Module *module = entry->value.module;
    if (!walk->is_sealing || entry->first != index) return module_build(vm, module);
    if (!module->path || strcmp(module->path, entry->path) != 0)
        if (!(module->path = arena_string(&vm->arena, entry->path))) return fail_memory(vm->err);
    return module_build(vm, module) && check_pins(vm, module);
}

static bool visit_weight(Walk *walk, size_t parent, int member, const char *name) {
    Module *module = walk->tree->entries.items[parent].value.module;
    bool is_wanted = walk->with_assets || member_weight(module, member)->role != ROLE_ASSET;
    if (is_wanted && !weight_settle(walk->vm, module, member)) return false;
    Weight *weight = member_weight(module, member);
    return weight->value.type == VALUE_NONE ||
           add_entry(walk, value_of(&weight->object), parent, name);
}

// A module in a list that is not itself a module would get no path, and would never be saved.
static bool check_no_stray(Vm *vm, Value value, const char *name) {
    for (size_t i = 0; value.type == VALUE_LIST && i < value.list->count; i++) {
        Value item = value.list->items[i];
        if (item.type == VALUE_MODULE && !item.module->path)
            return fail_at(vm->err, item.module->made_at,
                           "'%s' mixes modules with other values; only a list of nothing but "
                           "modules is part of the tree",
                           name);
    }
    return true;
}

static bool visit(Walk *walk, Value value, size_t parent, const char *name) {
    size_t index = walk->tree->entries.count, at = 0;
    if (!add_entry(walk, value, parent, name)) return false;
    if (value.type == VALUE_MODULE && !prepare_module(walk, index)) return false;
    for (Child child; child_next(value, &at, &child);) {
        bool ok = child.value.type == VALUE_WEIGHT
                      ? visit_weight(walk, index, (int)at - 1, child.name)
                  : is_module(child.value)
                      ? visit(walk, child.value, index, child.name)
                      : !walk->is_sealing || check_no_stray(walk->vm, child.value, child.name);
        if (!ok) return false;
    }
    walk->tree->entries.items[index].end = walk->tree->entries.count;
    return true;
}

static bool collect(Walk *walk, Value top) {
    *walk->tree = (Tree){0};
    return map_new(&walk->tree->by_address, walk->vm->err) && visit(walk, top, 0, "");
}

bool tree_collect(Vm *vm, Value top, bool with_assets, Tree *tree) {
    return collect(&(Walk){.vm = vm, .tree = tree, .with_assets = with_assets}, top);
}

void tree_free(Tree *tree) {
    for (size_t i = 0; i < tree->entries.count; i++) value_release(tree->entries.items[i].value);
    array_free(&tree->entries);
    table_free(&tree->by_path);
    value_replace(&tree->by_address, value_none());
    arena_free(&tree->arena);
}

// Any one path of a tie may supply it. Going backwards lets the first have the last word.
static bool bind_stored(Vm *vm, const Tree *tree) {
    for (size_t i = tree->entries.count; i-- > 0;) {
        const TreeEntry *entry = &tree->entries.items[i];
        if (entry_is_tensor(entry) && !weight_bind_stored(vm, entry->value.weight, entry->path))
            return false;
    }
    return true;
}

bool fill_used_tree(Vm *vm, Value root) {
    Tree tree = {0};
    bool ok =
        collect(&(Walk){.vm = vm, .tree = &tree, .with_assets = true, .is_sealing = true}, root) &&
        bind_stored(vm, &tree);

    // To the script these values are initialisers, which an assignment or its own file replaces.
    for (size_t i = 0; i < tree.entries.count; i++)
        if (entry_is_tensor(&tree.entries.items[i]))
            tree.entries.items[i].value.weight->stored_at = NULL;
    tree_free(&tree);
    return ok;
}

bool seal_tree(Vm *vm) {
    Value root = vm_find(vm, "model");
    Tree tree = {0};
    bool ok = is_module(root)
                  ? collect(&(Walk){.vm = vm, .tree = &tree, .is_sealing = true}, root) &&
                        bind_stored(vm, &tree)
                  : check_no_stray(vm, root, "model");
    if (ok && is_module(root)) vm->root = value_retain(root);
    tree_free(&tree);
    vm->is_sealed = true;
    vm->graph.site = (Site){0};
    return ok;
}

bool tree_find(const Tree *tree, const char *path, size_t *index, Error *err) {
    ptrdiff_t found = table_index(&tree->by_path, path);
    if (found >= 0) {
        *index = (size_t)found;
        return true;
    }
    Suggestion guess = suggest_for(path);
    for (size_t i = 1; i < tree->entries.count; i++)
        suggest_consider(&guess, tree->entries.items[i].path);
    fail(err, "the model has no path '%s'", path);
    return suggest_append(&guess, err);
}

const char *entry_kind(const TreeEntry *entry) {
    static const char *const roles[] = {"param", "buffer", "asset"};
    if (entry->value.type == VALUE_WEIGHT) return roles[entry->value.weight->role];
    if (entry->value.type == VALUE_MODULE) return module_code(entry->value.module)->name;
    return entry->value.type == VALUE_LIST ? "List" : "Map";
}

TreeSize tree_size(const Tree *tree, size_t index) {
    TreeSize size = {0};
    for (size_t i = index; i < tree->entries.items[index].end; i++) {
        const TreeEntry *entry = &tree->entries.items[i];
        if (!entry_is_tensor(entry) || entry->first != i) continue;
        const Weight *weight = entry->value.weight;
        double elements = (double)shape_elements(&weight->shape);
        if (weight->role == ROLE_PARAM) size.params += elements;
        size.bytes += elements * (double)dtype_size(weight->dtype);
    }
    return size;
}
