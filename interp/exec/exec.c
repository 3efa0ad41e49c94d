// exec.c: runs nodes: walk, fold, find the plan, and take its steps.
//
// Memory is planned by the counts on nodes and buffers. A step lets go of its inputs, so a buffer
// is back in the heap as soon as its last reader has run, and that reader may write over it.
#include "interp/exec/exec.h"

#include "interp/exec/plan.h"
#include "interp/exec/weights.h"
#include "interp/passes/fold.h"
#include "kernels/conv.h"
#include "lang/base/clock.h"

enum {
    LARGE_RESULT = 1 << 16, // in elements
    MAX_RECIPE_DEPTH = 64,
};

struct Executor {
    int threads;
    Cpu cpu; // with no pool until the first run
    Heap *heap;
    Walk walk;
    PlanCache plans;
    ExecutorStats stats;
    StepObserver observer;
};

static void fail_isa(const char *isa, Error *err) {
    fail(err, "there is no kernel set '%s' for this CPU; it can run", isa);
    for (size_t i = 0; kernels_at(i); i++)
        error_append(err, "%s %s", i ? "," : "", kernels_at(i)->name);
}

Executor *executor_new(ExecutorOptions options, Error *err) {
    const Kernels *kernels = kernels_find(options.isa);
    if (!kernels) {
        fail_isa(options.isa, err);
        return NULL;
    }
    Executor *executor = malloc(sizeof *executor);
    Heap *heap = executor ? heap_new() : NULL;
    if (!heap) {
        free(executor);
        fail_memory(err);
        return NULL;
    }
    *executor = (Executor){.threads = options.threads,
                           .cpu.kernels = kernels,
                           .heap = heap,
                           .plans.fuse = options.fuse};
    return executor;
}

void executor_free(Executor *executor) {
    if (!executor) return;
    pool_free(executor->cpu.pool);
    heap_close(executor->heap);
    walk_free(&executor->walk);
    plan_cache_free(&executor->plans);
    free(executor);
}

const char *executor_isa(const Executor *executor) { return executor->cpu.kernels->name; }

int executor_threads(const Executor *executor) {
    if (executor->cpu.pool) return pool_threads(executor->cpu.pool);
    return executor->threads ? executor->threads : pool_default_threads();
}

ExecutorStats executor_stats(const Executor *executor) {
    ExecutorStats stats = executor->stats;
    stats.plans_built = executor->plans.built;
    stats.plans_reused = executor->plans.reused;
    stats.peak_bytes = heap_peak(executor->heap);
    return stats;
}

void executor_observe(Executor *executor, const StepObserver *observer) {
    executor->observer = observer ? *observer : (StepObserver){0};
}

// Describes nodes that are one op, one product with its tail, or one chain, and readies their
// weights.
static bool start_job(Executor *executor, Node *const *nodes, size_t count, Job *job, Error *err) {
    Node *first = nodes[0], *last = nodes[count - 1];
    *job = (Job){.cpu = &executor->cpu,
                 .heap = executor->heap,
                 .err = err,
                 .node = first,
                 .out = &last->value,
                 .keeps_inputs = node_is_traced(last)};
    if (first->op->kind == OP_PRODUCT) {
        for (size_t i = 1; i < count; i++) tail_extend(&job->tail, first, nodes[i - 1], nodes[i]);
    } else {
        job->node = last;
        job->chain = nodes;
        job->chain_length = count;
    }
    // The product comes last, to learn whether its own tail needs its weight unpacked.
    for (size_t i = count; i-- > 0;)
        if (!weights_prepare(job, nodes[i])) return error_locate(err, nodes[i]->site);
    return true;
}

static bool run_step(Executor *executor, Node *const *nodes, size_t count, Error *err) {
    Job jobs[MAX_SERIES], *job = NULL;
    for (size_t begin = 0, end = 1; begin < count; end++) {
        if (end < count && nodes[end]->op->kind != OP_PRODUCT) continue;
        Job *before = job;
        job = before ? before + 1 : jobs;
        if (!start_job(executor, nodes + begin, end - begin, job, err)) return false;
        job->before = before;
        begin = end;
    }

    bool computes = nodes[0]->op->kind != OP_VIEW;
    double start = computes ? seconds_now() : 0;
    if (!job_run(job)) return false;
    if (computes) {
        double seconds = seconds_now() - start;
        const StepObserver *observer = &executor->observer;
        if (observer->step) observer->step(observer->context, nodes, count, seconds);
        executor->stats.kernel_seconds += seconds;
        executor->stats.steps++;
        executor->stats.concat_bytes += job->concat_bytes;
    }
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->value.buffer) node_settle(nodes[i]);
    return true;
}

// An op is not run for an empty result, so it could not give elements to the rest of its step.
static bool run_group(Executor *executor, Node *const *nodes, size_t count, Error *err) {
    if (shape_elements(&nodes[0]->shape) > 0) return run_step(executor, nodes, count, err);
    for (size_t i = 0; i < count; i++)
        if (!run_step(executor, &nodes[i], 1, err)) return false;
    return true;
}

static bool start_threads(Executor *executor, Error *err) {
    if (!executor->cpu.pool) executor->cpu.pool = pool_create(executor->threads);
    return executor->cpu.pool || fail_memory(err);
}

static bool run_plan(Executor *executor, const Plan *plan, Error *err) {
    Node *step[MAX_STEP];
    size_t count = 0;
    for (const Member *member = plan->members; member < plan->members + plan->count; member++) {
        step[count++] = executor->walk.slots.items[member->slot].node;
        if (!member->ends_step) continue;
        if (!interrupt_check(step[0]->graph->interrupt, err) ||
            !run_group(executor, step, count, err))
            return false;
        count = 0;
    }
    return true;
}

static bool run_walk(Executor *executor, Error *err) {
    if (!start_threads(executor, err)) return false;
    const Plan *plan = plan_for(&executor->plans, &executor->walk);
    if (!plan) return fail_memory(err);
    if (!executor->walk.slots.items[0].node->graph->is_training)
        return run_plan(executor, plan, err);

    // An optimizer's averages decay into denormals, on which arithmetic is many times slower.
    bool before = pool_flush_denormals(true), ok = run_plan(executor, plan, err);
    pool_flush_denormals(before);
    return ok;
}

static bool fail_needs_value(Error *err) {
    fail(err, "this needs a tensor's value, and only its shape is known");
    return error_mark(err, ERROR_NEEDS_VALUE);
}

static bool is_costly(const Node *node) {
    return node->origin || (node->op && shape_elements(&node->shape) > LARGE_RESULT);
}

static bool walk_from(Walk *walk, Node *const *roots, size_t count, Error *err) {
    walk_clear(walk);
    for (size_t i = 0; i < count; i++)
        if (!walk_add(walk, roots[i])) return fail_memory(err);
    if (!walk_finish(walk)) return fail_memory(err);
    for (size_t i = 0; roots[0]->graph->shapes_only && i < walk->slots.count; i++)
        if (is_costly(walk->slots.items[i].node)) return fail_needs_value(err);
    return true;
}

static bool compute(Executor *executor, Node *const *roots, size_t count, Error *err) {
    // One root might be held by nothing but another.
    for (size_t i = 0; i < count; i++) node_retain(roots[i]);
    Folding folding = {0};
    bool ok = walk_from(&executor->walk, roots, count, err);
    if (ok && executor->plans.fuse && fold_weights(&folding, &executor->walk))
        ok = walk_from(&executor->walk, roots, count, err);
    ok = ok && run_walk(executor, err);
    fold_finish(&folding);
    for (size_t i = 0; i < count; i++) node_release(roots[i]);
    return ok;
}

bool executor_run(Executor *executor, Node *const *nodes, size_t count, Error *err) {
    bool pending = false;
    for (size_t i = 0; i < count; i++) {
        if (nodes[i]->is_unknown || (nodes[i]->graph->shapes_only && is_costly(nodes[i])))
            return fail_needs_value(err);
        pending |= nodes[i]->op != NULL;
    }
    if (pending && !compute(executor, nodes, count, err)) return false;
    for (size_t i = 0; i < count; i++)
        if (!load_leaf(nodes[i], executor->heap, err)) return false;
    return true;
}

static bool make_contiguous(Executor *executor, Tensor *tensor, Error *err) {
    Tensor copy = *tensor;
    if (!start_threads(executor, err) || !tensor_allocate(&copy, executor->heap, err)) return false;
    job_copy(&(Job){.cpu = &executor->cpu}, &copy, tensor);
    tensor_clear(tensor);
    *tensor = copy;
    return true;
}

bool executor_elements(Executor *executor, Node *node, const void **elements, Error *err) {
    if (!executor_run(executor, &node, 1, err)) return false;
    if (!tensor_is_contiguous(&node->value) && !make_contiguous(executor, &node->value, err))
        return false;
    *elements = node->value.data;
    return true;
}

// A recipe is a short expression of weights, small tensors and ops with no inputs, as an
// initialiser is. It costs next to nothing to leave, however large its result. Its inputs have
// their depths already.
static bool is_recipe(Node *node) {
    int depth = node->depth;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const Node *input = node->inputs[i];
        bool pins_memory = !input->op && !input->origin && !input->weight &&
                           shape_elements(&input->shape) > BLOCK_SIZE;
        int own = pins_memory ? MAX_RECIPE_DEPTH : input->op ? input->depth : 0;
        if (own > depth) depth = own;
    }
    node->depth = (uint8_t)(depth < MAX_RECIPE_DEPTH ? depth + 1 : MAX_RECIPE_DEPTH);
    return node->depth < MAX_RECIPE_DEPTH;
}

bool executor_flush(Executor *executor, Graph *graph, Error *err) {
    Walk *walk = &executor->walk;
    walk_clear(walk);
    while (graph->waiting.oldest) {
        Node *node = graph->waiting.oldest;
        node_set_aside(node);
        if (is_recipe(node) || node->is_unknown || graph->shapes_only) continue;
        if (node_is_traced(node)) continue; // running it would free nothing
        if (!walk_add(walk, node)) return fail_memory(err);
    }
    if (walk->slots.count == 0) return true;
    return walk_finish(walk) ? run_walk(executor, err) : fail_memory(err);
}
