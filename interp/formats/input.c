// input.c: files that are open for reading, and the tensors that lie in them.
#include "interp/formats/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interp/formats/environment.h"
#include "interp/store/store.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are read without swapping");

// ---- Files on disk

static bool file_read(Input *input, uint64_t offset, size_t size, void *out, Error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(input->descriptor, (char *)out + done, size - done, (off_t)(offset + done));
        if (got == 0) return fail(err, "%s is cut short", input->name);
        if (got < 0 && errno != EINTR) return fail_errno(err, "cannot read %s", input->name);
        if (got > 0) done += (size_t)got;
    }
    return true;
}

static void file_close(Input *input) {
    if (input->descriptor >= 0) close(input->descriptor);
}

static Input *file_new(const char *name, Error *err) {
    Input *input = input_new(sizeof *input, name, err);
    if (!input) return NULL;
    input->read = file_read;
    input->close = file_close;
    return input;
}

static const char *temporary_folder(void) {
    const char *folder = environment("TMPDIR");
    return folder ? folder : "/tmp";
}

Input *input_temporary(const char *name, Error *err) {
    Input *input = file_new(name, err);
    if (!input) return NULL;
    char *path = format_string("%s/nnl-XXXXXX", temporary_folder());
    bool ok = path && (input->descriptor = mkostemp(path, O_CLOEXEC)) >= 0;
    if (ok)
        unlink(path);
    else
        fail_errno(err, "cannot hold %s in %s", name, temporary_folder());
    free(path);
    if (ok) return input;
    input_release(input);
    return NULL;
}

bool input_append(Input *input, const void *bytes, size_t count, Error *err) {
    for (size_t done = 0; done < count;) {
        ssize_t wrote = write(input->descriptor, (const char *)bytes + done, count - done);
        if (wrote < 0 && errno != EINTR)
            return fail_errno(err, "cannot hold %s in %s", input->name, temporary_folder());
        if (wrote > 0) done += (size_t)wrote;
    }
    input->size += count;
    return true;
}

// A stream cannot be read twice or out of order, so a copy takes its place.
static Input *copy_stream(const Input *stream, Error *err) {
    Input *copy = input_temporary(stream->name, err);
    char buffer[1 << 16];
    for (bool ok = copy != NULL; ok;) {
        ssize_t got = read(stream->descriptor, buffer, sizeof buffer);
        if (got == 0) return copy;
        ok = got > 0 ? input_append(copy, buffer, (size_t)got, err)
                     : errno == EINTR || fail_errno(err, "cannot read %s", stream->name);
    }
    input_release(copy);
    return NULL;
}

Input *input_open(const char *path, Error *err) {
    bool is_stdin = strcmp(path, "-") == 0;
    if (!is_stdin && store_recognizes(path)) { // to open and close it would drop our locks on it
        fail(err, "%s is an SQLite database, which cannot be read as a plain file", path);
        return NULL;
    }
    Input *input = file_new(is_stdin ? STANDARD_INPUT : path, err), *copy = NULL;
    if (!input) return NULL;
    input->descriptor =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (input->descriptor < 0 || fstat(input->descriptor, &status) != 0) {
        fail_errno(err, "cannot open %s", input->name);
    } else if (S_ISDIR(status.st_mode)) {
        fail(err, "%s is a folder, not a file", input->name);
    } else if (S_ISREG(status.st_mode)) {
        input->size = (uint64_t)status.st_size;
        return input;
    } else {
        copy = copy_stream(input, err);
    }
    input_release(input);
    return copy;
}

// ---- Inputs of any kind

void *input_new(size_t size, const char *name, Error *err) {
    Input *input = calloc(1, size + strlen(name) + 1);
    if (!input) {
        fail_memory(err);
        return NULL;
    }
    input->refs = 1;
    input->descriptor = -1;
    input->name = memcpy((char *)input + size, name, strlen(name) + 1);
    return input;
}

Input *input_retain(Input *input) {
    input->refs++;
    return input;
}

void input_release(Input *input) {
    if (!input || --input->refs > 0) return;
    if (input->close) input->close(input);
    free(input);
}

bool input_read(Input *input, uint64_t offset, size_t size, void *out, Error *err) {
    if (offset > input->size || size > input->size - offset)
        return fail(err, "%s is cut short", input->name);
    return size == 0 || input->read(input, offset, size, out, err);
}

bool input_check_size(const Input *input, uint64_t size, Error *err) {
    return input->size >= size ||
           fail(err, "%s is cut short: it has %ju bytes, and its header promises %ju", input->name,
                (uintmax_t)input->size, (uintmax_t)size);
}

typedef struct {
    Input base;
    const char *bytes;
} MemoryInput;

static bool memory_read(Input *input, uint64_t offset, size_t size, void *out, Error *err) {
    (void)err;
    memcpy(out, ((MemoryInput *)input)->bytes + offset, size);
    return true;
}

Input *input_of_bytes(const char *name, const void *bytes, size_t size, Error *err) {
    MemoryInput *input = input_new(sizeof *input, name, err);
    if (!input) return NULL;
    input->bytes = bytes;
    input->base.size = size;
    input->base.read = memory_read;
    return &input->base;
}

bool input_check_growth(const Input *input, uint64_t unpacked, Error *err) {
    enum { ALWAYS_ALLOWED = 1000000000, MAX_GROWTH = 100 };
    return unpacked <= ALWAYS_ALLOWED || unpacked / MAX_GROWTH <= input->size ||
           fail(err, "%s unpacks to over 1 GB and over %d times its size, which is past the limit",
                input->name, MAX_GROWTH);
}

bool input_has_extension(const Input *input, const char *extension) {
    size_t end = strlen(input->name), length = strlen(extension);
    if (ends_with(input->name, ".gz")) end -= strlen(".gz");
    return end >= length && strncasecmp(input->name + end - length, extension, length) == 0;
}

// ---- Tensors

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
