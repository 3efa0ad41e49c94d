// edit_source.c: writes the source for children that were assigned at the prompt.
//
// It is one assignment, so that two modules can change places:
//
//     model["head"], model["body.0"] = Linear(d_input = 8, d_output = 2), Lora(model["body.0"])
//
// Before it come the typed definitions that it needs, and those that they need.
#include <string.h>

#include "interp/model/edit.h"
#include "lang/eval/print.h"
#include "lang/eval/prompt.h"
#include "lang/syntax/lexer.h"

typedef struct {
    Editor *editor;
    Vm *vm;
    const Tree *old, *wanted;
    Table written; // the names of typed definitions
    Text definitions, targets, values;
    bool needs_uses;
} Writer;

static void add_span(Text *out, Span span) {
    text_add_bytes(out, span.source->text + span.begin, span.end - span.begin);
    text_add(out, "\n");
}

static bool is_in_script(const Writer *w, Span span) {
    const Source *entry = w->editor->model->sources.entry;
    return memmem(entry->text, entry->length, span.source->text + span.begin,
                  span.end - span.begin) != NULL;
}

// ---- Functions and constructors

static bool need_name(Writer *w, const char *name);

static bool need_names_in(Writer *w, Span span) {
    Error *err = vm_error(w->vm);
    Lexer lexer;
    Token token = {.kind = TOKEN_NEWLINE};
    bool ok = lexer_start(&lexer, span.source, err);
    while (ok && token.kind != TOKEN_END && (ok = lexer_next(&lexer, &token))) {
        if (token.kind != TOKEN_NAME || token.span.begin < span.begin || token.span.end > span.end)
            continue;
        char *name =
            strndup(span.source->text + token.span.begin, token.span.end - token.span.begin);
        ok = name ? need_name(w, name) : fail_memory(err);
        free(name);
    }
    return ok;
}

// Sees to it that a name means in the script what it means at the prompt.
static bool need_name(Writer *w, const char *name) {
    const Ast *typed = table_get(&w->editor->definitions, name);
    if (!typed) {
        w->needs_uses |= prompt_find_in_script(w->vm, name).type == VALUE_UNSET &&
                         prompt_find(w->vm, name).type == VALUE_FUNCTION;
        return true;
    }
    if (table_index(&w->written, name) >= 0) return true;
    if (!table_set(&w->written, typed->definition.name, NULL)) return fail_memory(vm_error(w->vm));
    if (!need_names_in(w, typed->span)) return false;
    if (!is_in_script(w, typed->span)) add_span(&w->definitions, typed->span);
    return true;
}

static bool write_function(Writer *w, Function *function) {
    const Code *code = function_code(w->vm, function);
    if (!code) return false;
    if (function->self || function->capture_count ||
        prompt_find(w->vm, code->name).type != VALUE_FUNCTION)
        return fail(vm_error(w->vm),
                    "a new child can be saved only if its modules and functions have top-level "
                    "names, and '%s' has none",
                    code->name);
    text_add(&w->values, code->name);
    return need_name(w, code->name);
}

// ---- Values

static bool write_value(Writer *w, Value value, int depth);

static bool write_path(Vm *vm, const char *path, Text *out) {
    Value text = value_none();
    text_add(out, "model");
    if (!*path) return true;
    text_add(out, "[");
    bool ok = str_new(path, &text, vm_error(vm)) && print_source(vm, text, out);
    text_add(out, "]");
    value_release(text);
    return ok;
}

static bool write_call(Writer *w, Module *module, int depth) {
    const Code *code = module_code(module);
    if (!write_function(w, module->kind)) return false;
    text_add(&w->values, "(");
    for (int i = 0; i < code->parameter_count; i++) {
        if (i) text_add(&w->values, ", ");
        if (i == code->rest) text_add(&w->values, "*");
        if (i > code->rest) text_format(&w->values, "%s = ", code->parameters[i].name);
        if (!write_value(w, module->slots[i], depth + 1)) return false;
    }
    text_add(&w->values, ")");
    return true;
}

static bool write_module(Writer *w, Module *module, int depth) {
    ptrdiff_t at = module->path ? table_index(&w->old->by_path, module->path) : -1;
    if (at >= 0 && w->old->entries.items[at].value.object == &module->object)
        return write_path(w->vm, module->path, &w->values);
    return module_build(w->vm, module) && write_call(w, module, depth);
}

static bool write_list(Writer *w, const List *list, int depth) {
    text_add(&w->values, "[");
    for (size_t i = 0; i < list->count; i++) {
        if (i) text_add(&w->values, ", ");
        if (!write_value(w, list->items[i], depth + 1)) return false;
    }
    text_add(&w->values, "]");
    return true;
}

static bool write_map(Writer *w, const Map *map, int depth) {
    const char *separator = "";
    size_t at = 0;
    text_add(&w->values, "{");
    for (MapEntry *entry; (entry = map_next(map, &at)); separator = ", ") {
        text_add(&w->values, separator);
        if (!print_source(w->vm, entry->key, &w->values)) return false;
        text_add(&w->values, ": ");
        if (!write_value(w, entry->value, depth + 1)) return false;
    }
    text_add(&w->values, "}");
    return true;
}

static bool write_value(Writer *w, Value value, int depth) {
    if (depth > MAX_VALUE_DEPTH) return fail(vm_error(w->vm), "a new child is nested too deeply");
    if (is_plain_data(value)) return print_source(w->vm, value, &w->values);
    switch (value.type) {
    case VALUE_MODULE: return write_module(w, value.module, depth);
    case VALUE_LIST: return write_list(w, value.list, depth);
    case VALUE_MAP: return write_map(w, value.map, depth);
    case VALUE_FUNCTION: return write_function(w, value.function);
    default:
        return fail(vm_error(w->vm), "a new child cannot be saved with %s as an argument",
                    value_described(value));
    }
}

// ---- Where the trees differ

static bool write_assignment(Writer *w, const char *path, Value value) {
    if (w->targets.length) {
        text_add(&w->targets, ", ");
        text_add(&w->values, ", ");
    }
    return write_path(w->vm, path, &w->targets) && write_value(w, value, 0);
}

static const TreeEntry *entry_at(const Tree *tree, const char *path) {
    ptrdiff_t at = table_index(&tree->by_path, path);
    return at < 0 ? NULL : &tree->entries.items[at];
}

// Counts the children of an entry of `tree` that `other` lacks, and with `w` assigns them none.
static bool find_dropped(Writer *w, const Tree *tree, const TreeEntry *parent, const Tree *other,
                         size_t *count) {
    const TreeEntry *entries = tree->entries.items;
    for (const TreeEntry *child = parent + 1; child < entries + parent->end;
         child = entries + child->end) {
        if (!entry_is_module(child) || entry_at(other, child->path)) continue;
        ++*count;
        if (w && !write_assignment(w, child->path, value_none())) return false;
    }
    return true;
}

// Whether the entry is what stood there, although its children may be new.
static bool stays(const Writer *w, const TreeEntry *old, const TreeEntry *entry) {
    if (!old || old->value.object != entry->value.object) return false;
    size_t changes = 0;
    if (entry->value.type != VALUE_MODULE) {
        find_dropped(NULL, w->old, old, w->wanted, &changes);
        find_dropped(NULL, w->wanted, entry, w->old, &changes);
    }
    return changes == 0;
}

static bool write_differences(Writer *w) {
    for (size_t i = 0, dropped = 0; i < w->wanted->entries.count;) {
        const TreeEntry *entry = &w->wanted->entries.items[i], *old = entry_at(w->old, entry->path);
        if (!entry_is_module(entry) || (entry->first != i && stays(w, old, entry))) {
            i = entry->end;
        } else if (stays(w, old, entry)) {
            if (!find_dropped(w, w->old, old, w->wanted, &dropped)) return false;
            i++;
        } else {
            if (!write_assignment(w, entry->path, entry->value)) return false;
            i = entry->end;
        }
    }
    return true;
}

bool edit_source(Editor *editor, const Tree *wanted, Text *out) {
    Writer w = {.editor = editor,
                .vm = editor->model->vm,
                .old = &editor_present(editor)->tree,
                .wanted = wanted};
    bool ok = write_differences(&w);
    text_add(out, "\n");
    for (size_t i = 0; w.needs_uses && i < editor->uses.count; i++)
        add_span(out, editor->uses.items[i]->span);
    text_add(out, text_string(&w.definitions));
    if (w.targets.length)
        text_format(out, "%s = %s\n", text_string(&w.targets), text_string(&w.values));
    out->failed |= w.definitions.failed || w.targets.failed || w.values.failed;
    text_free(&w.definitions);
    text_free(&w.targets);
    text_free(&w.values);
    table_free(&w.written);
    return ok;
}

bool edit_source_freeze(Vm *vm, const char *path, bool is_frozen, Text *out) {
    text_add(out, is_frozen ? "freeze(" : "unfreeze(");
    bool ok = write_path(vm, path, out);
    text_add(out, ")\n");
    return ok;
}
