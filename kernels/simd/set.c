// set.c: one kernel set, as dispatch.c finds it.
#include "kernels/simd/set.h"

#define QUOTED(isa) QUOTED_WORD(isa)
#define QUOTED_WORD(isa) #isa

const Kernels VARIANT(kernels) = {
    .name = QUOTED(VARIANT_NAME),
    .elementwise = &EXPORTED(elementwise),
    .matmul = &EXPORTED(matmul),
    .narrow = &EXPORTED(narrow),
    .integer = &VARIANT(integer),
    .attention = &EXPORTED(attention),
    .rows = &EXPORTED(rows),
    .window = &EXPORTED(window),
    .winograd = &EXPORTED(winograd),
    .fft = &EXPORTED(fft),
};
