// utf8.c: reading and writing UTF-8.
#include "lang/base/utf8.h"

size_t utf8_count(const char *bytes, size_t length) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++) count += !utf8_is_continuation(bytes[i]);
    return count;
}

size_t utf8_offset(const char *bytes, size_t length, size_t index) {
    for (size_t i = 0; i < length; i++)
        if (!utf8_is_continuation(bytes[i]) && index-- == 0) return i;
    return length;
}

size_t utf8_decode(const char *bytes, size_t length, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000}; // by length
    if (length == 0) return 0;
    uint32_t code = (unsigned char)bytes[0];
    size_t size = code < 0x80 ? 1 : code < 0xC0 ? 0 : code < 0xE0 ? 2 : code < 0xF0 ? 3 : 4;
    if (size == 0 || size > length || code > 0xF4) return 0;
    if (size > 1) code &= 0x7FU >> size;
    for (size_t i = 1; i < size; i++) {
        if (!utf8_is_continuation(bytes[i])) return 0;
        code = code << 6 | ((unsigned char)bytes[i] & 0x3F);
    }
    if (code < smallest[size] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return 0;
    *code_point = code;
    return size;
}

size_t utf8_valid_length(const char *bytes, size_t length) {
    size_t done = 0, size = 0;
    uint32_t code_point = 0;
    while ((size = utf8_decode(bytes + done, length - done, &code_point))) done += size;
    return done;
}

void text_add_code_point(Text *text, uint32_t code_point) {
    static const unsigned char lead[] = {0, 0, 0xC0, 0xE0, 0xF0}; // by length
    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6) bytes[i] = 0x80 | (code_point & 0x3F);
    bytes[0] = (unsigned char)(lead[size] | code_point);
    text_add_bytes(text, bytes, size);
}
