// tensor_file.c: picks the reader or the writer for a file of named tensors.
#include "interp/formats/tensor_file.h"

#include "interp/formats/gzip.h"
#include "interp/formats/npz.h"
#include "interp/formats/safetensors.h"

#define WANTED "a .safetensors, .npz or PyTorch file"

bool kind_holds_tensors(FileKind kind) {
    return kind == FILE_SAFETENSORS || kind == FILE_NPZ || kind == FILE_PYTORCH || kind == FILE_ZIP;
}

static bool read_archive(Input *input, TensorSet *set, Error *err) {
    Archive *archive = archive_open(input, err);
    size_t before = set->count;
    bool ok = archive && npz_read(archive, set, err) &&
              (set->count > before || archive_count(archive) == 0 ||
               fail_kind(err, input->name, FILE_ZIP, WANTED));
    archive_release(archive);
    return ok;
}

bool input_tensors(Input *input, TensorSet *set, Error *err) {
    FileKind kind = FILE_UNKNOWN;
    if (!input_kind(input, &kind, err)) return false;
    if (!kind_holds_tensors(kind)) return fail_kind(err, input->name, kind, WANTED);
    if (kind == FILE_SAFETENSORS) return safetensors_read(input, set, err);
    return read_archive(input, set, err);
}

bool tensor_file_read(const char *path, TensorSet *set, Error *err) {
    Input *input = input_open_unpacked(path, err);
    bool ok = input && input_tensors(input, set, err);
    input_release(input);
    return ok;
}

bool is_tensor_file_name(const char *path) {
    return has_extension(path, ".safetensors") || has_extension(path, ".npz");
}

bool tensor_file_write(const char *path, const TensorSet *set, Error *err) {
    return has_extension(path, ".npz") ? npz_write(path, set, err)
                                       : safetensors_write(path, set, err);
}
