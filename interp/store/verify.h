// verify.h: checks a whole model file.
#pragma once

#include "interp/store/store.h"

// Starts as all zeros.
typedef struct {
    size_t checkpoints;
    double bytes; // of all that differs, once decoded
    size_t problem_count;
    Text problems; // a line for each
} Verdict;

// Checks the database, and reads all of every checkpoint, so that each chunk meets its hash. Damage
// goes into the verdict. It fails only if it cannot go on.
bool store_verify(Store *store, Verdict *verdict, Error *err);
