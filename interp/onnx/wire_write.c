// wire_write.c: the three encodings that ONNX files need.
#include "interp/onnx/wire_write.h"

#include <string.h>

static void add_varint(Text *message, uint64_t value) {
    uint8_t bytes[10];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7) bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    text_add_bytes(message, bytes, count);
}

static void add_key(Text *message, int field, WireType type) {
    add_varint(message, (uint64_t)field << 3 | type);
}

void wire_add_integer(Text *message, int field, int64_t value) {
    add_key(message, field, WIRE_VARINT);
    add_varint(message, (uint64_t)value);
}

void wire_add_float(Text *message, int field, float value) {
    add_key(message, field, WIRE_FIXED32);
    text_add_bytes(message, &value, sizeof value);
}

void wire_add_header(Text *message, int field, uint64_t length) {
    add_key(message, field, WIRE_BYTES);
    add_varint(message, length);
}

void wire_add_string(Text *message, int field, const char *string) {
    wire_add_header(message, field, strlen(string));
    text_add(message, string);
}

void wire_add_message(Text *message, int field, Text *inner) {
    wire_add_header(message, field, inner->length);
    text_add_bytes(message, text_string(inner), inner->length);
    message->failed |= inner->failed;
    text_free(inner);
}
