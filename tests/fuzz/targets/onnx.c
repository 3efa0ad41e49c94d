// onnx.c: ONNX import. A file that is taken gives source that parses, and then that is run.
#include <string.h>

#include "interp/model/import_onnx.h"
#include "lang/syntax/parse.h"
#include "tests/fuzz/target.h"

static bool parses(const Source *source) {
    Error err;
    Arena arena = {0};
    Ast *statements = NULL;
    bool ok = parse_source(source, &arena, &statements, &err) || strstr(err.text, "nested");
    arena_free(&arena);
    return ok;
}

static bool run(const char *bytes, size_t size, Error *err) {
    (void)err;
    put_file("input", bytes, size);
    Model *model = shared_model();
    const Source *before = model->sources.entry;
    if (model_load_onnx(model, "input")) return run_forward(model);
    require(model->sources.entry == before || is_cut_off() || parses(model->sources.entry));
    return false;
}

const Target onnx_target = {"onnx", run, .mutate = mutate_protobuf};
