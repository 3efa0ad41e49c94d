// blocks.h: one block of the q8 or the q4 encoding, for encoding.c.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { BLOCK_LENGTH = 32, Q8_BYTES = 2 + BLOCK_LENGTH, Q4_BYTES = 2 + BLOCK_LENGTH / 2 };

void q8_decode(float values[BLOCK_LENGTH], const uint8_t *block);
void q4_decode(float values[BLOCK_LENGTH], const uint8_t *block);

// These return false if a value is not finite, or needs a larger scale than f16 has.
bool q8_encode(uint8_t *block, const float values[BLOCK_LENGTH]);
bool q4_encode(uint8_t *block, const float values[BLOCK_LENGTH]);
