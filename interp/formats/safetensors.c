// safetensors.c: a 64-bit length, a JSON header of that length, and the tensors' bytes.
//
// The header maps each name to {"dtype", "shape", "data_offsets"}. The offsets count from the end
// of the header, and the ranges must cover the rest of the file exactly once.
#include "interp/formats/safetensors.h"

#include <string.h>

#include "interp/formats/elements.h"
#include "interp/formats/json.h"
#include "interp/formats/kind.h"

#define METADATA_KEY "__metadata__"
enum { MAX_HEADER_BYTES = 100000000 };

static const char *const dtype_codes[DTYPE_COUNT] = {
    [DTYPE_F32] = "F32",   [DTYPE_F16] = "F16", [DTYPE_BF16] = "BF16", [DTYPE_F64] = "F64",
    [DTYPE_I8] = "I8",     [DTYPE_I16] = "I16", [DTYPE_I32] = "I32",   [DTYPE_I64] = "I64",
    [DTYPE_U8] = "U8",     [DTYPE_U16] = "U16", [DTYPE_U32] = "U32",   [DTYPE_U64] = "U64",
    [DTYPE_BOOL] = "BOOL",
};

// ---- Reading

typedef struct {
    const char *name;
    uint64_t begin, end;
} Extent;

static bool parse_dtype(const char *code, DType *dtype, Error *err) {
    for (int i = 0; i < DTYPE_COUNT; i++) {
        *dtype = (DType)i;
        if (strcmp(code, dtype_codes[i]) == 0) return true;
    }
    return fail(err, "its dtype '%s' is not supported", code);
}

static Origin *read_entry(Input *input, uint64_t data_start, json_t *entry, Extent *extent,
                          Error *err) {
    DType dtype = DTYPE_F32;
    Shape shape;
    if (!parse_dtype(json_text_at(entry, "dtype"), &dtype, err) ||
        !json_shape(json_object_get(entry, "shape"), &shape, err))
        return NULL;

    json_int_t begin = 0, end = 0, size = shape_elements(&shape) * (json_int_t)dtype_size(dtype);
    if (json_unpack(entry, "{s:[II!]}", "data_offsets", &begin, &end) != 0 || begin < 0 ||
        end < begin) {
        fail(err, "its data_offsets are not a range");
        return NULL;
    }
    if (end - begin != size) {
        fail(err, "it has %lld bytes, but %s%s needs %lld", end - begin, dtype_name(dtype),
             shape_show(&shape).text, size);
        return NULL;
    }
    extent->begin = (uint64_t)begin;
    extent->end = (uint64_t)end;
    return input_origin(input, data_start + extent->begin, dtype, &shape, err);
}

static int compare_extents(const void *first, const void *second) {
    const Extent *a = first, *b = second;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static bool check_extents(Input *input, uint64_t data_start, Extent *extents, size_t count,
                          Error *err) {
    qsort(extents, count, sizeof *extents, compare_extents);
    uint64_t end = 0;
    for (size_t i = 0; i < count; end = extents[i++].end)
        if (extents[i].begin != end)
            return fail(err, "%s is damaged: tensor '%s' %s", input->name, extents[i].name,
                        extents[i].begin < end ? "overlaps another" : "comes after a gap");
    if (!input_check_size(input, data_start + end, err)) return false;
    return input->size == data_start + end ||
           fail(err, "%s is damaged: it has %ju bytes after its last tensor", input->name,
                (uintmax_t)(input->size - data_start - end));
}

static bool read_entries(Input *input, uint64_t data_start, json_t *header, TensorSet *set,
                         Error *err) {
    Extent *extents = calloc(json_object_size(header) + 1, sizeof *extents);
    if (!extents) return fail_memory(err);
    size_t count = 0;
    bool ok = true;
    for (void *at = json_object_iter(header); ok && at; at = json_object_iter_next(header, at)) {
        const char *name = json_object_iter_key(at);
        if (strcmp(name, METADATA_KEY) == 0) continue;
        Extent *extent = &extents[count++];
        extent->name = name;
        Origin *tensor = read_entry(input, data_start, json_object_iter_value(at), extent, err);
        ok = tensor_set_add(set, name, tensor, err) ||
             error_prefix(err, "%s: tensor '%s'", input->name, name);
    }
    ok = ok && check_extents(input, data_start, extents, count, err);
    free(extents);
    return ok;
}

static json_t *read_header(Input *input, size_t length, Error *err) {
    char *text = malloc(length + 1);
    json_t *header = NULL;
    json_error_t error;
    if (!text)
        fail_memory(err);
    else if (input_read(input, sizeof(uint64_t), length, text, err) &&
             !(header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error)))
        fail(err, "%s has a damaged header: %s", input->name, error.text);
    free(text);
    return header;
}

bool safetensors_read(Input *input, TensorSet *set, Error *err) {
    FileKind kind = FILE_UNKNOWN;
    if (!input_kind(input, &kind, err)) return false;
    if (kind != FILE_SAFETENSORS) return fail_kind(err, input->name, kind, "a safetensors file");

    uint64_t length = 0;
    if (!input_read(input, 0, sizeof length, &length, err)) return false;
    if (length > MAX_HEADER_BYTES)
        return fail(err, "%s has a damaged header: it claims %ju bytes", input->name,
                    (uintmax_t)length);
    uint64_t data_start = sizeof length + length;
    if (!input_check_size(input, data_start, err)) return false;
    json_t *header = read_header(input, length, err);
    bool ok = header && read_entries(input, data_start, header, set, err);
    json_decref(header);
    return ok;
}

// ---- Writing

// The data holds the widest dtypes first, which aligns every tensor. The header keeps the order
// of the set.
enum { WIDEST = 8 };

static size_t width_of(const NamedTensor *tensor) { return dtype_size(tensor->origin->dtype); }

static void add_header(const TensorSet *set, Text *header) {
    size_t next[WIDEST + 1] = {0}; // the offset of the next tensor, by its width
    for (size_t i = 0; i < set->count; i++)
        for (size_t width = 1; width < width_of(&set->items[i]); width *= 2)
            next[width] += origin_bytes(set->items[i].origin);

    text_add(header, "{\"" METADATA_KEY "\":{\"format\":\"pt\"}"); // transformers asks for this
    for (size_t i = 0; i < set->count; i++) {
        const NamedTensor *tensor = &set->items[i];
        size_t begin = next[width_of(tensor)], end = begin + origin_bytes(tensor->origin);
        next[width_of(tensor)] = end;
        text_add(header, ",");
        json_add_string(header, tensor->name, strlen(tensor->name));
        text_format(header, ":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                    dtype_codes[tensor->origin->dtype], shape_show(&tensor->origin->shape).text,
                    begin, end);
    }
    text_add(header, "}");
    text_repeat(header, " ", -header->length % WIDEST);
}

static bool write_all(Output *out, const TensorSet *set, Error *err) {
    Text header = {0};
    add_header(set, &header);
    uint64_t length = header.length;
    bool ok = (!header.failed || fail_memory(err)) &&
              output_write(out, &length, sizeof length, err) &&
              output_write(out, header.bytes, header.length, err);
    text_free(&header);
    for (size_t width = WIDEST; width > 0; width /= 2)
        for (size_t i = 0; ok && i < set->count; i++)
            if (width_of(&set->items[i]) == width)
                ok = write_elements(out, set->items[i].origin, err);
    return ok;
}

bool safetensors_write(const char *path, const TensorSet *set, Error *err) {
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->items[i].name, METADATA_KEY) == 0)
            return fail(err, "cannot write %s: the name '" METADATA_KEY "' is reserved", path);
    Output *out = output_open(path, true, err);
    if (out && write_all(out, set, err)) return output_commit(out, err);
    output_abandon(out);
    return false;
}
