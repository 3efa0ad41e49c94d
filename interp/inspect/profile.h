// profile.h: where the time in kernels goes, by op, by the shapes of its operands, and by module.
//
//     Profile profile = {0};
//     executor_observe(executor, &(StepObserver){&profile, profile_step});
//     ... run `runs` times ...
//     bool ok = profile_print(&profile, runs, style, out, err);
//     profile_free(&profile);
//
// A step is one kernel: an op, or a fused group such as "matmul+gelu". It counts for the module
// that made its first node. Its bytes are those of its operands and result, each taken once.
#pragma once

#include "interp/inspect/report.h"
#include "interp/inspect/sheet.h"
#include "lang/base/arena.h"
#include "lang/base/table.h"
#include "lang/graph/node.h"

typedef enum { BY_OP, BY_SHAPE, BY_MODULE, GROUPING_COUNT } Grouping;

// Starts as all zeros.
typedef struct {
    Table totals[GROUPING_COUNT];
    double seconds;
    Arena arena;
    Text name;
    bool out_of_memory;
} Profile;

void profile_step(void *context, Node *const *nodes, size_t count, double seconds);

// These give the figures of one run, the slowest rows first. The text sums up the least rows.
bool profile_print(const Profile *profile, size_t runs, SheetStyle style, Text *out, Error *err);
json_t *profile_json(const Profile *profile, size_t runs); // NULL when memory runs out

void profile_free(Profile *profile);
