// repl_walk.c: walking the module tree like a file system.
#include <fnmatch.h>
#include <string.h>

#include "interp/cli/repl.h"
#include "interp/inspect/sheet.h"
#include "lang/eval/print.h"

static void go_up(Text *path) {
    const char *dot = strrchr(text_string(path), '.');
    if (path->length) text_truncate(path, dot ? (size_t)(dot - path->bytes) : 0);
}

Value repl_here(Repl *repl) {
    const Tree *tree = repl_tree(repl);
    for (;; go_up(&repl->here)) {
        ptrdiff_t at = table_index(&tree->by_path, text_string(&repl->here));
        if (at >= 0 && entry_is_module(&tree->entries.items[at]))
            return tree->entries.items[at].value;
        if (repl->here.length == 0) return (Value){.type = VALUE_UNSET};
    }
}

static void follow(Text *path, const char *typed) {
    for (size_t length = 0; *typed; typed += length + (typed[length] == '/')) {
        length = strcspn(typed, "/");
        size_t named = length && typed[length - 1] == '.' ? length - 1 : length;
        if (length == 2 && starts_with(typed, "..")) {
            go_up(path);
        } else if (named > 0) {
            if (path->length) text_add(path, ".");
            text_add_bytes(path, typed, named);
        }
    }
}

bool repl_find_path(const Repl *repl, const char *typed, size_t *index) {
    const Tree *tree = repl_tree(repl);
    if (tree->entries.count == 0)
        return fail(repl->err, "there is no model yet; assign one, as in `model = Linear(2, 3)`");
    Text path = {0};
    if (*typed != '/') text_add(&path, text_string(&repl->here));
    follow(&path, typed);
    ptrdiff_t from_root = table_index(&tree->by_path, typed);
    if (from_root < 0 && (starts_with(typed, "model.") || strcmp(typed, "model") == 0))
        from_root = table_index(&tree->by_path, typed + strlen("model") + (typed[5] == '.'));
    bool ok = path.failed ? fail_memory(repl->err)
                          : tree_find(tree, text_string(&path), index, repl->err);
    if (!ok && from_root >= 0) *index = (size_t)from_root;
    text_free(&path);
    return ok || from_root >= 0;
}

static bool find_module(const Repl *repl, const char *typed, size_t *index) {
    if (!repl_find_path(repl, typed, index)) return false;
    const TreeEntry *entry = &repl_tree(repl)->entries.items[*index];
    return entry_is_module(entry) || fail(repl->err, "'%s' is not a module", entry->path);
}

bool repl_cd(Repl *repl, const char *path) {
    size_t index = 0;
    if (!find_module(repl, *path ? path : "/", &index)) return false;
    text_free(&repl->here);
    text_add(&repl->here, repl_tree(repl)->entries.items[index].path);
    return !repl->here.failed || fail_memory(repl->err);
}

bool repl_tree_at(Repl *repl, const char *path) {
    size_t index = 0;
    return find_module(repl, path, &index) &&
           repl_show_tree(repl, repl_tree(repl), index, INT32_MAX);
}

// ---- Listings

enum { NAME, KIND, PARAMS, VALUE };
static const SheetColumn columns[] = {
    [NAME] = {"name", false, "1"},
    [KIND] = {"kind", false, "36"},
    [PARAMS] = {"params", true, NULL},
    [VALUE] = {"value", false, NULL},
};

static bool list_entry(const Repl *repl, Sheet *sheet, size_t index, const char *name) {
    const Tree *tree = repl_tree(repl);
    const TreeEntry *entry = &tree->entries.items[index];
    Text *cells = sheet_add_row(sheet, repl->err);
    if (!cells) return false;
    text_add(&cells[NAME], name);
    text_add(&cells[KIND], entry_kind(entry));
    double params = tree_size(tree, index).params;
    if (params > 0) text_add_count(&cells[PARAMS], params);
    if (entry_is_tensor(entry)) {
        const Weight *weight = entry->value.weight;
        text_format(&cells[VALUE], "%s%s%s", dtype_name(weight->dtype),
                    shape_show(&weight->shape).text, weight->is_frozen ? ", frozen" : "");
    }
    if (entry->first != index)
        text_format(&cells[VALUE], "%stied to %s", entry_is_tensor(entry) ? ", " : "",
                    tree->entries.items[entry->first].path);
    return true;
}

static bool list_hyperparams(const Repl *repl, Sheet *sheet, const TreeEntry *entry) {
    const Module *module = entry->value.module;
    const Code *code = module_code(module);
    for (int i = 0; i < code->parameter_count; i++) {
        if (!is_plain_data(module->slots[i])) continue;
        const char *name = code->parameters[i].name;
        const HyperparamRow *row = model_hyperparam(repl->model, entry->path, name);
        Text *cells = sheet_add_row(sheet, repl->err);
        if (!cells || !print_source(repl->vm, module->slots[i], &cells[VALUE])) return false;
        text_add(&cells[NAME], name);
        text_add(&cells[KIND], row && row->pinned ? "hyperparam, pinned" : "hyperparam");
    }
    return true;
}

static bool print_sheet(const Repl *repl, const Sheet *sheet) {
    Text text = {0};
    bool ok = sheet->cells.count == 0 || (sheet_print(sheet, output_style(), &text, repl->err) &&
                                          print_output(repl->invocation, &text));
    text_free(&text);
    return ok;
}

bool repl_ls(Repl *repl, const char *path) {
    size_t index = 0;
    if (!repl_find_path(repl, path, &index)) return false;
    const TreeEntry *entries = repl_tree(repl)->entries.items, *top = &entries[index];
    Sheet sheet = {.columns = columns, .column_count = COUNT_OF(columns)};
    bool ok = entry_is_module(top) || list_entry(repl, &sheet, index, top->name);
    for (size_t i = index + 1; ok && i < top->end; i = entries[i].end)
        ok = list_entry(repl, &sheet, i, entries[i].name);
    ok = ok && (top->value.type != VALUE_MODULE || list_hyperparams(repl, &sheet, top)) &&
         print_sheet(repl, &sheet);
    sheet_free(&sheet);
    return ok;
}

static bool matches(const char *pattern, const char *text) {
    return strpbrk(pattern, "*?[") ? fnmatch(pattern, text, 0) == 0 : strstr(text, pattern) != NULL;
}

bool repl_find(Repl *repl, const char *pattern) {
    size_t index = 0;
    if (!*pattern) return fail(repl->err, ":find needs a part of a path, a pattern or a kind");
    if (!repl_find_path(repl, "", &index)) return false;
    const TreeEntry *entries = repl_tree(repl)->entries.items;
    size_t skipped = repl->here.length ? repl->here.length + 1 : 0;
    Sheet sheet = {.columns = columns, .column_count = COUNT_OF(columns)};
    bool ok = true;
    for (size_t i = index + 1; ok && i < entries[index].end; i++) {
        const char *path = entries[i].path + skipped;
        if (matches(pattern, path) ||
            (entry_is_module(&entries[i]) && fnmatch(pattern, entry_kind(&entries[i]), 0) == 0))
            ok = list_entry(repl, &sheet, i, path);
    }
    ok = ok && (sheet.cells.count ? print_sheet(repl, &sheet)
                                  : fail(repl->err, "nothing here matches '%s'", pattern));
    sheet_free(&sheet);
    return ok;
}
