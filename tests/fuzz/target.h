// target.h: a fuzz target gives any bytes to one part of nnl, which must take them or refuse them.
//
// It runs in an empty working folder, with a ration of memory and of time. A crash, a report of a
// sanitizer, a leak, a refusal with no message and a broken `require` are all faults.
#pragma once

#include "interp/model/model.h"
#include "tests/fuzz/fixture.h"
#include "tests/fuzz/mutate.h"

typedef struct {
    const char *name;
    bool (*run)(const char *bytes, size_t size, Error *err); // a NUL follows the bytes
    Mutator *mutate;                                         // knows the input's structure; or NULL
    bool keeps_form;       // libFuzzer's own mutations would only spoil an input
    void (*prepare)(void); // is called once, with no ration; or NULL
} Target;

extern const Target syntax_target, script_target, call_target, model_target, onnx_target,
    tokenizer_target, safetensors_target, pickle_target, npy_target, idx_target, load_target;

// Finds a target, or exits with their names. Moves to a new folder, which is removed at exit.
const Target *target_start(const char *name);

// Gives the error with which the input was refused, or NULL.
const Error *target_run(const Target *target, const void *bytes, size_t size);

// ---- For the targets

bool is_cut_off(void); // whether this run has used up its memory or its time

// A model that prints nothing, and whose source can touch only the working folder; or NULL.
Model *confined_model(ModelMode mode, Error *err);

// The same, but it serves a few dozen runs, as at the prompt: to make one costs more than most
// runs.
Model *shared_model(void);

bool show_value(Model *model, Value value); // prints it, which computes its tensors
bool show_tree(Model *model);               // in every layout
bool run_forward(Model *model);             // on small inputs that fit its signature
