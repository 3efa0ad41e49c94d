// fft.h: the discrete Fourier transform of real signals, of any length, in O(n log n).
#ifndef KERNELS_FFT_H
#define KERNELS_FFT_H

#include "kernels/kernels.h"

// Transforms `frames` signals of n >= 1 contiguous points, which start `x_stride` apart and may
// overlap. y: [frames, n / 2 + 1, 2] gets real and imaginary parts, unscaled, as from NumPy's rfft.
bool cpu_rfft(const Cpu *cpu, size_t frames, size_t n, float *y, const float *x,
              ptrdiff_t x_stride);

#endif
