// model.c: nnl.h's models: opening, the tree, paths and calls.
#include <string.h>

#include "interp/api/handle.h"
#include "interp/inspect/families.h"
#include "interp/model/save.h"

const char *nnl_version(void) { return NNL_VERSION; }

// ---- The console

static void emit(Nnl *nnl, bool is_warning, const char *text, size_t length) {
    if (!nnl->output || length == 0) return;
    uselocale(nnl->callers_locale);
    nnl->output(nnl->output_context, is_warning, text, length);
    uselocale(nnl->own_locale);
}

static bool write_stream(void *nnl, Stream stream, const char *bytes, size_t length, Error *err) {
    (void)err;
    emit(nnl, stream == STREAM_ERROR, bytes, length);
    return true;
}

static void warn(void *nnl, const char *message) {
    emit(nnl, true, message, strlen(message));
    emit(nnl, true, "\n", 1);
}

static void ignore_progress(void *nnl, const char *what, uint64_t done, uint64_t total) {
    (void)nnl, (void)what, (void)done, (void)total;
}

// ---- Handles

Nnl *nnl_new(void) {
    Nnl *nnl = calloc(1, sizeof *nnl);
    if (!nnl || !(nnl->own_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0))) {
        free(nnl);
        return NULL;
    }
    nnl->options = (ModelOptions){
        .console = {.context = nnl,
                    .write = write_stream,
                    .warn = warn,
                    .progress = ignore_progress},
        .families = inspecting_families,
        .executor = {.isa = getenv("NNL_ISA"), .fuse = true},
        .interrupt = &nnl->interrupt,
    };
    return nnl;
}

void nnl_free(Nnl *nnl) {
    if (!nnl) return;
    while (nnl->values) nnl_release(nnl->values);
    tree_free(&nnl->tree);
    model_free(nnl->model);
    text_free(&nnl->error_text);
    freelocale(nnl->own_locale);
    free(nnl);
}

const char *nnl_error(const Nnl *nnl) {
    return !nnl || nnl->error_text.failed ? "nnl: error: out of memory\n"
                                          : text_string(&nnl->error_text);
}

void nnl_set_threads(Nnl *nnl, int threads) {
    if (nnl)
        nnl->options.executor.threads = threads < 0             ? 0
                                        : threads < MAX_THREADS ? threads
                                                                : MAX_THREADS;
}

void nnl_set_seed(Nnl *nnl, uint64_t seed) {
    if (nnl) nnl->options.seed = seed;
}

void nnl_set_output(Nnl *nnl, NnlOutput *output, void *context) {
    if (!nnl) return;
    nnl->output = output;
    nnl->output_context = context;
}

void nnl_interrupt(Nnl *nnl) {
    if (nnl) nnl->interrupt.is_raised = true;
}

static void enter(Nnl *nnl) {
    nnl->interrupt.is_raised = false;
    nnl->callers_locale = uselocale(nnl->own_locale);
}

// After an open has failed, the calls that follow leave its error in place.
bool api_enter(Nnl *nnl) {
    if (!nnl || (!nnl->model && nnl->error_text.length)) return false;
    enter(nnl);
    return nnl->model || api_leave(nnl, fail(&nnl->err, "no model is open"));
}

bool api_leave(Nnl *nnl, bool ok) {
    if (!ok) {
        text_free(&nnl->error_text);
        error_describe(&nnl->err, "error", &nnl->error_text);
    }
    uselocale(nnl->callers_locale);
    return ok;
}

// ---- Opening and saving

static bool open_model(Nnl *nnl, const char *name, const char *source) {
    if (!nnl) return false;
    enter(nnl);
    if (nnl->model) return api_leave(nnl, fail(&nnl->err, "a model is open already"));
    Model *model = model_new(&nnl->options, &nnl->err);
    bool ok = model && (source ? model_load_text(model, name, source) : model_load(model, name)) &&
              (vm_root(model->vm).type == VALUE_UNSET || model_tree(model, false, &nnl->tree));
    if (ok) {
        nnl->model = model;
    } else {
        tree_free(&nnl->tree);
        nnl->tree = (Tree){0};
        model_free(model);
    }
    return api_leave(nnl, ok);
}

bool nnl_open(Nnl *nnl, const char *model) { return open_model(nnl, model, NULL); }
bool nnl_open_source(Nnl *nnl, const char *source) { return open_model(nnl, "model.nnl", source); }

bool nnl_allow(Nnl *nnl, const char *path) {
    return api_enter(nnl) && api_leave(nnl, access_allow(&nnl->model->access, path, &nnl->err));
}

bool nnl_checkpoint(Nnl *nnl, const char *label) {
    return api_enter(nnl) &&
           api_leave(nnl, model_checkpoint(nnl->model, (CheckpointRow){.label = label}));
}

bool nnl_save(Nnl *nnl, const char *file, bool replace) {
    if (!api_enter(nnl)) return false;
    nnl->model->options.force = replace;
    bool ok = model_save(nnl->model, file, "save");
    nnl->model->options.force = false;
    return api_leave(nnl, ok);
}

// ---- The tree

size_t nnl_entry_count(const Nnl *nnl) { return nnl ? nnl->tree.entries.count : 0; }

const char *nnl_entry_path(const Nnl *nnl, size_t index) {
    return index < nnl_entry_count(nnl) ? nnl->tree.entries.items[index].path : NULL;
}

ptrdiff_t nnl_entry_parent(const Nnl *nnl, size_t index) {
    bool has_parent = index > 0 && index < nnl_entry_count(nnl);
    return has_parent ? (ptrdiff_t)nnl->tree.entries.items[index].parent : -1;
}

const char *nnl_entry_kind(const Nnl *nnl, size_t index) {
    return index < nnl_entry_count(nnl) ? entry_kind(&nnl->tree.entries.items[index]) : NULL;
}

// ---- Paths

static bool find(Nnl *nnl, const char *path, Value *value) {
    Vm *vm = nnl->model->vm;
    bool has_root = vm_root(vm).type != VALUE_UNSET;
    if (has_root && module_follow(vm, vm_root(vm), path, value)) return true;
    Value named = vm_find(vm, path);
    if (named.type == VALUE_UNSET)
        return !has_root && fail(&nnl->err, "the script has no 'model', and no name '%s'", path);
    *value = value_retain(named);
    return true;
}

NnlValue *nnl_get(Nnl *nnl, const char *path) {
    if (!api_enter(nnl)) return NULL;
    Value value = value_none();
    bool ok = find(nnl, path, &value);
    return api_leave_with(nnl, ok, value);
}

bool nnl_set(Nnl *nnl, const char *path, const NnlValue *value) {
    if (!value || !api_enter(nnl)) return false;
    size_t index = 0;
    if (!api_check_owner(nnl, value) || !tree_find(&nnl->tree, path, &index, &nnl->err))
        return api_leave(nnl, false);
    const TreeEntry *entry = &nnl->tree.entries.items[index];
    return api_leave(nnl, entry_is_tensor(entry) ? weight_adopt(nnl->model->vm, entry->value.weight,
                                                                path, value->value)
                                                 : fail(&nnl->err, "'%s' is not a tensor", path));
}

NnlValue *nnl_call(Nnl *nnl, const char *path, NnlValue *const *arguments, size_t count) {
    return nnl_call_named(nnl, path, arguments, NULL, count);
}

NnlValue *nnl_call_named(Nnl *nnl, const char *path, NnlValue *const *arguments,
                         const char *const *names, size_t count) {
    if (!api_has_values(arguments, count) || !api_enter(nnl)) return NULL;
    Value callee = value_none(), result = value_none();
    Argument *list = calloc(count + 1, sizeof *list);
    bool ok = list || fail_memory(&nnl->err);
    for (size_t i = 0; ok && i < count; i++) {
        ok = api_check_owner(nnl, arguments[i]);
        list[i] = (Argument){names ? names[i] : NULL, arguments[i]->value};
    }
    ok = ok && find(nnl, path, &callee) && vm_apply(nnl->model->vm, callee, list, count, &result);
    value_release(callee);
    free(list);
    return api_leave_with(nnl, ok, result);
}
