// bare.c: from the names of a checkpoint's tensors, the source of a tree that has nothing else.
//
// Subtrees that come out as the same text share one definition, and children that are numbered from
// 0 become a list. A name is quoted unless it is plainly an identifier, so it never becomes code.
#include <string.h>

#include "interp/model/import.h"
#include "lang/base/utf8.h"
#include "lang/eval/print.h"

enum { MAX_PARTS = 64 };

typedef struct {
    Table children;       // by name
    const Origin *tensor; // or NULL for a module
    const char *call;     // the expression that makes a module
} Branch;

typedef struct {
    Vm *vm;
    Arena arena;
    ARRAY(Branch *) branches; // all of them
    Table calls;              // by the body of the definition
    Table parts;              // of all names, which no definition may hide
    int layers, blocks;       // definitions so far, without and with child modules
    Text *source;
    Error *err;
} Builder;

// ---- From names to a tree

static Branch *new_branch(Builder *builder) {
    Branch *branch = arena_alloc(&builder->arena, sizeof *branch);
    return branch && array_push(&builder->branches, branch) ? branch : NULL;
}

static Branch *child_of(Builder *builder, Branch *parent, const char *part) {
    Branch *child = table_get(&parent->children, part);
    if (child) return child;
    child = new_branch(builder);
    bool ok = child && table_set(&parent->children, part, child) &&
              table_set(&builder->parts, part, child);
    return ok ? child : NULL;
}

static bool fail_name(const Builder *builder, const char *name, const char *reason) {
    return fail(builder->err,
                "the tensor '%s' cannot have a place in a tree: %s; `nnl import --rename` can "
                "change its name",
                name, reason);
}

static bool insert(Builder *builder, Branch *branch, const NamedTensor *tensor) {
    const char *name = tensor->name;
    if (utf8_valid_length(name, strlen(name)) != strlen(name))
        return fail_name(builder, name, "its name is not UTF-8");
    char *rest = arena_string(&builder->arena, name);
    if (!rest) return fail_memory(builder->err);
    for (int parts = 1; rest && !branch->tensor; parts++) {
        const char *part = strsep(&rest, ".");
        if (!*part) return fail_name(builder, name, "a part of its name is empty");
        if (parts > MAX_PARTS) return fail_name(builder, name, "its name has over 64 parts");
        if (!(branch = child_of(builder, branch, part))) return fail_memory(builder->err);
    }
    if (branch->tensor || branch->children.count)
        return fail_name(builder, name, "one path would be both a tensor and a module");
    branch->tensor = tensor->origin;
    return true;
}

// ---- From the tree to source

static bool needs_no_quotes(const char *name) {
    static const char reserved[] =
        " and asset break buffer continue else false fn for if in module "
        "none not or param return self show true use while ";
    DType dtype = DTYPE_F32;
    if (name[0] < 'a' || name[0] > 'z') return false;
    for (const char *found = strstr(reserved, name); found; found = strstr(found + 1, name))
        if (found[-1] == ' ' && found[strlen(name)] == ' ') return false;
    return !dtype_from_name(name, &dtype) &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
}

static bool add_name(Builder *builder, const char *name, Text *out) {
    if (needs_no_quotes(name)) {
        text_add(out, name);
        return true;
    }
    Value text = value_none();
    bool ok = str_new(name, &text, builder->err) && print_source(builder->vm, text, out);
    value_release(text);
    return ok;
}

static bool add_member(Builder *builder, const char *name, const Branch *member, Text *body) {
    const Origin *tensor = member->tensor;
    bool is_param = tensor && dtype_is_float(tensor->dtype) && !starts_with(name, "running_");
    bool is_indexed = !tensor && !needs_no_quotes(name);
    text_add(body, is_param ? "  param " : tensor ? "  buffer " : is_indexed ? "  self[" : "  ");
    if (!add_name(builder, name, body)) return false;
    if (tensor)
        text_format(body, ": %s%s = 0\n", dtype_name(tensor->dtype),
                    shape_show(&tensor->shape).text);
    else
        text_format(body, "%s = %s\n", is_indexed ? "]" : "", member->call);
    return true;
}

// Gives the text to the arena, or NULL.
static const char *keep(Builder *builder, Text *text) {
    const char *kept = text->failed ? NULL : arena_string(&builder->arena, text_string(text));
    text_free(text);
    return kept;
}

static bool is_index(const char *name) {
    return !name[strspn(name, "0123456789")] && (name[0] != '0' || !name[1]) && strlen(name) < 10;
}

static int by_index(const void *first, const void *second) {
    long a = strtol(((const TableEntry *)first)->key, NULL, 10);
    long b = strtol(((const TableEntry *)second)->key, NULL, 10);
    return (a > b) - (a < b);
}

// A file may have sorted numbers as text. After this the table serves only to be walked. Returns
// whether the children can be a list.
static bool sort_if_numbered(Table *children) {
    bool all_modules = true;
    for (size_t i = 0; i < children->count; i++) {
        if (!is_index(children->entries[i].key)) return false;
        if (((const Branch *)children->entries[i].value)->tensor) all_modules = false;
    }
    qsort(children->entries, children->count, sizeof *children->entries, by_index);
    size_t last = children->count - 1;
    return all_modules && strtoul(children->entries[last].key, NULL, 10) == last;
}

static const char *call_at(const Table *children, size_t index) {
    return ((const Branch *)children->entries[index].value)->call;
}

static const char *list_call(Builder *builder, const Table *children) {
    Text call = {0};
    size_t alike = 1;
    while (alike < children->count && strcmp(call_at(children, alike), call_at(children, 0)) == 0)
        alike++;
    if (alike > 1 && alike == children->count) {
        text_format(&call, "[%s for _ in 0..%zu", call_at(children, 0), alike);
    } else {
        for (size_t i = 0; i < children->count; i++)
            text_format(&call, "%s%s", i ? ", " : "[", call_at(children, i));
    }
    text_add(&call, "]");
    return keep(builder, &call);
}

static const char *define(Builder *builder, const char *body, bool has_modules) {
    Text name = {0};
    do {
        text_truncate(&name, 0);
        text_format(&name, "%s%d", has_modules ? "Block" : "Layer",
                    has_modules ? ++builder->blocks : ++builder->layers);
    } while (!name.failed && table_get(&builder->parts, name.bytes));
    text_format(builder->source, "module %s() {\n%s}\n\n", text_string(&name), body);
    text_add(&name, "()");
    const char *call = keep(builder, &name);
    return call && table_set(&builder->calls, body, (void *)call) ? call : NULL;
}

static bool write_module(Builder *builder, Branch *branch) {
    const Table *children = &branch->children;
    bool is_list = sort_if_numbered(&branch->children), has_modules = false, ok = true;
    Text text = {0};
    for (size_t i = 0; ok && i < children->count; i++) {
        Branch *child = children->entries[i].value;
        if (!child->tensor) has_modules = true;
        ok = (child->tensor || write_module(builder, child)) &&
             (is_list || add_member(builder, children->entries[i].key, child, &text));
    }
    const char *body = keep(builder, &text);
    if (!ok) return false;
    if (is_list)
        branch->call = list_call(builder, children);
    else if (body && !(branch->call = table_get(&builder->calls, body)))
        branch->call = define(builder, body, has_modules);
    return branch->call || fail_memory(builder->err);
}

bool bare_source(Vm *vm, const TensorSet *set, Text *source) {
    Builder builder = {.vm = vm, .source = source, .err = vm_error(vm)};
    Branch *root = new_branch(&builder);
    if (!root) fail_memory(builder.err);
    bool ok = root && (set->count > 0 || fail(builder.err, "the checkpoint holds no tensors"));
    for (size_t i = 0; ok && i < set->count; i++) ok = insert(&builder, root, &set->items[i]);
    text_add(source,
             "# Made from the names of a checkpoint's tensors, so it computes nothing.\n\n");
    ok = ok && write_module(&builder, root);
    if (ok) text_format(source, "model = %s\n", root->call);
    for (size_t i = 0; i < builder.branches.count; i++)
        table_free(&builder.branches.items[i]->children);
    array_free(&builder.branches);
    table_free(&builder.calls);
    table_free(&builder.parts);
    arena_free(&builder.arena);
    return ok && (!source->failed || fail_memory(builder.err));
}
