// tensor_file.c: picks the reader or the writer for a file of named tensors.
#include "interp/formats/tensor_file.h"

#include <sys/stat.h>

#include "interp/formats/gzip.h"
#include "interp/formats/npz.h"
#include "interp/formats/pytorch.h"
#include "interp/formats/safetensors.h"

#define WANTED "a .safetensors, .npz or PyTorch file"

bool kind_holds_tensors(FileKind kind) {
    return kind == FILE_SAFETENSORS || kind == FILE_NPZ || kind == FILE_PYTORCH || kind == FILE_ZIP;
}

static bool read_archive(Input *input, TensorSet *set, Text *notes, Error *err) {
    Archive *archive = archive_open(input, err);
    if (!archive) return false;
    size_t before = set->count;
    bool ok = (is_pytorch_archive(archive) ? pytorch_read(input, archive, set, notes, err)
                                           : npz_read(archive, set, err)) &&
              (set->count > before || archive_count(archive) == 0 ||
               fail_kind(err, input->name, FILE_ZIP, WANTED));
    archive_release(archive);
    return ok;
}

static bool read_any(Input *input, TensorSet *set, Text *notes, Error *err) {
    FileKind kind = FILE_UNKNOWN;
    char first = 0;
    if (!input_kind(input, &kind, err)) return false;
    if (!kind_holds_tensors(kind)) return fail_kind(err, input->name, kind, WANTED);
    if (kind == FILE_SAFETENSORS) return safetensors_read(input, set, err);
    if (!input_read(input, 0, 1, &first, err)) return false;
    bool is_zip = first == 'P';
    return is_zip ? read_archive(input, set, notes, err)
                  : pytorch_read(input, NULL, set, notes, err);
}

bool input_tensors(Input *input, TensorSet *set, Error *err) {
    return read_any(input, set, NULL, err);
}

bool tensor_file_weights(const char *path, TensorSet *set, Text *notes, Error *err) {
    Input *input = input_open_unpacked(path, err);
    bool ok = input && read_any(input, set, notes, err);
    input_release(input);
    return ok;
}

bool tensor_file_read(const char *path, TensorSet *set, Error *err) {
    return tensor_file_weights(path, set, NULL, err);
}

bool is_tensor_file(const char *path) {
    struct stat status;
    FileKind kind = FILE_UNKNOWN;
    Error ignored;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           file_kind(path, &kind, &ignored) && kind_holds_tensors(kind);
}

bool is_tensor_file_name(const char *path) {
    return has_extension(path, ".safetensors") || has_extension(path, ".npz");
}

bool tensor_file_write(const char *path, const TensorSet *set, Error *err) {
    return has_extension(path, ".npz") ? npz_write(path, set, err)
                                       : safetensors_write(path, set, err);
}
