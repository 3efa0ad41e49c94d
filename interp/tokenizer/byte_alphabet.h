// byte_alphabet.h: how a byte-level vocabulary spells bytes, with one printable character for each.
//
// A byte that prints in Latin-1 is itself. The other 68 are U+0100 and up, so a space is "Ġ".
#pragma once

#include <stdint.h>

static inline uint32_t character_of_byte(uint8_t byte) {
    if (byte <= ' ') return 0x100 + byte;
    if (byte >= 0x7F && byte <= 0xA0) return 0x121 + byte - 0x7F;
    return byte == 0xAD ? 0x143 : byte;
}

// Gives -1 for a character outside the alphabet.
static inline int byte_of_character(uint32_t code) {
    if (code < 0x100) return character_of_byte((uint8_t)code) == code ? (int)code : -1;
    if (code < 0x121) return (int)code - 0x100;
    if (code < 0x143) return (int)code - 0x121 + 0x7F;
    return code == 0x143 ? 0xAD : -1;
}
