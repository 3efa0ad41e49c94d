// files.c: `load` goes by a file's content, and `save` by its extension.
#include "interp/builtins/files.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "interp/builtins/audio.h"
#include "interp/builtins/image.h"
#include "interp/builtins/json.h"
#include "interp/builtins/table.h"
#include "interp/builtins/tokens.h"
#include "interp/formats/access.h"
#include "interp/formats/gzip.h"
#include "interp/formats/idx.h"
#include "interp/formats/image.h"
#include "interp/formats/kind.h"
#include "interp/formats/npy.h"
#include "interp/formats/tensor_file.h"
#include "interp/formats/text_file.h"
#include "interp/tokenizer/tokenizer.h"
#include "lang/base/output.h"

// ---- Between nodes and origins

typedef struct {
    Origin base;
    Vm *vm;
    Node *node;
} Computed;

static bool computed_read(Origin *origin, size_t offset, size_t size, void *out, Error *err) {
    Computed *computed = (Computed *)origin;
    const void *elements = NULL;
    if (!vm_elements(computed->vm, computed->node, &elements)) {
        if (err != vm_error(computed->vm)) *err = *vm_error(computed->vm);
        return false;
    }
    if (size) memcpy(out, (const char *)elements + offset, size);
    return true;
}

static void computed_destroy(Origin *origin) {
    node_release(((Computed *)origin)->node);
    free(origin);
}

Origin *origin_of_node(Vm *vm, Node *node) {
    Origin *origin = node_origin(node);
    if (origin) return origin_retain(origin);
    Computed *computed = malloc(sizeof *computed);
    if (!computed) {
        fail_memory(vm_error(vm));
        return NULL;
    }
    *computed = (Computed){
        {1, node->dtype, node->shape, computed_read, computed_destroy}, vm, node_retain(node)};
    return &computed->base;
}

bool map_of_tensors(Graph *graph, const TensorSet *set, Value *out, Error *err) {
    if (!map_new(out, err)) return false;
    for (size_t i = 0; i < set->count; i++) {
        Node *node = node_of_origin(graph, set->items[i].origin, err);
        if (node && map_set_text(out->map, set->items[i].name, value_tensor(node), err)) continue;
        value_replace(out, value_none());
        return false;
    }
    return true;
}

// ---- Loading

// A lazy tensor keeps its file open, and a script may load thousands of small ones.
static Node *node_of_array(Graph *graph, Origin *array, Error *err) {
    enum { LAZY_BYTES = 16 << 20 };
    size_t size = origin_bytes(array);
    if (size >= LAZY_BYTES) return node_of_origin(graph, array, err);
    void *elements = malloc(size + 1);
    bool ok = elements ? array->read(array, 0, size, elements, err) : fail_memory(err);
    Node *node = ok ? node_of_data(graph, array->dtype, &array->shape, elements, err) : NULL;
    free(elements);
    return node;
}

bool load_array(Graph *graph, Origin *array, Value *out, Error *err) {
    Node *node = array ? node_of_array(graph, array, err) : NULL;
    origin_release(array);
    if (node) *out = value_tensor(node);
    return node != NULL;
}

// PyTorch saves a lone tensor with no name.
static bool load_tensors(Graph *graph, Input *input, FileKind kind, Value *out, Error *err) {
    TensorSet set = {0};
    bool ok = input_tensors(input, &set, err);
    if (ok && kind == FILE_PYTORCH && set.count == 1 && !*set.items[0].name)
        ok = load_array(graph, origin_retain(set.items[0].origin), out, err);
    else if (ok)
        ok = map_of_tensors(graph, &set, out, err);
    tensor_set_free(&set);
    return ok;
}

static bool load_text(Input *input, Value *out, Error *err) {
    Text text = {0};
    return input_text(input, &text, err) && string_from_text(VALUE_STR, &text, out, err);
}

static bool load_json(Input *input, Value *out, Error *err) {
    Text text = {0};
    if (!input_text(input, &text, err)) return false;
    if (is_tokenizer_json(text.bytes, text.length))
        return tokenizer_value(&text, false, out, err) || error_prefix(err, "%s", input->name);
    json_t *json = json_parse(text.bytes, text.length, input->name, err);
    bool ok = json && value_of_json(json, out, err);
    if (!json && !input_has_extension(input, ".json"))
        error_append(err, "; read_text reads it as plain text");
    json_decref(json);
    text_free(&text);
    return ok;
}

static bool load_input(Graph *graph, Input *input, int64_t sample_rate, Value *out, Error *err) {
    FileKind kind = FILE_UNKNOWN;
    if (!input_kind(input, &kind, err)) return false;
    switch (kind) {
    case FILE_NPY: return load_array(graph, npy_read(input, err), out, err);
    case FILE_IDX: return load_array(graph, idx_read(input, err), out, err);
    case FILE_PNG:
    case FILE_JPEG: return load_array(graph, image_read(input, 3, err), out, err);
    case FILE_TABLE: return table_load(graph, input, &(TableOptions){0}, out, err);
    case FILE_SAFETENSORS:
    case FILE_NPZ:
    case FILE_PYTORCH:
    case FILE_ZIP: return load_tensors(graph, input, kind, out, err);
    case FILE_AUDIO: return audio_load(graph, input, sample_rate, out, err);
    case FILE_JSON: return load_json(input, out, err);
    case FILE_TEXT: return load_text(input, out, err);
    default: return fail_kind(err, input->name, kind, "a file that `load` reads");
    }
}

bool value_load(Graph *graph, const char *path, int64_t sample_rate, Value *out, Error *err) {
    Input *input = input_open_unpacked(path, err);
    bool ok = input && load_input(graph, input, sample_rate, out, err);
    input_release(input);
    return ok;
}

// ---- Saving

static bool save_npy(Vm *vm, Value value, const char *path, Error *err) {
    if (value.type != VALUE_TENSOR)
        return fail(err, "a .npy file holds a tensor, not %s", value_described(value));
    Origin *origin = origin_of_node(vm, value.node);
    bool ok = origin && npy_write(path, origin, err);
    origin_release(origin);
    return ok;
}

static bool add_entry(Vm *vm, TensorSet *set, const MapEntry *entry, const char *extension,
                      Error *err) {
    if (!value_is_text(entry->key))
        return fail(err, "a tensor's name is a str, not %s", value_described(entry->key));
    const char *name = entry->key.string->bytes;
    if (strlen(name) != entry->key.string->length)
        return fail(err, "a tensor's name cannot hold a NUL");
    if (entry->value.type != VALUE_TENSOR)
        return fail(err, "a %s file holds only tensors, and '%s' is %s", extension, name,
                    value_described(entry->value));
    return tensor_set_add(set, name, origin_of_node(vm, entry->value.node), err);
}

static bool save_tensors(Vm *vm, Value value, const char *path, Error *err) {
    const char *extension = strrchr(path, '.');
    if (value.type != VALUE_MAP)
        return fail(err, "a %s file holds a map of tensors, not %s", extension,
                    value_described(value));
    TensorSet set = {0};
    bool ok = true;
    size_t at = 0;
    for (const MapEntry *entry; ok && (entry = map_next(value.map, &at));)
        ok = add_entry(vm, &set, entry, extension, err);
    ok = ok && tensor_file_write(path, &set, err);
    tensor_set_free(&set);
    return ok;
}

static bool save_json(Vm *vm, Value value, const char *path, Error *err) {
    const Text *tokenizer = tokenizer_source(value);
    if (tokenizer) return output_file(path, tokenizer->bytes, tokenizer->length, err);
    Text text = {0};
    bool ok = value_to_json(vm, value, (JsonStyle){.indent = 2}, &text);
    text_add(&text, "\n");
    ok = ok && (text.failed ? fail_memory(err) : output_file(path, text.bytes, text.length, err));
    text_free(&text);
    return ok;
}

bool value_save(Vm *vm, Value value, const char *path) {
    Error *err = vm_error(vm);
    if (has_extension(path, ".npy")) return save_npy(vm, value, path, err);
    if (is_tensor_file_name(path)) return save_tensors(vm, value, path, err);
    if (value_is_text(value))
        return output_file(path, value.string->bytes, value.string->length, err);
    if (has_extension(path, ".json")) return save_json(vm, value, path, err);
    const char *choices = value.type == VALUE_TENSOR ? ".npy or .json"
                          : value.type == VALUE_MAP  ? ".safetensors, .npz or .json"
                                                     : ".json";
    return fail(err, "cannot save %s as %s; end the name with %s", value_described(value), path,
                choices);
}

// ---- Builtins

// The call's first argument, if the script may read there, or NULL.
static const char *readable(Call *call) {
    const char *path = call->args[0].string->bytes;
    return access_check_read(call->host, path, call->err) ? path : NULL;
}

Input *open_argument(Call *call) {
    const char *path = readable(call);
    return path ? input_open_unpacked(path, call->err) : NULL;
}

static bool load(Call *call) {
    const char *path = readable(call);
    int64_t sample_rate = 0;
    return path && sample_rate_of(call->args[1], &sample_rate, call->err) &&
           value_load(call->graph, path, sample_rate, &call->result, call->err);
}

static bool read_text(Call *call) {
    const char *path = readable(call);
    Text text = {0};
    return path && read_text_file(path, &text, call->err) &&
           string_from_text(VALUE_STR, &text, &call->result, call->err);
}

static bool is_folder(Call *call) {
    const char *path = readable(call);
    struct stat status;
    if (path) call->result = value_bool(stat(path, &status) == 0 && S_ISDIR(status.st_mode));
    return path != NULL;
}

static bool exists(Call *call) {
    const char *path = readable(call);
    if (path) call->result = value_bool(access(path, F_OK) == 0);
    return path != NULL;
}

static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool add_path(List *list, const char *folder, const char *name, Error *err) {
    Text text = {0};
    Value path;
    text_format(&text, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
    return string_from_text(VALUE_PATH, &text, &path, err) && list_push(list, path, err);
}

static bool list_files(Call *call) {
    const char *folder = readable(call);
    if (!folder) return false;
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, by_name);
    if (count < 0) return fail_errno(call->err, "cannot list %s", folder);
    bool ok = list_new((size_t)count, &call->result, call->err);
    for (int i = 0; i < count; i++) {
        ok = ok && add_path(call->result.list, folder, entries[i]->d_name, call->err);
        free(entries[i]);
    }
    free((void *)entries);
    return ok;
}

static bool make_folder(Call *call) {
    const char *folder = call->args[0].string->bytes;
    struct stat status;
    if (!*folder) return fail(call->err, "a folder needs a name");
    if (!access_check_read(call->host, folder, call->err)) return false;
    // In this order, another process may make the folder at any moment.
    bool may_write = access_check_write(call->host, folder, call->err);
    if (stat(folder, &status) == 0)
        return S_ISDIR(status.st_mode) || fail(call->err, "%s is a file, not a folder", folder);
    if (!may_write) return false;
    char *inside = format_string("%s/", folder);
    bool ok = inside ? make_parents(inside, call->err) : fail_memory(call->err);
    free(inside);
    return ok;
}

static bool compression_ratio(Call *call) {
    const String *text = call->args[0].string;
    uLongf size = compressBound(text->length);
    Bytef *packed = malloc(size);
    bool ok = packed && compress(packed, &size, (const Bytef *)text->bytes, text->length) == Z_OK;
    free(packed);
    call->result = value_float((double)text->length / (double)size);
    return ok || fail_memory(call->err);
}

static const Builtin file_builtins[] = {
    {"load(file: path, sample_rate: int | none = 16000)",
     "Reads a file by its content: .npy, IDX, audio or an image as a tensor; .safetensors, .npz or "
     "a PyTorch checkpoint as a map of tensors; CSV as a map of columns; tokenizer.json as a "
     "tokenizer, other JSON as plain values, and text as a str. Any may be gzipped.",
     load, NULL},
    {"read_text(file: path) -> str", "A file's text, whatever it looks like.", read_text, NULL},
    {"is_folder(file: path) -> bool", "Whether the path leads to a folder.", is_folder, NULL},
    {"exists(file: path) -> bool", "Whether there is such a file or folder.", exists, NULL},
    {"list_files(folder: path) -> list[path]",
     "The paths of the files and folders in a folder, sorted, without the hidden ones.", list_files,
     NULL},
    {"make_folder(folder: path)", "Makes a folder and those above it, unless they are there.",
     make_folder, NULL},
    {"compression_ratio(text: str) -> float",
     "How many times smaller zlib makes the text. Prose gives 1 to 2, and repeats give more.",
     compression_ratio, NULL},
    {0},
};

const Builtin *const file_families[] = {
    file_builtins,  json_builtins, audio_builtins, token_builtins, table_builtins,
    image_builtins, NULL};
