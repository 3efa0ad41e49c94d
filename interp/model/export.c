// export.c: one function for each format, and the table that picks among them.
#include "interp/model/export.h"

#include <string.h>
#include <sys/stat.h>

#include "interp/builtins/files.h"
#include "interp/formats/tensor_file.h"
#include "interp/formats/text_file.h"
#include "lang/base/output.h"

static bool export_onnx(Model *model, const ExportedPass *wanted, const char *path, Text *notes) {
    Tree tree = {0};
    Value root = vm_root(model->vm);
    Pass pass = {.vm = model->vm,
                 .tree = &tree,
                 .callee = wanted->callee.type == VALUE_NONE ? root : wanted->callee,
                 .inputs = wanted->inputs.items,
                 .input_count = wanted->inputs.count};
    bool needs_no_tree = root.type == VALUE_UNSET && wanted->callee.type != VALUE_NONE;
    bool ok = output_check(path, true, model->err) &&
              (needs_no_tree || model_tree(model, false, &tree)) && onnx_export(&pass, path, notes);
    tree_free(&tree);
    return ok;
}

static bool export_tensors(Model *model, const ExportedPass *pass, const char *path, Text *notes) {
    (void)pass, (void)notes;
    Tree tree = {0};
    TensorSet set = {0};
    bool ok = model_tree(model, false, &tree);
    for (size_t i = 0; ok && i < tree.entries.count; i++) {
        const TreeEntry *entry = &tree.entries.items[i];
        if (entry_is_tensor(entry))
            ok = tensor_set_add(&set, entry->path, origin_of_node(model->vm, entry_node(entry)),
                                model->err);
    }
    ok = ok && tensor_file_write(path, &set, model->err);
    tensor_set_free(&set);
    tree_free(&tree);
    return ok;
}

// ---- Source

typedef struct {
    char *path;
    const Source *source;
    Output *output;
} Copy;

typedef ARRAY(Copy) Copies;

static bool is_plain_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool has_same_text(const char *path, const Source *source) {
    Text text = {0};
    Error ignored;
    bool is_same = is_plain_file(path) && read_text_file(path, &text, &ignored) &&
                   text.length == source->length &&
                   memcmp(text.bytes, source->text, text.length) == 0;
    text_free(&text);
    return is_same;
}

// A script may be somebody's only copy of their work.
static bool check_replaceable(Model *model, const char *path, const Source *source) {
    return !is_plain_file(path) || has_same_text(path, source) ||
           output_check(path, model->options.force, model->err);
}

// A model file chooses the keys, so they must stay under the output's folder, and be scripts.
static bool plan_copy(Model *model, const SourceFile *file, const char *entry_path,
                      Copies *copies) {
    if (!is_inner_path(file->key) || !ends_with(file->key, ".nnl"))
        return fail(model->err,
                    "the model uses \"%s\", which is not a .nnl file at or under its script's "
                    "folder; `nnl sql` reads it from the table `sources`",
                    file->key);
    const char *slash = strrchr(entry_path, '/');
    char *path =
        format_string("%.*s%s", slash ? (int)(slash + 1 - entry_path) : 0, entry_path, file->key);
    if (!path) return fail_memory(model->err);
    bool is_wanted = !has_same_text(path, &file->source);
    bool ok =
        (strcmp(path, entry_path) != 0 ||
         fail(model->err, "the model uses a file named %s; give the output another name", path)) &&
        check_replaceable(model, path, &file->source);
    if (ok && is_wanted) {
        if (array_push(copies, (Copy){.path = path, .source = &file->source})) return true;
        ok = fail_memory(model->err);
    }
    free(path);
    return ok;
}

// All are written before any takes its name.
static bool write_copies(Model *model, Copies *copies) {
    Error *err = model->err;
    bool ok = true;
    for (Copy *copy = copies->items; ok && copy < copies->items + copies->count; copy++)
        ok = make_parents(copy->path, err) && (copy->output = output_open(copy->path, true, err)) &&
             output_write(copy->output, copy->source->text, copy->source->length, err);
    for (size_t i = 0; i < copies->count; i++) {
        if (ok)
            ok = output_commit(copies->items[i].output, err);
        else
            output_abandon(copies->items[i].output);
    }
    return ok;
}

static void note_what_stays(const Manifest *stored, Text *notes) {
    static const char advice[] = "run it with --db and the model file to have it";
    for (size_t i = 0; i < stored->hyperparams.count; i++) {
        const HyperparamRow *row = &stored->hyperparams.items[i];
        if (row->pinned)
            text_format(notes, "the source lacks the pinned value of '%s%s%s'; %s\n", row->path,
                        *row->path ? "." : "", row->name, advice);
    }
    for (size_t i = 0; i < stored->assets.count; i++)
        text_format(notes, "the source lacks the asset '%s'; %s\n", stored->assets.items[i].name,
                    advice);
}

static bool export_source(Model *model, const ExportedPass *pass, const char *path, Text *notes) {
    (void)pass;
    const Table *files = &model->sources.files;
    Copies copies = {0};
    bool ok = check_replaceable(model, path, model->sources.entry);
    for (size_t i = 0; ok && i < files->count; i++) {
        const SourceFile *file = files->entries[i].value;
        if (&file->source != model->sources.entry && !file->source.is_stdlib)
            ok = plan_copy(model, file, path, &copies);
    }
    for (size_t i = 0; ok && i < copies.count; i++)
        text_format(notes, "wrote %s too, which the model uses\n", copies.items[i].path);
    if (ok) note_what_stays(&model->stored, notes);
    if (ok && array_reserve(&copies, copies.count + 1)) {
        Copy *entry = &copies.items[copies.count++];
        *entry = (Copy){.path = strdup(path), .source = model->sources.entry};
        ok = entry->path ? write_copies(model, &copies) : fail_memory(model->err);
    } else if (ok) {
        ok = fail_memory(model->err);
    }
    for (size_t i = 0; i < copies.count; i++) free(copies.items[i].path);
    array_free(&copies);
    return ok;
}

// ---- The formats

typedef struct {
    const char *extension;
    bool (*write)(Model *model, const ExportedPass *pass, const char *path, Text *notes);
} Format;

static const Format formats[] = {
    {".safetensors", export_tensors},
    {".npz", export_tensors},
    {".nnl", export_source},
    {".onnx", export_onnx},
};

static const Format *find_format(const char *path, Error *err) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (has_extension(path, formats[i].extension)) return &formats[i];
    fail(err, "cannot export to %s; end the name with", path);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        error_append(err, "%s %s",
                     i == 0                      ? ""
                     : i + 1 < COUNT_OF(formats) ? ","
                                                 : " or",
                     formats[i].extension);
    error_mark(err, ERROR_USAGE);
    return NULL;
}

bool export_check(const char *path, Error *err) { return find_format(path, err) != NULL; }

bool export_model(Model *model, const ExportedPass *pass, const char *path, Text *notes) {
    const Format *format = find_format(path, model->err);
    if (!format) return false;
    if (!model->options.force && is_model_file(path))
        return fail(model->err, "%s is a model file; --force replaces it", path);
    return format->write(model, pass, path, notes);
}
