// exec.h: runs the nodes of a graph.
//
// An executor owns the threads, the spare buffers and the cache of plans. It serves one caller at
// a time, and may be freed before or after the nodes that it ran.
//
// A run that depends on a placeholder fails with ERROR_NEEDS_VALUE before it reads or computes
// anything; so does one that needs an origin or a large result when Graph.shapes_only is set.
// Any other failure carries the site of the node that failed.
#pragma once

#include "lang/graph/node.h"

typedef struct Executor Executor;

typedef struct {
    int threads;     // 0 for one on each core; they start when first needed
    const char *isa; // a kernel set's name, or NULL or empty for the best
    bool fuse;       // false runs the plain graph, node by node
} ExecutorOptions;

Executor *executor_new(ExecutorOptions options, Error *err);
void executor_free(Executor *executor); // accepts NULL

// Computes these nodes, all of one graph, and loads those that are still in their origins.
bool executor_run(Executor *executor, Node *const *nodes, size_t count, Error *err);

// Runs a node and gives its row-major elements. They stay valid until the node is released or
// another node is run.
bool executor_elements(Executor *executor, Node *node, const void **elements, Error *err);

// Computes what is pending, so that a loop cannot grow the graph without bound. It passes over
// weights that nothing has used yet, and whatever would fail with ERROR_NEEDS_VALUE. Afterwards
// Graph.pending is 0.
bool executor_flush(Executor *executor, Graph *graph, Error *err);

const char *executor_isa(const Executor *executor); // "avx512"
int executor_threads(const Executor *executor);

// Is told of each step that computes, after it has run and while its nodes still have their inputs.
typedef struct {
    void *context;
    void (*step)(void *context, Node *const *nodes, size_t count, double seconds);
} StepObserver;
void executor_observe(Executor *executor, const StepObserver *observer); // NULL stops it

// Totals since the executor was made.
typedef struct {
    double kernel_seconds; // spent computing, as against planning and loading
    uint64_t steps;        // kernels run, with each fused group as one
    uint64_t plans_built, plans_reused;
    uint64_t concat_bytes; // that concat copied
    uint64_t peak_bytes;   // the most that its buffers and packed weights held at once
} ExecutorStats;
ExecutorStats executor_stats(const Executor *executor);
