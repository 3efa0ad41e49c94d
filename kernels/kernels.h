// kernels.h: the kernel sets, one for each instruction set, and the leaf kernels that they export.
//
// A leaf kernel works on one thread over contiguous runs. It does not allocate or fail, and needs
// no alignment. Whole operations, which split their work among threads, take a Cpu: see matmul.h,
// narrow.h, conv.h, pooling.h, attention.h, rows.h, copy.h and fft.h. Those that can fail do so
// only when memory runs out. Everywhere, sizes may be zero, strides count elements, an output
// overlaps no input unless that is allowed in so many words, and results do not depend on the
// number of threads.
#ifndef KERNELS_KERNELS_H
#define KERNELS_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#include "kernels/pool.h"

typedef enum {
    UNARY_NEG,
    UNARY_ABS,
    UNARY_SIGN, // 0 for NaN, as in PyTorch
    UNARY_SQUARE,
    UNARY_RECIPROCAL,
    UNARY_SQRT,
    UNARY_RSQRT,
    UNARY_FLOOR,
    UNARY_CEIL,
    UNARY_ROUND, // halves go to even
    UNARY_TRUNC,
    UNARY_EXP,
    UNARY_EXPM1,
    UNARY_LOG,
    UNARY_LOG1P,
    UNARY_LOG2,
    UNARY_LOG10,
    UNARY_SIN,
    UNARY_COS,
    UNARY_TANH,
    UNARY_ERF,
    UNARY_SIGMOID,
    UNARY_RELU,
    UNARY_GELU,
    UNARY_GELU_TANH,
    UNARY_SILU,
    UNARY_COUNT
} Unary;

typedef enum {
    BINARY_ADD,
    BINARY_SUB,
    BINARY_MUL,
    BINARY_DIV,
    BINARY_MAX, // NaN if either is
    BINARY_MIN,
    BINARY_POW,
    // The gradients of activations: a, times the function's slope at b.
    BINARY_GATE, // of ReLU: 0 where b <= 0, whatever a is
    BINARY_GELU_GRAD,
    BINARY_GELU_TANH_GRAD,
    BINARY_SILU_GRAD,
    BINARY_COUNT
} Binary;

// Which operands of a binary kernel are runs of n elements, and which is a single element.
typedef enum { VECTOR_VECTOR, VECTOR_SCALAR, SCALAR_VECTOR, OPERANDS_COUNT } Operands;

// In both, y may be the very same run as an input.
typedef void UnaryKernel(size_t n, float *y, const float *x);
typedef void BinaryKernel(size_t n, float *y, const float *a, const float *b);

// A formula is a series of terms, each of which applies a cheap op to the result of the one before.
// Nothing is rounded otherwise than by the kernels above.
typedef enum {
    FORMULA_ADD,
    FORMULA_SUB,
    FORMULA_SUB_FROM, // y - x
    FORMULA_MUL,
    FORMULA_DIV,
    FORMULA_DIV_INTO, // y / x
    FORMULA_SQUARE,   // these two have no y
    FORMULA_SQRT,
} FormulaOp;

typedef struct {
    float *data;
    bool single; // one element stands for the whole run
} FormulaRun;

// op(x * x_factor, y * y_factor), where x, y and out are the numbers of runs.
typedef struct {
    FormulaOp op;
    int x;   // or -1, for the result of the term before
    int y;   // or -1
    int out; // -1, or a run that is not single, to keep the result in
    float x_factor, y_factor;
} FormulaTerm;

typedef struct {
    UnaryKernel *unary[UNARY_COUNT];
    BinaryKernel *binary[BINARY_COUNT][OPERANDS_COUNT];
    void (*formula)(size_t n, const FormulaRun *runs, size_t count, const FormulaTerm *terms);
    // Narrowing rounds to nearest, ties to even.
    void (*from_f16)(size_t n, float *y, const uint16_t *x);
    void (*to_f16)(size_t n, uint16_t *y, const float *x);
    void (*from_bf16)(size_t n, float *y, const uint16_t *x);
    void (*to_bf16)(size_t n, uint16_t *y, const float *x);
} Elementwise;

typedef struct {
    const char *name; // as in docs/kernels.md
    const Elementwise *elementwise;
    // The rest serves the whole operations, and is described in leaves.h.
    const struct MatmulLeaves *matmul;
    const struct NarrowLeaves *narrow;
    const struct IntegerLeaves *integer;
    const struct AttentionLeaves *attention;
    const struct RowLeaves *rows;
    const struct WindowLeaves *window;
    const struct WinogradLeaves *winograd;
    const struct FftLeaves *fft;
} Kernels;

// The sets that this CPU can run, best first, and NULL for an index past the last.
const Kernels *kernels_at(size_t index);

// The set called `name`, or the best if `name` is NULL or empty. NULL if there is no such set or
// this CPU cannot run it; kernels_at() lists the choices for the message.
const Kernels *kernels_find(const char *name);

// What a whole operation runs on. Whoever fills it in owns the pool.
typedef struct {
    const Kernels *kernels;
    Pool *pool;
} Cpu;

#endif
