// op.h: what an op is, and what its `run` may ask for. docs/graph.md tells how to add one.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/kernels.h"
#include "lang/graph/node.h"

typedef struct Job Job;
typedef struct Builder Builder;
typedef struct Backward Backward;

typedef enum {
    OP_GENERAL,
    OP_VIEW,      // shares its input's buffer when it can
    OP_POINTWISE, // is a Pointwise, which may run in a chain with others
    OP_PRODUCT,   // takes a Tail; its inputs are x, a weight and, if there are just three, a bias
} OpKind;

struct Op {
    const char *name;
    OpKind kind;
    int bias_axis;      // of a product's result; negative counts from the end
    size_t params_size; // of the struct that its nodes carry

    // Gives `job->out` its elements. It is never called for an empty result.
    bool (*run)(Job *job);
    double (*flops)(const Node *node); // NULL for an op that only moves data

    // Builds the gradients of the inputs out of other nodes. If it is NULL, asking for a gradient
    // through a float result of the op is an error that names it.
    void (*grad)(Builder *b, const Backward *back);
};

// One node's step in the backward pass. The node may have been computed, and so have lost its op
// and its inputs: take them from here.
//
//     static void mul_grad(Builder *b, const Backward *back) {
//         for (int i = 0; i < 2; i++)
//             if (back->wanted[i]) back->dx[i] = build_mul(b, back->dy, back->inputs[1 - i]);
//     }
struct Backward {
    const Op *op;
    const void *params;
    Node *const *inputs;
    size_t input_count;
    Node *y;  // the result. Using it, or an input, keeps its elements until the backward pass
    Node *dy; // the gradient of the result, with its dtype and shape

    const bool *wanted; // for each input. At least one is, and only floats ever are

    // For `grad` to fill, where wanted; one that is left NULL is zero. Each is then summed over the
    // axes along which its input was broadcast, and cast to the input's dtype.
    Node **dx;

    // The gradient that the first input has from its other uses so far, or NULL. An op that reads a
    // small part of it may take this, leaving NULL, and add to it in place.
    Node **earlier;
};

// The elementwise work that has been fused on to the end of a product. Any node may be NULL.
typedef struct {
    Node *scale; // for a convolution alone: a factor for each channel, which comes before `bias`
    Node *bias, *residual;
    Node *low, *high; // of ACTIVATION_CLAMP
    Activation activation;
    bool residual_first;
} Tail;

Epilogue tail_activation(const Tail *tail); // all of its epilogue that is no tensor

enum { JOB_MAX_TEMPORARIES = 8 };

// One run of one op, or of a fused group. Its inputs have been computed, with any strides.
struct Job {
    const Cpu *cpu; // NULL when small integer tensors are computed at once
    Heap *heap;     // likewise
    Error *err;
    const Node *node;
    const void *params;
    Tensor *out;       // has its dtype and shape
    bool keeps_inputs; // a gradient may need them, so none may be written over

    Tail tail;                   // for a product
    const struct Packed *packed; // if set, it stands in for a product's weight or a lookup's table
    Job *before;                 // a convolution that makes this one's x, and is left to it to run
    Node *const *chain;          // for pointwise ops that run as one; they end with `node`
    size_t chain_length;
    AxisOrder order;       // of the result's memory: see job_follow()
    uint64_t concat_bytes; // what concat copied

    int temporary_count;
    Buffer *temporaries[JOB_MAX_TEMPORARIES];
};

static inline const Tensor *job_input(const Job *job, size_t index) {
    return &job->node->inputs[index]->value;
}

// Runs the node's op unless the result is empty, and frees the job's temporaries. After a failure
// the result has no buffer, and the error has the node's site.
bool job_run(Job *job);

// Ways to give the result a buffer: a new row-major one; that of a tensor, leaving the strides to
// the caller; or that of an input which is laid out as the result and which nobody else will read
// again. `uses` is how many references to the input die with this job.
bool job_allocate(Job *job);
void job_share(Job *job, const Tensor *tensor);
bool job_reuse(Job *job, const Node *input, int uses);

// Makes the result a row-major copy of the input for the op to change, in place if it can.
bool job_overwrite(Job *job, const Node *input);

// For an op whose every element comes from the same place in broadcast inputs. Its result follows
// the first of them that is as large and fills a block of memory, so channels that are last stay
// last. Then the others give it a buffer, and read an input, in that order.
void job_follow(Job *job, Node *const *inputs, size_t count);
bool job_allocate_in_order(Job *job);
bool job_reuse_in_order(Job *job, const Node *input, int uses);
void job_read(const Job *job, const Tensor *input, Reader *reader);

// All of those, with a new buffer and a reader for each input of the job's node.
bool job_elementwise(Job *job, Reader *readers);

// These give memory that lasts as long as the job, and copy only when they must.
void *job_scratch(Job *job, size_t size);
const void *job_elements(Job *job, const Tensor *tensor); // row-major
bool job_reshape(Job *job, const Tensor *tensor, const Shape *shape, Tensor *view);

void job_copy(const Job *job, const Tensor *to, const Tensor *from); // of one dtype and shape

// Adds a run of values to sums that are `step` apart. Both have the result's dtype: f32, f64 or
// i64.
void job_accumulate(const Job *job, void *sums, int64_t step, const void *values, int64_t count);

void job_parallel(const Job *job, int64_t count, int64_t cost, PoolTask *task, void *context);

// Calls `task` for each block of the result, on all threads. `cost` is for one element.
typedef void BlockTask(void *context, int64_t first, size_t count, void *out);
void job_blocks(const Job *job, int64_t cost, BlockTask *task, void *context);

// Allocates a product's result, and describes its bias and its tail to the kernel.
bool job_epilogue(Job *job, Epilogue *epilogue);

// For Op.flops: one for each element of the result, or of the first input.
double flops_per_output(const Node *node);
double flops_per_input(const Node *node);
