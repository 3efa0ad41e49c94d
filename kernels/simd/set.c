// set.c: one kernel set, as dispatch.c finds it.
#include "kernels/simd/set.h"

#define QUOTED(isa) QUOTED_WORD(isa)
#define QUOTED_WORD(isa) #isa

const Kernels EXPORTED(kernels) = {
    .name = QUOTED(ISA_NAME),
    .elementwise = &EXPORTED(elementwise),
    .matmul = &EXPORTED(matmul),
    .narrow = &EXPORTED(narrow),
    .integer = &EXPORTED(integer),
    .attention = &EXPORTED(attention),
    .rows = &EXPORTED(rows),
    .window = &EXPORTED(window),
    .winograd = &EXPORTED(winograd),
    .fft = &EXPORTED(fft),
};
