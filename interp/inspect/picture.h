// picture.h: the files that `nnl view` makes of a model.
//
// Each fails into the model's Error, and the caller commits or abandons the output. Tensors are
// read one at a time, and one that had to be computed is dropped, so the model cannot run
// afterwards.
#pragma once

#include "interp/inspect/figure.h"
#include "interp/model/model.h"
#include "lang/base/output.h"

typedef struct {
    Model *model;
    const Tree *tree;
    size_t top; // the entry of the module to show
    const char *title;

    // For the graph.
    const Shape *inputs;
    size_t input_count;
    int depth; // how many levels below the top to open
} Subject;

bool picture_weights(const Subject *subject, Output *out); // PNG
bool picture_run(const Subject *subject, Output *out);     // GIF: the same, at each checkpoint
bool picture_graph(const Subject *subject, Output *out);   // Graphviz
bool picture_page(const Subject *subject, Output *out);    // HTML

// ---- What they share

static inline const TreeEntry *subject_entry(const Subject *subject, size_t index) {
    return &subject->tree->entries.items[index];
}

// The entry that shows a tensor: its own, or the first of those tied to it in this part of the
// tree.
size_t subject_first(const Subject *subject, size_t index);

bool subject_digest(const Subject *subject, size_t index, Detail detail, Digest *digest);

// One metric, by step.
typedef struct {
    const char *name;
    Curve curve;
    ARRAY(int64_t) checkpoints; // for each point, the one that followed it, or 0
} Series;

// Starts as all zeros.
typedef struct {
    Arena arena;
    Table series; // by name, in the order first logged
} Logbook;

// Is empty for a model without a file. Call logbook_free() even after a failure.
bool logbook_read(const Subject *subject, Logbook *logbook);
void logbook_free(Logbook *logbook);

bool output_text(Output *out, Text *text, Error *err); // writes the text, and empties it
