// mutate.h: changes to an input that keep its form, so that a fuzzer gets past the parser.
#pragma once

#include "lang/base/array.h"
#include "lang/base/table.h"
#include "lang/base/text.h"

typedef struct {
    uint64_t state;
} Dice;

// From 0 to sides - 1.
static inline size_t roll(Dice *dice, size_t sides) { return hash_mix(++dice->state) % sides; }

#define PICK(dice, choices) (choices)[roll(dice, COUNT_OF(choices))]

int64_t edgy_integer(Dice *dice); // a small one, or one beside a power of two

// Adds a changed copy of `old` to `out`.
typedef void Mutator(Dice *dice, const Text *old, Text *out);

Mutator mutate_words;    // of a script or JSON: numbers, names, strings, brackets and lines
Mutator mutate_protobuf; // a field at any depth, with the lengths around it put right
