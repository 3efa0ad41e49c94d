// tensor_files.c: the readers of tensor files, and `load`, which leads to all the others too.
//
// An input is a file, or is made into one where lengths and checksums would block the way:
//
//     {HEADER}\nDATA                    a .safetensors or .npy file with that header
//     --- NAME\nBYTES--- NAME\nBYTES    a zip archive of those members
#include <string.h>
#include <zip.h>

#include "interp/builtins/files.h"
#include "interp/formats/gzip.h"
#include "interp/formats/idx.h"
#include "interp/formats/npy.h"
#include "interp/formats/tensor_file.h"
#include "tests/fuzz/target.h"

#define FILE_NAME "input"
#define MEMBER "--- "

// `start` and the length of the header, in `width` bytes, go before it.
static void add_framed(const char *start, size_t start_size, size_t width, const char *bytes,
                       size_t size, Text *out) {
    if (*bytes == '{') {
        uint64_t length = strcspn(bytes, "\n");
        length += bytes[length] == '\n';
        text_add_bytes(out, start, start_size);
        text_add_bytes(out, &length, width);
    }
    text_add_bytes(out, bytes, size);
}

static void add_npy(const char *bytes, size_t size, Text *out) {
    add_framed("\x93NUMPY\2\0", 8, sizeof(uint32_t), bytes, size, out);
}

static void add_member(zip_t *zip, const char *name, const char *bytes, size_t size) {
    Text content = {0};
    add_npy(bytes, size, &content);
    if (content.length == 0) text_free(&content); // libzip takes over only what is not empty
    zip_source_t *source = zip_source_buffer(zip, content.bytes, content.length, true);
    zip_int64_t index = zip_file_add(zip, name, source, 0);
    if (index < 0) zip_source_free(source);
    if (index >= 0 && size % 8) zip_set_file_compression(zip, (size_t)index, ZIP_CM_STORE, 0);
}

static void put_archive(const char *at, const char *end) {
    zip_t *zip = zip_open(FILE_NAME, ZIP_CREATE, NULL);
    require(zip);
    while (at < end) {
        char name[64] = {0};
        at += strlen(MEMBER);
        for (size_t i = 0; at < end && *at++ != '\n' && i + 1 < sizeof name; i++) name[i] = at[-1];
        const char *next = memmem(at, (size_t)(end - at), MEMBER, strlen(MEMBER));
        if (!next) next = end;
        add_member(zip, name, at, (size_t)(next - at));
        at = next;
    }
    if (zip_close(zip) != 0) zip_discard(zip);
}

// Reads the start of a tensor in two pieces, and its last element.
static bool read_elements(Origin *tensor, Error *err) {
    char piece[4096];
    size_t size = origin_bytes(tensor), width = dtype_size(tensor->dtype);
    size_t start = size < sizeof piece ? size : sizeof piece;
    return size == 0 || (tensor->read(tensor, 0, width, piece, err) &&
                         tensor->read(tensor, width, start - width, piece, err) &&
                         tensor->read(tensor, size - width, width, piece, err));
}

// Takes the input, or without one opens the file.
static bool read_set(Input *input, Error *err) {
    TensorSet set = {0};
    Text notes = {0};
    bool ok =
        input ? input_tensors(input, &set, err) : tensor_file_weights(FILE_NAME, &set, &notes, err);
    for (size_t i = 0; ok && i < set.count; i++) ok = read_elements(set.items[i].origin, err);
    tensor_set_free(&set);
    text_free(&notes);
    input_release(input);
    return ok;
}

static bool read_array(Input *input, Origin *read(Input *, Error *), Error *err) {
    Origin *tensor = input ? read(input, err) : NULL;
    bool ok = tensor && read_elements(tensor, err);
    origin_release(tensor);
    input_release(input);
    return ok;
}

static bool run_safetensors(const char *bytes, size_t size, Error *err) {
    Text file = {0};
    add_framed("", 0, sizeof(uint64_t), bytes, size, &file);
    bool ok = read_set(input_of_bytes(FILE_NAME, file.bytes, file.length, err), err);
    text_free(&file);
    return ok;
}

static bool run_pickle(const char *bytes, size_t size, Error *err) {
    if (starts_with(bytes, MEMBER))
        put_archive(bytes, bytes + size);
    else
        put_file(FILE_NAME, bytes, size);
    return read_set(NULL, err);
}

static bool run_npy(const char *bytes, size_t size, Error *err) {
    if (starts_with(bytes, MEMBER) || starts_with(bytes, "PK")) return run_pickle(bytes, size, err);
    Text file = {0};
    add_npy(bytes, size, &file);
    bool ok = read_array(input_of_bytes(FILE_NAME, file.bytes, file.length, err), npy_read, err);
    text_free(&file);
    return ok;
}

static bool run_idx(const char *bytes, size_t size, Error *err) {
    if (!*bytes) return read_array(input_of_bytes(FILE_NAME, bytes, size, err), idx_read, err);
    put_file(FILE_NAME, bytes, size);
    return read_array(input_open_unpacked(FILE_NAME, err), idx_read, err);
}

// Only its name tells a table from text.
static bool run_load(const char *bytes, size_t size, Error *err) {
    const char *name = starts_with(bytes, "id") ? FILE_NAME ".csv" : FILE_NAME;
    put_file(name, bytes, size);
    Value value = value_none();
    Model *model = shared_model();
    bool ok = value_load(vm_graph(model->vm), name, DEFAULT_SAMPLE_RATE, &value, err) &&
              show_value(model, value);
    value_release(value);
    return ok;
}

const Target safetensors_target = {"safetensors", run_safetensors, .mutate = mutate_words},
             pickle_target = {.name = "pickle", .run = run_pickle},
             npy_target = {"npy", run_npy, .mutate = mutate_words},
             idx_target = {.name = "idx", .run = run_idx},
             load_target = {.name = "load", .run = run_load};
