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
    BinaryKernel *add = kernels->binary[BINARY_ADD][VECTOR_VECTOR];
    size_t n = sums->n;
    float *x = sums->sums, *y = sums->y + sums->offset;
    const float *residual = epilogue->residual ? epilogue->residual + sums->offset : NULL;
    bool activates = epilogue->activation != ACTIVATION_NONE;
    bool adds_first = residual && activates && epilogue->residual_first;
    bool adds_last = residual && !adds_first;

    if (epilogue->bias) {
        const float *bias = epilogue->bias + sums->bias_index;
        add(n, activates || residual ? x : y, x, bias);
    }
    if (adds_first) add(n, x, x, residual);
    if (activates) activate(kernels, epilogue, n, adds_last ? x : y, x);
    if (adds_last) add(n, y, x, residual);
    if (!epilogue->bias && !activates && !residual) memcpy(y, x, n * sizeof *y);
}

// Whether the activation is none, or only keeps its input within bounds.
static bool only_clamps(const Epilogue *epilogue) {
    if (epilogue->activation == ACTIVATION_CLAMP)
        return !isnan(epilogue->low) && !isnan(epilogue->high);
    return epilogue->activation == ACTIVATION_NONE || epilogue->activation == ACTIVATION_RELU;
}

Finish epilogue_start(const Epilogue *epilogue) {
    Finish finish = finish_adding(epilogue_adds_last(epilogue) ? NULL : epilogue->residual);
    finish.scale = epilogue->scale;
    finish.bias = epilogue->bias;
    if (epilogue->activation == ACTIVATION_RELU) finish.low = 0;
    if (epilogue->activation == ACTIVATION_CLAMP && only_clamps(epilogue)) {
        finish.low = epilogue->low;
        finish.high = epilogue->high;
    }
    return finish;
}

bool epilogue_has_rest(const Epilogue *epilogue) {
    return !only_clamps(epilogue) || epilogue_adds_last(epilogue);
}

void epilogue_rest(const Elementwise *kernels, const Epilogue *epilogue, size_t n, float *y,
                   ptrdiff_t offset) {
    y += offset;
    if (!only_clamps(epilogue)) activate(kernels, epilogue, n, y, y);
    if (epilogue_adds_last(epilogue))
        kernels->binary[BINARY_ADD][VECTOR_VECTOR](n, y, y, epilogue->residual + offset);
}
