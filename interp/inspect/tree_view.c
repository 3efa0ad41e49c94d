// tree_view.c: what the layouts of the tree share, and the plain one.
#include "interp/inspect/tree_view.h"

#include <math.h>
#include <string.h>

#include "lang/eval/print.h"

bool view_opens(const TreeView *view, size_t index) {
    const TreeEntry *entry = view_entry(view, index);
    if (entry->depth - view_entry(view, view->top)->depth >= view->depth) return false;
    for (size_t i = index + 1; i < entry->end; i++)
        if (entry_is_module(view_entry(view, i))) return true;
    return false;
}

bool module_hyperparams(Vm *vm, Value module, Value *map) {
    if (!map_new(map, vm_error(vm))) return false;
    for (int i = 0; module.type == VALUE_MODULE && i < module_code(module.module)->parameter_count;
         i++) {
        Value argument = module.module->slots[i];
        const char *name = module_code(module.module)->parameters[i].name;
        if (is_plain_data(argument) &&
            !map_set_text(map->map, name, value_retain(argument), vm_error(vm)))
            return false;
    }
    return true;
}

// What its `show` chose, or without one its hyperparameters.
static bool module_shown(Vm *vm, Value module, Value *map) {
    if (module.type != VALUE_MODULE || module.module->shown.type != VALUE_MAP)
        return module_hyperparams(vm, module, map);
    *map = value_retain(module.module->shown);
    return true;
}

// A small float is written out, 0.00001 and not 1e-05, as Burn does.
static bool print_setting(Vm *vm, Value value, Text *out) {
    Text text = {0};
    bool ok = print_value(vm, value, &text);
    const char *digits = text_string(&text), *exponent = strstr(digits, "e-");
    if (value.type == VALUE_FLOAT && exponent && fabs(value.real) >= 1e-12) {
        text_add(out, value.real < 0 ? "-0." : "0.");
        text_repeat(out, "0", strtoul(exponent + 2, NULL, 10) - 1);
        for (const char *c = digits; c < exponent; c++)
            if (*c != '-' && *c != '.') text_add_bytes(out, c, 1);
    } else {
        for (size_t i = 0; i < text.length; i++)
            if (text.bytes[i] == '\n') text.bytes[i] = ' ';
        text_add_printable(out, digits);
    }
    out->failed |= text.failed;
    text_free(&text);
    return ok;
}

bool view_settings(const TreeView *view, size_t index, const char *between, Text *out) {
    Value shown = value_none();
    bool ok = module_shown(view->vm, view_entry(view, index)->value, &shown);
    const char *separator = "";
    size_t at = 0;
    for (const MapEntry *setting; ok && (setting = map_next(shown.map, &at)); separator = between) {
        text_format(out, "%s%s: ", separator, setting->key.string->bytes);
        ok = print_setting(view->vm, setting->value, out);
    }
    value_release(shown);
    return ok;
}

// ---- The plain layout

static bool plain_module(const TreeView *view, size_t index, const char *indent, Text *out);

static bool plain_block(const TreeView *view, size_t index, const char *indent, Text *out) {
    char *inner = format_string("%s  ", indent); // each starts with a newline
    if (!inner) return fail_memory(vm_error(view->vm));
    text_add(out, " {");
    size_t bare = out->length;
    text_add(out, inner);
    size_t first_line = out->length;
    bool ok = view_settings(view, index, inner, out);
    if (out->length == first_line) text_truncate(out, bare);

    for (size_t i = index + 1; ok && i < view_entry(view, index)->end;
         i = view_entry(view, i)->end) {
        const TreeEntry *child = view_entry(view, i);
        if (!entry_is_module(child) && !entry_is_tensor(child)) continue;
        text_add(out, inner);
        text_add_one_line(out, child->name);
        text_add(out, ": ");
        if (entry_is_module(child))
            ok = plain_module(view, i, inner, out);
        else
            text_add(out, child->value.weight->role == ROLE_PARAM ? "Param" : "Buffer");
    }
    text_format(out, "%s}", indent);
    free(inner);
    return ok;
}

static bool plain_module(const TreeView *view, size_t index, const char *indent, Text *out) {
    const TreeEntry *entry = view_entry(view, index);
    if (entry->value.type == VALUE_LIST)
        text_format(out, "Vec<0..%zu>", entry->value.list->count);
    else
        text_add(out, entry_kind(entry));
    if (view_opens(view, index)) return plain_block(view, index, indent, out);

    size_t bare = out->length;
    text_add(out, " {");
    if (!view_settings(view, index, ", ", out)) return false;
    if (out->length == bare + strlen(" {"))
        text_truncate(out, bare);
    else
        text_add(out, "}");
    return true;
}

bool tree_view_plain(const TreeView *view, Text *out) {
    bool ok = plain_module(view, view->top, "\n", out);
    text_add(out, "\n");
    return ok && (!out->failed || fail_memory(vm_error(view->vm)));
}
