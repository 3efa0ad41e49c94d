// formats_fixture.h: what the tests of file formats share.
#pragma once

#include "tests/unit/folder_fixture.h"

#include "lang/base/array.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static inline void write_bytes(const char *path, const void *bytes, size_t count) {
    FILE *file = fopen(path, "wb");
    ck_assert(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0);
}

static inline void write_string(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

// Returns the count of bytes, and puts a NUL after them.
static inline size_t read_bytes(const char *path, char *bytes, size_t capacity) {
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "there is no %s", path);
    size_t count = fread(bytes, 1, capacity - 1, file);
    bytes[count] = '\0';
    fclose(file);
    return count;
}

static inline bool file_exists(const char *path) { return access(path, F_OK) == 0; }
