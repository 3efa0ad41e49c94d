// epilogue.h: what a matrix product or a convolution does to its sums while they are in cache.
#ifndef KERNELS_EPILOGUE_H
#define KERNELS_EPILOGUE_H

#include <stdbool.h>

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_GELU,
    ACTIVATION_GELU_TANH,
    ACTIVATION_SILU,
    ACTIVATION_SIGMOID,
    ACTIVATION_TANH,
    ACTIVATION_CLAMP,
    ACTIVATION_COUNT
} Activation;

// y = activation(sum + bias) + residual. All zero, it leaves the sums as they are.
typedef struct {
    const float *bias; // NULL, or one for each column of a product or channel of a convolution
    Activation activation;
    float low, high;       // the bounds of ACTIVATION_CLAMP
    const float *residual; // NULL, or laid out just as y is; it may be y itself
    bool residual_first;   // y = activation(sum + bias + residual) instead, as in a ResNet
    const float *scale;    // NULL, or for a convolution a factor for each channel's sum
} Epilogue;

// Whether there is a residual with an activation before it.
static inline bool epilogue_adds_last(const Epilogue *epilogue) {
    return epilogue->residual && epilogue->activation != ACTIVATION_NONE &&
           !epilogue->residual_first;
}

#endif
