// diff.h: what differs between two models, by path.
//
//     Diff diff = {0};
//     bool ok = diff_models(&before, &after, options, &diff, err) &&
//               diff_print(&diff, style, out, err);
//     diff_free(&diff); // before the manifests, whose names it borrows
//
// Tensors are read a piece at a time, and not at all when their hashes are equal.
#pragma once

#include "interp/inspect/difference.h"
#include "interp/inspect/sheet.h"
#include "interp/store/manifest.h"
#include "lang/base/interrupt.h"

typedef enum { PART_MODULE, PART_HYPERPARAM, PART_TENSOR, PART_ASSET, PART_SOURCE } Part;

// A part that was added, was removed, or changed in something other than a tensor's values.
typedef struct {
    Part part;
    const char *path;
    const char *name;           // of a hyperparameter; otherwise NULL
    const char *before, *after; // what it is, in words; NULL on the side that lacks it
    bool is_implied;            // by the coming or going of a module above it
} Change;

typedef struct {
    const char *path;
    Shape shape;
    Difference difference;
} ChangedTensor;

typedef struct {
    ARRAY(Change) changes;
    ARRAY(ChangedTensor) tensors; // the most changed first
    size_t equal_tensors;         // a tie counts once
    Arena arena;
} Diff;

typedef struct {
    bool tensors_only;          // one side is a bare file of tensors, which knows nothing else
    int threads;                // it uses two, unless this is 1
    const Interrupt *interrupt; // or NULL
} DiffOptions;

// The manifests need their indexes.
bool diff_models(const Manifest *before, const Manifest *after, DiffOptions options, Diff *diff,
                 Error *err);
void diff_free(Diff *diff);

// Whether anything differs but the text of the sources, which may be no more than a comment.
bool diff_found_any(const Diff *diff);

// diff_print.c
bool diff_print(const Diff *diff, SheetStyle style, Text *out, Error *err);
bool diff_print_json(const Diff *diff, Text *out, Error *err);
