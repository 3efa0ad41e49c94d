// fixture.c: checks and whole files.
#include "tests/fuzz/fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void report_fault(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

void put_file(const char *path, const void *bytes, size_t size) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(file >= 0 && write(file, bytes, size) == (ssize_t)size && close(file) == 0);
}

void get_file(const char *path, Text *bytes) {
    char piece[1 << 16];
    int file = open(path, O_RDONLY);
    for (ssize_t got; (got = read(file, piece, sizeof piece)) > 0;)
        text_add_bytes(bytes, piece, (size_t)got);
    require(file >= 0 && close(file) == 0 && !bytes->failed);
}

int lowest_free_descriptor(void) {
    int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}
