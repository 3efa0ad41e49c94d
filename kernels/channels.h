// channels.h: the two passes that a batch norm and its gradient are made of, over [n, channels].
#ifndef KERNELS_CHANNELS_H
#define KERNELS_CHANNELS_H

#include "kernels/kernels.h"

typedef struct {
    size_t n, channels;
    const float *x, *dy; // [n, channels]; dy may be NULL
    const float *center; // [channels]
} Channels;

// sums: [2, channels] = the sums of dy, and of dy * (x - center). If there is no dy, x - center
// stands in for it.
bool cpu_channel_sums(const Cpu *cpu, const Channels *from, float *sums);

// For each channel; `dy` is not read if there is no dy.
typedef struct {
    const float *x, *one, *dy;
} ChannelFactors;

// y = (x - center) * factors.x + factors.one + dy * factors.dy. y may be x or dy.
void cpu_channel_blend(const Cpu *cpu, const Channels *from, const ChannelFactors *factors,
                       float *y);

#endif
