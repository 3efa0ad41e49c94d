// npz.c: libzip does the writing. It pulls each array from one callback, and pushes the archive
// into another.
#include "interp/formats/npz.h"

#include <stdio.h>
#include <string.h>
#include <zip.h>

#include "interp/formats/npy.h"
#include "lang/base/output.h"

#define EXTENSION ".npy"

static bool read_array(Archive *archive, size_t index, TensorSet *set, Error *err) {
    const char *file = archive_name(archive, index);
    char *name = strndup(file, strlen(file) - strlen(EXTENSION));
    if (!name) return fail_memory(err);
    Input *member = archive_member(archive, index, err);
    bool ok = member && tensor_set_add(set, name, npy_read(member, err), err);
    input_release(member);
    free(name);
    return ok;
}

bool npz_read(Archive *archive, TensorSet *set, Error *err) {
    for (size_t i = 0; i < archive_count(archive); i++)
        if (ends_with(archive_name(archive, i), EXTENSION) && !read_array(archive, i, set, err))
            return false;
    return true;
}

// ---- Writing

enum { PIECE_SIZE = 4 << 20 };

typedef struct {
    const char *path;
    FILE *file;
    zip_error_t error; // what libzip is told
    bool failed;       // `err` has the real cause
    Error *err;

    char *piece; // of the array that is being written: libzip asks for a few kilobytes at a time
    size_t piece_start, piece_end;
} Writer;

typedef struct {
    Writer *writer;
    Origin *tensor;
    Text header;
    size_t position;
} Array;

static zip_int64_t give_up(Writer *writer) {
    writer->failed = true;
    zip_error_set(&writer->error, ZIP_ER_INTERNAL, 0);
    return -1;
}

static zip_int64_t copy_some(void *out, size_t room, const char *bytes, size_t count) {
    if (count > room) count = room;
    memcpy(out, bytes, count);
    return (zip_int64_t)count;
}

static zip_int64_t pull_array(const Array *array, void *out, size_t room) {
    Writer *writer = array->writer;
    Origin *tensor = array->tensor;
    if (array->position < array->header.length) {
        writer->piece_end = writer->piece_start = 0;
        return copy_some(out, room, array->header.bytes + array->position,
                         array->header.length - array->position);
    }
    size_t at = array->position - array->header.length, left = origin_bytes(tensor) - at;
    if (at == writer->piece_end && left > 0) {
        size_t size = left < PIECE_SIZE ? left : PIECE_SIZE;
        if (!tensor->read(tensor, at, size, writer->piece, writer->err)) return give_up(writer);
        writer->piece_start = at;
        writer->piece_end = at + size;
    }
    return copy_some(out, room, writer->piece + (at - writer->piece_start), writer->piece_end - at);
}

static zip_int64_t serve_array(void *context, void *data, zip_uint64_t length,
                               zip_source_cmd_t command) {
    Array *array = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&array->writer->error, data, length);
    case ZIP_SOURCE_OPEN: array->position = 0; return 0;
    case ZIP_SOURCE_READ: {
        zip_int64_t got = pull_array(array, data, length);
        if (got > 0) array->position += (size_t)got;
        return got;
    }
    case ZIP_SOURCE_STAT: {
        zip_stat_t *status = data;
        status->size = array->header.length + origin_bytes(array->tensor);
        status->mtime = 631152000; // in 1990, so that equal tensors make equal files
        status->valid |= ZIP_STAT_SIZE | ZIP_STAT_MTIME;
        return sizeof *status;
    }
    default: return 0;
    }
}

static zip_int64_t fail_writing(Writer *writer) {
    fail_errno(writer->err, "cannot write %s", writer->path);
    return give_up(writer);
}

static zip_int64_t serve_file(void *context, void *data, zip_uint64_t length,
                              zip_source_cmd_t command) {
    Writer *writer = context;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&writer->error, data, length);
    case ZIP_SOURCE_STAT: // there is no old archive to read
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE:
        return fwrite(data, 1, length, writer->file) == length ? (zip_int64_t)length
                                                               : fail_writing(writer);
    case ZIP_SOURCE_SEEK_WRITE:
        return fseeko(writer->file, seek->offset, seek->whence) == 0 ? 0 : fail_writing(writer);
    case ZIP_SOURCE_TELL_WRITE: return ftello(writer->file);
    default: return 0;
    }
}

static bool fail_zip(const Writer *writer, zip_t *zip) {
    return !writer->failed &&
           fail(writer->err, "cannot write %s: %s", writer->path, zip_strerror(zip));
}

static bool add_array(Writer *writer, zip_t *zip, const NamedTensor *named, Array *array) {
    *array = (Array){.writer = writer, .tensor = npy_storable(named->origin, writer->err)};
    if (!array->tensor) return false;
    npy_add_header(&array->header, array->tensor);
    char *name = array->header.failed ? NULL : format_string("%s" EXTENSION, named->name);
    if (!name) return fail_memory(writer->err);
    zip_source_t *source = zip_source_function(zip, serve_array, array);
    zip_int64_t index = source ? zip_file_add(zip, name, source, ZIP_FL_ENC_GUESS) : -1;
    free(name);
    if (index < 0) zip_source_free(source);
    return (index >= 0 && zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) == 0) ||
           fail_zip(writer, zip);
}

static bool write_arrays(Writer *writer, const TensorSet *set) {
    Array *arrays = calloc(set->count, sizeof *arrays);
    if (!arrays) return fail_memory(writer->err);
    zip_source_t *source = zip_source_function_create(serve_file, writer, NULL);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_TRUNCATE, NULL) : NULL;
    if (!zip) zip_source_free(source);
    bool ok = zip || fail_memory(writer->err);
    for (size_t i = 0; ok && i < set->count; i++)
        ok = add_array(writer, zip, &set->items[i], &arrays[i]);
    ok = ok && (zip_close(zip) == 0 || fail_zip(writer, zip));
    if (!ok && zip) zip_discard(zip);
    for (size_t i = 0; i < set->count; i++) {
        origin_release(arrays[i].tensor);
        text_free(&arrays[i].header);
    }
    free(arrays);
    return ok;
}

static bool write_archive(Output *out, const char *path, const TensorSet *set, Error *err) {
    static const char empty[22] = "PK\x05\x06"; // libzip would write no file at all
    if (set->count == 0) return output_write(out, empty, sizeof empty, err);
    if (!output_temporary(out)) return fail(err, "cannot write %s: it is not a plain file", path);
    Writer writer = {.path = path, .file = fopen(output_temporary(out), "r+be"), .err = err};
    if (!writer.file) return fail_errno(err, "cannot write %s", path);
    writer.piece = malloc(PIECE_SIZE);
    bool ok = writer.piece ? write_arrays(&writer, set) : fail_memory(err);
    if (fclose(writer.file) != 0 && ok) ok = fail_errno(err, "cannot write %s", path);
    free(writer.piece);
    return ok;
}

bool npz_write(const char *path, const TensorSet *set, Error *err) {
    Output *out = output_open(path, true, err);
    if (out && write_archive(out, path, set, err)) return output_commit(out, err);
    output_abandon(out);
    return false;
}
