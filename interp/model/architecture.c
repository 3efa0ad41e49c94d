// architecture.c: finds the file of stdlib/models that knows a checkpoint's config.json.
//
// Each has `fn from_config(config: map)`, which gives a module for a configuration of its own kind
// and none for any other. That module has only recorded its arguments, which is all that is needed
// to write the line of source that makes it again.
#include <string.h>

#include "interp/builtins/files.h"
#include "interp/model/import.h"
#include "interp/model/stdlib.h"
#include "lang/eval/print.h"

static bool write_model(Vm *vm, const char *key, const Module *module, Text *source) {
    const Code *code = module_code(module);
    text_format(source, "use %s\n\nmodel = %s(\n", key, code->name);
    for (int i = 0; i < code->parameter_count; i++) {
        if (module->slots[i].type == VALUE_UNSET) continue;
        text_format(source, "  %s = ", code->parameters[i].name);
        if (!print_source(vm, module->slots[i], source)) return false;
        text_add(source, ",\n");
    }
    text_add(source, ")\n");
    return !source->failed || fail_memory(vm_error(vm));
}

// Leaves the source empty if the configuration is of another kind.
static bool try_file(const char *key, Value config, Repository *repository,
                     const ModelOptions *options, Text *source, Error *err) {
    char *script = format_string("use %s", key);
    Model *model = script ? model_new(options, err) : NULL;
    Value module = value_none();
    if (model) model->repository = repository;
    bool ok = (script || fail_memory(err)) && model && model_load_text(model, "model.nnl", script);
    Value from_config = ok ? vm_find(model->vm, "from_config") : value_none();
    if (from_config.type == VALUE_FUNCTION)
        ok = vm_call(model->vm, from_config, &config, 1, &module);
    if (ok && module.type == VALUE_MODULE) ok = write_model(model->vm, key, module.module, source);
    value_release(module);
    model_free(model);
    free(script);
    return ok;
}

static bool load_config(Repository *repository, const char *name, Value *config, Error *err) {
    char *path = NULL;
    Graph graph = {0};
    bool ok = repository_file(repository, "config.json", &path, err) &&
              (path || fail(err, "%s has no config.json", name)) &&
              value_load(&graph, path, 0, config, err);
    if (ok && (config->type != VALUE_MAP || !is_plain_data(*config)))
        ok = fail(err, "%s is not a JSON object", path);
    if (!ok) value_replace(config, value_none());
    graph_free(&graph);
    free(path);
    return ok;
}

static bool fail_unknown(const char *name, const Map *config, const Text *known, Error *err) {
    const Value *type = map_find_text(config, "architecture"); // timm's
    if (!type) type = map_find_text(config, "model_type");
    if (type && type->type == VALUE_STR)
        fail(err, "%s has the architecture '%s', which nnl does not know", name,
             type->string->bytes);
    else
        fail(err, "the config.json of %s names no architecture", name);
    return error_append(err,
                        " (it has %s); write the model as a script and give it with --model, or "
                        "import its ONNX export",
                        text_string(known));
}

static bool is_architecture(const StdlibFile *file) {
    return starts_with(file->name, "models/") && strstr(file->text, "\nfn from_config(");
}

bool architecture_source(Repository *repository, const char *name, const ModelOptions *options,
                         Text *source, Error *err) {
    Arena arena = {0};
    Text known = {0};
    Value config = value_none();
    bool ok = load_config(repository, name, &config, err);
    for (const StdlibFile *file = stdlib_files; ok && file->name && !source->length; file++) {
        if (!is_architecture(file)) continue;
        const char *key = stdlib_key(&arena, file->name);
        ok = key ? try_file(key, config, repository, options, source, err) ||
                       error_prefix(err, "%s", name)
                 : fail_memory(err);
        if (ok) text_format(&known, "%s%s", known.length ? ", " : "", key);
    }
    if (ok && !source->length) ok = fail_unknown(name, config.map, &known, err);
    value_release(config);
    text_free(&known);
    arena_free(&arena);
    return ok;
}
