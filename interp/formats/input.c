// input.c: files that are open for reading, and the tensors that lie in them.
#include "interp/formats/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interp/formats/environment.h"
#include "interp/store/store.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are read without swapping");

static int open_nameless_file(const char *folder) {
    char *path = format_string("%s/nnl-XXXXXX", folder);
    int descriptor = path ? mkostemp(path, O_CLOEXEC) : -1;
    if (descriptor >= 0) unlink(path);
    free(path);
    return descriptor;
}

static bool copy_stream(Input *input, int stream, const char *folder, Error *err) {
    char buffer[1 << 16];
    for (;;) {
        ssize_t got = read(stream, buffer, sizeof buffer);
        if (got == 0) return true;
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return fail_errno(err, "cannot read %s", input->name);
        for (ssize_t done = 0, wrote = 0; done < got; done += wrote) {
            wrote = write(input->descriptor, buffer + done, (size_t)(got - done));
            if (wrote < 0) return fail_errno(err, "cannot hold %s in %s", input->name, folder);
        }
        input->size += (uint64_t)got;
    }
}

// Puts a temporary copy in place of a stream, which cannot be read twice or out of order.
static bool spool(Input *input, Error *err) {
    const char *folder = environment("TMPDIR");
    if (!folder) folder = "/tmp";
    int stream = input->descriptor;
    input->descriptor = open_nameless_file(folder);
    bool ok = input->descriptor >= 0 ? copy_stream(input, stream, folder, err)
                                     : fail_errno(err, "cannot hold %s in %s", input->name, folder);
    close(stream);
    return ok;
}

static bool measure(Input *input, Error *err) {
    struct stat status;
    if (input->descriptor < 0 || fstat(input->descriptor, &status) != 0)
        return fail_errno(err, "cannot open %s", input->name);
    if (S_ISDIR(status.st_mode)) return fail(err, "%s is a folder, not a file", input->name);
    if (!S_ISREG(status.st_mode)) return spool(input, err);
    input->size = (uint64_t)status.st_size;
    return true;
}

Input *input_open(const char *path, Error *err) {
    bool is_stdin = strcmp(path, "-") == 0;
    if (!is_stdin && store_recognizes(path)) { // to open and close it would drop our locks on it
        fail(err, "%s is an SQLite database, which cannot be read as a plain file", path);
        return NULL;
    }
    const char *name = is_stdin ? STANDARD_INPUT : path;
    Input *input = calloc(1, sizeof *input + strlen(name) + 1);
    if (!input) {
        fail_memory(err);
        return NULL;
    }
    input->refs = 1;
    memcpy(input->name, name, strlen(name) + 1);
    input->descriptor =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (measure(input, err)) return input;
    input_release(input);
    return NULL;
}

Input *input_retain(Input *input) {
    input->refs++;
    return input;
}

void input_release(Input *input) {
    if (!input || --input->refs > 0) return;
    if (input->descriptor >= 0) close(input->descriptor);
    free(input);
}

bool input_read(Input *input, uint64_t offset, size_t size, void *out, Error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(input->descriptor, (char *)out + done, size - done, (off_t)(offset + done));
        if (got == 0) return fail(err, "%s is cut short", input->name);
        if (got < 0 && errno != EINTR) return fail_errno(err, "cannot read %s", input->name);
        if (got > 0) done += (size_t)got;
    }
    return true;
}

bool input_check_size(const Input *input, uint64_t size, Error *err) {
    return input->size >= size ||
           fail(err, "%s is cut short: it has %ju bytes, and its header promises %ju", input->name,
                (uintmax_t)input->size, (uintmax_t)size);
}

typedef struct {
    Origin base;
    Input *input;
    uint64_t offset;
} Stored;

static bool stored_read(Origin *origin, size_t offset, size_t size, void *out, Error *err) {
    Stored *stored = (Stored *)origin;
    if (!input_read(stored->input, stored->offset + offset, size, out, err)) return false;
    uint8_t *bytes = out;
    if (origin->dtype == DTYPE_BOOL) // a file may spell true as any byte but 0
        for (size_t i = 0; i < size; i++) bytes[i] = bytes[i] != 0;
    return true;
}

static void stored_destroy(Origin *origin) {
    input_release(((Stored *)origin)->input);
    free(origin);
}

Origin *input_origin(Input *input, uint64_t offset, DType dtype, const Shape *shape, Error *err) {
    Stored *stored = malloc(sizeof *stored);
    if (!stored) {
        fail_memory(err);
        return NULL;
    }
    *stored =
        (Stored){{1, dtype, *shape, stored_read, stored_destroy}, input_retain(input), offset};
    return &stored->base;
}
