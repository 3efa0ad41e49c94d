// survey.h: walks through a module's `forward` on inputs that have only shapes, and notes what each
// module gives and how much arithmetic it does.
#pragma once

#include "lang/eval/vm.h"

typedef struct {
    char *output; // of its first `forward`, such as "[1, 1500, 384]"; NULL if that never ran
    double flops; // its own and those of all under it
} ModuleWork;

// Starts as all zeros.
typedef struct {
    ModuleWork *work; // for each entry of the tree
    size_t count;
    char *inputs; // as they were made; NULL if they could not be
    Shape first_input;
} Survey;

// The first inputs have the given shapes, and any other takes samples from its signature. Fails
// with ERROR_NEEDS_VALUE where shapes are not enough. Call survey_free() even after a failure.
bool survey_forward(Vm *vm, const Tree *tree, size_t top, const Shape *shapes, size_t count,
                    Survey *survey);

// The same with samples alone. Where a list of layers refuses those, it looks for sizes that fit.
bool survey_samples(Vm *vm, const Tree *tree, size_t top, Survey *survey);

void survey_free(Survey *survey);
