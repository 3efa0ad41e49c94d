// rows.h: softmax, norms and reductions over contiguous tensors.
#ifndef KERNELS_ROWS_H
#define KERNELS_ROWS_H

#include "kernels/kernels.h"

// In these four, x and y are [rows, n], and y may be x. `gain` and `bias` are [n], or NULL.
void cpu_softmax(const Cpu *cpu, size_t rows, size_t n, float *y, const float *x);
void cpu_log_softmax(const Cpu *cpu, size_t rows, size_t n, float *y, const float *x);
void cpu_layer_norm(const Cpu *cpu, size_t rows, size_t n, float *y, const float *x,
                    const float *gain, const float *bias, float epsilon);
void cpu_rms_norm(const Cpu *cpu, size_t rows, size_t n, float *y, const float *x,
                  const float *gain, float epsilon);

// The gradients of their x, from dy, which is that of y. dx may be dy.
void cpu_softmax_backward(const Cpu *cpu, size_t rows, size_t n, float *dx, const float *dy,
                          const float *y);
void cpu_log_softmax_backward(const Cpu *cpu, size_t rows, size_t n, float *dx, const float *dy,
                              const float *y);
void cpu_layer_norm_backward(const Cpu *cpu, size_t rows, size_t n, float *dx, const float *dy,
                             const float *x, const float *gain, float epsilon);
void cpu_rms_norm_backward(const Cpu *cpu, size_t rows, size_t n, float *dx, const float *dy,
                           const float *x, const float *gain, float epsilon);

// Over no elements these give 0, NaN, -infinity and infinity. NaN wins a maximum or a minimum.
typedef enum { REDUCE_SUM, REDUCE_MEAN, REDUCE_MAX, REDUCE_MIN } Reduction;

// x: [outer, n, inner] to y: [outer, inner]. The error of a sum hardly grows with n.
bool cpu_reduce(const Cpu *cpu, Reduction reduction, size_t outer, size_t n, size_t inner, float *y,
                const float *x);

// The same shapes, with n at least 1. Gives the index of the first NaN, or else of the first
// maximum (REDUCE_MAX) or minimum (REDUCE_MIN).
void cpu_arg_reduce(const Cpu *cpu, Reduction reduction, size_t outer, size_t n, size_t inner,
                    int64_t *y, const float *x);

#endif
