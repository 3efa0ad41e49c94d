// fold.h: constant folding.
//
// A script builds its graph anew on each call, so a weight that is cast, scaled or merged before a
// product would be worked out every time. The result is kept with the first weight that it comes
// from, and used for as long as the same expression is made of the same weights.
#pragma once

#include "interp/passes/walk.h"

// Starts as all zeros.
typedef struct {
    ARRAY(struct Folded *) fresh; // results that the coming run will compute
    ARRAY(Node *) replaced;       // expressions that need not be run
} Folding;

// Puts known results in place of expressions in the walk, and notes those that are not known yet.
// Returns whether it did either, and then the walk must be made again. Short of memory, it folds
// less.
bool fold_weights(Folding *folding, const Walk *walk);

// After the run, keeps the results that it computed, and empties the Folding.
void fold_finish(Folding *folding);
