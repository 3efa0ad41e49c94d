// export_record.h: the tensor functions that a forward pass calls, with their arguments.
//
// A walk runs the pass on inputs that have only shapes. Walks at different sizes must make the same
// calls, and differ only in numbers; merged, they tell what each number was in each walk.
#pragma once

#include "interp/onnx/export.h"

enum { MAX_WALKS = 1024 };

// A value, or a part of one. What it holds follows it: a list's items, a slice's or a range's
// start, stop and step, a map's keys and values in turn.
typedef struct {
    ValueType type;
    uint32_t count;  // of what it holds directly
    uint32_t extent; // of itself and all that it holds
    union {
        int64_t integer; // also a bool, a dtype, or a tensor's index
        double real;
        const char *text;
    };
    double *series; // what a number was in each walk, or NULL if it never changed
} Item;

typedef struct {
    Node *node;   // counted
    size_t sizes; // the index of an item for each axis
    bool is_made; // by a step; any other is an input, or was there before the walk
} Traced;

typedef struct {
    const char *name;
    Site site;
    size_t arguments;           // the index of a list
    size_t first, result_count; // among the tensors
} Step;

// Starts as all zeros.
typedef struct {
    ARRAY(Item) items;
    ARRAY(Traced) tensors; // the inputs come first
    ARRAY(Step) steps;
    size_t input_count;
    size_t result; // the index of an item
    size_t walks;
    bool is_refused; // the walk failed on something that cannot be exported, and not on its sizes
    Arena arena;
} Recording;

// One walk, into an empty recording. `inputs` is a list of placeholders.
bool record_walk(const Pass *pass, const List *inputs, Recording *recording);

// Whether two recordings differ in more than numbers. If so, `site` is where they part.
bool recordings_part(const Recording *a, const Recording *b, Site *site);

bool recording_merge(Recording *into, const Recording *walk, Error *err); // which must not part
void recording_free(Recording *recording);

static inline const Item *item_next(const Item *item) { return item + item->extent; }
const Item *item_at(const Item *holder, size_t index);

static inline double item_real(const Item *number) {
    return number->type == VALUE_FLOAT ? number->real : (double)number->integer;
}
static inline double item_in_walk(const Item *number, size_t walk) {
    return number->series ? number->series[walk] : item_real(number);
}
