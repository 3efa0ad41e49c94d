// plan.c: a short list of plans, from which the one unused for longest is dropped. A loop finds its
// plan at or near the front, and most others differ in the length of their keys.
#include "interp/exec/plan.h"

#include <string.h>

enum { MAX_KEY_WORDS = 1 << 20 }; // of all plans but the newest

static void drop_last(PlanCache *cache) {
    Plan *plan = cache->plans[--cache->count];
    cache->key_words -= plan->key_length;
    free(plan->key);
    free(plan);
}

void plan_cache_free(PlanCache *cache) {
    while (cache->count > 0) drop_last(cache);
}

static Plan *plan_new(const Walk *walk, bool fuse) {
    Plan *plan = malloc(sizeof *plan + walk->slots.count * sizeof(Member));
    uint64_t *key = malloc(walk->key.count * sizeof *key);
    if (!plan || !key || !fuse_steps(walk, fuse, plan->members, &plan->count)) {
        free(plan);
        free(key);
        return NULL;
    }
    plan->key = memcpy(key, walk->key.items, walk->key.count * sizeof *key);
    plan->key_length = walk->key.count;
    return plan;
}

static const Plan *move_to_front(PlanCache *cache, size_t index) {
    Plan *plan = cache->plans[index];
    for (; index > 0; index--) cache->plans[index] = cache->plans[index - 1];
    cache->plans[0] = plan;
    return plan;
}

const Plan *plan_for(PlanCache *cache, const Walk *walk) {
    for (size_t i = 0; i < cache->count; i++) {
        const Plan *plan = cache->plans[i];
        if (plan->key_length != walk->key.count ||
            memcmp(plan->key, walk->key.items, plan->key_length * sizeof *plan->key) != 0)
            continue;
        cache->reused++;
        return move_to_front(cache, i);
    }
    while (cache->count == MAX_PLANS || cache->key_words > MAX_KEY_WORDS) drop_last(cache);
    Plan *plan = plan_new(walk, cache->fuse);
    if (!plan) return NULL;
    cache->built++;
    cache->key_words += plan->key_length;
    cache->plans[cache->count] = plan;
    return move_to_front(cache, cache->count++);
}
