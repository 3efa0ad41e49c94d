// rows.c: softmax and the norms, a row at a time.
#include "kernels/rows.h"

#include <math.h>

#include "kernels/leaves.h"

typedef struct Rows Rows;
struct Rows {
    const Kernels *kernels;
    void (*run)(const Rows *rows, float *y, const float *x);
    size_t n;
    float *y;
    const float *x, *gain, *bias;
    float epsilon;
    const float *dy; // in a backward pass, where y is the gradient that it makes
};

static void softmax(const Rows *rows, float *y, const float *x) {
    const RowLeaves *leaves = rows->kernels->rows;
    float scale = (float)(1 / leaves->exp_sum(rows->n, y, x, leaves->max(rows->n, x)));
    rows->kernels->elementwise->binary[BINARY_MUL][VECTOR_SCALAR](rows->n, y, y, &scale);
}

// Subtracts in two steps, since a large maximum would swallow the logarithm.
static void log_softmax(const Rows *rows, float *y, const float *x) {
    BinaryKernel *subtract = rows->kernels->elementwise->binary[BINARY_SUB][VECTOR_SCALAR];
    float max = rows->kernels->rows->max(rows->n, x);
    float log_sum = (float)log(rows->kernels->rows->exp_sum(rows->n, NULL, x, max));
    subtract(rows->n, y, x, &max);
    subtract(rows->n, y, y, &log_sum);
}

static void layer_norm(const Rows *rows, float *y, const float *x) {
    const RowLeaves *leaves = rows->kernels->rows;
    float mean = (float)(leaves->sum(rows->n, x) / (double)rows->n);
    leaves->normalize(rows->n, y, x, mean, rows->gain, rows->bias, rows->epsilon);
}

static void rms_norm(const Rows *rows, float *y, const float *x) {
    rows->kernels->rows->normalize(rows->n, y, x, 0, rows->gain, NULL, rows->epsilon);
}

static const float *row_of_dy(const Rows *rows, const float *dx) {
    return rows->dy + (dx - rows->y);
}

static void softmax_backward(const Rows *rows, float *dx, const float *y) {
    rows->kernels->rows->softmax_backward(rows->n, dx, row_of_dy(rows, dx), y);
}

static void log_softmax_backward(const Rows *rows, float *dx, const float *y) {
    rows->kernels->rows->log_softmax_backward(rows->n, dx, row_of_dy(rows, dx), y);
}

static void layer_norm_backward(const Rows *rows, float *dx, const float *x) {
    rows->kernels->rows->normalize_backward(rows->n, dx, row_of_dy(rows, dx), x, true, rows->gain,
                                            rows->epsilon);
}

static void rms_norm_backward(const Rows *rows, float *dx, const float *x) {
    rows->kernels->rows->normalize_backward(rows->n, dx, row_of_dy(rows, dx), x, false, rows->gain,
                                            rows->epsilon);
}

static void run_rows(void *context, size_t begin, size_t end, int thread) {
    const Rows *rows = context;
    (void)thread;
    for (size_t i = begin; i < end; i++)
        rows->run(rows, rows->y + i * rows->n, rows->x + i * rows->n);
}

static void for_rows(const Cpu *cpu, size_t count, Rows rows) {
    rows.kernels = cpu->kernels;
    if (rows.n > 0) pool_for(cpu->pool, count, 3 * rows.n, run_rows, &rows);
}

void cpu_softmax(const Cpu *cpu, size_t rows, size_t n, float *y, const float *x) {
    for_rows(cpu, rows, (Rows){.run = softmax, .n = n, .y = y, .x = x});
}

void cpu_log_softmax(const Cpu *cpu, size_t rows, size_t n, float *y, const float *x) {
    for_rows(cpu, rows, (Rows){.run = log_softmax, .n = n, .y = y, .x = x});
}

void cpu_layer_norm(const Cpu *cpu, size_t rows, size_t n, float *y, const float *x,
                    const float *gain, const float *bias, float epsilon) {
    for_rows(cpu, rows, (Rows){.run = layer_norm, n, y, x, gain, bias, epsilon});
}

void cpu_rms_norm(const Cpu *cpu, size_t rows, size_t n, float *y, const float *x,
                  const float *gain, float epsilon) {
    for_rows(cpu, rows, (Rows){.run = rms_norm, n, y, x, gain, NULL, epsilon});
}

void cpu_softmax_backward(const Cpu *cpu, size_t rows, size_t n, float *dx, const float *dy,
                          const float *y) {
    for_rows(cpu, rows, (Rows){.run = softmax_backward, n, dx, y, .dy = dy});
}

void cpu_log_softmax_backward(const Cpu *cpu, size_t rows, size_t n, float *dx, const float *dy,
                              const float *y) {
    for_rows(cpu, rows, (Rows){.run = log_softmax_backward, n, dx, y, .dy = dy});
}

void cpu_layer_norm_backward(const Cpu *cpu, size_t rows, size_t n, float *dx, const float *dy,
                             const float *x, const float *gain, float epsilon) {
    for_rows(cpu, rows, (Rows){.run = layer_norm_backward, n, dx, x, gain, NULL, epsilon, dy});
}

void cpu_rms_norm_backward(const Cpu *cpu, size_t rows, size_t n, float *dx, const float *dy,
                           const float *x, const float *gain, float epsilon) {
    for_rows(cpu, rows, (Rows){.run = rms_norm_backward, n, dx, x, gain, NULL, epsilon, dy});
}
