// wire.c: the reader of the wire format.
#include "interp/onnx/wire.h"

#include <string.h>

static bool stop(Wire *wire, WireStatus status) {
    if (*wire->status == WIRE_OK) *wire->status = status;
    return false;
}

static bool take_varint(Wire *wire, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        if (wire->at == wire->end) return stop(wire, WIRE_CUT_SHORT);
        uint8_t byte = *wire->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return true;
    }
    return stop(wire, WIRE_MALFORMED);
}

static bool take_number(Wire *wire, WireType type, uint64_t *bits) {
    if (type == WIRE_VARINT) return take_varint(wire, bits);
    if (type != WIRE_FIXED32 && type != WIRE_FIXED64) return stop(wire, WIRE_MALFORMED);
    size_t size = type == WIRE_FIXED32 ? 4 : 8;
    if (wire_length(*wire) < size) return stop(wire, WIRE_CUT_SHORT);
    *bits = 0;
    memcpy(bits, wire->at, size);
    wire->at += size;
    return true;
}

bool wire_next(Wire *message, Field *field) {
    uint64_t key = 0, length = 0;
    if (*message->status != WIRE_OK || message->at == message->end || !take_varint(message, &key))
        return false;
    *field = (Field){.number = key >> 3, .type = (WireType)(key & 7), .bytes = *message};
    if (field->number == 0) return stop(message, WIRE_MALFORMED);
    if (field->type == WIRE_BYTES) {
        if (!take_varint(message, &length)) return false;
        if (length > wire_length(*message)) return stop(message, WIRE_CUT_SHORT);
        field->bytes.at = message->at;
        message->at += length;
    } else if (!take_number(message, field->type, &field->integer)) {
        return false;
    }
    field->bytes.end = message->at;
    return true;
}

bool wire_next_number(Field *field, WireType type, uint64_t *bits) {
    if (field->type != type && field->type != WIRE_BYTES)
        return stop(&field->bytes, WIRE_MALFORMED);
    return wire_length(field->bytes) > 0 && take_number(&field->bytes, type, bits);
}

float wire_float(uint64_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}
