// epilogue.c: bias, activation and residual, as elementwise passes over sums in the L1 cache.
#include <string.h>

#include "kernels/product.h"

static void activate(const Elementwise *kernels, const Epilogue *epilogue, size_t n, float *y,
                     float *x) {
    static const Unary functions[ACTIVATION_COUNT] = {
        [ACTIVATION_RELU] = UNARY_RELU,           [ACTIVATION_GELU] = UNARY_GELU,
        [ACTIVATION_GELU_TANH] = UNARY_GELU_TANH, [ACTIVATION_SILU] = UNARY_SILU,
        [ACTIVATION_SIGMOID] = UNARY_SIGMOID,     [ACTIVATION_TANH] = UNARY_TANH,
    };
    if (epilogue->activation == ACTIVATION_CLAMP) {
        kernels->binary[BINARY_MAX][VECTOR_SCALAR](n, x, x, &epilogue->low);
        kernels->binary[BINARY_MIN][VECTOR_SCALAR](n, y, x, &epilogue->high);
    } else {
        kernels->unary[functions[epilogue->activation]](n, y, x);
    }
}

// Only the last pass writes to y, so the residual may be there.
void epilogue_apply(const Elementwise *kernels, const Epilogue *epilogue, const Sums *sums) {
    BinaryKernel *const *add = kernels->binary[BINARY_ADD];
    size_t n = sums->n;
    float *x = sums->sums, *y = sums->y + sums->offset;
    const float *residual = epilogue->residual ? epilogue->residual + sums->offset : NULL;
    bool activates = epilogue->activation != ACTIVATION_NONE;
    bool adds_first = residual && activates && epilogue->residual_first;
    bool adds_last = residual && !adds_first;

    if (epilogue->bias) {
        const float *bias = epilogue->bias + sums->bias_index;
        add[sums->bias_operands](n, activates || residual ? x : y, x, bias);
    }
    if (adds_first) add[VECTOR_VECTOR](n, x, x, residual);
    if (activates) activate(kernels, epilogue, n, adds_last ? x : y, x);
    if (adds_last) add[VECTOR_VECTOR](n, y, x, residual);
    if (!epilogue->bias && !activates && !residual) memcpy(y, x, n * sizeof *y);
}
