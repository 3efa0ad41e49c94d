// import_onnx.c: runs the source that an ONNX file becomes, and gives its tree the file's tensors.
#include "interp/model/import_onnx.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "interp/builtins/files.h"
#include "interp/formats/kind.h"
#include "interp/model/stdlib.h"
#include "interp/onnx/translate.h"

// A file that is too damaged to tell goes by its name, so that the error speaks of ONNX.
bool is_onnx_file(const char *path) {
    struct stat status;
    FileKind kind = FILE_TEXT;
    Error ignored;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && !store_recognizes(path) &&
           file_kind(path, &kind, &ignored) &&
           (kind == FILE_ONNX || (kind == FILE_UNKNOWN && has_extension(path, ".onnx")));
}

static bool is_stdlib_module(const char *name) {
    char definition[128];
    snprintf(definition, sizeof definition, "\nmodule %s(", name);
    for (const StdlibFile *file = stdlib_files; file->name; file++)
        if (!starts_with(file->name, "models/") && strstr(file->text, definition)) return true;
    return false;
}

static bool give_tensors(Model *model, const TensorSet *set) {
    Value tensors = value_none();
    Text problems = {0};
    bool ok = map_of_tensors(vm_graph(model->vm), set, &tensors, model->err) &&
              match_tensors(model, tensors.map, false, &problems);
    if (problems.length) fail(model->err, "its tensors do not fit its source:\n%s", problems.bytes);
    value_release(tensors);
    text_free(&problems);
    return ok;
}

bool model_load_onnx(Model *model, const char *path) {
    Text source = {0};
    TensorSet tensors = {0};
    model->access.restricted = true;
    bool ok = onnx_translate(path, is_stdlib_module, &source, &tensors, model->err) &&
              model_load_text(model, "model.nnl", source.bytes) &&
              (model->options.mode == MODE_DECLARE || give_tensors(model, &tensors) ||
               error_prefix(model->err, "%s", path));
    tensor_set_free(&tensors);
    text_free(&source);
    return ok;
}

bool import_onnx(const Import *import, const ModelOptions *options, Error *err) {
    if (import->script || import->rename_count || import->partial) {
        fail(err, "an ONNX file has a model of its own; import it, and then give --model or "
                  "--rename to an import of the model file");
        return error_mark(err, ERROR_USAGE);
    }
    Model *model = model_new(options, err);
    bool ok = model && model_load_onnx(model, import->source) &&
              model_save(model, import->output, "import");
    model_free(model);
    return ok;
}
