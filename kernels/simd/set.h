// set.h: the tables of one kernel set. Each is defined by the file of the same name.
#ifndef KERNELS_SIMD_SET_H
#define KERNELS_SIMD_SET_H

#include "kernels/leaves.h"
#include "kernels/simd/vec.h"

// A set may have a variant with VNNI, for which only integer.c and set.c are compiled again.
#ifdef WITH_VNNI
#define VARIANT_NAME JOINED(ISA_NAME, vnni)
#else
#define VARIANT_NAME ISA_NAME
#endif
#define VARIANT(name) JOINED(name, VARIANT_NAME)

extern const Elementwise EXPORTED(elementwise);
extern const MatmulLeaves EXPORTED(matmul);
extern const NarrowLeaves EXPORTED(narrow);
extern const IntegerLeaves VARIANT(integer);
extern const AttentionLeaves EXPORTED(attention);
extern const RowLeaves EXPORTED(rows);
extern const WindowLeaves EXPORTED(window);
extern const WinogradLeaves EXPORTED(winograd);
extern const FftLeaves EXPORTED(fft);

void EXPORTED(multiply_indexed)(const Indexed *product); // in indexed.c, for the table of matmul.c
void EXPORTED(convolve_depthwise)(const Patch *patch);   // in depthwise.c, for that of window.c
void EXPORTED(attend_shared)(const SharedKeys *all); // in attention_few.c, for that of attention.c

_Static_assert((int)PANEL_WIDTH <= (int)MAX_PANEL_WIDTH, "drivers keep panels on the stack");

#endif
