// job.c: memory and threads for an op's run.
#include <assert.h>
#include <math.h>
#include <string.h>

#include "interp/ops/op.h"
#include "kernels/copy.h"

bool job_run(Job *job) {
    job->params = job->node->params;
    bool ok = shape_elements(&job->out->shape) == 0 ? job_allocate(job) : job->node->op->run(job);
    for (Job *part = job; part; part = part->before)
        while (part->temporary_count > 0)
            buffer_release(part->temporaries[--part->temporary_count]);
    if (ok) return true;
    tensor_clear(job->out);
    return error_locate(job->err, job->node->site);
}

bool job_allocate(Job *job) { return tensor_allocate(job->out, job->heap, job->err); }

void job_share(Job *job, const Tensor *tensor) {
    job->out->buffer = buffer_retain(tensor->buffer);
    job->out->data = tensor->data;
}

static bool may_overwrite(const Job *job, const Node *input, int uses) {
    const Tensor *tensor = &input->value;
    return !job->keeps_inputs && input->refs == uses && tensor->buffer->refs == 1 &&
           tensor->dtype == job->out->dtype && shape_equal(&tensor->shape, &job->out->shape);
}

bool job_reuse(Job *job, const Node *input, int uses) {
    if (!may_overwrite(job, input, uses) || !tensor_is_contiguous(&input->value)) return false;
    job_share(job, &input->value);
    tensor_set_row_major(job->out);
    return true;
}

static bool lies_in_order(const Tensor *tensor, AxisOrder order) {
    Tensor sorted = tensor_permute(tensor, order);
    return tensor_is_contiguous(&sorted);
}

void job_follow(Job *job, Node *const *inputs, size_t count) {
    job->order = ROW_MAJOR;
    for (size_t i = 0; i < count; i++) {
        const Tensor *input = &inputs[i]->value;
        if (!shape_equal(&input->shape, &job->out->shape)) continue;
        job->order = tensor_order(input);
        if (lies_in_order(input, job->order)) return;
    }
}

bool job_allocate_in_order(Job *job) {
    if (!job_allocate(job)) return false;
    tensor_set_order(job->out, job->order);
    return true;
}

bool job_reuse_in_order(Job *job, const Node *input, int uses) {
    if (!may_overwrite(job, input, uses) || !lies_in_order(&input->value, job->order)) return false;
    job_share(job, &input->value);
    tensor_set_order(job->out, job->order);
    return true;
}

void job_read(const Job *job, const Tensor *input, Reader *reader) {
    if (memcmp(&job->order, &ROW_MAJOR, sizeof job->order) == 0) {
        reader_start(reader, input, &job->out->shape);
        return;
    }
    Tensor whole = tensor_expand(input, &job->out->shape),
           sorted = tensor_permute(&whole, job->order);
    reader_start(reader, &sorted, &sorted.shape);
}

bool job_elementwise(Job *job, Reader *readers) {
    job_follow(job, job->node->inputs, job->node->input_count);
    for (size_t i = 0; i < job->node->input_count; i++)
        job_read(job, job_input(job, i), &readers[i]);
    return job_allocate_in_order(job);
}

bool job_overwrite(Job *job, const Node *input) {
    if (job_reuse(job, input, 1)) return true;
    if (!job_allocate(job)) return false;
    job_copy(job, job->out, &input->value);
    return true;
}

void *job_scratch(Job *job, size_t size) {
    assert(job->temporary_count < JOB_MAX_TEMPORARIES);
    Buffer *buffer = buffer_new(job->heap, size);
    if (!buffer) {
        fail_memory(job->err);
        return NULL;
    }
    job->temporaries[job->temporary_count++] = buffer;
    return buffer->bytes;
}

const void *job_elements(Job *job, const Tensor *tensor) {
    if (tensor_is_contiguous(tensor)) return tensor->data;
    Tensor copy = *tensor;
    copy.data = job_scratch(job, tensor_bytes(tensor));
    if (!copy.data) return NULL;
    tensor_set_row_major(&copy);
    job_copy(job, &copy, tensor);
    return copy.data;
}

bool job_reshape(Job *job, const Tensor *tensor, const Shape *shape, Tensor *view) {
    view->dtype = tensor->dtype;
    view->shape = *shape;
    view->data = tensor->data;
    if (tensor_restride(view, tensor)) return true;
    tensor_set_row_major(view);
    view->data = (char *)job_elements(job, tensor);
    return view->data != NULL;
}

static void copy_one_by_one(const Tensor *to, const Tensor *from) {
    Reader target, source;
    reader_start(&target, to, &to->shape);
    reader_start(&source, from, &from->shape);
    for (int64_t i = 0, count = shape_elements(&to->shape); i < count; i++)
        reader_copy(&source, i, 1, to->data + reader_offset(&target, i));
}

void job_copy(const Job *job, const Tensor *to, const Tensor *from) {
    if (!job->cpu) {
        copy_one_by_one(to, from);
        return;
    }
    Copy copy = {.element_size = dtype_size(to->dtype),
                 .rank = to->shape.rank,
                 .to = to->data,
                 .from = from->data};
    for (int axis = 0; axis < copy.rank; axis++) {
        copy.shape[axis] = (size_t)to->shape.size[axis];
        copy.to_strides[axis] = to->stride[axis];
        copy.from_strides[axis] = from->stride[axis];
    }
    cpu_copy(job->cpu, &copy);
}

void job_accumulate(const Job *job, void *sums, int64_t step, const void *values, int64_t count) {
    DType dtype = job->out->dtype;
    if (dtype == DTYPE_F32 && step == 1 && count > 1) {
        job->cpu->kernels->elementwise->binary[BINARY_ADD][VECTOR_VECTOR]((size_t)count, sums, sums,
                                                                          values);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        if (dtype == DTYPE_F32)
            ((float *)sums)[i * step] += ((const float *)values)[i];
        else if (dtype == DTYPE_F64)
            ((double *)sums)[i * step] += ((const double *)values)[i];
        else
            ((uint64_t *)sums)[i * step] += ((const uint64_t *)values)[i];
    }
}

void job_parallel(const Job *job, int64_t count, int64_t cost, PoolTask *task, void *context) {
    if (job->cpu && count > 1)
        pool_for(job->cpu->pool, (size_t)count, (size_t)cost, task, context);
    else
        task(context, 0, (size_t)count, 0);
}

typedef struct {
    BlockTask *task;
    void *context;
    char *out;
    int64_t count, width;
} Blocks;

static void run_blocks(void *context, size_t begin, size_t end, int thread) {
    (void)thread;
    const Blocks *blocks = context;
    for (size_t block = begin; block < end; block++) {
        int64_t first = (int64_t)block * BLOCK_SIZE;
        blocks->task(blocks->context, first, block_length(first, blocks->count),
                     blocks->out + first * blocks->width);
    }
}

void job_blocks(const Job *job, int64_t cost, BlockTask *task, void *context) {
    const Tensor *out = job->out;
    Blocks blocks = {task, context, out->data, shape_elements(&out->shape),
                     (int64_t)dtype_size(out->dtype)};
    job_parallel(job, block_count(blocks.count), cost * BLOCK_SIZE, run_blocks, &blocks);
}

static float bound(const Node *node, float otherwise) {
    return node ? *(const float *)node->value.data : otherwise;
}

Epilogue tail_activation(const Tail *tail) {
    return (Epilogue){.activation = tail->activation,
                      .low = bound(tail->low, -INFINITY),
                      .high = bound(tail->high, INFINITY),
                      .residual_first = tail->residual_first};
}

bool job_epilogue(Job *job, Epilogue *epilogue) {
    const Tail *tail = &job->tail;
    *epilogue = tail_activation(tail);
    const Node *bias = job->node->input_count == 3 ? job->node->inputs[2] : tail->bias;
    if (bias) {
        epilogue->bias = job_elements(job, &bias->value);
        if (!epilogue->bias) return false;
    }
    if (!tail->residual) return job_allocate(job);

    // A residual that must be copied to be contiguous may as well be copied into the result.
    const Tensor *residual = &tail->residual->value;
    bool contiguous = tensor_is_contiguous(residual);
    if (!job_reuse(job, tail->residual, 1) && !job_allocate(job)) return false;
    if (!contiguous) job_copy(job, job->out, residual);
    epilogue->residual = (const float *)(contiguous ? residual->data : job->out->data);
    return true;
}

double flops_per_output(const Node *node) { return (double)shape_elements(&node->shape); }
double flops_per_input(const Node *node) { return flops_per_output(node->inputs[0]); }
