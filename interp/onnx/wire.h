// wire.h: reads the wire format of protocol buffers, never past the bytes that it is given.
//
//     for (Field field; wire_next(&message, &field);)
//         if (field.number == 7) read_graph(field.bytes);
//     if (*message.status != WIRE_OK) ...
//
// A message and all those within it share one status, and after a fault they all seem to end.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } WireType;
typedef enum { WIRE_OK, WIRE_CUT_SHORT, WIRE_MALFORMED } WireStatus;

typedef struct {
    const uint8_t *at, *end;
    WireStatus *status;
} Wire;

typedef struct {
    uint64_t number;
    WireType type;
    uint64_t integer; // the bits of a number, or 0
    Wire bytes;       // of a string, a message or packed numbers; or those of the number
} Field;

static inline size_t wire_length(Wire wire) { return (size_t)(wire.end - wire.at); }

bool wire_next(Wire *message, Field *field);

// Takes the next number of a repeated field, whether that is packed or not.
bool wire_next_number(Field *field, WireType type, uint64_t *bits);

float wire_float(uint64_t bits);
