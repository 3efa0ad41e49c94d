// plan.h: the steps of a run, and a cache of them by the walk's key.
#pragma once

#include "interp/passes/fuse.h"

typedef struct {
    uint64_t *key;
    size_t key_length;
    size_t count;
    Member members[];
} Plan;

enum { MAX_PLANS = 64 };

// Starts as all zeros, but for `fuse`.
typedef struct {
    bool fuse;
    Plan *plans[MAX_PLANS]; // the last used first
    size_t count, key_words;
    uint64_t built, reused;
} PlanCache;

// The plan for a finished walk, valid until the next call; or NULL if memory runs out.
const Plan *plan_for(PlanCache *cache, const Walk *walk);
void plan_cache_free(PlanCache *cache);
