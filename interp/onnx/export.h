// export.h: writes a forward pass as an ONNX file. docs/onnx-export.md tells how.
//
//   export_sample.c   walks through the pass at many sizes, and export_record.c notes its calls
//   export.c          hands each call that matters to its mapping, in export_{math,layers,...}.c
//   export_sizes.c    finds a formula for each number that changed with the sizes
//   export_sketch.c   collects nodes and initializers, and export_file.c writes them
#pragma once

#include "lang/eval/vm.h"

enum { FREE_SIZE = -1 };

// The shape of an input, as the user gives it.
typedef struct {
    Shape shape;                 // any size may be FREE_SIZE
    const char *names[MAX_RANK]; // of those; NULL leaves it to the signature
} InputPattern;

typedef struct {
    Vm *vm;
    const Tree *tree;           // of the whole model, whose paths name the weights
    Value callee;               // a module or a function
    const InputPattern *inputs; // the first ones; any other is as its signature says
    size_t input_count;
} Pass;

// Weights that would take the file past 2 GB go into PATH.data, and `notes` gets a line on that.
bool onnx_export(const Pass *pass, const char *path, Text *notes);
