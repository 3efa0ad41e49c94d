// narrowing.h: reads a weight from its origin straight into a packed form smaller than f32.
#pragma once

#include "interp/ops/op.h"
#include "kernels/narrow.h"

// Packs a leaf that has an origin, as an [out, in] weight: in its encoding, or else in f16 or bf16
// if one of them holds it exactly. Gives NULL for any other, and may then have loaded the leaf.
bool pack_narrow(Job *job, Node *weight, Packed **packed);
