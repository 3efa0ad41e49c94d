// engine_fixture.h: runs scripts on the engine, and shows what it did.
#pragma once

#include "tests/unit/suite.h"

#include "interp/model/model.h"

static inline bool discard_output(void *context, Stream stream, const char *bytes, size_t length,
                                  Error *err) {
    (void)context, (void)stream, (void)bytes, (void)length, (void)err;
    return true;
}

static inline Model *engine_new(int threads, bool fuse, Error *err) {
    ModelOptions options = {.console.write = discard_output,
                            .executor = {.threads = threads, .fuse = fuse}};
    Model *model = model_new(&options, err);
    ck_assert_msg(model, "%s", err->text);
    return model;
}

static inline Model *engine_load(const char *script, int threads, bool fuse, Error *err) {
    Model *model = engine_new(threads, fuse, err);
    ck_assert_msg(model_load_text(model, "test.nnl", script), "%s, at: %s", err->text,
                  err->excerpt);
    return model;
}

// Calls one of the script's functions with an int.
static inline void engine_call(Model *model, const char *name, int64_t argument) {
    Value given = value_int(argument), result = value_none();
    ck_assert_msg(vm_call(model->vm, vm_find(model->vm, name), &given, 1, &result), "%s, at: %s",
                  model->err->text, model->err->excerpt);
    value_release(result);
}
