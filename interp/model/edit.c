// edit.c: the versions of a model that is being changed at the prompt.
#include "interp/model/edit.h"

#include <string.h>

#include "interp/model/save.h"
#include "interp/model/setting.h"
#include "lang/eval/prompt.h"

enum { MAX_VERSIONS = 32 }; // each keeps the tensors that were replaced since

// ---- Versions

static void version_free(Version *version) {
    for (size_t i = 0; version->values && i < version->tree.entries.count; i++)
        value_release(version->values[i]);
    free(version->values);
    free(version->frozen);
    tree_free(&version->tree);
    *version = (Version){0};
}

// Where a module or a weight says that it is frozen. NULL for a list or a map.
static bool *frozen_mark(Value value) {
    if (value.type == VALUE_MODULE) return &value.module->is_frozen;
    return value.type == VALUE_WEIGHT ? &value.weight->is_frozen : NULL;
}

static void note_freezing(Version *version) {
    for (size_t i = 0; i < version->tree.entries.count; i++) {
        const bool *mark = frozen_mark(version->tree.entries.items[i].value);
        version->frozen[i] = mark && *mark;
    }
}

static void restore_freezing(const Version *version) {
    for (size_t i = 0; i < version->tree.entries.count; i++) {
        bool *mark = frozen_mark(version->tree.entries.items[i].value);
        if (mark) *mark = version->frozen[i];
    }
}

// Free the version even after a failure.
static bool capture(Model *model, Value root, bool with_assets, Version *version) {
    *version = (Version){.entry = model->sources.entry, .pin_count = model->edits.pins.count};
    if (root.type != VALUE_UNSET && !tree_collect(model->vm, root, with_assets, &version->tree))
        return false;
    size_t count = version->tree.entries.count;
    if (!(version->values = calloc(count + 1, sizeof(Value))) ||
        !(version->frozen = calloc(count + 1, sizeof(bool))))
        return fail_memory(model->err);
    note_freezing(version);
    for (size_t i = 0; i < count; i++) {
        Value value = version->tree.entries.items[i].value;
        if (value.type == VALUE_WEIGHT) version->values[i] = value_retain(value.weight->value);
    }
    return true;
}

static bool recapture(Model *model, Version *version) {
    Version now;
    bool ok = capture(model, vm_root(model->vm), false, &now);
    now.is_saved = version->is_saved;
    version_free(ok ? version : &now);
    if (ok) *version = now;
    return ok;
}

// Whether the very same modules and weights stand at the same paths.
static bool same_objects(const Tree *a, const Tree *b) {
    if (a->entries.count != b->entries.count) return false;
    for (size_t i = 0; i < a->entries.count; i++) {
        const TreeEntry *x = &a->entries.items[i], *y = &b->entries.items[i];
        if (x->value.object != y->value.object || strcmp(x->path, y->path) != 0) return false;
    }
    return true;
}

// An asset that has only been read since is no change.
static bool is_changed(Value before, Value after) {
    if (before.type == VALUE_UNSET) return false;
    if (before.type != after.type) return true;
    if (before.type >= VALUE_TENSOR) return before.object != after.object;
    return value_is_number(before) && value_real(before) != value_real(after);
}

// Computes the tensors that are new, since that may fail, and tells whether anything is.
static bool settle_changes(Model *model, const Version *before, const Version *after, bool *any) {
    for (size_t i = 0; i < after->tree.entries.count; i++) {
        Value value = after->values[i];
        if (!is_changed(before->values[i], value)) continue;
        *any = true;
        if (value.type == VALUE_TENSOR && value.node->op &&
            !executor_run(model->executor, &value.node, 1, model->err))
            return false;
    }
    return true;
}

// ---- Running the script again

static bool add_values(Model *model, const Version *version, Map *values) {
    size_t at = 0;
    for (MapEntry *asset; (asset = map_next(vm_assets(model->vm), &at));)
        if (!map_set(values, asset->key, value_retain(asset->value), model->err)) return false;
    for (size_t i = 0; i < version->tree.entries.count; i++) {
        const TreeEntry *entry = &version->tree.entries.items[i];
        if (!entry_is_module(entry) && version->values[i].type != VALUE_UNSET &&
            !map_set_text(values, entry->path, value_retain(version->values[i]), model->err))
            return false;
    }
    return true;
}

// Makes the entries of one type as frozen as they were in `from`, and adds the source for that.
static bool freeze_alike(Model *model, const Version *from, const Tree *to, ValueType type,
                         Text *source) {
    for (size_t i = 0; i < to->entries.count; i++) {
        const TreeEntry *entry = &to->entries.items[i];
        ptrdiff_t at = table_index(&from->tree.by_path, entry->path);
        if (entry->value.type != type || at < 0 ||
            from->tree.entries.items[at].value.type != type ||
            from->frozen[at] == *frozen_mark(entry->value))
            continue;
        if (type == VALUE_MODULE)
            module_freeze(entry->value, from->frozen[at]);
        else
            entry->value.weight->is_frozen = from->frozen[at];
        if (!edit_source_freeze(model->vm, entry->path, from->frozen[at], source)) return false;
    }
    return true;
}

// Modules go first, since each takes along all that is under it.
static bool carry_freezing(Model *model, const Version *from, Version *to) {
    Text more = {0};
    text_add(&more, "\n");
    bool ok = freeze_alike(model, from, &to->tree, VALUE_MODULE, &more) &&
              freeze_alike(model, from, &to->tree, VALUE_WEIGHT, &more) &&
              (!more.failed || fail_memory(model->err));
    if (ok && more.length > 1) {
        ok = (to->entry = sources_extended(&model->sources, more.bytes, model->err)) != NULL;
        if (ok) sources_set_entry(&model->sources, to->entry);
        note_freezing(to);
    }
    text_free(&more);
    return ok;
}

// Runs `version`'s source under the pins in force, with its weights. Free `built` in any case.
static bool rebuild(Model *model, const Version *version, Version *built) {
    Value values = value_none();
    Graph *graph = vm_graph(model->vm);
    Random random = graph->random;
    ModelMode mode = model->options.mode;
    *built = (Version){0};
    bool ok = map_new(&values, model->err) && add_values(model, version, values.map);
    if (ok) {
        sources_set_entry(&model->sources, version->entry);
        model->options.mode = MODE_QUIET;
        model->edits.values = values.map;
        ok = vm_run(model->vm, version->entry) && capture(model, vm_root(model->vm), false, built);
        model->edits.values = NULL;
        model->options.mode = mode;
        graph->random = random;
    }
    value_release(values);
    return ok && carry_freezing(model, version, built);
}

// Makes the model what the version says.
static bool restore(Model *model, Version *version) {
    Version live;
    model->edits.pins.count = version->pin_count;
    sources_set_entry(&model->sources, version->entry);
    bool is_intact = capture(model, vm_root(model->vm), false, &live) &&
                     same_objects(&live.tree, &version->tree);
    version_free(&live);
    if (!is_intact) {
        bool ok = rebuild(model, version, &live);
        version_free(&live);
        return ok && recapture(model, version);
    }
    for (size_t i = 0; i < version->tree.entries.count; i++) {
        const TreeEntry *entry = &version->tree.entries.items[i];
        if (!entry_is_module(entry) && version->values[i].type != VALUE_UNSET)
            weight_restore(entry->value.weight, version->values[i]);
    }
    restore_freezing(version);
    return true;
}

// ---- Pins

static bool add_pin(Model *model, HyperparamRow row) {
    row.path = arena_string(&model->sources.arena, row.path);
    row.name = arena_string(&model->sources.arena, row.name);
    return (row.path && row.name && array_push(&model->edits.pins, row)) || fail_memory(model->err);
}

static bool pin(void *context, const Module *module, int parameter, Value value) {
    Model *model = context;
    Arena *arena = &model->sources.arena;
    HyperparamRow row = {.path = module->path,
                         .name = module_code(module)->parameters[parameter].name,
                         .pinned = true};
    if (!is_plain_data(value) || !is_plain_data(module->slots[parameter]))
        return fail(model->err, "only plain data can be pinned, and '%s' would go from %s to %s",
                    row.name, value_described(module->slots[parameter]), value_described(value));
    const HyperparamRow *old = model_hyperparam(model, row.path, row.name);
    if (old && old->pinned)
        row.unpinned = old->unpinned;
    else if (!setting_of_value(model->vm, module->slots[parameter], arena, &row.unpinned))
        return false;
    return setting_of_value(model->vm, value, arena, &row.value) && add_pin(model, row);
}

// A new module does not inherit the pins of the one whose place it takes.
static bool drop_pins(Model *model, const Tree *wanted) {
    for (size_t i = 0; i < wanted->entries.count; i++) {
        const TreeEntry *entry = &wanted->entries.items[i];
        if (entry->value.type != VALUE_MODULE || entry->value.module->path) continue;
        const Code *code = module_code(entry->value.module);
        for (int k = 0; k < code->parameter_count; k++) {
            HyperparamRow row = {.path = entry->path, .name = code->parameters[k].name};
            const HyperparamRow *old = model_hyperparam(model, row.path, row.name);
            if (old && old->pinned && !add_pin(model, row)) return false;
        }
    }
    return true;
}

static bool rebuild_with_pins(Model *model, const Version *version, Version *built) {
    const char *name = model->edits.pins.items[model->edits.pins.count - 1].name;
    return rebuild(model, version, built) || error_prefix(model->err, "cannot pin '%s'", name);
}

// ---- New children

static bool same_settings(Vm *vm, const Module *a, const Module *b, bool *same) {
    const Code *code = module_code(a);
    *same = code->parameter_count == module_code(b)->parameter_count;
    for (int i = 0; *same && i < code->parameter_count; i++)
        if (is_plain_data(a->slots[i]) && !vm_equal(vm, a->slots[i], b->slots[i], same))
            return false;
    return true;
}

// The added source calls constructors, so it misses whatever was done to a module after that.
static bool check_alike(Model *model, const Tree *wanted, const Tree *built) {
    for (size_t i = 0; i < wanted->entries.count; i++) {
        const TreeEntry *a = &wanted->entries.items[i];
        const TreeEntry *b = i < built->entries.count ? &built->entries.items[i] : NULL;
        bool same = b && a->end == b->end && a->first == b->first &&
                    a->value.type == b->value.type && strcmp(a->path, b->path) == 0;
        if (same && a->value.type == VALUE_MODULE) {
            same = strcmp(entry_kind(a), entry_kind(b)) == 0;
            if (same && !same_settings(model->vm, a->value.module, b->value.module, &same))
                return false;
        }
        if (!same)
            return fail(model->err,
                        "cannot write source that builds this tree; assign a module as its "
                        "constructor makes it, and change it afterwards");
    }
    return true;
}

static bool rebuild_with_children(Editor *editor, Value root, Version *built) {
    Model *model = editor->model;
    Version wanted;
    Text more = {0};
    bool has_new_pins = model->edits.pins.count > editor_present(editor)->pin_count;
    bool ok = capture(model, root, true, &wanted) && edit_source(editor, &wanted.tree, &more) &&
              (!more.failed || fail_memory(model->err)) &&
              (wanted.entry = sources_extended(&model->sources, text_string(&more), model->err)) &&
              drop_pins(model, &wanted.tree) && rebuild(model, &wanted, built) &&
              (has_new_pins || check_alike(model, &wanted.tree, &built->tree));
    text_free(&more);
    version_free(&wanted);
    return ok;
}

// ---- The history

static void forget_oldest(Editor *editor, size_t count) {
    Version *versions = editor->versions.items;
    for (size_t i = 0; i < count; i++) version_free(&versions[i]);
    editor->versions.count -= count;
    if (count) memmove(versions, versions + count, editor->versions.count * sizeof *versions);
}

// Leaves the present as the only version, and as a saved one.
static bool start_afresh(Editor *editor) {
    forget_oldest(editor, editor->versions.count - 1);
    editor_present(editor)->is_saved = true;
    return recapture(editor->model, editor_present(editor));
}

bool editor_open(Editor *editor, Model *model) {
    editor->model = model;
    model->host.pin = pin;
    model->host.is_confined = &model->access.restricted;
    if (!array_reserve(&editor->versions, MAX_VERSIONS + 1)) return fail_memory(model->err);
    editor->versions.items[editor->versions.count++] = (Version){0};
    return prompt_open(model->vm) && start_afresh(editor);
}

void editor_close(Editor *editor) {
    forget_oldest(editor, editor->versions.count);
    array_free(&editor->versions);
    array_free(&editor->uses);
    table_free(&editor->definitions);
}

static bool remember(Editor *editor, const Ast *statement) {
    bool ok = true;
    if (statement->kind == AST_USE) ok = array_push(&editor->uses, statement);
    if ((statement->kind == AST_FUNCTION || statement->kind == AST_MODULE) &&
        statement->definition.name)
        ok = table_set(&editor->definitions, statement->definition.name, (void *)statement);
    return ok || fail_memory(editor->model->err);
}

// Fills `next` if the model differs from the present version.
static bool find_next(Editor *editor, Value root, Version *next, bool *differs) {
    Model *model = editor->model;
    const Version *present = editor_present(editor);
    Version now;
    bool ok = capture(model, root, false, &now);
    *differs =
        ok && (!same_objects(&present->tree, &now.tree) || now.pin_count > present->pin_count);
    if (ok && !*differs) {
        *next = now;
        restore_freezing(present);
        ok = carry_freezing(model, next, next);
        *differs = next->entry != present->entry;
        return ok && settle_changes(model, present, next, differs);
    }
    ok =
        ok && (same_objects(&present->tree, &now.tree) ? rebuild_with_pins(model, &now, next)
                                                       : rebuild_with_children(editor, root, next));
    version_free(&now);
    return ok;
}

bool editor_commit(Editor *editor, const Ast *statement) {
    Model *model = editor->model;
    Value root = prompt_take_root(model->vm);
    if (root.type == VALUE_UNSET) root = value_retain(vm_root(model->vm));
    Version next = {0};
    bool differs = false;
    bool ok =
        (!statement || remember(editor, statement)) && find_next(editor, root, &next, &differs);
    value_release(root);
    if (ok && differs) {
        editor->versions.items[editor->versions.count++] = next;
        if (editor->versions.count > MAX_VERSIONS) forget_oldest(editor, 1);
        return true;
    }
    version_free(&next);
    if (ok) return true;

    Error cause = *model->err;
    Interrupt *interrupt = vm_graph(model->vm)->interrupt;
    if (interrupt) interrupt->is_raised = false;
    if (restore(model, editor_present(editor))) *model->err = cause;
    return false;
}

bool editor_undo(Editor *editor) {
    if (editor->versions.count == 1) return fail(editor->model->err, "there is nothing to undo");
    version_free(editor_present(editor));
    editor->versions.count--;
    return restore(editor->model, editor_present(editor));
}

bool editor_reload(Editor *editor, const char *name) {
    return model_reload(editor->model, name) && start_afresh(editor);
}

bool editor_save(Editor *editor, const char *path) {
    Model *model = editor->model;
    if (path) {
        if (!model_save(model, path, "save")) return false;
        editor_present(editor)->is_saved = true;
        return true;
    }
    if (!model_checkpoint(model, (CheckpointRow){.label = "save"})) return false;
    model->edits.pins.count = 0; // the file has them now
    return start_afresh(editor);
}
