// read_tensor.c: finds the elements of a tensor: in the model's file, in lists of numbers there, or
// in a file of external data.
#include <string.h>
#include <sys/stat.h>

#include "interp/onnx/read.h"
#include "lang/syntax/number.h"

typedef struct {
    Wire message;
    Wire raw;           // `at` is NULL if there is no raw_data
    Field numbers;      // the last of the fields that list numbers
    size_t number_runs; // how many of those there are
    bool is_external;
    const char *location, *offset, *length;
} Elements;

// How a field lists numbers, if it does.
static bool lists_numbers(const Field *field, WireType *type) {
    *type = field->number == 4 ? WIRE_FIXED32 : field->number == 10 ? WIRE_FIXED64 : WIRE_VARINT;
    return *type != WIRE_VARINT || field->number == 5 || field->number == 7 || field->number == 11;
}

static bool read_sizes(OnnxReader *reader, Field field, Shape *shape) {
    for (uint64_t size = 0; wire_next_number(&field, WIRE_VARINT, &size);)
        if (!shape_append(shape, (int64_t)size, reader->model->err)) return false;
    return true;
}

static bool read_place(OnnxReader *reader, Wire message, Elements *elements) {
    const char *key = NULL, *value = NULL;
    if (!onnx_read_entry(reader, message, &key, &value)) return false;
    if (strcmp(key, "location") == 0) elements->location = value;
    if (strcmp(key, "offset") == 0) elements->offset = value;
    if (strcmp(key, "length") == 0) elements->length = value;
    return true;
}

static bool read_fields(OnnxReader *reader, Wire message, OnnxTensor *tensor, Elements *elements) {
    bool ok = true;
    WireType type = WIRE_VARINT;
    for (Field field; ok && wire_next(&message, &field);) {
        switch (field.number) {
        case 1: ok = read_sizes(reader, field, &tensor->shape); break;
        case 2: tensor->element = (int)(field.integer & INT32_MAX); break;
        case 8: ok = onnx_read_string(reader, field, &tensor->name); break;
        case 9: elements->raw = field.bytes; break;
        case 13: ok = read_place(reader, field.bytes, elements); break;
        case 14: elements->is_external = field.integer == 1; break;
        default:
            if (!lists_numbers(&field, &type)) break;
            elements->numbers = field;
            elements->number_runs++;
        }
    }
    return ok;
}

// ---- External data

static bool lies_under(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || length == 1);
}

static char *real_folder_of(const char *path) {
    const char *slash = strrchr(path, '/');
    char *folder = slash ? strndup(path, (size_t)(slash - path) + 1) : strdup(".");
    char *real = folder ? realpath(folder, NULL) : NULL;
    free(folder);
    return real;
}

// The hub's cache links every file of a model into one folder, so the data may lie there too.
static bool is_beside_model(const char *real_path, const char *model_path) {
    char *folder = real_folder_of(model_path), *real_model = realpath(model_path, NULL);
    char *blobs = real_model ? real_folder_of(real_model) : NULL;
    bool is_beside = (folder && lies_under(real_path, folder)) ||
                     (blobs && ends_with(blobs, "/blobs") && lies_under(real_path, blobs));
    free(folder);
    free(real_model);
    free(blobs);
    return is_beside;
}

static bool climbs(const char *location) {
    return location[0] == '/' || strcmp(location, "..") == 0 || starts_with(location, "../") ||
           ends_with(location, "/..") || strstr(location, "/../");
}

static Input *open_data_file(OnnxReader *reader, const char *location) {
    Error *err = reader->model->err;
    const char *model_path = reader->input->name, *slash = strrchr(model_path, '/');
    const char *path = onnx_format(reader->model, "%.*s%s",
                                   slash ? (int)(slash - model_path) + 1 : 0, model_path, location);
    if (!path) return NULL;
    char *real_path = climbs(location) ? NULL : realpath(path, NULL);
    struct stat status;
    Input *input = NULL;
    if (!real_path && !climbs(location))
        fail_errno(err, "cannot open its external data %s", path);
    else if (!real_path || !is_beside_model(real_path, model_path))
        fail(err, "its external data '%s' is outside the model's folder", location);
    else if (stat(real_path, &status) != 0 || !S_ISREG(status.st_mode))
        fail(err, "its external data %s is not a plain file", path);
    else
        input = input_open(real_path, err);
    free(real_path);
    if (!input || onnx_set(reader->model, &reader->data_files, location, input)) return input;
    input_release(input);
    return NULL;
}

static bool read_count(const char *text, const char *what, uint64_t *count, Error *err) {
    int64_t number = 0;
    if (!text) return true;
    if (read_integer(text, strlen(text), 10, &number) != NUMBER_OK || number < 0)
        return fail(err, "the %s of its external data is '%s'", what, text);
    *count = (uint64_t)number;
    return true;
}

static bool find_external(OnnxReader *reader, const Elements *elements, OnnxTensor *tensor,
                          uint64_t *length) {
    Error *err = reader->model->err;
    if (!elements->location) return fail(err, "its external data has no location");
    tensor->input = table_get(&reader->data_files, elements->location);
    if (!tensor->input) tensor->input = open_data_file(reader, elements->location);
    return tensor->input && read_count(elements->offset, "offset", &tensor->offset, err) &&
           read_count(elements->length, "length", length, err) &&
           input_check_size(tensor->input, tensor->offset + *length, err);
}

// ---- Data in the model's file

// Each number holds one element in its low bytes.
static Origin *decode_numbers(Wire message, DType dtype, const Shape *shape, Error *err) {
    size_t wanted = (size_t)shape_elements(shape), size = dtype_size(dtype), count = 0;
    size_t room = wanted < wire_length(message) ? wanted : wire_length(message);
    uint8_t *data = malloc(room * size + 1);
    WireType type = WIRE_VARINT;
    uint64_t bits = 0;
    for (Field field; data && wire_next(&message, &field);) {
        for (; lists_numbers(&field, &type) && wire_next_number(&field, type, &bits); count++) {
            if (dtype == DTYPE_BOOL) bits = bits != 0;
            if (count < room) memcpy(data + count * size, &bits, size);
        }
    }
    if (data && count == wanted) return origin_of_memory(dtype, shape, data, err);
    if (data)
        fail(err, "it has %zu elements, but its shape is %s", count, shape_show(shape).text);
    else
        fail_memory(err);
    free(data);
    return NULL;
}

static Origin *find_elements(OnnxReader *reader, const Elements *elements, DType dtype,
                             OnnxTensor *tensor) {
    Error *err = reader->model->err;
    uint64_t wanted = (uint64_t)shape_elements(&tensor->shape) * dtype_size(dtype), length = wanted;
    Wire bytes = elements->raw;
    if (!bytes.at && dtype == DTYPE_F32 && elements->number_runs == 1 &&
        elements->numbers.number == 4)
        bytes = elements->numbers.bytes; // packed floats are laid out as raw ones
    if (elements->is_external) {
        if (!find_external(reader, elements, tensor, &length)) return NULL;
    } else if (bytes.at) {
        tensor->input = reader->input;
        tensor->offset = (uint64_t)(bytes.at - reader->start);
        length = wire_length(bytes);
    } else {
        return decode_numbers(elements->message, dtype, &tensor->shape, err);
    }
    if (length == wanted)
        return input_origin(tensor->input, tensor->offset, dtype, &tensor->shape, err);
    fail(err, "it has %ju bytes, but %s%s takes %ju", (uintmax_t)length, dtype_name(dtype),
         shape_show(&tensor->shape).text, (uintmax_t)wanted);
    return NULL;
}

bool onnx_read_tensor(OnnxReader *reader, Wire message, OnnxTensor **tensor) {
    OnnxModel *model = reader->model;
    Elements elements = {.message = message};
    DType dtype = DTYPE_F32;
    OnnxTensor *made = *tensor = onnx_alloc(model, sizeof *made);
    if (!made) return false;
    made->name = "";
    bool ok = read_fields(reader, message, made, &elements);
    if (ok && onnx_dtype(made->element, &dtype))
        ok = (made->origin = onnx_hold(model, find_elements(reader, &elements, dtype, made))) &&
             onnx_read_few(model, made);
    return ok || error_prefix(model->err, "the tensor '%s'", made->name);
}

bool onnx_read_sparse_tensor(OnnxReader *reader, Wire message, OnnxTensor **tensor) {
    for (Field field; wire_next(&message, &field);)
        if (field.number == 1 && !onnx_read_tensor(reader, field.bytes, tensor)) return false;
    return fail(reader->model->err, "the tensor '%s' is sparse, which is not supported",
                *tensor ? (*tensor)->name : "");
}
